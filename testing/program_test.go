package ktest_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// runStamper is a controller in plain client-go. It updates each ConfigMap that stamp changes.
func runStamper(ctx context.Context, client kubernetes.Interface, namespace string, stamp func(*ConfigMap) bool) error {
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(namespace))
	defer factory.Shutdown()
	maps := factory.Core().V1().ConfigMaps()
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	var worker sync.WaitGroup
	defer worker.Wait()
	defer queue.ShutDown()
	enqueue := func(obj any) { queue.Add(obj.(*ConfigMap).Name) }
	_, err := maps.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) }})
	if err != nil {
		return err
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	worker.Go(func() {
		for name, over := queue.Get(); !over; name, over = queue.Get() {
			m, err := maps.Lister().ConfigMaps(namespace).Get(name)
			if m = m.DeepCopy(); err == nil && stamp(m) {
				_, err = client.CoreV1().ConfigMaps(namespace).Update(ctx, m, metav1.UpdateOptions{})
			}
			if err == nil || apierrors.IsNotFound(err) {
				queue.Forget(name)
			} else {
				queue.AddRateLimited(name)
			}
			queue.Done(name)
		}
	})
	<-ctx.Done()
	return nil
}

func gild(m *ConfigMap) (changed bool) {
	changed, m.Data["color"] = m.Data["color"] != "gold", "gold"
	return changed
}

func TestAHandWrittenControllerRunsAsAProgram(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.StartProgram(func(ctx context.Context, config *rest.Config) error {
			return runStamper(ctx, kubernetes.NewForConfigOrDie(config), env.Namespace(), gild)
		})
		env.Fail(ktest.Failure{Verb: "update", Times: 3})
		equal(t, "color", ktest.Create(env, configMap("a", "red")).Data["color"], "gold")
		equal(t, "writes", len(env.Writes()), 4)

		env.Stop()
		equal(t, "color while stopped", ktest.Create(env, configMap("b", "red")).Data["color"], "red")
		env.Restart()
		equal(t, "color", colorOf(env, "b"), "gold")
	})
}

func TestAProgramThatWaitsForASlowServerIsNotSettled(t *testing.T) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, configMap("a", "red"))
		env.StartProgram(func(ctx context.Context, config *rest.Config) error {
			config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				time.Sleep(3500 * time.Millisecond) // The network's delay, which spans several quiet spells.
				return new(net.Dialer).DialContext(ctx, network, address)
			}
			return runStamper(ctx, kubernetes.NewForConfigOrDie(config), env.Namespace(), gild)
		})
		equal(t, "color", colorOf(env, "a"), "gold")
	}, ktest.OnCluster(&plane))
}

func TestAHandWrittenControllerRunsOnABoundFake(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		client := fake.NewClientset()
		refusals := 2
		client.PrependReactor("update", "configmaps", func(clienttesting.Action) (bool, runtime.Object, error) {
			refusals--
			return refusals >= 0, nil, errors.New("refused by a reactor")
		})
		env.Bind(&client.Fake)
		env.StartProgram(func(ctx context.Context, _ *rest.Config) error {
			return runStamper(ctx, client, env.Namespace(), gild)
		})

		equal(t, "color", ktest.Create(env, configMap("a", "red")).Data["color"], "gold")
		updates := slices.DeleteFunc(client.Actions(), func(a clienttesting.Action) bool { return a.GetVerb() != "update" })
		equal(t, "updates that the fake saw", len(updates), 3)
		equal(t, "updates that the server saw", len(env.Writes()), 1)
	})
}

func TestAHandWrittenHotLoopIsReported(t *testing.T) {
	t.Parallel()
	caught := fails(t, func(_ testing.TB, env *ktest.Env) {
		client := fake.NewClientset()
		env.Bind(&client.Fake)
		env.StartProgram(func(ctx context.Context, _ *rest.Config) error {
			return runStamper(ctx, client, env.Namespace(), func(m *ConfigMap) bool {
				m.Data["color"] = map[string]string{"red": "blue", "blue": "red"}[m.Data["color"]]
				return true
			})
		})
		ktest.Create(env, configMap("a", "red"))
	}, `data.color "red" -> "blue"`)
	contains(t, caught.Logs, "update configmaps default/a: 200")
}

func TestAProgramsErrorFailsTheTest(t *testing.T) {
	fails(t, func(_ testing.TB, env *ktest.Env) {
		env.StartProgram(func(context.Context, *rest.Config) error { return errors.New("no licence") })
	}, "no licence")
}

func TestABoundFakeBehavesLikeAServer(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		client, ctx := fake.NewClientset(), env.Context()
		env.Bind(&client.Fake)
		maps := client.CoreV1().ConfigMaps(env.Namespace())

		stale, err := maps.Create(ctx, configMap("a", "red"), metav1.CreateOptions{})
		noError(t, err)
		_, err = maps.Patch(ctx, "a", types.StrategicMergePatchType, []byte(`{"data":{"color":"blue"}}`), metav1.PatchOptions{})
		noError(t, err)
		_, err = maps.Update(ctx, stale, metav1.UpdateOptions{})
		equal(t, "a stale update conflicts", apierrors.IsConflict(err), true)
		equal(t, "color", colorOf(env, "a"), "blue")

		_, err = maps.Apply(ctx, corev1apply.ConfigMap("b", env.Namespace()).WithLabels(map[string]string{"x": "y"}), metav1.ApplyOptions{FieldManager: "test"})
		noError(t, err)
		list, err := maps.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=b"})
		noError(t, err)
		equal(t, "listed", len(list.Items), 1)

		noError(t, maps.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "x=y"}))
		noError(t, maps.Delete(ctx, "a", metav1.DeleteOptions{}))
		_, err = maps.Get(ctx, "b", metav1.GetOptions{})
		equal(t, "not found", apierrors.IsNotFound(err), true)

		env.Load("testdata/workloads.yaml")
		deployments := client.AppsV1().Deployments(env.Namespace())
		scale, err := deployments.GetScale(ctx, "web", metav1.GetOptions{})
		noError(t, err)
		scale.Spec.Replicas = 7
		_, err = deployments.UpdateScale(ctx, "web", scale, metav1.UpdateOptions{})
		noError(t, err)
		equal(t, "replicas", *ktest.Get[*appsv1.Deployment](env, "web").Spec.Replicas, 7)

		_, err = client.Discovery().ServerVersion()
		noError(t, err)
	})
}

func TestBindPassesOverAReactorThatTheTrackerHid(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		client := fake.NewClientset()
		client.AddReactor("get", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return false, nil, nil })
		env.Bind(&client.Fake)
		_, err := client.CoreV1().Namespaces().Create(env.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "n"}}, metav1.CreateOptions{})
		noError(t, err)
		equal(t, "on the server", ktest.Exists[*corev1.Namespace](env, "n"), true)
	})
}

func TestBindServesTheFakeOfACustomKind(t *testing.T) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		var generated clienttesting.Fake
		client := gentype.NewFakeClient(&generated, env.Namespace(), widget.GroupVersion.WithResource("widgets"), widget.GroupVersion.WithKind("Widget"),
			func() *Widget { return &Widget{} })
		env.Bind(&generated, widget.AddToScheme)

		w, err := client.Create(env.Context(), widget.New("a"), metav1.CreateOptions{})
		noError(t, err)
		w.Spec.Size, w.Status.Size = 1, 2
		w, err = client.UpdateStatus(env.Context(), w, metav1.UpdateOptions{})
		noError(t, err)
		equal(t, "spec after a status update", w.Spec.Size, 0)
		equal(t, "status", ktest.Get[*Widget](env, "a").Status.Size, 2)
	})
}
