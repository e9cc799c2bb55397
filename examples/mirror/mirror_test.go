package mirror_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/mirror"
	v1 "github.com/evenkeel-dev/evenkeel/examples/mirror/v1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestTheExampleIsCopiedAndThenCostsNothing(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		env.Load("example.yaml")
		ktest.Create(env, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"example.com/trust": "true"}}})
		wantKeys(t, env, "ca.crt=a certificate", "shop")
		equal(t, "status", summary(ktest.Get[*v1.Mirror](env, "trust").Status), "1/1 []")

		env.ClearHistory()
		env.Advance(24 * time.Hour)
		equal(t, "passes in a day", len(env.Passes()), 0)
		env.Restart()
		equal(t, "writes after a restart", fmt.Sprint(env.Writes()), "[]")
	})
}

func TestCopiesFollowTheSourceAndAreRepaired(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "new", "used")
		create(env, "src", "a=1 b:2")
		create(env, "used", "own=x")
		ktest.Create(env, newMirror("m", "src"))
		for _, keys := range []string{"a=3 b:2 c=", "a:3 b=2", "b=2"} {
			edit(env, "src", keys)
			wantKeys(t, env, keys, "new")
			wantKeys(t, env, keys+" own=x", "used")
		}
		ktest.Delete[*corev1.ConfigMap](env, "new/trust")
		wantKeys(t, env, "b=2", "new")
		edit(env, "used", "own=x")
		wantKeys(t, env, "b=2 own=x", "used")
		wantReady(t, env, "m")
	})
}

func TestOnlyAConfigMapThatAMirrorMadeIsDeleted(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "made", "joined", "empty", "same")
		create(env, "src", "a=1")
		create(env, "empty", "")
		create(env, "same", "a=1")
		ktest.Create(env, newMirror("m", "src"))
		edit(env, "joined", "a=1 own=x")
		wantReady(t, env, "m")

		ktest.Delete[*v1.Mirror](env, "m")
		wantKeys(t, env, absent, "made")
		wantKeys(t, env, "own=x", "joined")
		wantKeys(t, env, "", "empty")
		wantKeys(t, env, "a=1", "same", "src")
	})
}

func TestCopiesOfAnEmptySourceAreTakenBackToo(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "early")
		create(env, "src", "a=1")
		ktest.Create(env, newMirror("m", "src"))
		edit(env, "src", "")
		selected(env, "late")
		wantKeys(t, env, "", "early", "late")
		env.Restart()
		ktest.Delete[*v1.Mirror](env, "m")
		wantKeys(t, env, absent, "early", "late")
	})
}

func TestAnEmptySelectorSelectsAllButTheSource(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		create(env, "src", "a=1")
		version := ktest.Get[*corev1.ConfigMap](env, "src/trust").ResourceVersion
		m := newMirror("m", "src")
		m.Spec.Namespaces = metav1.LabelSelector{}
		ktest.Create(env, m)
		for _, ns := range ktest.List[*corev1.Namespace](env) {
			wantKeys(t, env, "a=1", ns.Name)
		}
		ktest.Delete[*v1.Mirror](env, "m")
		equal(t, "the source's version", ktest.Get[*corev1.ConfigMap](env, "src/trust").ResourceVersion, version)
	})
}

func TestAMissingSourceOrAnInvalidSelectorRemovesNothing(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "kept", "left")
		ktest.Create(env, newMirror("m", "src"))
		wantDegraded(t, env, "m", "SourceMissing", "src/trust")
		create(env, "src", "a=1")
		ktest.Delete[*corev1.ConfigMap](env, "src/trust")
		deselect(env, "left")
		wantDegraded(t, env, "m", "SourceMissing")
		wantKeys(t, env, "a=1", "kept", "left")

		create(env, "src", "b=2")
		wantKeys(t, env, absent, "left")
		ktest.Edit(env, "m", func(m *v1.Mirror) { m.Spec.Namespaces.MatchLabels["trust"] = "no label value" })
		wantDegraded(t, env, "m", "InvalidSelector", "spec.namespaces")
		wantKeys(t, env, "b=2", "kept")

		ktest.Delete[*corev1.ConfigMap](env, "src/trust")
		ktest.Delete[*v1.Mirror](env, "m")
		wantKeys(t, env, absent, "kept")
	})
}

func TestAnotherSourceReplacesTheKeysOfTheOldOne(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "a", "b")
		create(env, "src", "old=1")
		create(env, "next", "new=2")
		ktest.Create(env, newMirror("m", "src"))
		for _, from := range []string{"next", "a"} { // The second is the Mirror's own copy.
			ktest.Edit(env, "m", func(m *v1.Mirror) { m.Spec.Source.Namespace = from })
			wantKeys(t, env, "new=2", "a", "b")
			wantReady(t, env, "m")
		}

		ktest.Create(env, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "src", Name: "roots"}, Data: map[string]string{"r": "3"}})
		ktest.Edit(env, "m", func(m *v1.Mirror) { m.Spec.Source = v1.Source{Namespace: "src", Name: "roots"} })
		wantKeys(t, env, absent, "a", "b")
		equal(t, "keys", keysOf(ktest.Get[*corev1.ConfigMap](env, "b/roots")), "r=3")
	})
}

func TestAKeyThatSomeoneElseHoldsIsReportedAndLeftAlone(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "before", "binary", "free", "later")
		create(env, "src", "ca=1 other=2")
		create(env, "before", "ca=theirs")
		create(env, "binary", "ca:theirs")
		ktest.Create(env, newMirror("m", "src"))
		edit(env, "later", "ca=theirs other=2")
		wantKeys(t, env, "ca=theirs other=2", "before", "later")
		wantKeys(t, env, "ca:theirs other=2", "binary")
		s := wantDegraded(t, env, "m", "before/trust", "binary/trust", "later/trust", "data.ca")
		equal(t, "status", summary(s), "1/4 [before binary later]")

		deselect(env, "later")
		wantKeys(t, env, "ca=theirs", "later")
		edit(env, "before", "other=2")
		edit(env, "binary", "other=2")
		wantKeys(t, env, "ca=1 other=2", "before", "binary", "free")
		wantReady(t, env, "m")
	})
}

func TestANamespaceThatRefusesHoldsUpNoOther(t *testing.T) {
	var refusing policy
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "a", "strict", "z")
		create(env, "src", "k=1")
		ktest.Create(env, newMirror("m", "src"))
		refusing.Store("strict", true)
		edit(env, "src", "k=2")
		wantKeys(t, env, "k=2", "a", "z")
		equal(t, "status", summary(wantDegraded(t, env, "m", "strict", "against policy")), "2/3 [strict]")

		deselect(env, "a")
		deselect(env, "z") // Now every apply fails.
		wantKeys(t, env, absent, "a", "z")
		wantKeys(t, env, "k=1", "strict")

		refusing.Clear()
		env.Advance(10 * time.Minute)
		wantKeys(t, env, "k=2", "strict")
		wantReady(t, env, "m")
	}, ktest.Admit(refusing.admit))
}

func TestANamespaceThatRefusesToGiveKeysBackHoldsUpNoOther(t *testing.T) {
	var refusing policy
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "a", "strict", "y", "z")
		create(env, "src", "k=1")
		ktest.Create(env, newMirror("m", "src"))
		refusing.Store("strict", true)
		deselect(env, "strict")
		deselect(env, "y")
		wantKeys(t, env, absent, "y")
		wantDegraded(t, env, "m", "strict", "against policy")

		ktest.Delete[*v1.Mirror](env, "m")
		wantKeys(t, env, absent, "a", "z")
		wantDegraded(t, env, "m", "strict", "against policy")

		refusing.Clear()
		env.Advance(10 * time.Minute)
		wantKeys(t, env, absent, "strict")
		equal(t, "the Mirror exists", ktest.Exists[*v1.Mirror](env, "m"), false)
	}, ktest.Admit(refusing.admit))
}

func TestTheStatusStaysSmallAndStillWhenManyRefuse(t *testing.T) {
	var refusing policy
	run(t, func(t testing.TB, env *ktest.Env) {
		env.Together(func() {
			for i := range 400 {
				name := fmt.Sprintf("tenant-%04d", i)
				refusing.Store(name, true)
				selected(env, name)
			}
			selected(env, "willing")
			create(env, "src", "k=1")
		})
		ktest.Create(env, newMirror("m", "src"))
		wantKeys(t, env, "k=1", "willing")
		s := wantDegraded(t, env, "m", "tenant-0000")
		equal(t, "status", fmt.Sprint(s.Copied, s.Selected, len(s.Refused), s.Refused[:1]), "1 401 20 [tenant-0000]")
		if text, _ := json.Marshal(s); len(text) > 8<<10 {
			t.Errorf("the status has %d bytes", len(text))
		}
		// The fixture's last pass fails the test if the status changes again.
	}, ktest.Admit(refusing.admit), ktest.Retries(0))
}

func TestAnImmutableConfigMapIsReportedAndNeverReplaced(t *testing.T) { run(t, immutableTargets) }

func immutableTargets(t testing.TB, env *ktest.Env) {
	freeze := func(namespace string) {
		ktest.Edit(env, namespace+"/trust", func(cm *corev1.ConfigMap) { cm.Immutable = new(true) })
	}
	env.Together(func() {
		selected(env, "frozen", "thawed")
		create(env, "vault", "k=1")
		create(env, "frozen", "own=x")
		freeze("vault")
		freeze("frozen")
	})
	ktest.Create(env, newMirror("m", "vault", "frozen", "thawed"))
	equal(t, "status", summary(wantDegraded(t, env, "m", "frozen", "immutable")), "1/2 [frozen]")
	edit(env, "thawed", "k=1 own=y") // A copy of an immutable source is not immutable.

	freeze("thawed")
	ktest.Delete[*v1.Mirror](env, "m")
	equal(t, "the Mirror exists", ktest.Exists[*v1.Mirror](env, "m"), false)
	wantKeys(t, env, "k=1 own=y", "thawed")
	wantKeys(t, env, "own=x", "frozen")
}

func TestATerminatingNamespaceIsNoRefusal(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "going", "staying")
		create(env, "src", "k=1")
		ktest.Create(env, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "going", Name: "slow", Finalizers: []string{"example.com/slow"}}})
		ktest.Create(env, newMirror("m", "src"))
		ktest.Delete[*corev1.Namespace](env, "going")
		edit(env, "src", "k=2")
		equal(t, "phase", ktest.Get[*corev1.Namespace](env, "going").Status.Phase, corev1.NamespaceTerminating)
		wantKeys(t, env, absent, "going")
		wantKeys(t, env, "k=2", "staying")
		wantReady(t, env, "m")
	})
}

func TestWhatChangedWhileTheControllerWasDownIsTakenBack(t *testing.T) {
	run(t, func(t testing.TB, env *ktest.Env) {
		selected(env, "a", "b")
		create(env, "src", "k=1")
		ktest.Create(env, newMirror("m", "src"))
		env.Stop()
		deselect(env, "a")
		ktest.Delete[*v1.Mirror](env, "m")
		env.Start(mirror.Setup)
		wantKeys(t, env, absent, "a", "b")
	})
}
