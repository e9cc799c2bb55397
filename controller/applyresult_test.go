package controller_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

const (
	podSpec   = "spec.template.spec."
	container = podSpec + "containers.0."
	sidecar   = `[{op: add, path: /spec/template/spec/containers/-, value: {name: side, image: s, volumeMounts: [{name: v, mountPath: /v}, {name: w, mountPath: /w}]}}]`
)

func TestPromise11AChildIsWhatWasAppliedWhateverItsPast(t *testing.T) {
	const restore = "restore"
	for name, c := range map[string]struct {
		kind  schema.GroupVersionKind
		first string
		// past are edits by hand, or a restore.
		past []string
		last string
		want map[string]string
	}{
		"an alias": {
			deploymentKind, workload("", "serviceAccountName: root", ""), nil, workload("", "", "args: [x]"),
			map[string]string{podSpec + "serviceAccountName": "absent", podSpec + "serviceAccount": "absent"},
		},
		"a change of the alias alone": {
			deploymentKind, workload("", "serviceAccount: root", ""), nil, workload("", "serviceAccount: plain", ""),
			map[string]string{podSpec + "serviceAccountName": `"plain"`},
		},
		"a default that no longer fits": {
			deploymentKind, workload("", "", ""), nil, workload("strategy: {type: Recreate}", "", "args: [x]"),
			map[string]string{"spec.strategy": `{"type":"Recreate"}`},
		},
		"the default arm of a union": {
			deploymentKind, workload("", "volumes: [{name: v}]", ""), nil, workload("", "volumes: [{name: v, hostPath: {path: /, type: Directory}}]", ""),
			map[string]string{podSpec + "volumes": `[{"hostPath":{"path":"/","type":"Directory"},"name":"v"}]`},
		},
		"another writer's arm of a union": {
			poolKind, `spec: {source: {git: a}}`, []string{`spec: {source: {git: null, oci: b}, note: theirs}`}, `spec: {source: {git: a}}`,
			map[string]string{"spec.source": `{"git":"a"}`, "spec.note": `"theirs"`},
		},
		"only the limit that clashes": {
			deploymentKind, workload("", "", "resources: {requests: {cpu: '1'}}"),
			[]string{`[{op: add, path: /spec/template/spec/containers/0/resources/limits, value: {cpu: '2', memory: 1Gi}}]`},
			workload("", "", "resources: {requests: {cpu: '3'}}"),
			map[string]string{container + "resources": `{"limits":{"memory":"1Gi"},"requests":{"cpu":"3"}}`},
		},
		"only the sidecar's mount of a volume that goes": {
			deploymentKind, workload("", "volumes: [{name: v}, {name: w}]", ""), []string{sidecar}, workload("", "volumes: [{name: w}]", ""),
			map[string]string{podSpec + "containers.1.volumeMounts": `[{"mountPath":"/w","name":"w"}]`},
		},
		"an edited key that clashes": {
			serviceKind, `spec: {ports: [{name: pg, port: 5432}]}`,
			[]string{`[{op: replace, path: /spec/ports/0, value: {name: pg, port: 1, targetPort: 2}}, {op: add, path: /spec/ports/-, value: {name: theirs, port: 9}}]`},
			`spec: {ports: [{name: pg, port: 5432, targetPort: 5432}]}`,
			map[string]string{"spec.ports.0.name": `"theirs"`, "spec.ports.1.port": "5432", "spec.ports.2": "absent"},
		},
		"an edited key that does not clash": {
			deploymentKind, workload("", "", ""), []string{`[{op: replace, path: /spec/template/spec/containers/0/name, value: renamed}]`}, workload("", "", ""),
			map[string]string{container + "name": `"c"`, podSpec + "containers.1": "absent"},
		},
		"another writer's item that looks like a new one of ours": {
			poolKind, `spec: {env: [{name: a}]}`, []string{`spec: {env: [{name: a}, {name: theirs, value: v}]}`}, `spec: {env: [{name: a}, {name: b, value: v}]}`,
			map[string]string{"spec.env": `[{"name":"a"},{"name":"theirs","value":"v"},{"name":"b","value":"v"}]`},
		},
		"fields that a restore shares": {
			deploymentKind, "metadata: {finalizers: [a.example.com/ours], annotations: {ours: x}}, " + workload("", "hostPID: true", "env: [{name: A}], livenessProbe: {httpGet: {port: 80}}"),
			[]string{`metadata: {finalizers: [a.example.com/ours, a.example.com/theirs], annotations: {theirs: x}}`, restore}, workload("", "", ""),
			map[string]string{
				podSpec + "hostPID": "absent", container + "env": "absent", container + "livenessProbe": "absent",
				"metadata.annotations": `{"theirs":"x"}`, "metadata.finalizers": `["a.example.com/theirs"]`,
			},
		},
		"defaults that a restore shares": {
			poolKind, `spec: {note: x, backup: {schedule: daily}}`, []string{restore}, `spec: {note: x}`, map[string]string{"spec.backup": "absent"},
		},
		"an addition from before a restore": {
			poolKind, `spec: {note: x, backup: {schedule: daily}}`, []string{`spec: {backup: {owner: them}}`, restore}, `spec: {note: x}`,
			map[string]string{"spec.backup": `{"keep":7,"owner":"them"}`},
		},
		"replicas": {
			deploymentKind, workload("replicas: 5", "", ""), nil, workload("", "", "args: [x]"), map[string]string{"spec.replicas": "5", container + "args": `["x"]`},
		},
		"replicas that a restore shares": {
			deploymentKind, workload("replicas: 5", "", ""), []string{restore}, workload("", "", ""), map[string]string{"spec.replicas": "5"},
		},
		"replicas under another name": {
			poolKind, `spec: {instances: 5, replicas: 3}`, nil, `spec: {note: x}`, map[string]string{"spec.instances": "5", "spec.replicas": "absent"},
		},
		"an object's last member": {poolKind, `spec: {sync: {heal: true}}`, nil, `spec: {sync: {}}`, map[string]string{"spec.sync": "{}"}},
		"a list's last item":      {poolKind, `spec: {users: [{name: a}]}`, nil, `spec: {users: []}`, map[string]string{"spec.users": "[]"}},
		"another writer's member of an empty object": {
			configMapKind, `data: {}`, []string{`data: {theirs: x}`}, `data: {}`, map[string]string{"data": `{"theirs":"x"}`},
		},
		"null": {
			poolKind, `spec: {note: x}`, nil, `spec: {note: null, limit: null, values: {probe: null}}`,
			map[string]string{"spec.note": "absent", "spec.limit": "null", "spec.values": `{"probe":null}`},
		},
		"null that someone has filled": {
			poolKind, `spec: {values: {probe: null}}`, []string{`spec: {values: {probe: {port: 1}}}`}, `spec: {values: {probe: null}}`,
			map[string]string{"spec.values": `{"probe":null}`},
		},
		"spellings that the server changes": {
			deploymentKind, workload("", "", ""), nil, workload("paused: false", "tolerations: [{key: k, value: ''}]", "args: [], securityContext: null, resources: {limits: {cpu: 1000m, memory: 1024}}"),
			map[string]string{container + "resources": `{"limits":{"cpu":"1","memory":"1024"}}`},
		},
		"a first egress rule": {
			policyKind, `spec: {ingress: [{}]}`, nil, `spec: {ingress: [{}], egress: [{}]}`, map[string]string{"spec.policyTypes": `["Ingress","Egress"]`},
		},
		"the last egress rule": {policyKind, `spec: {egress: [{}]}`, nil, `spec: {ingress: [{}]}`, map[string]string{"spec.policyTypes": `["Ingress"]`}},
		"a policy whose types were edited": {
			policyKind, `spec: {ingress: []}`, []string{`spec: {policyTypes: [Egress]}`}, `spec: {ingress: []}`, map[string]string{"spec.policyTypes": `["Ingress"]`},
		},
		"a choice that the server keeps": {
			serviceKind, `spec: {ipFamilyPolicy: PreferDualStack, ports: [{port: 1}]}`, nil, `spec: {ports: [{port: 1}]}`, map[string]string{"spec.ipFamilyPolicy": `"SingleStack"`},
		},
		"repeated variables": {
			deploymentKind, workload("", "", ""), nil, workload("", "", "env: [{name: A, value: a}, {name: B, value: $(A)$$(A)}, {name: A, value: $(A)b}, {name: C, value: $(A)}]"),
			map[string]string{container + "env": `[{"name":"B","value":"a$$(A)"},{"name":"A","value":"ab"},{"name":"C","value":"$(A)"}]`},
		},
		"repeated variables of a custom kind": {
			poolKind, `spec: {note: x}`, nil, `spec: {env: [{name: A, value: a}, {name: A, value: b}], values: {env: [{name: A}, {name: A}]}}`,
			map[string]string{"spec.env": `[{"name":"A","value":"b"}]`, "spec.values.env": `[{"name":"A"},{"name":"A"}]`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			withApplier(t, c.kind, func(t testing.TB, a *applier) {
				a.apply(c.first)
				for _, edit := range c.past {
					if edit == restore {
						a.restore()
					} else {
						a.edit(edit)
					}
				}
				before := a.stored().GetGeneration()
				a.apply(c.last)
				for path, want := range c.want {
					a.wantField(path, want)
				}
				if after := a.stored().GetGeneration(); after > before+1 {
					t.Errorf("the spec changed %d times", after-before)
				}
				a.wantSettled()
			})
		})
	}
}

func TestAnOrdinaryChangeCostsOneRequest(t *testing.T) {
	withApplier(t, deploymentKind, func(t testing.TB, a *applier) {
		a.apply(workload("replicas: 1", "serviceAccountName: a, volumes: [{name: v}, {name: w}]", "env: [{name: A}], args: [x]"))
		a.edit(sidecar)
		a.ClearHistory()
		a.apply(workload("replicas: 2", "serviceAccountName: b, volumes: [{name: v}, {name: w}]", "command: [y]"))
		requests := slices.DeleteFunc(a.Requests(), func(r ktest.Request) bool { return r.Resource != "deployments" })
		equal(t, "requests", len(requests), 1)
	})
}

func TestAdoptionLetsGoOfSharedFieldsButNotOfAnotherWritersFinalizer(t *testing.T) {
	withApplier(t, configMapKind, func(_ testing.TB, a *applier) {
		a.plant(`metadata: {finalizers: [a.example.com/f]}, data: {both: x, theirs: x}`)
		a.apply(`metadata: {finalizers: [a.example.com/f]}, data: {both: x}`, controller.Adopt)
		a.apply(`data: {ours: x}`)
		a.wantField("data", `{"ours":"x","theirs":"x"}`)
		a.wantField("metadata.finalizers", `["a.example.com/f"]`)
		a.wantSettled()
	})
}

func TestAdoptionClearsTheWayAtTheFirstApply(t *testing.T) {
	withApplier(t, deploymentKind, func(_ testing.TB, a *applier) {
		a.plant(workload("", "", ""))
		a.apply(workload("strategy: {type: Recreate}", "", ""), controller.Adopt)
		a.wantField("spec.strategy", `{"type":"Recreate"}`)
		a.wantSettled()
	})
}

func TestAnUnownedApplyRemovesNoFieldOfAnotherWriter(t *testing.T) {
	withApplier(t, poolKind, func(t testing.TB, a *applier) {
		a.plant(`spec: {note: both, source: {oci: theirs}}`)
		a.apply(`spec: {note: both, instances: 4, sync: {heal: true}}`, controller.Unowned)
		a.apply(`spec: {instances: 4, sync: {}}`, controller.Unowned)
		a.wantField("spec.note", `"both"`)
		a.wantField("spec.sync", "{}")

		a.try(`spec: {instances: 4, source: {git: ours}}`, controller.Unowned)
		wantError(t, a.err, "spec.source")
		a.wantField("spec.source", `{"oci":"theirs"}`)

		a.run(func(ctx context.Context) error {
			return controller.WatchKind(a.manager, poolKind).Withdraw(ctx, "", "child")
		})
		a.wantField("spec", `{"allow":["all"],"instances":4,"note":"both","source":{"oci":"theirs"}}`)
		a.wantSettled()
	})
}

func TestWhatCannotBeReachedInPlaceIsAnErrorThatNamesTheField(t *testing.T) {
	for name, c := range map[string]struct {
		kind              schema.GroupVersionKind
		first, last, says string
		permanent         bool
	}{
		"a headless Service":   {serviceKind, `spec: {clusterIP: None, ports: [{port: 1}]}`, `spec: {ports: [{port: 1}]}`, "spec.clusterIP", false},
		"an invalid value":     {deploymentKind, workload("", "", ""), workload("minReadySeconds: -1", "", ""), "spec.minReadySeconds", false},
		"a repeated key":       {serviceKind, `spec: {ports: [{port: 1}]}`, `spec: {ports: [{name: a, port: 77}, {name: b, port: 77}]}`, "77", true},
		"the same, in a patch": {poolKind, `spec: {sync: {heal: true}}`, `spec: {sync: {}, users: [{name: twice}, {name: twice}]}`, "twice", true},
		"a variable that cannot be folded": {
			deploymentKind, workload("", "", ""),
			workload("", "", "env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: POD, value: x$(POD)}]"), "variable POD", true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			withApplier(t, c.kind, func(t testing.TB, a *applier) {
				a.apply(c.first)
				a.edit(`metadata: {annotations: {theirs: x}}`)
				before := a.stored().GetResourceVersion()
				a.try(c.last)
				wantError(t, a.err, c.says)
				equal(t, "retried", errors.Classify(a.err).Retries(), !c.permanent)
				equal(t, "resourceVersion", a.stored().GetResourceVersion(), before)

				a.ClearHistory()
				a.enqueue("a")
				wantError(t, a.err, c.says)
				if writes := a.Writes(); len(writes) > 1 {
					t.Errorf("a retry sent %v", writes)
				}
			})
		})
	}
}

func TestWhatAWebhookRefusesBesideOurFieldsIsRemovedToo(t *testing.T) {
	deny := func(_ context.Context, c apiserver.Change) error {
		if data, _, _ := unstructured.NestedStringMap(c.After.Object, "data"); data["a"] != "" && data["b"] != "" {
			return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(`admission webhook "w" denied the request: a or b`))
		}
		return nil
	}
	inMemory(t, func(t testing.TB, r *rig) {
		applying(r, corev1.AddToScheme, func(int) *corev1.ConfigMap { return configMap("m", "a", "1") })
		r.create("a")
		r.editMap("m", func(m *corev1.ConfigMap) { m.Data = map[string]string{"b": "2", "c": "3", "d": "4"} })()
		equal(t, "data", r.data("m"), "map[a:1 c:3 d:4]")
		equal(t, "logged", r.logged("Removed another writer's field", "data.b", "ktest"), true)
	}, ktest.Admit(func(ctx context.Context, c apiserver.Change) error {
		if c.After == nil {
			return nil
		}
		return deny(ctx, c)
	}))
}

func TestAChangeThatNeedsAPatchSurvivesAFaultAtAnyPoint(t *testing.T) {
	ktest.Explore(t, func(t testing.TB, env *ktest.Env) {
		a := &applier{rig: &rig{Env: env, t: t}, kind: deploymentKind}
		forms := []*unstructured.Unstructured{
			a.parse(workload("replicas: 5", "serviceAccountName: root", "")),
			a.parse(workload("strategy: {type: Recreate}", "", "args: [x]")),
			a.parse(workload("", "", "")),
		}
		a.start(Config{}, func(ctx context.Context, w *Widget) error {
			_, _, err := controller.WatchKind(a.manager, deploymentKind).Apply(ctx, forms[w.Spec.Size])
			return err
		})
		a.create("a")
		a.Settle()
		a.grow("a")
		a.grow("a")
		a.Settle()
		a.wantField("spec.replicas", "5")
		a.wantField(podSpec+"serviceAccount", "absent")
		a.wantField(container+"args", "absent")
	}, ktest.CRDs(crds), ktest.Combinations(10, 1))
}

func TestAFightBacksOffAndNamesTheFieldAndTheRival(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap("m", "key", "ours", "size", fmt.Sprint(w.Spec.Size)))
			return err
		})
		r.create("a")
		for range 20 {
			r.grow("a")
		}
		r.wantNoErrorLogged()
		r.ClearHistory()
		for range 600 {
			r.editMap("m", func(m *corev1.ConfigMap) { m.Data["key"] = "theirs" })()
			r.Advance(time.Second)
		}
		applies := slices.DeleteFunc(r.Writes(), func(w ktest.Request) bool { return w.Resource != "configmaps" })
		if n := len(applies); n < 10 || n > 20 {
			t.Errorf("%d applies in ten minutes", n)
		}
		equal(t, "warned", r.logged("keeps undoing", "data.key", "ktest"), true)
		if got := ready(r.get("a")); got.Reason != "Contested" || !strings.Contains(got.Message, "data.key") {
			t.Errorf("Ready is %+v", got)
		}

		r.Advance(15 * time.Minute)
		equal(t, "Ready once the rival has stopped", triple(r.get("a").Status.Conditions), "TFF")
		r.editMap("m", func(m *corev1.ConfigMap) { m.Data["key"] = "later" })()
		equal(t, "data after a later edit", r.data("m"), "map[key:ours size:20]")
	})
}
