package replication

import (
	"cmp"
	"context"
	"regexp"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// maxPerPass gives other ReplicationControllers a turn. No requeue is needed for
// the rest: a pass that changes what it has read is followed by another.
const maxPerPass = 500

func (r *reconciler) scale(ctx context.Context, rc *corev1.ReplicationController, pods []*corev1.Pod) (err error) {
	var reason string
	if missing := int(ptr.Deref(rc.Spec.Replicas, 1)) - len(pods); missing > 0 {
		reason, err = "FailedCreate", slowStart(min(missing, maxPerPass), func(int) error { return r.create(ctx, rc) })
	} else if missing < 0 {
		sortForDeletion(pods)
		reason, err = "FailedDelete", together(min(-missing, maxPerPass), func(i int) error { return r.delete(ctx, pods[i]) })
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		err = nil // rc is about to go too.
	}
	if err != nil {
		reconcile.Warning(ctx, reason, "%s", withoutPodNames(err.Error(), rc))
	}
	setFailure(rc, reason, err)
	return err
}

// withoutPodNames hides the random end of generated names, so that the Events of retries count as one.
func withoutPodNames(text string, rc *corev1.ReplicationController) string {
	const maxPrefix = 58 // The five random characters come after that many.
	prefix := (rc.Name + "-")[:min(len(rc.Name)+1, maxPrefix)]
	return regexp.MustCompile(regexp.QuoteMeta(prefix)+`[b-df-hj-np-tv-xz24-9]{5}\b`).ReplaceAllLiteralString(text, prefix+"*")
}

func (r *reconciler) create(ctx context.Context, rc *corev1.ReplicationController) error {
	template := rc.Spec.Template
	pod, err := r.pods.Create(ctx, &corev1.Pod{ // It gets rc's namespace, and rc as its owner.
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: rc.Name[:min(len(rc.Name), validation.DNS1123SubdomainMaxLength-1)] + "-",
			Labels:       template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
		},
		Spec: template.Spec,
	})
	if err == nil {
		reconcile.Event(ctx, "SuccessfulCreate", "Created Pod %s", pod.Name)
	}
	return err
}

func (r *reconciler) delete(ctx context.Context, pod *corev1.Pod) error {
	err := r.pods.Delete(ctx, pod)
	if err == nil {
		reconcile.Event(ctx, "SuccessfulDelete", "Deleted Pod %s", pod.Name)
	}
	return err
}

// slowStart makes n calls in batches of 1, 2, 4 and so on, and stops after a batch
// that fails. So a Pod that a quota refuses costs one request, and not n.
func slowStart(n int, call func(int) error) error {
	for size := 1; n > 0; size *= 2 {
		if err := together(min(size, n), call); err != nil {
			return err
		}
		n -= size
	}
	return nil
}

// together makes n calls at once, and returns the first error.
func together(n int, call func(i int) error) error {
	errs := make([]error, n)
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { errs[i] = call(i) })
	}
	calls.Wait()
	return cmp.Or(errs...)
}
