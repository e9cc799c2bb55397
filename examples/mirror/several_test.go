package mirror_test

import (
	"testing"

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
	selected(env, "ring-b", "ring-c", "outside")
	create(env, "ring-a", "k=1 old=1")
	ktest.Create(env, newMirror("ab", "ring-a", "ring-b", "outside"))
	ktest.Create(env, newMirror("bc", "ring-b", "ring-c"))
	ktest.Create(env, newMirror("ca", "ring-c", "ring-a"))
	equal(t, "status", summary(wantDegraded(t, env, "ab", "Cycle", "ring-b")), "1/2 [ring-b]")
	edit(env, "ring-a", "k=2")
	wantKeys(t, env, "k=2", "ring-a", "outside")
	wantKeys(t, env, "k=1 old=1", "ring-b", "ring-c")

	ktest.Delete[*v1.Mirror](env, "ca")
	wantKeys(t, env, "k=2", "ring-a", "ring-b", "ring-c")
	wantReady(t, env, "ab", "bc")
	ktest.Delete[*v1.Mirror](env, "bc")
	ktest.Delete[*v1.Mirror](env, "ab")
}
