package apply

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/source"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

var (
	asChild = children.Relation{}
	unowned = children.Relation{Unowned: true}
	target  = &corev1.ConfigMap{ObjectMeta: rig.Meta("target")}
)

// fixture applies the ConfigMap target for a Widget.
type fixture struct {
	*rig.Rig
	Applier
	widgets kind.Kind
	owner   *widget.Widget
	inherit []string
}

func newFixture(r *rig.Rig, opts source.Options) *fixture {
	return &fixture{Rig: r, Applier: Of(rig.Watch[*corev1.ConfigMap](r, opts)), widgets: rig.Watch[*widget.Widget](r, source.Options{}), owner: r.Widget("owner")}
}

func (f *fixture) pass() *rig.Pass {
	p := f.Pass(f.widgets, f.owner)
	p.Inherit = f.inherit
	return p
}

func request(body string, relation children.Relation) Request {
	return Request{Relation: relation, Fields: func() (fields map[string]any, err error) {
		err = json.Unmarshal([]byte(body), &fields)
		return fields, err
	}}
}

// apply applies data in a pass of its own, and returns what that cost.
func (f *fixture) apply(data string, relation children.Relation) rig.Requests {
	return f.Count(func() {
		_, err := f.Apply(f.pass().Ctx, request(`{"metadata":{"name":"target"},"data":`+data+`}`, relation))
		f.OK(err)
	})
}

func (f *fixture) data() string { return fmt.Sprint(rig.Stored(f.Rig, target).Data) }

func TestAnApplyIsSkippedOnlyIfItWouldChangeNeitherAValueNorAnOwner(t *testing.T) {
	const first = `{"a":"1","b":"2"}`
	for name, c := range map[string]struct {
		edit, second, want string
		writes             int64
	}{
		"the same":                 {`{}`, first, "map[a:1 b:2]", 0},
		"another writer's field":   {`{"c":"3"}`, first, "map[a:1 b:2 c:3]", 0},
		"drift":                    {`{"a":"9"}`, first, "map[a:1 b:2]", 1},
		"a new value":              {`{}`, `{"a":"1","b":"3"}`, "map[a:1 b:3]", 1},
		"a field less":             {`{}`, `{"a":"1"}`, "map[a:1]", 1},
		"an equal field of theirs": {`{"c":"3"}`, `{"a":"1","b":"2","c":"3"}`, "map[a:1 b:2 c:3]", 1},
	} {
		for modeName, mode := range map[string]source.Mode{"Full": source.Full, "MetadataOnly": source.MetadataOnly} {
			rig.Run(t, name+", "+modeName, func(t *testing.T, r *rig.Rig) {
				f := newFixture(r, source.Options{Mode: mode})
				f.apply(first, asChild)
				rig.Patch(r, target, `{"data":`+c.edit+`}`)
				rig.Equal(t, "writes", f.apply(c.second, asChild).Writes, c.writes)
				rig.Equal(t, "data", f.data(), c.want)
				rig.Equal(t, "requests of a repeat", f.apply(c.second, asChild), rig.Requests{})

				f.Applier = Of(rig.Watch[*corev1.ConfigMap](r, source.Options{Mode: mode, Poll: time.Hour})) // A new Source remembers nothing.
				rig.Equal(t, "writes after a restart", f.apply(c.second, asChild).Writes, 0)
			})
		}
	}
}

func TestWhatAdmissionRewritesIsSentOnceUntilTheRequestChanges(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		f := newFixture(r, source.Options{})
		r.Admit = func(c apiserver.Change) error {
			return unstructured.SetNestedField(c.After.Object, "rewritten", "data", "a")
		}
		var writes []int64
		for _, data := range []string{`{"a":"1"}`, `{"a":"1"}`, `{"a":"2"}`, `{"a":"2"}`} {
			writes = append(writes, f.apply(data, asChild).Writes)
		}
		rig.Equal(t, "writes", writes, []int64{1, 0, 1, 0})
	})
}

func TestAnApplyNeverTakesAnObjectThatItsCacheHasNotSeen(t *testing.T) {
	for _, replaces := range []bool{false, true} {
		rig.Run(t, fmt.Sprint("in place of a child ", replaces), func(t *testing.T, r *rig.Rig) {
			f := newFixture(r, source.Options{})
			if replaces {
				f.apply(`{}`, asChild)
			}
			if r.Lag(); replaces {
				rig.Delete(r, target, "")
			}
			theirs := rig.Create(r, "other", target)
			_, err := f.Apply(f.pass().Ctx, request(`{"metadata":{"name":"target"},"data":{"a":"1"}}`, asChild))
			rig.Says(t, err, children.ErrNotOwned.Error())
			rig.Equal(t, "their object", rig.Stored(r, target), theirs)
		})
	}
}

func TestAnApplyKeepsItsObjectFromPruningAndAFailedOneItsNamespace(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		f := newFixture(r, source.Options{})
		for _, c := range []struct{ body, failure, heldBack string }{
			{`{"metadata":{"name":"target"}}`, "", ""},
			{`{"metadata":{}}`, "with no name", "default"},
			{`{"kind":"Secret","metadata":{"name":"target"}}`, "through the Kind for", "default"},
			{`{"metadata":{"name":"target","namespace":"far"}}`, "controller.Remote", "far"},
			{`{`, "JSON", "default far"},
		} {
			p := f.pass()
			_, err := f.Apply(p.Ctx, request(c.body, asChild))
			rig.Says(t, err, c.failure)
			rig.Equal(t, c.body+": kept", p.Keeps(f.kind.Source.GroupKind(), target), c.failure == "")
			for _, namespace := range []string{"default", "far"} {
				rig.Equal(t, c.body+": held back in "+namespace, p.ApplyFailedIn(namespace), strings.Contains(c.heldBack, namespace))
			}
		}
	})
}

func TestEachOwnerHasItsOwnFieldsInAnUnownedObject(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		f := newFixture(r, source.Options{})
		f.apply(`{"a":"1"}`, unowned)
		f.owner = r.Widget("second")
		f.apply(`{"b":"2"}`, unowned)
		rig.Equal(t, "data", f.data(), "map[a:1 b:2]")
		r.OK(f.Withdraw(f.pass().Ctx, object.Key{Name: "target"}))
		rig.Equal(t, "data after the second has withdrawn", f.data(), "map[a:1]")
	})
}

func TestATakeoverMovesAllEarlierFieldsOfAChildAndOnlyTheNamedOnesOfAnotherObject(t *testing.T) {
	for name, c := range map[string]struct {
		inherit  []string
		relation children.Relation
		want     string
	}{
		"no takeover": {nil, asChild, "map[theirs:3 unnamed:2]"},
		"a child":     {[]string{"earlier"}, asChild, "map[theirs:3]"},
		"unowned":     {[]string{"earlier"}, unowned, "map[theirs:3 unnamed:2]"},
	} {
		rig.Run(t, name, func(t *testing.T, r *rig.Rig) {
			f, old := newFixture(r, source.Options{}), target.DeepCopy()
			f.inherit, old.Data = c.inherit, map[string]string{"named": "1", "unnamed": "2"}
			old.OwnerReferences = append(old.OwnerReferences, *metav1.NewControllerRef(f.owner, widget.GroupVersion.WithKind("Widget")))
			rig.Patch(r, rig.Create(r, "earlier", old), `{"data":{"theirs":"3"}}`)
			f.apply(`{"named":"1"}`, c.relation)
			f.apply(`{}`, c.relation)
			rig.Equal(t, "data once the controller names none", f.data(), c.want)
			rig.Equal(t, "requests of a repeat", f.apply(`{}`, c.relation), rig.Requests{})
		})
	}
}

func TestATakeoverMergesEveryEarlierEntryButThoseOfSubresources(t *testing.T) {
	entry := func(manager string, operation metav1.ManagedFieldsOperationType, apiVersion, subresource, fields string) metav1.ManagedFieldsEntry {
		e := metav1.ManagedFieldsEntry{Manager: manager, Operation: operation, APIVersion: apiVersion, Subresource: subresource, FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{}}
		e.FieldsV1.SetRawBytes([]byte(fields))
		return e
	}
	status, other := entry("earlier", "Update", "v2", "status", `{"f:s":{}}`), entry("other", "Update", "v2", "", `{"f:o":{}}`)
	got, err := takeover{"ours", []string{"earlier", "ours"}, "v2"}.all(managedFields{
		entry("earlier", "Update", "v1", "", `{"f:a":{}}`), status, entry("earlier", "Apply", "v2", "", `{"f:b":{}}`), other,
		entry("ours", "Update", "v2", "", `{"f:c":{}}`), entry("ours", "Apply", "v2", "", `{"f:d":{}}`),
	})
	rig.Says(t, err, "")
	rig.Equal(t, "managedFields", got, managedFields{status, other, entry("ours", "Apply", "v2", "", `{"f:a":{},"f:b":{},"f:c":{},"f:d":{}}`)})
}

func TestMemoryForgetsDeletedObjects(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		f := newFixture(r, source.Options{Mode: source.MetadataOnly})
		f.apply(`{}`, asChild)
		m, key := f.memory(), object.KeyOf(target)
		known := m.recall(key, rig.Controller)
		rig.Equal(t, "remembered", known != outcome{}, true)
		rig.Delete(r, target, "")
		rig.Equal(t, "objects after the deletion", len(m.outcomes), 0)
		m.remember(key, rig.Controller, known)
		rig.Equal(t, "objects after a response that came later than that", len(m.outcomes), 0)
	})
}

func TestMemoryForgetsAllWhenTheServerIsRestored(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		// The cache lacks the target, so no deletion can make it forget.
		f := newFixture(r, source.Options{Mode: source.MetadataOnly, Labels: labels.SelectorFromSet(labels.Set{"app": "x"})})
		f.apply(`{}`, unowned)
		rig.Create(r, "user", &corev1.ConfigMap{ObjectMeta: rig.Meta("watched", "app", "x")})
		remembered := func() bool { return f.memory().recall(object.KeyOf(target), "ours/default/owner") != outcome{} }
		rig.Equal(t, "remembered", remembered(), true)
		r.Restore()
		rig.Equal(t, "remembered after the restore", remembered(), false)
	})
}
