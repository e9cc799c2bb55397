package mirror_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/evenkeel-dev/evenkeel/examples/mirror/v1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestTwoMirrorsShareATargetAndTheFirstKeepsADisputedKey(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "shared")
		create(env, "left", "k=l l=1")
		create(env, "right", "k=r r=2")
		ktest.Create(env, newMirror("first", "left", "shared"))
		ktest.Create(env, newMirror("second", "right", "shared"))
		wantKeys(t, env, "k=l l=1 r=2", "shared")
		wantReady(t, env, "first")
		wantDegraded(t, env, "second", "shared/trust", "data.k", "first")

		ktest.Delete[*v1.Mirror](env, "first")
		wantKeys(t, env, "k=r r=2", "shared")
		wantReady(t, env, "second")
		ktest.Delete[*v1.Mirror](env, "second")
		wantKeys(t, env, absent, "shared")
	})
}

// Both hold the old value, so neither can change it until the other lets go.
func TestTwoMirrorsOfOneSourceDoNotBlockEachOther(t *testing.T) { run(t, oneSourceTwice) }

func oneSourceTwice(t testing.TB, env *ktest.Env) {
	selected(env, "twice")
	create(env, "once", "k=1")
	ktest.Create(env, newMirror("first", "once", "twice"))
	ktest.Create(env, newMirror("second", "once", "twice"))
	for _, keys := range []string{"k=2", "k:2", "k=3"} {
		edit(env, "once", keys)
		wantKeys(t, env, keys, "twice")
		wantReady(t, env, "first", "second")
	}
	ktest.Delete[*v1.Mirror](env, "first")
	wantKeys(t, env, "k=3", "twice")
	ktest.Delete[*v1.Mirror](env, "second")
	wantKeys(t, env, absent, "twice")
}

func TestAChainPassesKeysOn(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "b", "c")
		create(env, "a", "k=1 old=1")
		ktest.Create(env, newMirror("bc", "b", "c"))
		ktest.Create(env, newMirror("ab", "a", "b"))
		wantKeys(t, env, "k=1 old=1", "b", "c")
		edit(env, "a", "k=2")
		wantKeys(t, env, "k=2", "b", "c")

		ktest.Delete[*v1.Mirror](env, "ab")
		wantDegraded(t, env, "bc", "SourceMissing")
		wantKeys(t, env, "k=2", "c")
	})
}

func TestAKeyDoesNotComeBackRoundACycle(t *testing.T) { run(t, ring) }

func ring(t testing.TB, env *ktest.Env) {
	ca := strings.Repeat("ca", 126) // Too long for a field manager.
	env.Together(func() {
		selected(env, "ring-c")
		create(env, "ring-a", "a=1")
		create(env, "ring-b", "b:2")
		create(env, "feeder", "f=3")
		ktest.Create(env, newMirror("ab", "ring-a", "ring-b"))
		ktest.Create(env, newMirror("bc", "ring-b", "ring-c"))
		ktest.Create(env, newMirror(ca, "ring-c", "ring-a"))
		ktest.Create(env, newMirror("fa", "feeder", "ring-a"))
	})
	want := func(keys string) {
		t.Helper()
		wantKeys(t, env, keys, "ring-a", "ring-b", "ring-c")
		wantReady(t, env, "ab", "bc", ca)
	}
	want("a=1 b:2 f=3")
	edit(env, "ring-a", "a=4 b:2 f=3")
	want("a=4 b:2 f=3")
	edit(env, "ring-b", "a=4 f=3")
	want("a=4 f=3")
	edit(env, "feeder", "f:5")
	want("a=4 f:5")
	ktest.Delete[*corev1.ConfigMap](env, "feeder/trust")
	want("a=4 f:5")
	ktest.Delete[*v1.Mirror](env, "fa")
	want("a=4")

	for _, name := range []string{ca, "bc", "ab"} {
		ktest.Delete[*v1.Mirror](env, name)
	}
	wantKeys(t, env, "a=4", "ring-a")
	wantKeys(t, env, "", "ring-b")
	wantKeys(t, env, absent, "ring-c")
}

func TestKeysThatNoMirrorFeedsAnyMoreStayOnACycle(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "a", "b")
		create(env, "old", "k=1")
		ktest.Create(env, newMirror("ab", "old", "a"))
		ktest.Create(env, newMirror("ba", "b", "a"))
		ktest.Edit(env, "ab", func(m *v1.Mirror) { m.Spec = newMirror("", "a", "b").Spec })
		wantKeys(t, env, "k=1", "a", "b")
		wantReady(t, env, "ab", "ba")
	})
}

func TestOnACycleTheSourceDecidesBetweenOriginalsThatDisagree(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "a", "c")
		create(env, "b", "k:b")
		create(env, "feeder", "k=f")
		ktest.Create(env, newMirror("fa", "feeder", "a"))
		ktest.Create(env, newMirror("ab", "a", "b", "c"))
		ktest.Create(env, newMirror("ba", "b", "a"))
		wantKeys(t, env, "k=f", "a", "c")
		wantKeys(t, env, "k:b", "b")
		wantDegraded(t, env, "ab", "b/trust")
		wantDegraded(t, env, "ba", "a/trust")
	})
}
