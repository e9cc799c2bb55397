package typed

import (
	"bytes"
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Paths is a tree of fields, as in managedFields. A leaf has no members or items.
type Paths struct {
	Members map[string]*Paths
	Items   []Item
}

// Item is an item of a keyed list or, if Key is nil, of a set.
type Item struct {
	Key   map[string]any
	Value any
	*Paths
}

// Wish is what an apply names, as Go values.
type Wish struct {
	// Object points to an API struct, of which the kind, metadata and status do not count.
	Object any
	// Metadata has nothing but labels, annotations, finalizers and owners.
	Metadata *metav1.ObjectMeta
}

// Live is a stored object of the same type.
type Live struct {
	Object any
	// Labels, if set, replaces those of Object.
	Labels map[string]string
	// Mark stands for Owner in the keys of Paths.
	Mark, Owner string
}

// HeldBy reports whether w names exactly the owned paths, and live has the same
// value at each. It allocates next to nothing. False means only "not surely".
func (w Wish) HeldBy(live Live, owned *Paths) bool {
	want, got := reflect.ValueOf(w.Object).Elem(), reflect.ValueOf(live.Object).Elem()
	p := planOf(want.Type())
	if p.show != record || want.Type() != got.Type() || owned == nil || len(owned.Members) == 0 {
		return false
	}
	metadata := p.byName["metadata"]
	if metadata == nil || metadata.plan.goType != reflect.TypeFor[metav1.ObjectMeta]() {
		return false
	}
	stored := metadata.of(got)
	if live.Labels != nil {
		labelled := stored.Interface().(metav1.ObjectMeta)
		labelled.Labels = live.Labels
		stored = reflect.ValueOf(&labelled).Elem()
	}
	named := 0
	if paths := owned.Members["metadata"]; paths != nil {
		if named++; len(paths.Members) == 0 || !live.holds(metadata.plan, reflect.ValueOf(w.Metadata).Elem(), stored, paths) {
			return false
		}
	} else if len(w.Metadata.Labels)+len(w.Metadata.Annotations)+len(w.Metadata.Finalizers)+len(w.Metadata.OwnerReferences) > 0 {
		return false
	}
	for i := range p.fields {
		switch f := &p.fields[i]; f.name {
		case "apiVersion", "kind", "metadata", "status":
		default:
			if !live.holdsField(f, want, got, owned, &named) {
				return false
			}
		}
	}
	return named == len(owned.Members)
}

// holdsField counts the field if it is named.
func (l *Live) holdsField(f *field, wantParent, gotParent reflect.Value, owned *Paths, named *int) bool {
	want := f.of(wantParent)
	switch {
	case f.omitEmpty && isEmpty(want):
		return true
	case f.omitZero && f.hasIsZero && f.plan.show != timestamp:
		return false
	case !want.IsZero():
	case f.builtIn || f.omitEmpty || f.omitZero:
		return true
	case f.plan.show == boolean || f.plan.show == integer: // The schema requires it.
	default:
		return f.plan.show == text || f.plan.show == pointer || f.plan.show == list || f.plan.show == table
	}
	*named++
	paths := owned.Members[f.name]
	return paths != nil && l.holds(f.plan, want, f.of(gotParent), paths)
}

func (l *Live) holds(p *plan, want, got reflect.Value, owned *Paths) bool {
	switch members, items := len(owned.Members), len(owned.Items); {
	case p.show == pointer:
		return !want.IsNil() && !got.IsNil() && l.holds(p.element, want.Elem(), got.Elem(), owned)
	case members == 0 && items == 0:
		return sameLeaf(p, want, got)
	case p.show == record && items == 0:
		named := 0
		for i := range p.fields {
			if !l.holdsField(&p.fields[i], want, got, owned, &named) {
				return false
			}
		}
		// A zero struct is left out of the stored form, whatever its schema requires.
		return named == members && !got.IsZero()
	case p.show == table && items == 0:
		return want.Len() == members && l.holdsTable(p, want, got, owned)
	case p.show == list && members == 0:
		return want.Len() == items && got.Len() == items && l.holdsList(p, want, got, owned)
	}
	return false
}

func sameLeaf(p *plan, want, got reflect.Value) bool {
	switch p.show {
	case text:
		return want.String() == got.String()
	case boolean:
		return want.Bool() == got.Bool()
	case integer:
		return want.Int() == got.Int()
	case custom, timestamp:
		a, b := marshal(want), marshal(got)
		return a != nil && bytes.Equal(a, b) && string(a) != "null" && want.IsZero() == got.IsZero()
	default:
		if want.CanAddr() && got.CanAddr() {
			want, got = want.Addr(), got.Addr() // Or they would be copied.
		}
		return reflect.DeepEqual(want.Interface(), got.Interface())
	}
}

func marshal(v reflect.Value) (data []byte) {
	if v.CanAddr() {
		v = v.Addr()
	}
	if m, ok := v.Interface().(json.Marshaler); ok {
		data, _ = m.MarshalJSON() // Then there is none.
	}
	return data
}

func (l *Live) holdsTable(p *plan, want, got reflect.Value, owned *Paths) bool {
	if texts, plain := want.Interface().(map[string]string); plain {
		stored := got.Interface().(map[string]string)
		for name, text := range texts {
			paths := owned.Members[name]
			if value, present := stored[name]; !present || value != text || paths == nil || len(paths.Members)+len(paths.Items) > 0 {
				return false
			}
		}
		return true
	}
	for key, value := range want.Seq2() {
		paths, stored := owned.Members[key.String()], got.MapIndex(key)
		if paths == nil || !stored.IsValid() || !l.holds(p.element, value, stored, paths) {
			return false
		}
	}
	return true
}

// holdsList needs the items in the same order, and no one else's among them.
func (l *Live) holdsList(p *plan, want, got reflect.Value, owned *Paths) bool {
	if len(owned.Items) > 64 {
		return false
	}
	var taken uint64
	for i := range want.Len() {
		found := false
		for j, item := range owned.Items {
			if found = taken&(1<<j) == 0 && l.is(item, p.element, got.Index(i), false); !found {
				continue
			}
			if taken |= 1 << j; !l.is(item, p.element, want.Index(i), true) || !l.holds(p.element, want.Index(i), got.Index(i), item.Paths) {
				return false
			}
			break
		}
		if !found {
			return false
		}
	}
	return true
}

// is reports whether v is the item. If lenient, v may leave a key to its default.
func (l *Live) is(item Item, p *plan, v reflect.Value, lenient bool) bool {
	if item.Key == nil {
		return l.equals(p, v, item.Value)
	}
	for name, value := range item.Key {
		f := p.byName[name]
		if p.show != record || f == nil {
			return false
		}
		member := f.of(v)
		if defaulted := lenient && (f.builtIn || f.omitEmpty); member.IsZero() && !defaulted || !member.IsZero() && !l.equals(f.plan, member, value) {
			return false
		}
	}
	return true
}

func (l *Live) equals(p *plan, v reflect.Value, value any) bool {
	switch value := value.(type) {
	case string:
		if value == l.Mark {
			value = l.Owner
		}
		return p.show == text && v.String() == value
	case int64:
		return p.show == integer && v.Int() == value
	}
	return false
}
