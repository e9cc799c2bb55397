package controller_test

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// A Manager starts, and each of n objects lists its one match. N is its number, and R and C its row and column.
func BenchmarkStartWithListsByLabelScales(b *testing.B) {
	for _, size := range []int{400, 4000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			server := serverWithLabelledMaps(b, size)
			for _, c := range []struct{ name, namespace, selector string }{
				{"shared term", "default", "instance=N,tier=front"},
				{"all namespaces", "", "instance=N"},
				{"in", "default", "instance in (N,none),tier in (front,back)"},
				{"exists", "default", "own-N,tier"},
				{"two common terms", "default", "row=R,column=C"},
			} {
				b.Run(c.name, func(b *testing.B) {
					for b.Loop() {
						startAndList(b, server, size, c.namespace, c.selector)
					}
				})
			}
		})
	}
}

func serverWithLabelledMaps(b *testing.B, size int) *apiserver.Server {
	b.Helper()
	server := apiserver.New(apiserver.Options{})
	b.Cleanup(server.Close)
	config := server.Config()
	config.QPS = -1
	client := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
	for i := range size {
		m := configMap(strconv.Itoa(i))
		m.Labels = labels.Set{"tier": "front", "instance": m.Name, "own-" + m.Name: "", "row": strconv.Itoa(i / 50), "column": strconv.Itoa(i % 50)}
		_, err := client.Create(b.Context(), m, metav1.CreateOptions{})
		noError(b, err)
	}
	return server
}

func startAndList(b *testing.B, server *apiserver.Server, size int, namespace, shape string) {
	b.Helper()
	m, err := controller.NewManager(server.Config(), controller.Options{Logger: logr.FromSlogHandler(slog.DiscardHandler)})
	noError(b, err)
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	var passes atomic.Int64
	maps := controller.Watch(m, corev1.AddToScheme, mapOptions{Labels: labels.SelectorFromSet(labels.Set{"tier": "front"})})
	list := func(ctx context.Context, own labels.Set) error {
		selector, err := labels.Parse(strings.NewReplacer("N", own["instance"], "R", own["row"], "C", own["column"]).Replace(shape))
		if err != nil {
			return err
		}
		found, err := maps.List(ctx, controller.Query{Namespace: namespace, Labels: selector})
		if err == nil && len(found) != 1 {
			return fmt.Errorf("%v found %d objects", selector, len(found))
		}
		return err
	}
	_, err = controller.New(m, controller.Config[*corev1.ConfigMap]{
		Name: "lister", For: maps,
		Reconciler: reconcile.Func[*corev1.ConfigMap](func(ctx context.Context, own *corev1.ConfigMap) error {
			if err := list(ctx, own.Labels); err != nil {
				b.Error(err)
			}
			if passes.Add(1) == int64(size) {
				stop()
			}
			return nil
		}),
	})
	noError(b, err)
	noError(b, m.Run(ctx))
}
