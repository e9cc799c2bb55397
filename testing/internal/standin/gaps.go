package standin

import (
	"fmt"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

// advise tells the test, once, that it has met something that the stand-ins do not model.
func (s *Set) advise(text string) {
	if !s.advised[text] {
		s.advised[text] = true
		s.Advise(text)
	}
}

func (s *Set) adviseOnCronJob(c *batchv1.CronJob) error {
	if !ptr.Deref(c.Spec.Suspend, false) {
		s.advise("the stand-ins never schedule a CronJob; create its Jobs in the test")
	}
	return nil
}

func (s *Set) adviseOnJob(job *batchv1.Job, ended bool) {
	if ended && job.Spec.TTLSecondsAfterFinished != nil {
		s.advise("the stand-ins ignore ttlSecondsAfterFinished, so a finished Job stays where a cluster would delete it; delete it in the test")
	}
	if !ended && job.Spec.SuccessPolicy != nil {
		s.advise("the stand-ins ignore successPolicy, so a Job needs all its completions where a cluster may end it sooner; store its status with ktest.EditStatus")
	}
}

// adviseOnStart looks for what a Pod that has just started would still wait for in a cluster.
func (s *Set) adviseOnStart(pod *corev1.Pod) {
	missing := func(kind, name string) {
		s.advise(fmt.Sprintf("the stand-ins started a Pod although its %s %s is missing, which a cluster would wait for; create that first", kind, name))
	}
	for _, name := range claimsOf(pod) {
		if _, ok := s.claims.get(pod.Namespace, name); !ok {
			missing("PersistentVolumeClaim", name)
		}
	}
	// The stand-ins keep no view of these kinds, of which a test can have many and large objects.
	for _, source := range sourcesOf(pod) {
		err := s.pods.client.Get().Namespace(pod.Namespace).Resource(source.resource).Name(source.name).Do(s.ctx).Error()
		if apierrors.IsNotFound(err) { // Advice must not fail a test, so any other error is dropped.
			missing(source.kind, source.name)
		}
	}
}

// adviseOnRefusals is for when the stand-ins have stalled, since a refusal before that may pass.
func (t *table[T]) adviseOnRefusals() {
	for _, key := range sortedKeys(t.refusals) {
		t.set.advise(fmt.Sprintf("%s %s is held up, since %s; create what is missing first, or correct the workload", t.gvk.Kind, key.Name, t.refusals[key]))
	}
}

// adviseOnGates is for when the stand-ins have stalled, so the controllers under test have had their chance to open a gate.
func (s *Set) adviseOnGates() {
	closed := map[corev1.PodConditionType]bool{}
	for _, pod := range s.pods.objects {
		if gate := closedGate(pod); gate != "" && s.Plays(Pods) && active(pod) && !unstarted(pod) {
			closed[gate] = true
		}
	}
	for _, gate := range slices.Sorted(maps.Keys(closed)) {
		s.advise(fmt.Sprintf("a Pod is not ready, since nothing has set the condition of its readiness gate %s; set it to True with ktest.EditStatus, or run the controller that does", gate))
	}
}

// source is a ConfigMap or a Secret that a Pod cannot start without.
type source struct{ kind, resource, name string }

type sources []source

func (s *sources) add(needed source, optional *bool) {
	askable := needed.name != "" && len(rest.IsValidPathSegmentName(needed.name)) == 0 // The server lets a volume have any name.
	if askable && !ptr.Deref(optional, false) && !slices.Contains(*s, needed) {
		*s = append(*s, needed)
	}
}

func (s *sources) configMap(name string, optional *bool) {
	if name != "kube-root-ca.crt" { // A cluster puts it in every namespace.
		s.add(source{"ConfigMap", "configmaps", name}, optional)
	}
}

func (s *sources) secret(name string, optional *bool) {
	s.add(source{"Secret", "secrets", name}, optional)
}

func sourcesOf(pod *corev1.Pod) (s sources) {
	for _, v := range pod.Spec.Volumes {
		s.addVolume(&v)
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		s.addEnvironment(&c)
	}
	return s
}

func (s *sources) addVolume(v *corev1.Volume) {
	switch {
	case v.ConfigMap != nil:
		s.configMap(v.ConfigMap.Name, v.ConfigMap.Optional)
	case v.Secret != nil:
		s.secret(v.Secret.SecretName, v.Secret.Optional)
	case v.Projected != nil:
		for _, p := range v.Projected.Sources {
			if p.ConfigMap != nil {
				s.configMap(p.ConfigMap.Name, p.ConfigMap.Optional)
			}
			if p.Secret != nil {
				s.secret(p.Secret.Name, p.Secret.Optional)
			}
		}
	}
}

func (s *sources) addEnvironment(c *corev1.Container) {
	for _, from := range c.EnvFrom {
		if ref := from.ConfigMapRef; ref != nil {
			s.configMap(ref.Name, ref.Optional)
		}
		if ref := from.SecretRef; ref != nil {
			s.secret(ref.Name, ref.Optional)
		}
	}
	for _, variable := range c.Env {
		from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if ref := from.ConfigMapKeyRef; ref != nil {
			s.configMap(ref.Name, ref.Optional)
		}
		if ref := from.SecretKeyRef; ref != nil {
			s.secret(ref.Name, ref.Optional)
		}
	}
}
