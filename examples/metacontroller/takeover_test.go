package metacontroller_test

import (
	"crypto/sha1"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

const lastApplied = "metacontroller.k8s.io/last-applied-configuration"

// upstreamWrites stores a child as upstream does, under generateSelector or for
// the named decorator. mode is its --apply-strategy, or empty for no record.
func (w *world) upstreamWrites(mode, decorator string, parent *unstructured.Unstructured, fields object) types.UID {
	w.Helper()
	child := &unstructured.Unstructured{Object: parse("%s", encode(fields))}
	child.SetNamespace(parent.GetNamespace())
	if decorator != "" {
		child.SetAnnotations(labels.Set{"metacontroller.k8s.io/decorator-controller": decorator})
	} else {
		child.SetLabels(labels.Merge(child.GetLabels(), labels.Set{"controller-uid": string(parent.GetUID())}))
	}
	if mode == "dynamic-apply" {
		child.SetAnnotations(labels.Merge(child.GetAnnotations(), labels.Set{lastApplied: encode(child.Object)}))
	}
	child.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(parent, parent.GroupVersionKind())})
	resource, _ := meta.UnsafeGuessKindToResource(child.GroupVersionKind())
	client := w.env.Dynamic().Resource(resource).Namespace(child.GetNamespace())
	var err error
	if mode == "server-side-apply" {
		child, err = client.Apply(w.env.Context(), child.GetName(), child, metav1.ApplyOptions{FieldManager: "metacontroller", Force: true})
	} else {
		child, err = client.Create(w.env.Context(), child, metav1.CreateOptions{FieldManager: "metacontroller"})
	}
	if err != nil {
		w.Fatal(err)
	}
	return child.GetUID()
}

func TestATakeoverRecreatesNoChildAndRemovesWhatIsDroppedLater(t *testing.T) {
	// full has fields that the hook drops later.
	web := func(full bool) object {
		extra := map[bool]string{true: `, {name: DROPPED, value: v}`}[full]
		return parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {%s}}, spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}},
			spec: {containers: [{name: app, image: app, ports: [{containerPort: 80}], env: [{name: KEPT, valueFrom: {fieldRef: {fieldPath: metadata.name}}}%s]}]}}}}`,
			map[bool]string{true: "dropped: v"}[full], extra)
	}
	pod := parse(`{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {containers: [{name: app, image: app, ports: [{name: http, containerPort: 80}],
		volumeMounts: [{name: v, mountPath: /v}], env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}], volumes: [{name: v, emptyDir: {}}]}}`)
	secret := func(keys string) object {
		return parse(`{apiVersion: v1, kind: Secret, metadata: {name: secret}, stringData: {%s}}`, keys)
	}

	for _, c := range []struct {
		upstream   string
		serverSide bool
	}{{"dynamic-apply", false}, {"dynamic-apply", true}, {"server-side-apply", true}, {"server-side-apply", false}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			runReal(t, func(w *world) {
				w.options.Parents.ServerSide = c.serverSide
				parent := w.create(`{apiVersion: test.example.com/v1, kind: Thing, metadata: {name: a, finalizers: [%s]}, status: {observedGeneration: 1}}`, compositeFinalizer)
				w.upstreamWrites(c.upstream, "", parent, web(true))
				w.upstreamWrites(c.upstream, "", parent, secret("kept: hunter2, dropped: v"))
				podUID := w.upstreamWrites(c.upstream, "", parent, pod)
				// A decorator that upstream also runs has written to the child, under the same manager.
				const theirs = `{"metadata": {"labels": {"theirs": "v"}, "finalizers": ["metacontroller.io/decoratorcontroller-other"]}}`
				if _, err := w.env.Clientset().AppsV1().Deployments(w.env.Namespace()).Patch(w.env.Context(), "web", types.MergePatchType, []byte(theirs), metav1.PatchOptions{FieldManager: "metacontroller"}); err != nil {
					w.Fatal(err)
				}

				w.answer("sync", wanting(web(true), secret("kept: hunter2, dropped: v"), pod))
				w.answer("finalize", `{"finalized": true}`)
				w.composite(generated, childResources(rule("apps/v1", "deployments", "InPlace"), rule("v1", "secrets", "InPlace"), rule("v1", "pods", "Recreate")), bothHooks)
				// Without upstream's annotation, each child gets ours.
				equal(w, "requests", w.requests(), map[string][]string{
					"dynamic-apply": {}, "server-side-apply": {"patch deployments web", "patch secrets secret", "patch pods pod"},
				}[c.upstream])

				w.answer("sync", wanting(web(false), secret("kept: hunter2"), pod))
				w.set("k", "v")
				d, s := ktest.Get[*appsv1.Deployment](w.env, "web"), ktest.Get[*corev1.Secret](w.env, "secret")
				equal(w, "variables", len(d.Spec.Template.Spec.Containers[0].Env), 1)
				equal(w, "labels", d.Labels, map[string]string{"controller-uid": string(parent.GetUID()), "theirs": "v"})
				equal(w, "the other controller's finalizer", len(d.Finalizers), 1)
				equal(w, "data", s.Data, map[string][]byte{"kept": []byte("hunter2")})
				equal(w, "upstream's copy of the Secret", s.Annotations[lastApplied], "")
				equal(w, "the Pod", ktest.Get[*corev1.Pod](w.env, "pod").UID, podUID)
				w.silentAfterRestart()
			})
		})
	}
}

func TestAFieldThatWasDroppedDuringTheSwapIsRemoved(t *testing.T) {
	for _, mode := range []string{"dynamic-apply", "server-side-apply"} {
		runReal(t, func(w *world) {
			w.upstreamWrites(mode, "", w.thing("a", "data: {kept: v}"), configMap("child", object{"kept": "v", "dropped": "v"}))
			w.hook("sync", mirror)
			w.composite(generated, childResources(configMaps("InPlace")), onlySync)
			equal(w, mode, w.configMap("child").Data, map[string]string{"kept": "v"})
		})
	}
}

func TestARolloutThatUpstreamStalledGoesOnFromWhereItWas(t *testing.T) {
	runReal(t, func(w *world) {
		parent := w.thing("a", "size: 3, version: new")
		uids := map[string]types.UID{}
		for version, members := range map[string][]string{"old": {"p0", "p1"}, "new": {"p2"}} {
			patch := fmt.Sprintf(`{"spec":{"version":%q}}`, version)
			w.upstreamWrites("", "", parent, parse(`{apiVersion: metacontroller.k8s.io/v1alpha1, kind: ControllerRevision, parentPatch: %s,
				metadata: {name: things.test.example.com-%x, labels: {metacontroller.k8s.io/apiGroup: test.example.com, metacontroller.k8s.io/resource: things}},
				children: [{apiGroup: test.example.com, kind: Part, names: %s}]}`, patch, sha1.Sum([]byte(string(parent.GetUID())+patch)), encode(members)))
			for _, name := range members {
				uids[name] = w.upstreamWrites("dynamic-apply", "", parent, partOf(name, version, "n"))
				w.report(name, "True", "Up")
			}
		}
		w.set("note", "n")
		stalled := names[revision](w)
		w.hook("sync", set)
		w.composite(versioned, childResources(parts("RollingRecreate")), onlySync)
		equal(w, "versions", w.versions(), "[old new new]")
		equal(w, "the child that waits", ktest.Get[part](w.env, "p0").UID, uids["p0"])
		equal(w, "revisions", names[revision](w), stalled)
		w.report("p1", "True", "Up")
		equal(w, "versions", w.versions(), "[new new new]")
		equal(w, "the child that was done", ktest.Get[part](w.env, "p2").UID, uids["p2"])

		w.set("version", "old")
		equal(w, "revisions, which are named as upstream names them", names[revision](w), stalled)
	})
}

func TestUpstreamsFinalizersAndAttachmentsAreHonoured(t *testing.T) {
	runReal(t, func(w *world) {
		const held = `{apiVersion: test.example.com/v1, kind: Thing, metadata: {name: %s, finalizers: [%s, metacontroller.io/decoratorcontroller-test]}}`
		w.upstreamWrites("dynamic-apply", "test", w.create(held, "stays", compositeFinalizer), configMap("attached", object{"k": "v"}))
		w.create(held, "deleted", compositeFinalizer)
		ktest.Delete[thing](w.env, "deleted")

		w.answer("sync", "{}")
		w.answer("attach", object{"attachments": []any{configMap("attached", object{"k": "v"})}})
		w.answer("finalize", `{"finalized": true}`)
		w.define(api.DecoratorKind, "test", allThings, `attachments: [`+configMaps("Recreate")+`]`, `hooks: {sync: {webhook: {url: "http://hook.test/attach"}}, `+lastHook+`}`)
		w.composite(generated, bothHooks)
		equal(w, "parents", names[thing](w), []string{"stays"})
		equal(w, "attachments", w.last("attach").keys("attachments", "ConfigMap.v1"), []string{"attached"})
		finalized := map[any]bool{}
		for _, c := range w.called("finalize") {
			finalized[at(c.body, "controller", "kind")] = true
		}
		equal(w, "kinds that finalized", len(finalized), 2)
		if requests := fmt.Sprint(w.requests()); strings.Contains(requests, "configmaps") {
			w.Errorf("the attachment was touched: %s", requests)
		}
	})
}

func TestUpstreamsCRDsWhichPruneTheControllersStatusWillDo(t *testing.T) {
	t.Parallel()
	ours, err := os.ReadFile("deploy/crds.yaml")
	if err != nil {
		t.Fatal(err)
	}
	bare := regexp.MustCompile(`(?s)\n {12}status:\n.*?\n---`).ReplaceAll(ours, []byte("\n            status: {type: object}\n---"))
	path := filepath.Join(t.TempDir(), "crds.yaml")
	if err := os.WriteFile(path, bare, 0o600); err != nil {
		t.Fatal(err)
	}
	ktest.Run(t, inWorld(func(w *world) {
		w.hook("sync", mirror)
		w.composite(generated, childResources(configMaps("")), onlySync)
		w.thing("a", "")
		equal(w, "children", names[*corev1.ConfigMap](w), []string{"child"})
		equal(w, "the controller's condition", w.ready(), metav1.Condition{})
		w.forget()
		w.env.Advance(w.options.DiscoveryInterval * 35 / 10)
		equal(w, "writes in three and a half intervals", len(w.env.Writes()), 3)
	}), ktest.CRDs(path, "testdata"), ktest.Types(addKinds), ktest.Without(ktest.UnknownFields))
}

func TestATakeoverRecreatesAServerSideChildThatTheServerCannotUpdate(t *testing.T) {
	runReal(t, func(w *world) {
		frozen := func(value string) object { return merged(configMap("child", object{"k": value}), "immutable", true) }
		w.upstreamWrites("server-side-apply", "", w.thing("a", ""), frozen("old"))
		w.answer("sync", wanting(frozen("new")))
		w.composite(generated, childResources(configMaps("Recreate")), onlySync)
		equal(w, "value", w.configMap("child").Data["k"], "new")
	})
}
