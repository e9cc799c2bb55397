package controller_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
)

func unfinishedPods(r *replica, mode controller.Mode) *controller.Kind[*corev1.Pod] {
	return controller.Watch(r.Manager, corev1.AddToScheme, controller.WatchOptions[*corev1.Pod]{
		Mode: mode, Fields: fields.ParseSelectorOrDie("status.phase!=Succeeded,spec.nodeName="),
	})
}

func podOn(node, name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "c", Image: "i"}}}}
}

func (s *site) podNames() (names []string) {
	list, err := s.core.Pods(s.namespace).List(s.Context(), metav1.ListOptions{})
	noError(s, err)
	for _, pod := range list.Items {
		if pod.DeletionTimestamp == nil {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (s *site) finishPods() {
	for _, name := range s.podNames() {
		_, err := s.core.Pods(s.namespace).Patch(s.Context(), name, types.MergePatchType, []byte(`{"status":{"phase":"Succeeded"}}`), metav1.PatchOptions{}, "status")
		noError(s, err)
	}
}

func TestPassesShareOneListOfMetadataUnderAFieldSelector(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.createMany(20)
		r := s.replica(controller.Options{})
		pods := unfinishedPods(r, controller.Full)
		r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			pods.Prune(ctx)
			if _, err := pods.Owned(ctx); err != nil {
				return err
			}
			_, _, err := pods.Apply(ctx, podOn("", w.Name))
			return err
		})
		var metadata, whole atomic.Int64
		r.suffer(func(req *http.Request) (*http.Response, error) {
			switch {
			case isWrite(req) || !strings.HasSuffix(req.URL.Path, "/pods") || req.URL.Query().Has("fieldSelector"):
			case strings.Contains(req.Header.Get("Accept"), "PartialObjectMetadata"):
				metadata.Add(1)
			default:
				whole.Add(1)
			}
			return nil, nil
		})
		r.start()
		elapse(10 * time.Minute)
		equal(s, "children", len(s.podNames()), 20)
		equal(s, "lists of metadata", metadata.Load(), 1)
		equal(s, "lists of whole objects", whole.Load(), 0)
	})
}

func TestOwnedHasTheChildrenOutsideAFieldSelector(t *testing.T) {
	for name, c := range map[string]struct {
		mode     controller.Mode
		node     string
		children int
	}{
		"one leaves":                 {controller.Full, "", 1},
		"many leave":                 {controller.Full, "", 12},
		"one leaves in OnDemand":     {controller.OnDemand, "", 1},
		"one leaves in MetadataOnly": {controller.MetadataOnly, "", 1},
		"one was never inside":       {controller.Full, "node", 1},
	} {
		t.Run(name, func(t *testing.T) {
			onMemorySite(t, func(s *site) {
				s.create("a")
				start := func() *replica {
					r := s.replica(controller.Options{})
					pods := unfinishedPods(r, c.mode)
					r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
						owned, err := pods.Owned(ctx)
						for i := len(owned); i < c.children && err == nil; i++ {
							pod := podOn(c.node, "")
							pod.GenerateName = "once-"
							_, err = pods.Create(ctx, pod)
						}
						w.Status.Size = w.Spec.Size
						return err
					})
					r.start()
					return r
				}
				size := 1
				wantAfterAPass := func(when string) {
					size++
					s.resize("a", size)
					s.awaitSize("a", size)
					equal(s, "children "+when, len(s.podNames()), c.children)
				}
				r := start()
				wantAfterAPass("at first")
				s.finishPods()
				wantAfterAPass("that have finished")
				noError(s, r.stop())
				start()
				wantAfterAPass("after a restart")
				noError(s, s.core.Pods(s.namespace).Delete(s.Context(), s.podNames()[0], *metav1.NewDeleteOptions(0)))
				wantAfterAPass("after a deletion")
			})
		})
	}
}

func TestPruneDeletesTheChildrenThatHaveLeftAFieldSelector(t *testing.T) {
	for _, n := range []int{1, 12} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			onMemorySite(t, func(s *site) {
				r := s.replica(controller.Options{})
				pods := unfinishedPods(r, controller.Full)
				r.control("widget", Config{}, func(ctx context.Context, w *Widget) (err error) {
					pods.Prune(ctx)
					for i := 0; i < n && err == nil; i++ {
						_, _, err = pods.Apply(ctx, podOn("", fmt.Sprint("size", w.Spec.Size, "-", i)))
					}
					return err
				})
				s.create("a")
				r.start()
				s.finishPods()
				s.resize("a", 7)
				elapse(time.Second)
				names := s.podNames()
				equal(s, "children", len(names), n)
				equal(s, "wanted children", strings.Count(fmt.Sprint(names), "size7"), n)
			})
		})
	}
}

func TestAChildThatAnotherClientMakesOutsideAFieldSelectorIsFoundAfterPoll(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		pods := unfinishedPods(r, controller.Full)
		r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			owned, err := pods.Owned(ctx)
			w.Status.Size = len(owned)
			return err
		})
		s.create("a")
		r.start()
		pod := podOn("node", "theirs")
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(s.get("a"), widget.GroupVersion.WithKind("Widget"))}
		_, err := s.core.Pods(s.namespace).Create(s.Context(), pod, metav1.CreateOptions{})
		noError(s, err)
		elapse(time.Minute)
		s.resize("a", 7)
		elapse(time.Second)
		equal(s, "children", s.get("a").Status.Size, 1)
	})
}

func TestOwnedFindsAChildOutsideAFieldSelectorWhoseCreateLostItsResponse(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		pods := unfinishedPods(r, controller.Full)
		r.control("widget", Config{}, func(ctx context.Context, _ *Widget) error {
			owned, err := pods.Owned(ctx)
			if err == nil && len(owned) == 0 {
				pod := podOn("node", "")
				pod.GenerateName = "once-"
				_, err = pods.Create(ctx, pod)
			}
			return err
		})
		r.suffer(mishap(func(req *http.Request) (*http.Response, error) {
			if resp, err := s.server.RoundTrip(req); err == nil {
				resp.Body.Close()
			}
			return unreachable(req)
		}).at("/pods").where(isWrite))
		s.create("a")
		r.start()
		elapse(10 * time.Second)
		equal(s, "children", len(s.podNames()), 1)
	})
}
