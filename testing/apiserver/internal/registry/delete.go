package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/builtin"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// Delete removes an object, or marks it as being deleted if something holds it
// back. It returns the object's last state.
func (r *Registry) Delete(ctx context.Context, q *Request, options *metav1.DeleteOptions) (e *store.Entry, gone bool, err error) {
	if q.Kind.GroupResource() == namespaces() && slices.Contains([]string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}, q.Name) {
		return nil, false, apierrors.NewForbidden(namespaces(), q.Name, errors.New("this namespace may not be deleted"))
	}
	e, err = r.write(ctx, q, func() (*store.Entry, error) {
		old := r.Store.Get(q.key())
		if old == nil {
			return nil, q.notFound()
		}
		if err := q.checkPreconditions(old.Object, options.Preconditions); err != nil {
			return nil, err
		}
		if _, err := r.admit(ctx, q, old, nil); err != nil {
			return nil, err
		}
		obj := markDeleted(old, options)
		if gone = finalized(obj); gone {
			last := old
			if _, ok := obj.(*corev1.Pod); ok { // The real server marks a Pod first, and answers with that.
				last = &store.Entry{Kind: old.Kind, Object: old.Kind.Stored(obj)}
			}
			return last, r.commit(q, old, nil)
		}
		if kinds.Equal(obj, old.Object) {
			return old, nil
		}
		e := &store.Entry{Kind: old.Kind, Object: old.Kind.Stored(obj)}
		return e, r.commit(q, old, e)
	})
	return e, gone, err
}

func (q *Request) checkPreconditions(obj kinds.Object, p *metav1.Preconditions) error {
	const format = "the %s in the precondition (%s) does not match the %[1]s in record (%[3]s). The object might have been %s"
	switch {
	case p == nil:
	case p.UID != nil && *p.UID != obj.GetUID():
		return q.conflict(fmt.Errorf(format, "UID", *p.UID, obj.GetUID(), "deleted and then recreated"))
	case p.ResourceVersion != nil && *p.ResourceVersion != obj.GetResourceVersion():
		return q.conflict(fmt.Errorf(format, "ResourceVersion", *p.ResourceVersion, obj.GetResourceVersion(), "modified"))
	}
	return nil
}

// markDeleted returns the object as a delete leaves it.
func markDeleted(e *store.Entry, options *metav1.DeleteOptions) kinds.Object {
	obj := kinds.Copy(e.Object)
	m := kinds.Meta(obj)
	first := m.DeletionTimestamp == nil
	if first {
		m.DeletionTimestamp = new(now())
	}
	if e.Kind.GroupResource() == kinds.Definitions() && first {
		terminateDefinition(obj.(*kinds.Custom))
		return obj
	}
	if !isEvent(e) {
		m.Finalizers = withPolicy(m.Finalizers, e.Kind, options)
	}
	if ns, ok := obj.(*corev1.Namespace); ok {
		ns.Status.Phase = corev1.NamespaceTerminating
		return obj
	}
	if first && m.Generation > 0 {
		m.Generation++
	}
	// A later delete can only shorten the grace period.
	var had int64
	if m.DeletionGracePeriodSeconds != nil {
		had = *m.DeletionGracePeriodSeconds
	}
	grace := builtin.GracePeriod(obj, options.GracePeriodSeconds)
	if !first && (options.GracePeriodSeconds == nil || grace > had) {
		grace = had
	}
	m.DeletionTimestamp = new(metav1.NewTime(m.DeletionTimestamp.Add(time.Duration(grace-had) * time.Second)))
	m.DeletionGracePeriodSeconds = &grace
	return obj
}

// withPolicy returns finalizers with the one, if any, that tells the garbage
// collector what to do with dependents.
func withPolicy(finalizers []string, k *kinds.Kind, options *metav1.DeleteOptions) []string {
	const orphan, foreground = metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents
	var want string
	switch {
	case options.OrphanDependents != nil: //nolint:staticcheck // old clients still send it
		want = map[bool]string{true: orphan}[*options.OrphanDependents] //nolint:staticcheck // as above
	case options.PropagationPolicy != nil:
		want = map[metav1.DeletionPropagation]string{metav1.DeletePropagationOrphan: orphan, metav1.DeletePropagationForeground: foreground}[*options.PropagationPolicy]
	case slices.Contains(finalizers, foreground):
		want = foreground
	case slices.Contains(finalizers, orphan) || k.Is(kinds.OrphanByDefault):
		want = orphan
	}
	finalizers = slices.DeleteFunc(finalizers, func(f string) bool { return f != want && (f == orphan || f == foreground) })
	if want != "" && !slices.Contains(finalizers, want) {
		finalizers = append(finalizers, want)
	}
	return finalizers
}

// isEvent reports whether e is an Event, which the garbage collector ignores.
func isEvent(e *store.Entry) bool {
	_, ok := e.Object.(*corev1.Event)
	return ok
}
