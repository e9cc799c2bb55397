package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

type revision = appsv1.ControllerRevision

// revisionData is the data of a ControllerRevision: a patch that restores the template, as `kubectl rollout undo` expects.
type revisionData struct {
	Spec struct {
		Template struct {
			corev1.PodTemplateSpec
			Patch string `json:"$patch"`
		} `json:"template"`
	} `json:"spec"`
}

// history is the ControllerRevisions of a StatefulSet or a DaemonSet.
type history[O object.Object] struct {
	owners *table[O]
	owner  O
	// hashLabel is the label in which a revision of this kind has its hash.
	hashLabel string
}

func (h history[O]) oldestFirst() []*revision {
	all := h.owners.set.revisions.controlledBy(h.owner)
	slices.SortStableFunc(all, func(a, b *revision) int { return cmp.Compare(a.Revision, b.Revision) })
	return all
}

// record makes template the newest revision.
func (h history[O]) record(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) error {
	revisions, hash := h.owners.set.revisions, templateHash(template)
	if err := adopt(h.owners, h.owner, revisions, selects[*revision](selector)); err != nil {
		return err
	}
	all, name, next := h.oldestFirst(), h.owner.GetName()+"-"+hash, int64(1)
	if len(all) > 0 {
		next = all[len(all)-1].Revision + 1
	}
	switch i := slices.IndexFunc(all, func(r *revision) bool { return r.Name == name }); {
	case i >= 0 && i == len(all)-1:
		return nil
	case i >= 0:
		_, err := revisions.update(all[i], func(r *revision) { r.Revision = next })
		return err
	}
	var data revisionData
	data.Spec.Template.PodTemplateSpec, data.Spec.Template.Patch = *template, "replace"
	// A real server rewrites the data with sorted keys, and then takes any other order for a change.
	fields, err := object.Fields(data)
	if err != nil {
		return err
	}
	raw, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	_, err = revisions.create(&revision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: h.owner.GetNamespace(), Name: name,
			Labels: with(template.Labels, h.hashLabel, hash), OwnerReferences: h.owners.controllerRef(h.owner),
		},
		Data: runtime.RawExtension{Raw: raw}, Revision: next,
	})
	return err
}

// template returns that of the named revision.
func (h history[O]) template(name string) (*corev1.PodTemplateSpec, error) {
	r, ok := h.owners.set.revisions.get(h.owner.GetNamespace(), name)
	if !ok {
		return nil, errStale
	}
	var data revisionData
	if err := json.Unmarshal(r.Data.Raw, &data); err != nil {
		return nil, fmt.Errorf("ControllerRevision %s: %w", name, err)
	}
	return &data.Spec.Template.PodTemplateSpec, nil
}

// trim deletes the oldest of the revisions that are not in use, down to limit.
func (h history[O]) trim(limit int32, inUse func(*revision) bool) error {
	unused := slices.DeleteFunc(h.oldestFirst(), inUse)
	for _, r := range unused[:max(len(unused)-max(int(limit), 0), 0)] {
		if err := h.owners.set.revisions.delete(r); err != nil {
			return err
		}
	}
	return nil
}

func revisionOf(pod *corev1.Pod) string { return pod.Labels[appsv1.ControllerRevisionHashLabelKey] }
