package gallery_test

import (
	"context"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// A lister that has not yet seen the Secret is believed.
func staleLister(t testing.TB, env *ktest.Env, mended bool) {
	env.StartProgram(func(ctx context.Context, config *rest.Config) error {
		return issueSecrets(ctx, kubernetes.NewForConfigOrDie(config), env.Namespace(), mended)
	})
	ktest.Create(env, configMap("shop"))
	equal(t, "Secrets", len(ktest.List[*corev1.Secret](env)), 1)
}

// issueSecrets gives each ConfigMap one Secret, in plain client-go.
func issueSecrets(ctx context.Context, client kubernetes.Interface, namespace string, mended bool) error {
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(namespace))
	defer factory.Shutdown()
	secrets := factory.Core().V1().Secrets().Lister().Secrets(namespace)
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	_, err := factory.Core().V1().ConfigMaps().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { queue.Add(obj.(*corev1.ConfigMap).Name) },
	})
	defer queue.ShutDown()
	if err != nil {
		return err
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())

	issue := func(name string) error {
		owner := labels.Set{"for": name}
		if found, err := secrets.List(owner.AsSelector()); err != nil || len(found) > 0 {
			return err
		}
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: name + "-", Labels: owner}}
		if mended { // The server refuses a second one.
			secret.Name, secret.GenerateName = name, ""
		}
		if _, err := client.CoreV1().Secrets(namespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
		queue.AddAfter(name, 600*time.Millisecond) // To see that it is there.
		return nil
	}
	var worker sync.WaitGroup
	worker.Go(func() {
		for name, over := queue.Get(); !over; name, over = queue.Get() {
			if issue(name) != nil {
				queue.AddRateLimited(name)
			} else {
				queue.Forget(name)
			}
			queue.Done(name)
		}
	})
	<-ctx.Done()
	queue.ShutDown()
	worker.Wait()
	return nil
}
