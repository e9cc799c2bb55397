package registry

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

const cleanupFinalizer = "customresourcecleanup.apiextensions.k8s.io"

// served says which state of a CRD the catalog holds.
type served struct {
	uid        types.UID
	generation int64
	storage    string // the version
}

func (r *Registry) definition(name string) *store.Entry {
	return r.Store.Get(store.Key{Resource: kinds.Definitions(), Name: name})
}

// NamesRefused returns the reason if a CRD's status says that its names are taken.
func (r *Registry) NamesRefused(name string) error {
	if e := r.definition(name); e != nil {
		conditions, _, _ := unstructured.NestedSlice(e.Object.(*kinds.Custom).Content, "status", "conditions")
		for _, c := range conditions {
			if c, _ := c.(map[string]any); c["type"] == "NamesAccepted" && c["status"] == "False" {
				return fmt.Errorf("%v", c["message"])
			}
		}
	}
	return nil
}

// inEffect reports whether a CRD's names were accepted. If not, the objects at
// those names belong to someone else.
func (r *Registry) inEffect(name string) bool {
	r.definitionsMu.Lock()
	defer r.definitionsMu.Unlock()
	_, ok := r.definitions[name]
	return ok
}

// checkDefinition refuses a create of a kind whose CRD is being deleted.
func (r *Registry) checkDefinition(k *kinds.Kind) error {
	if !k.Typed() && deleting(r.definition(k.GroupResource().String())) {
		return Failure(http.StatusForbidden, metav1.StatusReasonForbidden, "create not allowed while custom resource definition is terminating")
	}
	return nil
}

func (q *Request) validateDefinition(obj, old kinds.Object) (errs field.ErrorList) {
	crd := obj.(*kinds.Custom)
	if errs = kinds.CheckApproval(crd); old != nil && old.GetGeneration() == obj.GetGeneration() {
		return errs
	}
	var problems field.ErrorList
	q.defined, problems = kinds.FromDefinition(crd)
	if errs = append(errs, problems...); old == nil {
		return errs
	}
	for _, path := range [][]string{{"spec", "scope"}, {"spec", "names", "kind"}} {
		is, _, _ := unstructured.NestedString(crd.Content, path...)
		was, _, _ := unstructured.NestedString(old.(*kinds.Custom).Content, path...)
		errs = append(errs, apivalidation.ValidateImmutableField(is, was, field.NewPath(path[0], path[1:]...))...)
	}
	stored, _, _ := unstructured.NestedStringSlice(crd.Content, "status", "storedVersions")
	for i, version := range stored {
		if q.defined != nil && !slices.ContainsFunc(q.defined, func(k *kinds.Kind) bool { return k.Version == version }) {
			errs = append(errs, field.Invalid(field.NewPath("status", "storedVersions").Index(i), version,
				"missing from spec.versions; objects may be stored in it, so migrate them and remove it from status.storedVersions first"))
		}
	}
	return errs
}

func terminateDefinition(crd *kinds.Custom) {
	if !slices.Contains(crd.Finalizers, cleanupFinalizer) {
		crd.Finalizers = append(crd.Finalizers, cleanupFinalizer)
	}
	setCondition(crd, "Terminating", "True", "InstanceDeletionPending", "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon")
}

// followDefinition is the CRD controllers' reaction to one change.
func (a actor) followDefinition(event store.Event) {
	e := event.Latest()
	switch key := e.Key(); {
	case key.Resource == kinds.Definitions():
		a.serve(event)
		if deleting(event.After) && !deleting(event.Before) {
			if a.inEffect(key.Name) {
				objects, _, _ := a.Store.List(store.Scope{Resource: schema.ParseGroupResource(key.Name)}, 0) // the present cannot expire
				for _, obj := range objects {
					a.delete(obj, metav1.DeletePropagationBackground)
				}
			}
			a.finishDefinition(key.Name)
		}
	case e.Kind.Typed():
	case event.After == nil:
		a.finishDefinition(key.Resource.String())
	case event.Before == nil && (a.checkDefinition(e.Kind) != nil || a.Kinds.Find(func(k *kinds.Kind) bool { return k.GroupResource() == key.Resource }) == nil):
		// The create was admitted just before the CRD was deleted.
		a.delete(e, metav1.DeletePropagationBackground)
	}
}

func (a actor) finishDefinition(name string) {
	if crd := a.definition(name); waitsFor(crd, cleanupFinalizer) && (!a.inEffect(name) || a.Store.ResourceIsEmpty(schema.ParseGroupResource(name))) {
		a.dropFinalizer(crd, cleanupFinalizer)
	}
}

// serve brings the catalog in line with a CRD, and says so in its status.
func (a actor) serve(event store.Event) {
	if event.Before != nil && event.After != nil && event.Before.Object.GetGeneration() == event.After.Object.GetGeneration() {
		return
	}
	e, storage, err := a.load(event)
	if e == nil {
		return
	}
	a.edit(e, "status", func(obj kinds.Object) {
		crd := obj.(*kinds.Custom)
		if err != nil {
			setCondition(crd, "NamesAccepted", "False", "KindConflict", err.Error())
			setCondition(crd, "Established", "False", "NotAccepted", "not all names are accepted")
			return
		}
		setCondition(crd, "NamesAccepted", "True", "NoConflicts", "no conflicts found")
		setCondition(crd, "Established", "True", "InitialNamesAccepted", "the initial names have been accepted")
		status := crd.Content["status"].(map[string]any)
		status["acceptedNames"], _, _ = unstructured.NestedFieldCopy(crd.Content, "spec", "names")
		if stored, _ := status["storedVersions"].([]any); !slices.Contains(stored, any(storage)) {
			status["storedVersions"] = append(stored, storage)
		}
	})
}

// load puts the present state of a CRD in the catalog. It returns that state,
// if there is one, and its storage version.
func (a actor) load(event store.Event) (*store.Entry, string, error) {
	name := event.Latest().Object.GetName()
	resource := schema.ParseGroupResource(name)
	a.definitionsMu.Lock()
	defer a.definitionsMu.Unlock()
	e := a.definition(name)
	was, loaded := a.definitions[name]
	var versions []*kinds.Kind
	switch {
	case e == nil && !loaded:
		return nil, "", nil
	case e == nil:
	case was.uid == e.Object.GetUID() && was.generation == e.Object.GetGeneration():
		return e, was.storage, nil
	case e == event.After && a.cause.defined != nil:
		versions = a.cause.defined
	default:
		versions, _ = kinds.FromDefinition(e.Object.(*kinds.Custom)) // it was valid when it was stored
	}
	if err := a.Kinds.Replace(resource, versions); err != nil {
		return e, "", err
	}
	// Watches hold the old schema.
	a.Store.EndWatches(func(r schema.GroupResource) bool { return r == resource })
	if e == nil {
		delete(a.definitions, name)
		return nil, "", nil
	}
	storage := versions[0].Storage.Version
	a.definitions[name] = served{uid: e.Object.GetUID(), generation: e.Object.GetGeneration(), storage: storage}
	return e, storage, nil
}

func setCondition(crd *kinds.Custom, conditionType, state, reason, message string) {
	status, ok := crd.Content["status"].(map[string]any)
	if !ok {
		status = map[string]any{}
		crd.Content["status"] = status
	}
	condition := map[string]any{
		"type": conditionType, "status": state, "reason": reason, "message": message,
		"lastTransitionTime": now().UTC().Format(time.RFC3339),
	}
	conditions, _ := status["conditions"].([]any)
	for i, c := range conditions {
		if c, _ := c.(map[string]any); c["type"] == conditionType {
			if c["status"] != state {
				conditions[i] = condition
			}
			return
		}
	}
	status["conditions"] = append(conditions, condition)
}
