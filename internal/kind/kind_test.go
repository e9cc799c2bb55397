package kind_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

func paint(obj object.Object) error   { obj.(*widget.Widget).Spec.Color = "red"; return nil }
func setNote(obj object.Object) error { obj.(*widget.Widget).Status.Note = "ours"; return nil }

func errorOf(_ *cache.Entry, err error) error { return err }

func change(m kind.Metadata) func(*cache.Entry) (kind.Metadata, error) {
	return func(*cache.Entry) (kind.Metadata, error) { return m, nil }
}

var addLabel = kind.Metadata{Labels: map[string]*string{"new": new("label")}}

// writes has each way to change an object that exists. ifGone is in its error if that has been deleted.
var writes = map[string]struct {
	ifGone string
	send   func(context.Context, kind.Kind, *cache.Entry) error
}{
	"Update": {"not found", func(ctx context.Context, k kind.Kind, e *cache.Entry) error {
		return errorOf(k.Update(ctx, e.Object, paint))
	}},
	"UpdateStatus": {"not found", func(ctx context.Context, k kind.Kind, e *cache.Entry) error {
		return errorOf(k.UpdateStatus(ctx, e.Object, setNote))
	}},
	"merge patch": {"not found", func(ctx context.Context, k kind.Kind, e *cache.Entry) error {
		return errorOf(k.Patch(ctx, e.Object, types.MergePatchType, []byte(`{"spec":{"color":"red"}}`)))
	}},
	"JSON patch": {"not found", func(ctx context.Context, k kind.Kind, e *cache.Entry) error {
		return errorOf(k.Patch(ctx, e.Object, types.JSONPatchType, []byte(`[{"op":"add","path":"/spec/color","value":"red"}]`)))
	}},
	"EditMetadata": {"not found", func(ctx context.Context, k kind.Kind, e *cache.Entry) error {
		return errorOf(k.EditMetadata(ctx, e.Object, change(addLabel)))
	}},
	"EditManagedFields": {"not found", func(ctx context.Context, k kind.Kind, e *cache.Entry) error {
		return errorOf(k.EditManagedFields(ctx, e.Object, func(*cache.Entry, []metav1.ManagedFieldsEntry) (kind.Metadata, error) { return addLabel, nil }))
	}},
	"SetStatusInPlace": {"", func(ctx context.Context, k kind.Kind, e *cache.Entry) error {
		sized := func(size int64) map[string]any { return map[string]any{"status": map[string]any{"size": size}} }
		return errorOf(k.SetStatusInPlace(ctx, e, sized(1), sized(2)))
	}},
	"Delete": {"", func(ctx context.Context, k kind.Kind, e *cache.Entry) error {
		return k.Delete(ctx, e.Object, kind.DeleteOptions{})
	}},
}

// setUp stores a Widget that each of writes would change.
func setUp(r *rig.Rig) (kind.Kind, *widget.Widget, *cache.Entry) {
	k, w := rig.Watch[*widget.Widget](r, source.Options{}), rig.Patch(r, r.Widget("a"), `{"status":{"size":1}}`)
	return k, w, k.Source.Peek(object.KeyOf(w))
}

func TestNoWriteLandsOnARecreatedObject(t *testing.T) {
	for name, write := range writes {
		for _, lags := range []bool{false, true} {
			rig.Run(t, fmt.Sprint(name, ", lagging ", lags), func(t *testing.T, r *rig.Rig) {
				k, w, old := setUp(r)
				if lags {
					r.Lag()
				}
				rig.Delete(r, w, "")
				_, namesake, _ := setUp(r)
				rig.Says(t, write.send(t.Context(), k, old), write.ifGone)
				rig.Equal(t, "the new object", rig.Stored(r, w), namesake)
			})
		}
	}
}

func TestAWriteGetsPastAnUnseenEditAndShowsBeforeItsEvent(t *testing.T) {
	for name, write := range writes {
		rig.Run(t, name, func(t *testing.T, r *rig.Rig) {
			k, w, old := setUp(r)
			r.Lag()
			edited := rig.Patch(r, w, `{"spec":{"size":7}}`)
			r.OK(write.send(t.Context(), k, old))
			stored, cached := rig.Stored(r, w), k.Source.Peek(old.Key())
			if name == "Delete" {
				rig.Equal(t, "gone from the server and the cache", stored == nil && cached == nil, true)
				return
			}
			rig.Equal(t, "written", stored.ResourceVersion != edited.ResourceVersion, true)
			rig.Equal(t, "the other writer's size", stored.Spec.Size, 7)
			rig.Equal(t, "cached resourceVersion", cached.ResourceVersion(), stored.ResourceVersion)
		})
	}
}

func TestAWriteThatTheFenceRefusesIsNamedAndNotSent(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		k, _, e := setUp(r)
		r.Fence.Close()
		for name, write := range writes {
			var err error
			rig.Equal(t, name, r.Count(func() { err = write.send(t.Context(), k, e) }).Writes, 0)
			rig.Says(t, err, "will not ")
			rig.Says(t, err, "Widget default/a: the Manager has stopped")
		}
	})
}

func TestAMetadataPatchChangesOnlyWhatItNames(t *testing.T) {
	for name, c := range map[string]struct {
		change kind.Metadata
		want   string
		writes int64
	}{
		"nothing":           {kind.Metadata{Labels: map[string]*string{}}, "map[a:1 b:2] map[c:3] [x/y]", 0},
		"a new label":       {addLabel, "map[a:1 b:2 new:label] map[c:3] [x/y]", 1},
		"a label less":      {kind.Metadata{Labels: map[string]*string{"a": nil}}, "map[b:2] map[c:3] [x/y]", 1},
		"an annotation":     {kind.Metadata{Annotations: map[string]*string{"d": new("")}}, "map[a:1 b:2] map[c:3 d:] [x/y]", 1},
		"no more finalizer": {kind.Metadata{Finalizers: []string{}}, "map[a:1 b:2] map[c:3] []", 1},
	} {
		rig.Run(t, name, func(t *testing.T, r *rig.Rig) {
			k := rig.Watch[*widget.Widget](r, source.Options{})
			w := rig.Patch(r, r.Widget("a", "a", "1", "b", "2"), `{"metadata":{"annotations":{"c":"3"},"finalizers":["x/y"]}}`)
			rig.Equal(t, "requests", r.Count(func() { r.OK(errorOf(k.EditMetadata(t.Context(), w, change(c.change)))) }), rig.Requests{Writes: c.writes})
			stored := rig.Stored(r, w)
			rig.Equal(t, "metadata", fmt.Sprint(stored.Labels, stored.Annotations, stored.Finalizers), c.want)
			rig.Equal(t, "spec", stored.Spec, w.Spec)
		})
	}
}

func TestUpdateSendsNothingThatItMayNotOrNeedNot(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		k, w := rig.Watch[*widget.Widget](r, source.Options{}), r.Widget("a", object.OwnerLabel, "uid")
		for name, c := range map[string]struct {
			mutate func(*widget.Widget)
			want   string
		}{
			"no change":       {func(*widget.Widget) {}, ""},
			"the name":        {func(w *widget.Widget) { w.Name = "b" }, "changed its name"},
			"the UID":         {func(w *widget.Widget) { w.UID = "b" }, "changed its name, namespace or UID"},
			"the status":      {func(w *widget.Widget) { w.Status.Size++ }, "use UpdateStatus"},
			"a mark, removed": {func(w *widget.Widget) { w.Labels = nil }, ""},
			"a mark, added":   {func(w *widget.Widget) { w.Annotations = map[string]string{object.OwnerAnnotation: "x"} }, ""},
		} {
			rig.Equal(t, name, r.Count(func() {
				rig.Says(t, errorOf(k.Update(t.Context(), w, func(obj object.Object) error { c.mutate(obj.(*widget.Widget)); return nil })), c.want)
			}), rig.Requests{})
		}
	})
}

func TestUpdateStartsFromTheWholeObjectAndKeepsUnknownFields(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		k := rig.Watch[*widget.Widget](r, source.Options{Mode: source.MetadataOnly})
		w := rig.Patch(r, r.Widget("a"), `{"spec":{"parts":[{"name":"p","count":4,"unknown":true}]}}`)
		r.OK(errorOf(k.Update(t.Context(), w, func(obj object.Object) error {
			spec := &obj.(*widget.Widget).Spec
			spec.Parts = append(spec.Parts, widget.Part{Name: "q"})
			return nil
		})))
		_, stored, err := k.Resource.Get(t.Context(), object.KeyOf(w))
		r.OK(err)
		var got struct{ Spec map[string]any }
		r.OK(json.Unmarshal(stored, &got))
		rig.Equal(t, "spec", fmt.Sprint(got.Spec), "map[parts:[map[count:4 name:p unknown:true] map[name:q]] size:1]")
	})
}

func TestCreateMakesUpTheNameAndDropsCopiedMarks(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		k, given := rig.Watch[*widget.Widget](r, source.Options{}), &widget.Widget{ObjectMeta: rig.Meta("", "app", "x", object.OwnerLabel, "uid")}
		given.GenerateName = strings.Repeat("a", 70)
		before := given.DeepCopy()
		e, err := k.Create(t.Context(), given, nil)
		r.OK(err)
		rig.Equal(t, "length of the name", len(e.Object.GetName()), 63)
		rig.Equal(t, "labels", e.Object.GetLabels(), map[string]string{"app": "x"})
		rig.Equal(t, "the argument", given, before)
	})
}

func TestDeleteDoesNotAskTwice(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		k, w := rig.Watch[*widget.Widget](r, source.Options{}), rig.Patch(r, r.Widget("a"), `{"metadata":{"finalizers":["x/y"]}}`)
		for _, want := range []int64{1, 0} {
			rig.Equal(t, "writes", r.Count(func() { r.OK(k.Delete(t.Context(), w, kind.DeleteOptions{})) }).Writes, want)
		}
	})
}

func TestReadsReturnCopiesAndAnUndecodableObjectMakesAListIncomplete(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		k, w, e := setUp(r)
		p := r.Pass(k, w)
		got, err := k.Get(p.Ctx, e.Key())
		r.OK(err)
		r.OK(paint(got))
		_, err = k.Get(p.Ctx, object.Key{Namespace: "default", Name: "absent"})
		rig.Says(t, err, "not found")
		r.OK(p.Incomplete())

		broken := r.Widget("broken")
		_, err = k.Resource.Patch(t.Context(), object.KeyOf(broken), "", types.MergePatchType, []byte(`{"spec":{"size":"big"}}`), "other")
		r.OK(err)
		synctest.Wait()
		listed, err := k.List(p.Ctx, "", nil)
		r.OK(err)
		for _, obj := range listed {
			r.OK(paint(obj))
		}
		rig.Equal(t, "listed", len(listed), 1)
		rig.Says(t, p.Incomplete(), "broken")
		rig.Equal(t, "the cached spec", e.Object.(*widget.Widget).Spec, w.Spec)
	})
}
