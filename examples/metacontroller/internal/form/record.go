package form

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// These annotations are stored in clusters, so their names never change.
const (
	// upstreamRecord is a whole copy of what upstream applied. It is read, and removed at the first write.
	upstreamRecord = "metacontroller.k8s.io/last-applied-configuration"
	// fieldsRecord is the shape of what was applied: the fields, without values.
	fieldsRecord = "metacontroller.evenkeel.dev/fields"
	// rewritesRecord has a digest for each value that the server stored otherwise than asked.
	rewritesRecord = "metacontroller.evenkeel.dev/rewrites"
)

const (
	compressAbove = 8 << 10
	maxShape      = 8 << 20
)

// Record is what a child remembers of its Form, so that a restart forgets nothing.
type Record struct{ fields, rewrites string }

// Record returns the Record of a child that is as close to f as the server lets
// it be, and whether the child holds that already.
func (f *Form) Record(live *unstructured.Unstructured) (r Record, stored bool) {
	var m merger
	m.object("", live.Object, nil, f.Object)
	var digests []string
	for _, c := range m.changes {
		digests = append(digests, c.digest())
	}
	slices.Sort(digests)
	shape := shapeOf(f.Object)
	if last, ok := lastShape(live); ok && same(last, shape) && slices.Equal(digests, rewritesOf(live)) {
		return Record{}, true
	}
	return Record{encodeShape(shape), strings.Join(digests, ",")}, false
}

// Store writes r into obj's annotations.
func (r Record) Store(obj *unstructured.Unstructured) {
	annotations := section(section(obj.Object, "metadata"), "annotations")
	delete(annotations, upstreamRecord)
	annotations[fieldsRecord] = r.fields
	if annotations[rewritesRecord] = r.rewrites; r.rewrites == "" {
		delete(annotations, rewritesRecord)
	}
}

func annotation(obj *unstructured.Unstructured, name string) string {
	value, _, _ := unstructured.NestedString(obj.Object, "metadata", "annotations", name)
	return value
}

func rewritesOf(live *unstructured.Unstructured) []string {
	return strings.FieldsFunc(annotation(live, rewritesRecord), func(r rune) bool { return r == ',' })
}

// leaf stands for any value in a shape.
const leaf = int64(0)

// shapeOf returns an object's fields without their values, but for the keys of list items.
func shapeOf(fields map[string]any) map[string]any {
	shape := make(map[string]any, len(fields))
	for name, value := range fields {
		shape[name] = leaf
		switch value := value.(type) {
		case nil:
			delete(shape, name)
		case map[string]any:
			shape[name] = shapeOf(value)
		case []any:
			if listKey(value) != "" {
				items := make([]any, len(value))
				for i, item := range value {
					items[i] = withKeys(shapeOf(item.(map[string]any)), item)
				}
				shape[name] = items
			}
		}
	}
	return shape
}

func withKeys(shape map[string]any, item any) map[string]any {
	for _, key := range listKeys {
		if id := keyOf(item, key); id != nil {
			shape[key] = id
		}
	}
	return shape
}

// encodeShape compresses a large shape, since annotations hold only 256 KiB.
func encodeShape(shape map[string]any) string {
	data, _ := json.Marshal(shape) // It came from JSON.
	if len(data) <= compressAbove {
		return string(data)
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data) // A Buffer does not fail.
	_ = w.Close()
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

// lastShape returns the shape that a child has on record. A record that cannot be
// read counts as none. If there are both, upstream has written last.
func lastShape(live *unstructured.Unstructured) (shape map[string]any, ok bool) {
	if text := annotation(live, upstreamRecord); text != "" {
		var applied map[string]any
		if utiljson.Unmarshal([]byte(text), &applied) == nil && applied != nil {
			if f, err := Parse(applied); err == nil {
				f.Disown(metav1.GetControllerOfNoCopy(live))
				return shapeOf(f.Object), true
			}
		}
	}
	data := []byte(annotation(live, fieldsRecord))
	if len(data) > 0 && data[0] != '{' {
		r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data)))
		if err != nil {
			return nil, false
		}
		data, _ = io.ReadAll(io.LimitReader(r, maxShape)) // What is cut short does not parse.
	}
	if utiljson.Unmarshal(data, &shape) != nil {
		return nil, false
	}
	return shape, true
}

// Disown removes the reference to the child's controller, which may be nil. That
// one is not the hook's to add or to drop.
func (f *Form) Disown(owner *metav1.OwnerReference) {
	refs := slices.DeleteFunc(f.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return owner != nil && ref.UID == owner.UID })
	if len(refs) == 0 {
		refs = nil
	}
	f.SetOwnerReferences(refs)
}

// appliedShape reads the shape from managedFields, for a child that upstream's
// server-side mode made.
func appliedShape(live *unstructured.Unstructured, manager string) map[string]any {
	for _, entry := range live.GetManagedFields() {
		var owned map[string]any
		if entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" &&
			entry.FieldsV1 != nil && json.NewDecoder(entry.FieldsV1.GetRawReader()).Decode(&owned) == nil {
			shape, _ := ownedShape(owned).(map[string]any)
			delete(shape, "status")
			unstructured.RemoveNestedField(shape, "metadata", "ownerReferences")
			return shape
		}
	}
	return nil
}

// ownedShape converts the FieldsV1 format.
func ownedShape(owned map[string]any) any {
	members, items := map[string]any{}, []any{}
	for element, below := range owned {
		below, _ := below.(map[string]any)
		var key map[string]any
		switch prefix, rest, _ := strings.Cut(element, ":"); {
		case prefix == "f":
			members[rest] = ownedShape(below)
		case prefix == "k" && utiljson.Unmarshal([]byte(rest), &key) == nil:
			item, _ := ownedShape(below).(map[string]any)
			if item == nil {
				item = map[string]any{}
			}
			for _, name := range listKeys { // Their values are not on record, so they cannot serve as keys.
				delete(item, name)
			}
			items = append(items, withKeys(item, key))
		}
	}
	switch {
	case len(items) > 0:
		return items
	case len(members) > 0:
		return members
	}
	return leaf
}
