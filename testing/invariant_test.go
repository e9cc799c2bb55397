package ktest_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestASnapshotStaysAsItWasWhateverHappensLater(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, configMap("b", "red"))
		var kept []ktest.Snapshot
		env.Invariant(func(s ktest.Snapshot) error {
			for _, m := range ktest.All[*ConfigMap](s) {
				m.Data["color"] = "spoiled"
			}
			kept = append(kept, s)
			return nil
		})
		ktest.Create(env, configMap("a", "green"))
		ktest.Create(env, colored("a", "black"))
		ktest.Edit(env, "b", func(m *ConfigMap) { m.Data["color"] = "blue" })
		ktest.Delete[*ConfigMap](env, "a")
		var seen strings.Builder
		for _, s := range kept {
			for _, m := range ktest.All[*ConfigMap](s) {
				seen.WriteString(m.Name + "=" + m.Data["color"] + " ")
			}
			fmt.Fprintf(&seen, "+%d; ", len(ktest.All[*Widget](s)))
		}
		equal(t, "snapshots", seen.String(), "a=green b=red +0; a=green b=red +1; a=green b=blue +1; b=blue +1; ")
	})
}

// It is not parallel, since it counts the allocations of the process.
func TestAnInvariantConvertsEachStateOfAnObjectOnce(t *testing.T) {
	allocations := func(f func()) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		f()
		runtime.ReadMemStats(&after)
		return after.Mallocs - before.Mallocs
	}
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		var last ktest.Snapshot
		env.Invariant(func(s ktest.Snapshot) error { last = s; return nil })
		for i := range 100 {
			ktest.Create(env, configMap(fmt.Sprint("c", i), "red"))
		}
		objects := ktest.All[*ConfigMap](last)
		copying := allocations(func() {
			for i, m := range objects {
				objects[i] = m.DeepCopy()
			}
		})
		ktest.Edit(env, "c0", func(m *ConfigMap) { m.Data = nil })
		if reading := allocations(func() { ktest.All[*ConfigMap](last) }); reading > 2*copying {
			t.Errorf("All makes %d allocations after one write, and copying the objects %d", reading, copying)
		}
	})
}
