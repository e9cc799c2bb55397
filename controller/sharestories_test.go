package controller_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// shareStory is a share whose target loses its managedFields before each change of the share, and before its withdrawal.
type shareStory struct {
	kind schema.GroupVersionKind
	// theirs is the target at first, if it exists.
	theirs string
	shares []string
	// try applies a share. The default is an unstructured handle.
	try func(a *applier, text string)
}

func inPod(spec string) string { return `spec: {template: {spec: {` + spec + `}}}` }

func tryTyped[T reconcile.Object](add func(*runtime.Scheme) error, fresh func() T, o ...controller.WatchOptions[T]) func(*applier, string) {
	return func(a *applier, text string) {
		obj := fresh()
		noError(a.t, runtime.DefaultUnstructuredConverter.FromUnstructured(a.parse(text).Object, obj))
		a.run(func(ctx context.Context) error {
			_, _, err := controller.Watch[T](a.manager, add, o...).Apply(ctx, obj, controller.Shared)
			return err
		})
	}
}

// play returns the target after each step, and leaves a as it found it.
func (s shareStory) play(a *applier, lose func()) (seen []string) {
	pause := func() { a.run(func(context.Context) error { return nil }) }
	look := func(step string) {
		obj, err := a.client().Get(a.Context(), "child", metav1.GetOptions{})
		if err != nil {
			seen = append(seen, step+": "+err.Error())
			return
		}
		text, _ := json.Marshal([]any{obj.Object["spec"], obj.Object["data"], obj.GetFinalizers(), obj.GetOwnerReferences(), len(obj.GetLabels())})
		seen = append(seen, fmt.Sprintf("%s: error %v: %s", step, a.err, text))
	}
	if s.try == nil {
		s.try = func(a *applier, text string) { a.try(text, controller.Shared) }
	}
	owner := ktest.Create(a.Env, configMap("owner"))
	uid := strings.NewReplacer("$UID", string(owner.UID))
	if s.theirs != "" {
		a.plant(uid.Replace(s.theirs))
	}
	for i, share := range s.shares {
		s.try(a, uid.Replace(share))
		if look(fmt.Sprint("after apply ", i+1)); a.err == nil {
			a.wantSettled()
		}
		pause()
		lose()
	}
	ktest.Delete[*Widget](a.Env, "a")
	look(fmt.Sprint("after the withdrawal, owner exists ", ktest.Exists[*Widget](a.Env, "a")))
	if _, err := a.client().Get(a.Context(), "child", metav1.GetOptions{}); err == nil {
		a.edit(`metadata: {finalizers: null}`)
		noError(a.t, a.client().Delete(a.Context(), "child", metav1.DeleteOptions{}))
	}
	ktest.Delete[*corev1.ConfigMap](a.Env, "owner")
	a.create("a")
	for i := range seen {
		seen[i] = strings.ReplaceAll(seen[i], string(owner.UID), "$UID")
	}
	return seen
}

// check has the same story without a loss as its oracle.
func (s shareStory) check(t *testing.T) {
	withApplier(t, s.kind, func(t testing.TB, a *applier) {
		want := s.play(a, func() {})
		for _, loss := range []struct {
			name string
			lose func()
		}{{"restored", a.restore}, {"wiped", func() { a.edit(`metadata: {managedFields: [{}]}`) }}} {
			for i, got := range s.play(a, loss.lose) {
				if got != want[i] {
					t.Errorf("%s:\n got %s\nwant %s", loss.name, got, want[i])
					break
				}
			}
		}
	})
}

func checkStories(t *testing.T, stories map[string]shareStory) {
	for name, story := range stories {
		t.Run(name, story.check)
	}
}

func TestARestoredShareSparesAnAtomicItemThatAnotherWriterSetToo(t *testing.T) {
	const reference = `metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: $UID}]}`
	theirs, share := workload("", `imagePullSecrets: [{name: a}]`, ""), []string{inPod(`imagePullSecrets: [{name: a}, {name: b}]`)}
	typed := tryTyped(appsv1.AddToScheme, func() *appsv1.Deployment { return &appsv1.Deployment{} })
	checkStories(t, map[string]shareStory{
		"an owner reference":   {kind: configMapKind, theirs: reference + `, data: {k: v}`, shares: []string{reference}},
		"a pull secret":        {kind: deploymentKind, theirs: theirs, shares: share},
		"a pull secret, typed": {kind: deploymentKind, theirs: theirs, shares: share, try: typed},
	})
}

func TestARestoredShareKeepsItsItemWhenItSetsWhatWasADefault(t *testing.T) {
	field := func(path string) string {
		return inPod(`containers: [{name: c, env: [{name: A, valueFrom: {fieldRef: {fieldPath: ` + path + `}}}]}]`)
	}
	checkStories(t, map[string]shareStory{
		"a target port": {kind: serviceKind, theirs: `spec: {clusterIP: None, ports: [{name: a, port: 80}]}`,
			shares: []string{`spec: {ports: [{name: b, port: 81}]}`, `spec: {ports: [{name: b, port: 81, targetPort: 8081}]}`}},
		"a pull policy": {kind: deploymentKind, theirs: workload("", "", ""),
			shares: []string{inPod(`containers: [{name: side, image: s}]`), inPod(`containers: [{name: side, image: s, imagePullPolicy: Never}]`)}},
		"an atomic map with a default": {kind: deploymentKind, theirs: workload("", "", ""), shares: []string{field("metadata.name"), field("metadata.namespace")}},
	})
}

func TestARestoredShareCanDropTheLastItemOfAList(t *testing.T) {
	checkStories(t, map[string]shareStory{
		"by an apply":     {kind: poolKind, theirs: `spec: {note: x}`, shares: []string{`spec: {replicas: 1, users: [{name: u}]}`, `spec: {replicas: 1}`}},
		"by a withdrawal": {kind: poolKind, theirs: `spec: {note: x}`, shares: []string{`spec: {users: [{name: u}]}`}},
		"of its own Pool": {kind: poolKind, shares: []string{`spec: {users: [{name: u}]}`}},
	})
}

func TestARestoredShareCanDropAnObjectThatItAdded(t *testing.T) {
	const probe = `livenessProbe: {httpGet: {port: 80}}`
	theirs := workload("", "", "")
	checkStories(t, map[string]shareStory{
		"a probe, by an apply": {kind: deploymentKind, theirs: theirs,
			shares: []string{inPod(`containers: [{name: side, image: s, ` + probe + `}]`), inPod(`containers: [{name: side, image: s}]`)}},
		"a probe, by a withdrawal": {kind: deploymentKind, theirs: theirs, shares: []string{inPod(`containers: [{name: c, ` + probe + `}]`)}},
		"a volume's source": {kind: deploymentKind, theirs: theirs,
			shares: []string{inPod(`volumes: [{name: v, configMap: {name: x}}]`), inPod(`volumes: [{name: v, emptyDir: {}}]`)}},
		"a custom object with a default": {kind: poolKind, theirs: `spec: {note: x}`, shares: []string{`spec: {backup: {schedule: s}}`}},
		"a custom object without one":    {kind: poolKind, theirs: `spec: {note: x}`, shares: []string{`spec: {source: {git: s}}`}},
	})
}

// What is not listed may stay, but the owner has to go.
func TestARestoredShareWithMoreItemsThanItListsLetsItsOwnerGo(t *testing.T) {
	var env []string
	for i := range 1500 {
		env = append(env, fmt.Sprintf("{name: E%d, value: v}", i))
	}
	for name, lose := range map[string]func(*applier){"tracked": func(*applier) {}, "restored": (*applier).restore} {
		t.Run(name, func(t *testing.T) {
			withApplier(t, deploymentKind, func(t testing.TB, a *applier) {
				a.plant(workload("", "", `env: [{name: T, value: t}]`))
				a.apply(inPod(`containers: [{name: c, env: [`+strings.Join(env, ", ")+`]}]`), controller.Shared)
				a.run(func(context.Context) error { return nil })
				lose(a)
				ktest.Delete[*Widget](a.Env, "a")
				equal(t, "the owner exists", ktest.Exists[*Widget](a.Env, "a"), false)
			})
		})
	}
}
