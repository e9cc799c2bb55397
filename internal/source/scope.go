package source

import (
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/object"

	operator "k8s.io/apimachinery/pkg/selection"
)

// Selective reports whether a label or field selector can keep an object out of the cache.
func (o Options) Selective() bool { return o.Labels != nil || o.Fields != nil }

// Leavable reports whether an object can leave the scope without being deleted.
func (o Options) Leavable() bool { return o.Selective() || o.NamespaceLabels != nil }

// Narrowed reports whether the scope is less than the whole cluster.
func (o Options) Narrowed() bool { return o.Leavable() || len(o.Namespaces) > 0 }

func (o Options) matchesLabels(set map[string]string) bool {
	return o.Labels == nil || o.Labels.Matches(labels.Set(set))
}

// selects reports whether a full object matches the selectors. See [Source.selectsFields].
func (s *Source) selects(obj object.Object, stored []byte) bool {
	return s.Options.matchesLabels(obj.GetLabels()) && s.selectsFields(obj, stored)
}

// withRequiredLabels returns a copy of given, with the labels that the selector
// requires and given lacks.
func (o Options) withRequiredLabels(given map[string]string) map[string]string {
	if o.Labels == nil {
		return maps.Clone(given)
	}
	all := map[string]string{}
	requirements, _ := o.Labels.Requirements()
	for _, r := range requirements {
		switch r.Operator() {
		case operator.Equals, operator.DoubleEquals, operator.In:
			all[r.Key()] = r.Values().List()[0]
		case operator.Exists:
			all[r.Key()] = "true"
		}
	}
	maps.Copy(all, given)
	return all
}

func (o Options) describeNamespaces() string {
	if o.NamespaceLabels != nil {
		return fmt.Sprintf("namespaces labelled %q", o.NamespaceLabels)
	}
	const named = 10
	if more := len(o.Namespaces) - named; more > 0 {
		return fmt.Sprintf("namespaces %s and %d more", strings.Join(o.Namespaces[:named], ", "), more)
	}
	return "namespaces " + strings.Join(o.Namespaces, ", ")
}

// and joins two selectors, of which either may be empty.
func and(a, b string) string { return strings.Trim(a+","+b, ",") }

// collection is what a list or a watch of one namespace asks the server for.
func (s *Source) collection(namespace string) api.Collection {
	return api.Collection{Namespace: namespace, Labels: text(s.Options.Labels), Fields: text(s.Options.Fields), Metadata: s.mode.watchesMetadata()}
}

// namespaces returns the namespaces of the scope, where "" stands for all.
func (s *Source) namespaces() (names []string) {
	switch o := s.Options; {
	case !s.Resource.Known().Namespaced || len(o.Namespaces) == 0 && o.NamespaceLabels == nil:
		return []string{""}
	case o.NamespaceLabels == nil:
		return o.Namespaces
	}
	for _, w := range s.watches.covering("") {
		names = append(names, w.namespace)
	}
	return names
}

// NamespaceOr returns namespace, or "" if the kind is known to be cluster-scoped.
func (s *Source) NamespaceOr(namespace string) string {
	if info := s.Resource.Known(); info != nil && !info.Namespaced {
		return ""
	}
	return namespace
}
