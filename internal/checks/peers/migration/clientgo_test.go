package migration_test

import (
	"context"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/listers"
	appslisters "k8s.io/client-go/listers/apps/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/workqueue"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
)

// sample is the controller in the manner of sample-controller, for one namespace.
type sample struct {
	*outside
	kube        kubernetes.Interface
	foos        *gentype.Client[*v1alpha1.Foo]
	fooLister   listers.ResourceIndexer[*v1alpha1.Foo]
	deployments appslisters.DeploymentLister
	queue       workqueue.TypedRateLimitingInterface[cache.ObjectName]
}

func (c *sample) syncHandler(ctx context.Context, key cache.ObjectName) error {
	foo, err := c.fooLister.Get(key.Name)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	foo = foo.DeepCopy()
	if foo.DeletionTimestamp != nil || !slices.Contains(foo.Finalizers, oldFinalizer) {
		return c.syncFinalizer(ctx, foo)
	}
	client := c.kube.AppsV1().Deployments(foo.Namespace)
	d, err := c.deployments.Deployments(foo.Namespace).Get(foo.Spec.DeploymentName)
	if apierrors.IsNotFound(err) {
		d, err = client.Create(ctx, ownedDeployment(foo), metav1.CreateOptions{})
	} else if err == nil && *d.Spec.Replicas != *foo.Spec.Replicas {
		d = d.DeepCopy()
		mutate(d, foo)
		d, err = client.Update(ctx, d, metav1.UpdateOptions{})
	}
	if err != nil {
		return err
	}
	foo.Status.AvailableReplicas, foo.Status.ObservedGeneration = d.Status.AvailableReplicas, foo.Generation
	_, err = c.foos.UpdateStatus(ctx, foo, metav1.UpdateOptions{})
	return err
}

func (c *sample) syncFinalizer(ctx context.Context, foo *v1alpha1.Foo) error {
	i := slices.Index(foo.Finalizers, oldFinalizer)
	switch {
	case foo.DeletionTimestamp == nil:
		foo.Finalizers = append(foo.Finalizers, oldFinalizer)
	case i < 0:
		return nil
	default:
		if err := c.release(ctx, foo); err != nil {
			return err
		}
		foo.Finalizers = slices.Delete(foo.Finalizers, i, i+1)
	}
	_, err := c.foos.Update(ctx, foo, metav1.UpdateOptions{})
	return err
}

func ownedDeployment(foo *v1alpha1.Foo) *appsv1.Deployment {
	d := deployment(foo)
	mutate(d, foo)
	d.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(foo, v1alpha1.GroupVersion.WithKind("Foo"))}
	return d
}

// enqueue takes a Foo, or a Deployment for its owner.
func (c *sample) enqueue(obj any) {
	if o, ok := obj.(metav1.Object); ok {
		key := cache.MetaObjectToName(o)
		if owner := metav1.GetControllerOf(o); owner != nil {
			key.Name = owner.Name
		}
		c.queue.Add(key)
	}
}

func (c *sample) work(ctx context.Context) {
	for key, closed := c.queue.Get(); !closed; key, closed = c.queue.Get() {
		if c.syncHandler(ctx, key) != nil {
			c.queue.AddRateLimited(key)
		} else {
			c.queue.Forget(key)
		}
		c.queue.Done(key)
	}
}

func runOnClientGo(ctx context.Context, config *rest.Config, namespace string, o *outside) error {
	scheme, fooConfig := newScheme(), rest.CopyConfig(config)
	fooConfig.GroupVersion, fooConfig.APIPath = &v1alpha1.GroupVersion, "/apis"
	fooConfig.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	fooREST, err := rest.RESTClientFor(fooConfig)
	if err != nil {
		return err
	}
	kube := kubernetes.NewForConfigOrDie(config)
	factory := informers.NewSharedInformerFactoryWithOptions(kube, 0, informers.WithNamespace(namespace))
	foos := factory.InformerFor(&v1alpha1.Foo{}, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
		return cache.NewSharedIndexInformer(cache.NewListWatchFromClient(fooREST, "foos", namespace, fields.Everything()), &v1alpha1.Foo{}, 0, cache.Indexers{})
	})
	c := &sample{
		outside: o, kube: kube, deployments: factory.Apps().V1().Deployments().Lister(),
		foos:      gentype.NewClient("foos", fooREST, runtime.NewParameterCodec(scheme), namespace, func() *v1alpha1.Foo { return &v1alpha1.Foo{} }),
		fooLister: listers.NewNamespaced(listers.New[*v1alpha1.Foo](foos.GetIndexer(), v1alpha1.GroupVersion.WithResource("foos").GroupResource()), namespace),
		queue:     workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]()),
	}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: c.enqueue, UpdateFunc: func(_, obj any) { c.enqueue(obj) }, DeleteFunc: c.enqueue}
	for _, informer := range []cache.SharedIndexInformer{foos, factory.Apps().V1().Deployments().Informer()} {
		if _, err := informer.AddEventHandler(handler); err != nil {
			return err
		}
	}
	factory.Start(ctx.Done())
	defer factory.Shutdown()
	factory.WaitForCacheSync(ctx.Done())

	// The Lease is released only when the worker has ended.
	electing, release := context.WithCancel(context.WithoutCancel(ctx))
	elected := make(chan struct{})
	var elector sync.WaitGroup
	defer elector.Wait()
	defer release()
	elector.Go(func() {
		leaderelection.RunOrDie(electing, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: leaseName},
				Client:    kube.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: "sample"},
			},
			LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 200 * time.Millisecond, ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { close(elected) }, OnStoppedLeading: func() {}},
		})
	})
	context.AfterFunc(ctx, c.queue.ShutDown)
	select {
	case <-elected:
		c.work(ctx)
	case <-ctx.Done():
	}
	return nil
}
