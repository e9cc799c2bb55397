package controller_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/evenkeel-dev/evenkeel/controller"
)

// hostFactory returns a host's factory, and a replica that stands for its network.
func (s *site) hostFactory(opts ...informers.SharedInformerOption) (informers.SharedInformerFactory, *replica) {
	host, config := &replica{site: s}, *s.config
	config.Wrap(host.carry)
	factory := informers.NewSharedInformerFactoryWithOptions(kubernetes.NewForConfigOrDie(&config), 0, append(opts, informers.WithNamespace(s.namespace))...)
	s.Cleanup(factory.Shutdown)
	return factory, host
}

func (r *replica) carry(next http.RoundTripper) http.RoundTripper { return replicaTransport{r, next} }

func (r *replica) borrowMaps(informer cache.SharedIndexInformer) *controller.Kind[*corev1.ConfigMap] {
	return controller.Watch(r.Manager, corev1.AddToScheme, controller.WatchOptions[*corev1.ConfigMap]{
		Informer: informer, Namespaces: []string{r.site.namespace},
	})
}

func (r *replica) mirrorSize(maps *controller.Kind[*corev1.ConfigMap]) {
	r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
		maps.Prune(ctx)
		_, _, err := maps.Apply(ctx, configMap(fmt.Sprint("m", w.Spec.Size), "k", "v"))
		return err
	})
}

func TestABorrowedInformerServesAControllerWithNoSecondWatch(t *testing.T) {
	onBothSites(t, func(s *site) {
		factory, _ := s.hostFactory()
		lister := factory.Core().V1().ConfigMaps().Lister().ConfigMaps(s.namespace)
		r := s.replica(controller.Options{})
		r.mirrorSize(r.borrowMaps(factory.Core().V1().ConfigMaps().Informer()))
		factory.Start(s.Context().Done())
		r.start()
		s.create("a")
		var m *corev1.ConfigMap
		awaitRepair := func(not string) {
			s.await("the child", func() bool {
				m, _ = lister.Get("m1")
				return m != nil && m.Data["k"] == "v" && m.ResourceVersion != not
			})
		}
		awaitRepair("")
		first, drifted := m, m.DeepCopy()
		drifted.Data["k"] = "drift"
		_, err := s.core.ConfigMaps(s.namespace).Update(s.Context(), drifted, metav1.UpdateOptions{})
		noError(s, err)
		awaitRepair(first.ResourceVersion)
		noError(s, r.stop())
		equal(s, "applies", r.requests.count("PATCH", "/configmaps/"), 2)
		equal(s, "lists and watches of our own", r.requests.count("GET", "/configmaps?"), 0)
		equal(s, "the host's object keeps its managedFields", len(first.ManagedFields), 1)

		noError(s, s.core.ConfigMaps(s.namespace).Delete(s.Context(), "m1", metav1.DeleteOptions{}))
		s.await("the host's informer, after the Manager's stop", func() bool {
			_, err := lister.Get("m1")
			return err != nil
		})
	})
}

func TestReadsSeeOwnWritesWhileABorrowedInformerLags(t *testing.T) {
	onMemorySite(t, func(s *site) {
		factory, host := s.hostFactory()
		r, ctx := s.replica(controller.Options{}), s.Context()
		maps := r.borrowMaps(factory.Core().V1().ConfigMaps().Informer())
		factory.Start(ctx.Done())
		r.start()
		want := func(when, want string) {
			s.Helper()
			elapse(time.Minute)
			list, err := maps.List(ctx, controller.Query{Namespace: s.namespace})
			noError(s, err)
			got := ""
			for _, m := range list {
				got += m.Name
			}
			equal(s, "ConfigMaps "+when, got, want)
		}
		a, err := maps.Create(ctx, mapIn(s.namespace, "a"))
		noError(s, err)
		want("at first", "a")
		catchUp := host.lag()
		_, err = maps.Create(ctx, mapIn(s.namespace, "b"))
		noError(s, err)
		noError(s, maps.Delete(ctx, a))
		want("while it lags", "b")
		noError(s, s.core.ConfigMaps(s.namespace).Delete(ctx, "b", metav1.DeleteOptions{}))
		_, err = s.core.ConfigMaps(s.namespace).Create(ctx, configMap("a"), metav1.CreateOptions{})
		noError(s, err)
		catchUp()
		want("once it has caught up", "a")
	})
}

func TestAnInformerThatCannotServeIsNamedByRun(t *testing.T) {
	for want, pick := range map[string]func(*site, informers.SharedInformerFactory) cache.SharedIndexInformer{
		"start its factory": func(_ *site, f informers.SharedInformerFactory) cache.SharedIndexInformer {
			return f.Core().V1().ConfigMaps().Informer()
		},
		"holds *v1.Secret": func(s *site, f informers.SharedInformerFactory) cache.SharedIndexInformer {
			_, err := s.core.Secrets(s.namespace).Create(s.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}}, metav1.CreateOptions{})
			noError(s, err)
			defer f.Start(s.Context().Done())
			return f.Core().V1().Secrets().Informer()
		},
	} {
		onMemorySite(t, func(s *site) {
			factory, _ := s.hostFactory()
			r := s.replica(controller.Options{})
			r.borrowMaps(pick(s, factory))
			r.launch()
			wantError(s, r.wait(), want)
		})
	}
}

func TestAHostThatStripsManagedFieldsCostsAnApplyPerPassAndHidesChildrenFromPrune(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		earlier := s.replica(controller.Options{})
		earlier.mirrorSize(earlier.maps())
		earlier.start()
		noError(s, earlier.stop())

		factory, _ := s.hostFactory(informers.WithTransform(func(obj any) (any, error) {
			obj.(metav1.Object).SetManagedFields(nil)
			return obj, nil
		}))
		r := s.replica(controller.Options{})
		r.mirrorSize(r.borrowMaps(factory.Core().V1().ConfigMaps().Informer()))
		factory.Start(s.Context().Done())
		r.start()
		elapse(time.Hour)
		equal(s, "applies", r.requests.count("PATCH", "/configmaps/"), 1)
		s.resize("a", 2)
		elapse(time.Hour)
		equal(s, "applies after a rename", r.requests.count("PATCH", "/configmaps/"), 2)
		equal(s, "deletes", r.requests.count("DELETE"), 0)
	})
}

func TestANewLeaderActsOnALaggingBorrowedInformerAndAgainOnceItHasCaughtUp(t *testing.T) {
	onMemorySite(t, func(s *site) {
		factory, host := s.hostFactory()
		first, second := s.candidate(), s.candidate()
		maps := second.borrowMaps(factory.Core().V1().ConfigMaps().Informer())
		var seen notebook
		second.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			list, err := maps.List(ctx, controller.Query{Namespace: w.Namespace})
			seen.add(len(list))
			return err
		})
		factory.Start(s.Context().Done())
		s.create("a")
		first.lead()
		second.start()
		catchUp := host.lag()
		_, err := s.core.ConfigMaps(s.namespace).Create(s.Context(), configMap("m"), metav1.CreateOptions{})
		noError(s, err)
		noError(s, first.stop())
		s.await("the handover", second.leads)
		elapse(time.Second)
		catchUp()
		elapse(time.Minute)
		equal(s, "ConfigMaps that its passes saw", seen.String(), "0; 1")
	})
}
