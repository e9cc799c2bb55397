package stored_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	key "github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/leader"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func elected(shards int, byNamespace bool) controller.Options {
	return controller.Options{
		Shards: shards, ShardByNamespace: byNamespace,
		LeaderElection: &leader.Options{Namespace: "default", Name: "widgets", Identity: "new"},
	}
}

// programs has what wrote each sample of objects.
var programs = map[string]struct {
	setup   func(*controller.Manager) error
	options controller.Options
}{
	"v1-family":      {setUpFamily, controller.Options{}},
	"v1-managers":    {setUpKeeper, controller.Options{}},
	"v1-shards-16":   {setUpOneChild, elected(16, false)},
	"v1-shards-16ns": {setUpOneChild, elected(16, true)},
}

func writes(env *ktest.Env) []ktest.Request {
	return slices.DeleteFunc(env.Writes(), func(r ktest.Request) bool { return r.Resource == "leases" })
}

// wantOnlyMigrated fails on any write but the one that gives an owner of remote
// children its witness of orphaning, and on a second of those.
func wantOnlyMigrated(t testing.TB, env *ktest.Env, sample string) {
	t.Helper()
	var stored, want []string
	for _, r := range writes(env) {
		if r.Code != http.StatusConflict { // Two controllers share the owner.
			stored = append(stored, r.String())
		}
	}
	if sample == "v1-family" {
		want = []string{"patch widgets shop/site: 200"}
	}
	equal(t, "writes", stored, want)
}

func configMaps(env *ktest.Env) (names []string) {
	for _, cm := range ktest.List[*corev1.ConfigMap](env) {
		names = append(names, cm.Namespace+"/"+cm.Name)
	}
	return names
}

func TestAnUpgradeGivesEachObjectAPassAndWritesOnlyItsMigration(t *testing.T) {
	for name, program := range programs {
		t.Run(name, func(t *testing.T) {
			ktest.Run(t, func(t testing.TB, env *ktest.Env) {
				restore(t, env, name)
				env.Start(program.setup)
				env.Advance(20 * time.Second)
				for _, w := range ktest.List[*widget.Widget](env) {
					if !slices.ContainsFunc(env.Passes(), func(p ktest.Pass) bool { return p.Namespace == w.Namespace && p.Name == w.Name }) {
						t.Errorf("%s had no pass", w.Name)
					}
				}
				wantOnlyMigrated(t, env, name)
			}, ktest.CRDs(crds), ktest.ManagerOptions(program.options))
		})
	}
}

func TestAnUpgradeUpdatesPrunesAndCleansUpWhatWasStored(t *testing.T) {
	for name, on := range map[string]ktest.Option{"memory": ktest.OnCluster(nil), "real": ktest.OnCluster(&plane)} {
		t.Run(name, func(t *testing.T) {
			ktest.Run(t, func(t testing.TB, env *ktest.Env) {
				restore(t, env, "v1-family")
				env.Start(setUpFamily)
				wantOnlyMigrated(t, env, "v1-family")

				ktest.Edit(env, "shop/site", func(w *widget.Widget) { w.Spec = widget.Spec{Size: 1} })
				equal(t, "after a prune", configMaps(env), []string{"mirror/site-0", "mirror/site-once", "shop/by-task", "shop/shared", "shop/site-0"})
				for _, child := range []string{"shop/site-0", "mirror/site-0"} {
					equal(t, child+" without a color", ktest.Get[*corev1.ConfigMap](env, child).Data, map[string]string{"owner": "site"})
				}
				ktest.Delete[*corev1.ConfigMap](env, "mirror/site-0")
				equal(t, "a deleted child is back", ktest.Exists[*corev1.ConfigMap](env, "mirror/site-0"), true)

				for _, w := range ktest.List[*widget.Widget](env) {
					ktest.Delete[*widget.Widget](env, "shop/"+w.Name)
				}
				equal(t, "Widgets that a finalizer holds", len(ktest.List[*widget.Widget](env)), 0)
				// The child with an owner reference is the garbage collector's, which the real server lacks.
				left := slices.DeleteFunc(configMaps(env), func(name string) bool { return name == "shop/site-0" })
				equal(t, "after the cleanup", left, []string{"shop/by-task", "shop/shared"})
				equal(t, "what is not withdrawn", ktest.Get[*corev1.ConfigMap](env, "shop/shared").Data, map[string]string{"theirs": "stays"})
			}, ktest.CRDs(crds), on)
		})
	}
}

func TestWhatWasDeletedDuringAnUpgradeIsCleanedUp(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		restore(t, env, "v1-family")
		ktest.Delete[*widget.Widget](env, "shop/site")
		env.Start(setUpFamily)
		equal(t, "the Widget exists", ktest.Exists[*widget.Widget](env, "shop/site"), false)
		equal(t, "ConfigMaps", configMaps(env), []string{"shop/by-task", "shop/shared"})
	}, ktest.CRDs(crds))
}

func TestAnOrphaningDeleteWhileNoReplicaRunsKeepsWhatWasStored(t *testing.T) {
	for name, c := range map[string]struct{ owner, child string }{
		"v1-family": {"shop/site", "mirror/site-0"}, "v1-managers": {"shop/kept", "mirror/kept"},
	} {
		t.Run(name, func(t *testing.T) {
			ktest.Run(t, func(t testing.TB, env *ktest.Env) {
				restore(t, env, name)
				if name == "v1-family" { // It has no witness before its migration.
					env.Start(programs[name].setup)
					env.Stop()
				}
				ktest.Delete[*widget.Widget](env, c.owner, controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationOrphan})
				env.Start(programs[name].setup)
				equal(t, "the owner exists", ktest.Exists[*widget.Widget](env, c.owner), false)
				equal(t, "the child's labels", len(ktest.Get[*corev1.ConfigMap](env, c.child).Labels), 0)
			}, ktest.CRDs(crds))
		})
	}
}

// asUserWrote returns what a user gave of an object in a sample, or nil.
func asUserWrote(obj object) object {
	given := &unstructured.Unstructured{Object: map[string]any{}}
	switch {
	case obj.GetKind() == "Widget":
		given.Object["spec"] = obj.Object["spec"]
	case obj.GetName() == "shared":
		given.Object["data"] = map[string]any{"theirs": "stays"}
	default:
		return nil
	}
	given.SetGroupVersionKind(obj.GroupVersionKind())
	given.SetNamespace(obj.GetNamespace())
	given.SetName(obj.GetName())
	given.SetUID(obj.GetUID())
	return given
}

// marks lists what the library has put on obj, less what depends on the time.
func marks(obj object) (marks []string) {
	add := func(format string, args ...any) { marks = append(marks, fmt.Sprintf(format, args...)) }
	for name, value := range obj.GetLabels() {
		add("label %s=%s", name, value)
	}
	for name, value := range obj.GetAnnotations() {
		add("annotation %s=%s", name, value)
	}
	for _, name := range obj.GetFinalizers() {
		add("finalizer %s", name)
	}
	for _, ref := range obj.GetOwnerReferences() {
		add("owner %s", &ref)
	}
	for _, entry := range obj.GetManagedFields() {
		if entry.Manager != "kubectl" && obj.GetKind() != "Event" { // An Event's is the program's name.
			add("manager %s %s %s", entry.Manager, entry.Operation, entry.Subresource)
		}
	}
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	for _, condition := range conditions {
		c := condition.(map[string]any)
		add("condition %v=%v for %v at generation %v", c["type"], c["status"], c["reason"], c["observedGeneration"])
	}
	if generation, found, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration"); found {
		add("observedGeneration %d", generation)
	}
	if obj.GetKind() == "Event" {
		for _, field := range []string{"involvedObject", "type", "reason", "message", "count", "source", "reportingComponent"} {
			add("%s %v", field, obj.Object[field])
		}
	}
	return marks
}

// An old replica reads what a new one writes, in a rolling update or after a rollback.
func TestTodaysCodeStillWritesAllThatWasStored(t *testing.T) {
	for name, program := range programs {
		t.Run(name, func(t *testing.T) {
			ktest.Run(t, func(t testing.TB, env *ktest.Env) {
				var u uids
				for _, obj := range sample(t, name) {
					if given := asUserWrote(obj); given != nil {
						u.create(t, env, given)
					}
				}
				ktest.Create(env, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "mirror"}})
				env.Start(program.setup)
				env.Advance(20 * time.Second)
				for _, obj := range sample(t, name) {
					written, err := clientFor(env.Dynamic(), obj).List(env.Context(), metav1.ListOptions{})
					check(t, err)
					stem, _, _ := strings.Cut(obj.GetName(), ".") // An Event's name ends in a time.
					i := slices.IndexFunc(written.Items, func(other unstructured.Unstructured) bool {
						return strings.HasPrefix(other.GetName()+".", stem+".")
					})
					if i < 0 {
						t.Fatalf("there is no %s %s", obj.GetKind(), obj.GetName())
					}
					for _, mark := range marks(u.replaced(t, obj)) {
						if today := marks(&written.Items[i]); !slices.Contains(today, mark) {
							t.Errorf("%s %s lacks %q, and has:\n%s", obj.GetKind(), obj.GetName(), mark, strings.Join(today, "\n"))
						}
					}
				}
			}, ktest.CRDs(crds), ktest.ManagerOptions(program.options))
		})
	}
}

func TestEveryObjectStaysInItsShard(t *testing.T) {
	text, err := os.ReadFile("testdata/v1-shard-hashes.txt")
	check(t, err)
	for _, row := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
		var name string
		var count, want, wantByNamespace int
		_, err := fmt.Sscan(row, &name, &count, &want, &wantByNamespace)
		check(t, err)
		var k key.Key
		k.Namespace, k.Name, _ = strings.Cut(name, "/")
		for byNamespace, want := range map[bool]int{false: want, true: wantByNamespace} {
			layout, err := shard.NewLayout("widgets", count, byNamespace)
			check(t, err)
			equal(t, fmt.Sprintf("the shard of %s among %v", name, layout), layout.Of(k), want)
		}
	}
}
