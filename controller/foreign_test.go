package controller_test

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// The other cluster's garbage collector would find no owner, and delete each child at once.
func TestAKindOfAnotherManagerTakesUnownedWritesButNoChildren(t *testing.T) {
	onMemorySite(t, func(s *site) {
		server := apiserver.New(apiserver.Options{})
		s.Cleanup(server.Close)
		far := newSite(s.T, server.Config(), s.namespace)
		other := far.replica(controller.Options{})
		maps := other.maps()
		other.start()

		var refusals notebook
		r := s.replica(controller.Options{})
		r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			if w.Spec.Size == 1 {
				_, _, applyErr := maps.Apply(ctx, configMap("applied"))
				_, createErr := maps.Create(ctx, configMap("created"))
				refusals.add(applyErr)
				refusals.add(createErr)
				return nil
			}
			_, _, err := maps.Apply(ctx, configMap("shared"), controller.Unowned)
			return err
		})
		r.start()
		s.create("a")
		elapse(time.Second)
		equal(s, "refusals with a remedy", refusals.count("another Manager", "controller.Unowned"), 2)
		equal(s, "writes to the other cluster", len(other.writes()), 0)

		s.resize("a", 2)
		elapse(time.Second)
		shared := far.core.ConfigMaps(s.namespace)
		noError(s, shared.Delete(s.Context(), "shared", metav1.DeleteOptions{}))
		elapse(time.Second)
		_, err := shared.Get(s.Context(), "shared", metav1.GetOptions{})
		noError(s, err)
	})
}
