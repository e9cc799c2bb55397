package controller_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

const (
	podSpec   = "spec.template.spec."
	container = podSpec + "containers.0."
	sidecar   = `[{op: add, path: /spec/template/spec/containers/-, value: {name: side, image: s, volumeMounts: [{name: v, mountPath: /v}, {name: w, mountPath: /w}]}}]`
)

func manyMounts() string {
	var operations []string
	for i := range 45 {
		operations = append(operations, fmt.Sprintf("{op: add, path: /spec/template/spec/containers/1/volumeMounts/-, value: {name: v, mountPath: /v%d}}", i))
	}
	return "[" + strings.Join(operations, ",") + "]"
}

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
		"an object's last member":                        {poolKind, `spec: {sync: {heal: true}}`, nil, `spec: {sync: {}}`, map[string]string{"spec.sync": "{}"}},
		"a list's last item":                             {poolKind, `spec: {users: [{name: a}]}`, nil, `spec: {users: []}`, map[string]string{"spec.users": "[]"}},
		"an object with nothing but an empty keyed list": {poolKind, `spec: {note: x}`, nil, `spec: {users: []}`, map[string]string{"spec.users": "[]"}},
		"an empty keyed list that is no longer named":    {poolKind, `spec: {note: x, users: []}`, nil, `spec: {note: x}`, map[string]string{"spec.users": "absent"}},
		"another writer's part of a free-form value": {
			poolKind, `spec: {values: {d: {e: 1}}}`, []string{`spec: {values: {d: {f: 2}}}`}, `spec: {values: {}}`, map[string]string{"spec.values": `{"d":{"f":2}}`},
		},
		"another writer's member of an empty object": {
			configMapKind, `data: {}`, []string{`data: {theirs: x}`}, `data: {}`, map[string]string{"data": `{"theirs":"x"}`},
		},
		"null": {
			poolKind, `spec: {note: x}`, nil, `spec: {note: null, limit: null, values: {probe: null}}`,
			map[string]string{"spec.note": "absent", "spec.limit": "null", "spec.values": `{"probe":null}`},
		},
		"false in place of null": {
			poolKind, `spec: {limit: null, values: {on1: null}}`, nil, `spec: {limit: "", values: {on1: false}}`,
			map[string]string{"spec.limit": `""`, "spec.values": `{"on1":false}`},
		},
		"other items in place of ours": {
			deploymentKind, workload("", "volumes: [{name: tmp, emptyDir: {}}]", ""),
			[]string{`spec: {template: {spec: {volumes: [{name: ca, secret: {secretName: ca}}]}}}`}, workload("", "volumes: [{name: tmp, emptyDir: {}}]", ""),
			map[string]string{podSpec + "volumes.0.name": `"ca"`, podSpec + "volumes.1.name": `"tmp"`},
		},
		"many mounts of a volume that goes": {
			deploymentKind, workload("", "volumes: [{name: v}, {name: w}]", ""), []string{sidecar, manyMounts()}, workload("", "volumes: [{name: w}]", ""),
			map[string]string{podSpec + "containers.1.volumeMounts": `[{"mountPath":"/w","name":"w"}]`},
		},
		"defaults that are derived, and rounded": {
			schema.GroupVersionKind{Version: "v1", Kind: "LimitRange"}, `spec: {limits: [{type: Pod}]}`, nil, `spec: {limits: [{type: Container, max: {cpu: "2"}, min: {cpu: "0.0001"}}]}`,
			map[string]string{"spec.limits.0.defaultRequest": `{"cpu":"2"}`},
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
		a.apply(workload("replicas: 2", "serviceAccountName: b, volumes: [{name: v}, {name: w}]", "command: [run]"))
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

func TestWhatCannotBeReachedInPlaceIsAnErrorThatNamesTheField(t *testing.T) {
	const claimSpec = `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}`
	for name, c := range map[string]struct {
		kind              schema.GroupVersionKind
		first, last, says string
		permanent         bool
	}{
		"a headless Service": {serviceKind, `spec: {clusterIP: None, ports: [{port: 1}]}`, `spec: {ports: [{port: 1}]}`, "spec.clusterIP", false},
		"a claim's source": {
			schema.GroupVersionKind{Version: "v1", Kind: "PersistentVolumeClaim"}, claimSpec + `, dataSource: {kind: PersistentVolumeClaim, name: origin}}`, claimSpec + `}`, "spec.dataSource", false,
		},
		"an invalid value":     {deploymentKind, workload("", "", ""), workload("minReadySeconds: -1", "", ""), "spec.minReadySeconds", false},
		"a repeated key":       {serviceKind, `spec: {ports: [{port: 1}]}`, `spec: {ports: [{name: a, port: 77}, {name: b, port: 77}]}`, "77", true},
		"the same, in a patch": {poolKind, `spec: {sync: {heal: true}}`, `spec: {sync: {}, users: [{name: twice}, {name: twice}]}`, "twice", true},
		"the same, in a new item": {
			deploymentKind, workload("replicas: 2", "", ""), workload("", "initContainers: [{name: d, image: i, ports: [{containerPort: 77}, {containerPort: 77}]}]", ""), "77", true,
		},
		"a misspelt field in a patch": {
			deploymentKind, workload("replicas: 2", "", "securityContext: {runAsNonRoot: true}"), workload("", "", "securityContxt: {runAsNonRoot: true}"), "securityContxt", false,
		},
		"an immutable field that the server does not name": {
			deploymentKind.GroupVersion().WithKind("StatefulSet"), workload("serviceName: a", "", ""), workload("serviceName: b", "", ""), "the change is to spec.serviceName", false,
		},
		"variables that double each other": {
			deploymentKind, workload("", "", ""), workload("", "", "env: [{name: A, value: x}"+strings.Repeat(", {name: A, value: $(A)$(A)}", 40)+"]"), "1 MiB", true,
		},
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
				equal(t, "quotes the object", strings.Contains(fmt.Sprint(a.err), "theirs"), false)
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

func TestAChangeThatNeedsAPatchSurvivesAFaultAtAnyPoint(t *testing.T) {
	ktest.Explore(t, func(t testing.TB, env *ktest.Env) {
		a := &applier{rig: &rig{Env: env, t: t}, kind: deploymentKind}
		forms := []*unstructured.Unstructured{
			a.parse(workload("replicas: 5", "serviceAccountName: root", "")),
			a.parse(workload("strategy: {type: Recreate}", "", "args: [x]")),
			a.parse(workload("", "", "")),
		}
		a.Start(func(m *controller.Manager) error {
			deployments := controller.WatchKind(m, deploymentKind)
			return a.setup(Config{}, func(ctx context.Context, w *Widget) error {
				_, _, err := deployments.Apply(ctx, forms[w.Spec.Size])
				return err
			})(m)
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

func TestHandedOverReplicasOutliveTheirLastSibling(t *testing.T) {
	withApplier(t, poolKind, func(_ testing.TB, a *applier) {
		a.apply(`spec: {instances: 5, note: x}`)
		a.apply(`spec: {note: x}`)
		a.apply(`metadata: {labels: {a: b}}`)
		a.wantField("spec.instances", "5")
		a.wantSettled()
	})
}

func TestApplyWaitsOutAnOutageOfACustomKindsSchema(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := &applier{rig: r, kind: poolKind, pass: func(context.Context) error { return nil }}
		var down atomic.Bool
		config := r.Config()
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return withoutOpenAPI{next, &down} })
		down.Store(true)
		r.StartProgram(func(ctx context.Context, _ *rest.Config) error {
			m, err := controller.NewManager(config, controller.Options{})
			if err == nil {
				err = m.Setup(r.setup(Config{}, func(ctx context.Context, _ *Widget) error {
					_, _, a.err = controller.Watch[*Pool](m, addPools).Apply(ctx, &Pool{ObjectMeta: childMeta, Spec: poolSpec{Monitor: &poolMonitor{}}})
					return a.err
				}))
			}
			return cmp.Or(err, m.Run(ctx))
		})
		r.create("a")
		wantError(t, a.err, "OpenAPI")
		down.Store(false)
		r.Advance(20 * time.Second)
		a.wantField("spec.monitor.port", `""`)
	}, ktest.CRDs(poolCRD))
}

type withoutOpenAPI struct {
	next http.RoundTripper
	down *atomic.Bool
}

func (w withoutOpenAPI) RoundTrip(req *http.Request) (*http.Response, error) {
	if w.down.Load() && strings.HasPrefix(req.URL.Path, "/openapi") {
		return nil, errors.New("connection refused")
	}
	return w.next.RoundTrip(req)
}

func TestAChangeThatTheServerWouldIgnoreIsAnError(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var err error
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			wanted := &corev1.Namespace{ObjectMeta: childMeta, Spec: corev1.NamespaceSpec{Finalizers: []corev1.FinalizerName{corev1.FinalizerName(fmt.Sprint("example.com/f", w.Spec.Size))}}}
			_, _, err = controller.Watch[*corev1.Namespace](r.manager, corev1.AddToScheme).Apply(ctx, wanted)
			return nil
		})
		r.create("a")
		noError(t, err)
		r.grow("a")
		wantError(t, err, "spec.finalizers")
	})
}

func TestAKeyThatAnEarlierProgramAppliedAsStringDataGoes(t *testing.T) {
	withApplier(t, schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, func(t testing.TB, a *applier) {
		_, err := a.client().Apply(a.Context(), "child", a.parse(`stringData: {old: x}`), metav1.ApplyOptions{FieldManager: "widget"})
		noError(t, err)
		a.apply(`stringData: {new: x}`, controller.Adopt)
		a.wantField("data", `{"new":"eA=="}`)
		a.wantSettled()
	})
}

func TestAJobKeepsTheImmutableDefaultOfCompletions(t *testing.T) {
	const job = `template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}`
	withApplier(t, schema.GroupVersionKind{Group: "batch", Version: "v1", Kind: "Job"}, func(_ testing.TB, a *applier) {
		a.apply(`spec: {completions: 1, ` + job + `}`)
		a.edit(`spec: {parallelism: 2}`)
		a.apply(`spec: {` + job + `}`)
		a.wantField("spec.completions", "1")
		a.wantSettled()
	})
}
