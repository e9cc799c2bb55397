package apply

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// A restore can give all fields of an object to one manager, and then nothing shows which were a share's. So
// a share lists those that are its own in an annotation with the name of its label, and takes them back by
// that list. The list has a short digest of each path.
const (
	pathDigest = 8
	// maxListed keeps the annotation at an eighth of the limit on all of them.
	maxListed = 4096
)

// digestOf is stored in clusters, so it does not rely on how package fieldpath prints a path.
func digestOf(p fieldpath.Path) string {
	var text []byte
	for _, element := range p {
		var item any
		switch {
		case element.FieldName != nil && strings.ContainsAny(*element.FieldName, `."[`):
			text = strconv.AppendQuote(append(text, '.'), *element.FieldName)
			continue
		case element.FieldName != nil:
			text = append(append(text, '.'), *element.FieldName...)
			continue
		case element.Key != nil:
			key := map[string]any{}
			for _, field := range *element.Key {
				key[field.Name] = field.Value.Unstructured()
			}
			item = key
		case element.Value != nil:
			item = (*element.Value).Unstructured()
		}
		spelled, _ := json.Marshal([]any{item}) // It came from JSON.
		text = append(text, spelled...)
	}
	return object.Digest(strings.TrimPrefix(string(text), "."))[:pathDigest]
}

// listing returns the job's fields with the given list.
func (j *job) listing(list string) fieldset.Desired {
	return j.desired.Annotated(object.ShareLabel(j.manager), list)
}

// ownFields returns the list of the job's fields that no one has but shares. With
// untracked, the object has no managedFields, so all that it has is someone else's.
func (j *job) ownFields(stored fieldset.Stored, untracked bool) string {
	stored.Others = slices.DeleteFunc(slices.Clone(stored.Others), func(o fieldset.Owner) bool {
		return o.Has(fieldset.Fields("metadata", "labels", object.ShareLabel(o.Manager)))
	})
	label, unreclaimed := object.ShareLabel(j.manager), unreclaimedLists(stored)
	omitted := shareList{digestOf(labelPath(label)): true, digestOf(annotationPath(label)): true}
	if untracked {
		eachPlace(j.desired.Places(stored.Values, fieldset.Ownership{}), func(p fieldset.Place) { omitted[digestOf(p.Name)] = true })
	}
	var digests []string
	eachPlace(j.desired.Places(j.desired.Body, stored.Ownership), func(p fieldset.Place) {
		// These maps have no defaults, and many writers. Each first one would change the list.
		plainMap := len(p.Below) > 0 && !p.IsItem() && (j.holdsKeys() && len(p.Path) == 1 || p.Path[0].Field == "metadata" && len(p.Path) <= 2)
		if digest := digestOf(p.Name); (!p.Others || unreclaimed[digest]) && !plainMap && !omitted[digest] && len(digests) < maxListed {
			digests = append(digests, digest)
		}
	})
	slices.Sort(digests)
	return strings.Join(digests, "")
}

// unreclaimedLists returns the lists of the shares whose label one of stored.Others has restored.
func unreclaimedLists(stored fieldset.Stored) shareList {
	var texts []string
	annotations, _ := fieldset.Fields("metadata", "annotations").In(stored.Values).(map[string]any)
	for name := range annotations {
		if strings.HasPrefix(name, object.SharePrefix) && len(stored.Others.At(fieldset.Fields("metadata", "labels", name))) > 0 {
			texts = append(texts, text(annotations, name))
		}
	}
	return parseShareLists(texts...)
}

// eachPlace visits an item before its members, so a list that is cut short has no key without its item.
func eachPlace(places []fieldset.Place, visit func(fieldset.Place)) {
	for _, p := range places {
		visit(p)
		eachPlace(p.Below, visit)
	}
}

// checkedAt sums up the job's request and a resourceVersion. The list is left out, since a cache may lack it.
func (j *job) checkedAt(resourceVersion string) fieldset.Fingerprint {
	if j.Relation.Shared {
		return j.listing("").At(resourceVersion)
	}
	return j.desired.At(resourceVersion)
}

// shareList is a set of digests.
type shareList map[string]bool

func parseShareLists(texts ...string) shareList {
	list := shareList{}
	for _, text := range texts {
		for ; len(text) >= pathDigest; text = text[pathDigest:] {
			list[text[:pathDigest]] = true
		}
	}
	return list
}

func (list shareList) has(p fieldset.Place) bool { return list[digestOf(p.Name)] }

// unlistedMembers returns what the server or another writer has added to the objects and items in the list.
func (list shareList) unlistedMembers(places []fieldset.Place, inListed bool) (found []fieldset.Place) {
	for _, p := range places {
		listed := list.has(p)
		if inListed && !listed && !p.IsItem() && !list.hasAnyOf(p.Below) {
			found = append(found, p)
		} else {
			found = append(found, list.unlistedMembers(p.Below, listed)...)
		}
	}
	return found
}

func (list shareList) hasAnyOf(places []fieldset.Place) bool {
	return slices.ContainsFunc(places, func(p fieldset.Place) bool { return list.has(p) || list.hasAnyOf(p.Below) })
}
