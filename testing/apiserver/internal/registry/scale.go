package registry

import (
	"fmt"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/structural"
)

func steps(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

// view returns what the request's subresource shows of e.
func (q *Request) view(e *store.Entry) (*store.Entry, error) {
	if q.Subresource != "scale" {
		return e, nil
	}
	scale, ok := q.scaleOf(e)
	if !ok {
		return nil, apierrors.NewInternalError(fmt.Errorf("the spec replicas field %q does not exist", q.Kind.Scale.Spec))
	}
	return &store.Entry{Kind: kinds.Scale(), Object: scale}, nil
}

// scaleOf also reports whether the object has a number of replicas.
func (q *Request) scaleOf(e *store.Entry) (*autoscalingv1.Scale, bool) {
	paths, data, m := q.Kind.Scale, e.Unstructured(q.Kind).Object, kinds.Meta(e.Object)
	scale := kinds.Scale().New().(*autoscalingv1.Scale)
	scale.ObjectMeta = metav1.ObjectMeta{Name: m.Name, Namespace: m.Namespace, UID: m.UID, ResourceVersion: m.ResourceVersion, CreationTimestamp: m.CreationTimestamp}
	want, found, _ := unstructured.NestedInt64(data, steps(paths.Spec)...)
	have, _, _ := unstructured.NestedInt64(data, steps(paths.Status)...)
	scale.Spec.Replicas, scale.Status.Replicas = int32(want), int32(have)
	selector, _, _ := unstructured.NestedFieldNoCopy(data, steps(paths.Selector)...)
	switch selector := selector.(type) {
	case string:
		scale.Status.Selector = selector
	case map[string]any:
		var parsed metav1.LabelSelector
		if set, _, err := unstructured.NestedStringMap(data, steps(paths.Selector)...); err == nil {
			scale.Status.Selector = labels.Set(set).String()
		} else if runtime.DefaultUnstructuredConverter.FromUnstructured(selector, &parsed) == nil {
			scale.Status.Selector = metav1.FormatLabelSelector(&parsed)
		}
	}
	return scale, found
}

// throughScale turns an edit of a Scale into one of the object behind it.
func (q *Request) throughScale(change edit) edit {
	return func(live *store.Entry) (kinds.Object, error) {
		replicas := steps(q.Kind.Scale.Spec)
		var path fieldpath.Path
		for _, name := range replicas {
			path = append(path, fieldpath.PathElement{FieldName: &name})
		}
		paths := managedfields.ResourcePathMappings{q.Kind.GroupVersion().String(): path}
		for _, entry := range live.Object.GetManagedFields() {
			paths[entry.APIVersion] = path
		}
		owners := managedfields.NewScaleHandler(live.Object.GetManagedFields(), q.Kind.GroupVersion(), paths)
		scale, _ := q.scaleOf(live)
		var err error
		if scale.ManagedFields, err = owners.ToSubresource(); err != nil {
			return nil, err
		}
		changed, err := change(&store.Entry{Kind: kinds.Scale(), Object: scale})
		if err != nil {
			return nil, err
		}
		scale = changed.(*autoscalingv1.Scale)
		if scale.Spec.Replicas < 0 {
			return nil, apierrors.NewInvalid(kinds.Scale().GroupKind(), q.Name, field.ErrorList{
				field.Invalid(field.NewPath("spec", "replicas"), scale.Spec.Replicas, "must be greater than or equal to 0"),
			})
		}
		data := structural.Copy(live.Unstructured(q.Kind).Object)
		if err := unstructured.SetNestedField(data, int64(scale.Spec.Replicas), replicas...); err != nil {
			return nil, err
		}
		obj, err := q.Kind.FromMap(data)
		if err != nil {
			return nil, err
		}
		obj.SetResourceVersion(scale.ResourceVersion)
		kinds.Meta(obj).ManagedFields, err = owners.ToParent(scale.ManagedFields)
		return obj, err
	}
}
