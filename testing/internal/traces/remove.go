package traces

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
)

const (
	poll = 10 * time.Millisecond
	// patience bounds the wait for one object, which a webhook or a policy may protect for ever.
	patience = 10 * time.Second
)

// remover deletes objects with no help from controllers: the test's own have
// stopped, and those of Kubernetes may never have run.
type remover struct {
	client    dynamic.Interface
	discovery discovery.DiscoveryInterface
}

func newRemover(admin *rest.Config) (r remover, err error) {
	admin = rest.CopyConfig(admin)
	admin.WarningHandler = rest.NoWarnings{}
	if r.client, err = dynamic.NewForConfig(admin); err == nil {
		r.discovery, err = discovery.NewDiscoveryClientForConfig(admin)
	}
	return r, err
}

// removeAll takes objects in the order of their creation. Webhooks and policies go first, since they
// could refuse the other deletes. The rest go oldest first, so that no owner makes a child again.
// Implied namespaces go last, when they may be empty.
func (r remover) removeAll(ctx context.Context, objects []Object) error {
	var admission, others, implied []Object
	for _, o := range objects {
		switch {
		case o.Resource.Group == "admissionregistration.k8s.io":
			admission = append(admission, o)
		case o.implied:
			implied = append(implied, o)
		default:
			others = append(others, o)
		}
	}
	var errs []error
	each := func(objects []Object, remove func(context.Context, Object) error) {
		for _, o := range objects {
			if err := remove(ctx, o); err != nil {
				errs = append(errs, fmt.Errorf("%s %s: %w", o.Resource.GroupResource(), o.Name, err))
			}
		}
	}
	each(slices.Concat(admission, others), r.remove)
	each(implied, r.removeIfUnused)
	return errors.Join(errs...)
}

// removeIfUnused removes a namespace that is empty, or that someone has deleted already.
func (r remover) removeIfUnused(ctx context.Context, namespace Object) error {
	obj, err := r.client.Resource(namespace.Resource).Get(ctx, namespace.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	if obj.GetDeletionTimestamp() == nil {
		if objects, err := r.contents(ctx, namespace.Name); len(objects) > 0 || err != nil {
			return err
		}
	}
	return r.remove(ctx, namespace)
}

// disown takes owners off o, so that the garbage collector leaves it when they go.
func (r remover) disown(ctx context.Context, o Object, owners []types.UID) error {
	client := r.client.Resource(o.Resource).Namespace(o.Namespace)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		obj, err := client.Get(ctx, o.Name, metav1.GetOptions{})
		if err != nil || obj.GetUID() != o.uid {
			return err
		}
		obj.SetOwnerReferences(slices.DeleteFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return slices.Contains(owners, ref.UID) }))
		_, err = client.Update(ctx, obj, metav1.UpdateOptions{})
		return err
	})
	if err == nil || apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("the owner references of %s %s: %w", o.Resource.GroupResource(), o.Name, err)
}

// remove returns when o is gone.
func (r remover) remove(ctx context.Context, o Object) error {
	client := r.client.Resource(o.Resource).Namespace(o.Namespace)
	options := metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &o.uid}, GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
	var last error
	err := wait.PollUntilContextTimeout(ctx, poll, patience, true, func(ctx context.Context) (bool, error) {
		// The server may still be calling a webhook that was just deleted, so its refusals are tried again.
		if last = client.Delete(ctx, o.Name, options); isUnreachable(last) {
			return false, last
		} else if apierrors.IsNotFound(last) {
			return true, nil
		}
		obj, err := client.Get(ctx, o.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && obj.GetUID() != o.uid {
			return true, nil
		}
		if last = errors.Join(last, err); err == nil && obj.GetDeletionTimestamp() != nil {
			last = r.release(ctx, o, obj)
		}
		return false, nil
	})
	if wait.Interrupted(err) {
		return errors.Join(err, last)
	}
	return err
}

func isUnreachable(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	return err != nil && !answered
}

// release takes away whatever holds up the deletion of obj.
func (r remover) release(ctx context.Context, o Object, obj *unstructured.Unstructured) error {
	client := r.client.Resource(o.Resource).Namespace(o.Namespace)
	switch o.Resource.GroupResource() {
	case namespaces():
		objects, err := r.contents(ctx, o.Name)
		if err = errors.Join(err, r.removeAll(ctx, objects)); err != nil {
			return err
		}
		unstructured.RemoveNestedField(obj.Object, "spec", "finalizers")
		if _, err := client.Update(ctx, obj, metav1.UpdateOptions{}, "finalize"); err != nil {
			return err
		}
	case definitions():
		// Objects that outlived their CRD would come back with the next one.
		objects, err := r.list(ctx, storedResource(obj), metav1.NamespaceAll)
		if err = errors.Join(err, r.removeAll(ctx, objects)); err != nil {
			return err
		}
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"finalizers":null}}`, o.uid)
	_, err := client.Patch(ctx, o.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func storedResource(crd *unstructured.Unstructured) schema.GroupVersionResource {
	resource := schema.ParseGroupResource(crd.GetName()).WithVersion("")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, v := range versions {
		if v, _ := v.(map[string]any); v["storage"] == true {
			resource.Version, _ = v["name"].(string)
		}
	}
	return resource
}

func (r remover) contents(ctx context.Context, namespace string) (objects []Object, err error) {
	// A group that cannot be discovered, such as a broken APIService, has nothing that could be deleted.
	lists, err := r.discovery.ServerPreferredNamespacedResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	var errs []error
	for _, list := range lists {
		groupVersion, _ := schema.ParseGroupVersion(list.GroupVersion) // It is the server's.
		for _, resource := range list.APIResources {
			if slices.Contains(resource.Verbs, "list") && slices.Contains(resource.Verbs, "delete") {
				found, err := r.list(ctx, groupVersion.WithResource(resource.Name), namespace)
				objects, errs = append(objects, found...), append(errs, err)
			}
		}
	}
	return objects, errors.Join(errs...)
}

func (r remover) list(ctx context.Context, resource schema.GroupVersionResource, namespace string) ([]Object, error) {
	list, err := r.client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	objects := make([]Object, len(list.Items))
	for i, item := range list.Items {
		objects[i] = Object{Resource: resource, Namespace: item.GetNamespace(), Name: item.GetName(), uid: item.GetUID()}
	}
	return objects, nil
}
