package controller_test

import (
	"context"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

type use struct{ namespace, widget string }

func usedBy(m *corev1.ConfigMap) (uses []use) {
	for name := range strings.FieldsSeq(m.Annotations["used-by"]) {
		uses = append(uses, use{m.Namespace, name})
	}
	return uses
}

func usedMap(name, users string) *corev1.ConfigMap {
	m := teamMap(name)
	m.Annotations = map[string]string{"used-by": users}
	return m
}

// lookingUp starts a controller that notes the ConfigMaps that name its Widget.
func (v variant) lookingUp() {
	v.t.Helper()
	var index *controller.Index[*corev1.ConfigMap, use]
	v.run(func(ctx context.Context, w *Widget) error {
		w.Status.Note = namesOf(index.Lookup(ctx, use{w.Namespace, w.Name}))
		return nil
	})
	index = controller.NewIndex(v.maps, usedBy)
}

func TestEveryVariantWakesALookupOnlyForItsKey(t *testing.T) {
	inEveryVariant(t, func(t testing.TB, v variant) {
		ktest.Create(v.Env, usedMap("early", "a a"))
		v.lookingUp()
		equal(t, "the answer", v.create("a").Status.Note, "early")
		equal(t, "passes for another key", v.wakes(func() { ktest.Create(v.Env, usedMap("m", "b")) }), 0)
		ktest.Edit(v.Env, "m", func(m *corev1.ConfigMap) { m.Annotations["used-by"] = "b a" })
		v.notice()
		equal(t, "the answer", v.get("a").Status.Note, "early m")

		if v.options.Mode != controller.Uncached {
			defer v.HoldWatch("configmaps")()
		}
		m, err := v.maps.Get(v.Context(), v.Namespace(), "early")
		noError(t, err)
		_, err = v.maps.Update(v.Context(), m, func(m *corev1.ConfigMap) error {
			m.Annotations = nil
			return nil
		})
		noError(t, err)
		equal(t, "the answer after our own write", v.get("a").Status.Note, "m")
	})
}

func TestOnDemandKeepsWhatALookupFollows(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		variant{r, mapOptions{Mode: controller.OnDemand}}.lookingUp()
		ktest.Create(r.Env, usedMap("m", "a"))
		r.create("a")
		r.Advance(5 * time.Minute)
		r.enqueue("a")
		equal(t, "gets", r.mapRequests("get"), 1)
	})
}

func TestAFaultyIndexFunctionCostsOnlyItsObject(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		index := controller.NewIndex(r.maps, func(m *corev1.ConfigMap) []any {
			switch m.Name {
			case "panics":
				panic("boom")
			case "unhashable":
				return []any{m.Data}
			}
			return []any{1}
		})
		for _, name := range []string{"panics", "unhashable", "good"} {
			ktest.Create(r.Env, configMap(name))
			equal(t, name+" is logged", r.logged("An index function panicked", name), name != "good")
		}
		equal(t, "the answer", namesOf(index.Lookup(r.Context(), 1)), "good")
	})
}

func TestAnIndexEndsWithItsDeclaration(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		second, calls := controller.Watch[*corev1.ConfigMap](r.manager, corev1.AddToScheme), 0
		count := func(*corev1.ConfigMap) []int {
			calls++
			return nil
		}
		early := controller.NewIndex(second, count)
		second.Close()
		late := controller.NewIndex(second, count)
		ktest.Create(r.Env, configMap("m"))
		equal(t, "calls", calls, 0)
		for _, index := range []*controller.Index[*corev1.ConfigMap, int]{early, late} {
			_, err := index.Lookup(r.Context(), 1)
			wantError(t, err, "closed")
		}
	})
}
