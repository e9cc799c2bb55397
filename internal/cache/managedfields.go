package cache

import (
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// managedFields is what the cache keeps of one entry of an object's managedFields.
type managedFields struct {
	manager    unique.Handle[string]
	apiVersion unique.Handle[string]
	// fields is in the FieldsV1 format. It is kept for managers with ConditionsInfix and, if
	// anyone has applied to the object, for all writes but those to the status subresource.
	fields unique.Handle[string]
	apply  bool
	// subresource is set for a write to the status or scale subresource. No other is kept.
	subresource bool
	// status is set if the entry may own a part of the status.
	status bool
	// ownerLink is set if it owns the controller reference or, without one, the owner label.
	ownerLink bool
	// conditions is set if it owns status.conditions as an atomic list.
	conditions bool
}

// OwnerMark replaces the controller reference's UID in cached managedFields. That UID is all that
// differs between the children of different owners, so without it they can share one interned copy.
const OwnerMark = "<controller>"

// ConditionsInfix is part of the field manager's name when a status is saved in which the
// reconciler, and not the loop, sets Ready, Progressing or Degraded. It is stored in clusters.
const ConditionsInfix = "/conditions.evenkeel.dev/"

func summarize(obj object.Object) (managers []managedFields) {
	controller := metav1.GetControllerOfNoCopy(obj)
	entries := obj.GetManagedFields()
	applied := slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		return e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
	})
	for _, managed := range entries {
		status := managed.Subresource == "status"
		if managed.FieldsV1 == nil || managed.Subresource != "" && managed.Subresource != "scale" && !status {
			continue
		}
		kept := managedFields{manager: unique.Make(managed.Manager), apiVersion: unique.Make(managed.APIVersion), subresource: managed.Subresource != "", status: status}
		fields := managed.FieldsV1.GetRawString()
		kept.conditions = ownsAtomicConditions(fields)
		if !kept.subresource {
			kept.status, kept.ownerLink = strings.Contains(fields, `"f:status"`), ownsOwnerLink(fields, controller)
			kept.apply = managed.Operation == metav1.ManagedFieldsOperationApply
		}
		if strings.Contains(managed.Manager, ConditionsInfix) {
			kept.fields = unique.Make(fields)
		} else if applied && !status {
			kept.fields = unique.Make(markOwner(fields, controller))
		}
		managers = append(managers, kept)
	}
	return managers
}

func ownsAtomicConditions(fields string) bool {
	if !strings.Contains(fields, `"f:conditions":{}`) {
		return false
	}
	_, status, _ := strings.Cut(fields, `"f:status":{`)
	before, _, found := strings.Cut(status, `"f:conditions":{}`)
	if found && strings.Count(before, "{") == strings.Count(before, "}") {
		return true
	}
	var own struct { // The match was another field named conditions.
		Status struct {
			Conditions json.RawMessage `json:"f:conditions"`
		} `json:"f:status"`
	}
	return json.Unmarshal([]byte(fields), &own) == nil && string(own.Status.Conditions) == "{}"
}

func ownsOwnerLink(fields string, controller *metav1.OwnerReference) bool {
	if controller != nil {
		return strings.Contains(fields, string(controller.UID))
	}
	const label = "f:" + object.OwnerLabel
	if !strings.Contains(fields, label) {
		return false
	}
	var own struct { // The label may also be in a template or a selector.
		Metadata struct {
			Labels map[string]json.RawMessage `json:"f:labels"`
		} `json:"f:metadata"`
	}
	return json.Unmarshal([]byte(fields), &own) == nil && own.Metadata.Labels[label] != nil
}

// markOwner replaces the controller's UID with OwnerMark, if it is the first of the
// object's own owner references and not one in a template.
func markOwner(fields string, controller *metav1.OwnerReference) string {
	if controller == nil || controller.UID == "" {
		return fields
	}
	const metadata = `"f:metadata":`
	reference := `"f:ownerReferences":{"k:{\"uid\":\"`
	if !strings.Contains(fields, reference) { // An update also owns the list itself.
		reference = `"f:ownerReferences":{".":{},"k:{\"uid\":\"`
	}
	before, after, found := strings.Cut(fields, reference)
	rest, ours := strings.CutPrefix(after, string(controller.UID))
	if !found || !ours || !strings.HasPrefix(rest, `\"`) || strings.Count(before, metadata) != 1 || strings.Contains(before, `"f:spec":`) {
		return fields
	}
	return before + reference + OwnerMark + rest
}

// Applied returns the fields that manager has applied, in the FieldsV1 format,
// with OwnerMark for the UID of the object's controller.
func (e *Entry) Applied(manager string) (fields string, ok bool) {
	for _, m := range e.managers {
		if m.apply && m.manager.Value() == manager {
			return m.fields.Value(), true
		}
	}
	return "", false
}

// AppliedByAny reports whether one of the managers has applied fields.
func (e *Entry) AppliedByAny(managers []string) bool {
	return slices.ContainsFunc(e.managers, func(m managedFields) bool { return m.apply && slices.Contains(managers, m.manager.Value()) })
}

// ConditionsOwner returns the manager that owns status.conditions, if that is an atomic list.
func (e *Entry) ConditionsOwner() (manager string, atomic bool) {
	for _, m := range e.managers {
		if m.conditions {
			return m.manager.Value(), true
		}
	}
	return "", false
}

// WrittenBy reports whether one of the earlier field managers owns fields outside
// subresources. Applies by the current manager do not count.
func (e *Entry) WrittenBy(current string, earlier []string) bool {
	return slices.ContainsFunc(e.managers, func(m managedFields) bool { return m.precedes(current, earlier) })
}

// MadeBy is like WrittenBy, but counts only a manager that wrote the controller reference or owner
// label, or that has the current name. Any other may be an unrelated program with a common name.
func (e *Entry) MadeBy(current string, earlier []string) bool {
	return slices.ContainsFunc(e.managers, func(m managedFields) bool {
		return m.precedes(current, earlier) && (m.ownerLink || m.manager.Value() == current)
	})
}

func (m managedFields) precedes(current string, earlier []string) bool {
	return !m.subresource && slices.Contains(earlier, m.manager.Value()) && (!m.apply || m.manager.Value() != current)
}

// LinkedBy reports whether a manager for which counts is true wrote the object's
// controller reference or, if it has none, its owner label.
func (e *Entry) LinkedBy(counts func(manager string) bool) bool {
	return slices.ContainsFunc(e.managers, func(m managedFields) bool { return m.ownerLink && counts(m.manager.Value()) })
}

// StatusWrittenBy reports whether a manager for which counts is true may own a part of the status.
func (e *Entry) StatusWrittenBy(counts func(manager string) bool) bool {
	return slices.ContainsFunc(e.managers, func(m managedFields) bool { return m.status && counts(m.manager.Value()) })
}

// ConditionsManagers returns the fields of each manager with ConditionsInfix in its name.
func (e *Entry) ConditionsManagers() iter.Seq2[string, string] {
	return func(yield func(manager, fields string) bool) {
		for _, m := range e.managers {
			if strings.Contains(m.manager.Value(), ConditionsInfix) && !yield(m.manager.Value(), m.fields.Value()) {
				return
			}
		}
	}
}

// Managers returns the field managers that own fields outside subresources.
func (e *Entry) Managers() (names []string) {
	for _, m := range e.managers {
		if !m.subresource {
			names = append(names, m.manager.Value())
		}
	}
	return names
}

// Claim is one entry of an object's managedFields.
type Claim struct {
	Manager, APIVersion string
	// Fields is as [Entry.Applied] returns it. It may be empty for a status write, and if no one has applied to the object.
	Fields string
	// Applied is set for an apply to the object itself, and Link if it owns the controller reference or owner label.
	Applied, Link bool
}

// Claims returns the entries of the object's managedFields.
func (e *Entry) Claims() iter.Seq[Claim] {
	return func(yield func(Claim) bool) {
		for _, m := range e.managers {
			c := Claim{Manager: m.manager.Value(), APIVersion: m.apiVersion.Value(), Applied: m.apply, Link: m.ownerLink}
			if m.fields != (unique.Handle[string]{}) {
				c.Fields = m.fields.Value()
			}
			if !yield(c) {
				return
			}
		}
	}
}

// keepsOwnership reports whether c is an ordinary update after which the object has the same link
// to its owner and, apart from subresources, the same managers. Their fields may differ.
func (c Change) keepsOwnership() bool {
	covers := func(a, b *Entry) bool {
		return !slices.ContainsFunc(b.managers, func(m managedFields) bool {
			return !m.subresource && !slices.ContainsFunc(a.managers, func(other managedFields) bool {
				return !other.subresource && other.manager == m.manager && other.apply == m.apply && other.ownerLink == m.ownerLink
			})
		})
	}
	referenced := func(e *Entry) bool { return metav1.GetControllerOfNoCopy(e.Object) != nil }
	// Without managedFields, as from a borrowed informer, there is no telling.
	return c.ordinary() && len(c.New.managers) > 0 && referenced(c.Old) == referenced(c.New) && covers(c.Old, c.New) && covers(c.New, c.Old)
}
