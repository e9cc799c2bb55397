package parents

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
)

// scope selects the parents that a controller serves, among those of one kind.
type scope struct{ labels, annotations labels.Selector }

func scopeOf(rule api.ParentRule) (s scope, err error) {
	annotations := rule.AnnotationSelector
	s.annotations, err = metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchLabels: annotations.MatchAnnotations, MatchExpressions: annotations.MatchExpressions})
	if s.labels = labels.Everything(); err == nil && rule.LabelSelector != nil {
		s.labels, err = metav1.LabelSelectorAsSelector(rule.LabelSelector)
	}
	return s, err
}

func (s scope) matches(parent metav1.Object) bool {
	return s.labels.Matches(labels.Set(parent.GetLabels())) && s.annotations.Matches(labels.Set(parent.GetAnnotations()))
}
