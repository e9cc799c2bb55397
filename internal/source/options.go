package source

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Mode is controller.Mode.
type Mode int

// The modes.
const (
	Full Mode = iota
	MetadataOnly
	OnDemand
	Uncached
)

// Options is controller.WatchOptions without its type parameter.
type Options struct {
	Namespaces      []string
	NamespaceLabels labels.Selector
	Labels          labels.Selector
	Fields          fields.Selector

	Mode              Mode
	Transform         func(object.Object)
	KeepManagedFields bool
	Optional          bool
	Poll              time.Duration
	Informer          toolscache.SharedIndexInformer
	Unsharded         bool

	kind schema.GroupKind
	// ownNamespaces is set if the options choose other namespaces than the Manager's, and not all.
	ownNamespaces bool
}

const defaultPoll = time.Minute

var errSelectsNothing = errors.New("a selector that matches nothing cannot be watched")

// normalise checks o, and gives equal options one spelling.
func (o *Options) normalise(managerNamespaces []string) error {
	for _, selector := range []*labels.Selector{&o.Labels, &o.NamespaceLabels} {
		if *selector == nil {
			continue
		}
		if _, selectable := (*selector).Requirements(); !selectable {
			return errSelectsNothing
		}
		if _, err := labels.Parse((*selector).String()); err != nil {
			return fmt.Errorf("the selector %q is not valid: %w", *selector, err)
		}
		if (*selector).Empty() && selector == &o.Labels {
			o.Labels = nil
		}
	}
	if o.Fields != nil && o.Fields.Empty() {
		o.Fields = nil
	} else if o.Fields != nil && o.Fields.String() == "" { // fields.Nothing, whose text would select everything.
		return errSelectsNothing
	}
	scoped := len(o.Namespaces) > 0 || o.NamespaceLabels != nil
	switch {
	case o.Mode < Full || o.Mode > Uncached:
		return fmt.Errorf("there is no mode %d", o.Mode)
	case o.Poll < 0:
		return errors.New("the option Poll must not be negative")
	case len(o.Namespaces) > 0 && o.NamespaceLabels != nil:
		return errors.New("give Namespaces or NamespaceLabels, not both")
	case o.Informer != nil && (o.Mode != Full || o.Transform != nil || o.NamespaceLabels != nil):
		return errors.New("a borrowed informer takes no Mode, Transform or NamespaceLabels")
	case o.Mode == Uncached && o.Transform != nil:
		return errors.New("an uncached kind takes no Transform")
	case !scoped:
		o.Namespaces = managerNamespaces
	}
	if o.Poll == 0 {
		o.Poll = defaultPoll
	}
	o.Namespaces = sortedNamespaces(o.Namespaces)
	o.ownNamespaces = o.NamespaceLabels != nil || o.Namespaces != nil && !slices.Equal(o.Namespaces, sortedNamespaces(managerNamespaces))
	return CheckNamespaces(o.Namespaces)
}

// sortedNamespaces returns each name once, or nil for all namespaces.
func sortedNamespaces(names []string) []string {
	if slices.Contains(names, "") {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// CheckNamespaces refuses a name that no namespace can have. "" stands for all.
func CheckNamespaces(names []string) error {
	for _, name := range names {
		if problems := validation.IsDNS1123Label(name); name != "" && len(problems) > 0 {
			return fmt.Errorf("%q is not the name of a namespace: %s", name, strings.Join(problems, "; "))
		}
	}
	return nil
}

// equal reports whether one cache can serve both. Functions cannot be compared, so a Transform rules that out.
func (o Options) equal(other Options) bool {
	return o.Transform == nil && other.Transform == nil && o.Informer == other.Informer && slices.Equal(o.Namespaces, other.Namespaces) &&
		(o.NamespaceLabels == nil) == (other.NamespaceLabels == nil) && text(o.NamespaceLabels) == text(other.NamespaceLabels) &&
		text(o.Labels) == text(other.Labels) && text(o.Fields) == text(other.Fields) &&
		o.Mode == other.Mode && o.KeepManagedFields == other.KeepManagedFields && o.Optional == other.Optional && o.Poll == other.Poll && o.Unsharded == other.Unsharded
}

func text(selector fmt.Stringer) string {
	if selector == nil {
		return ""
	}
	return selector.String()
}

// partial reports whether cached objects lack fields that the Go type has.
func (o Options) partial() bool {
	return o.Mode == MetadataOnly || o.Mode == OnDemand || o.Transform != nil
}
