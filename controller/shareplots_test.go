package controller_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// sharePlot is a story with two owners and other writers. Each step is one of:
//
//	a FIELDS, b FIELDS  that owner applies a share, and goes on doing so until the next loss
//	edit PATCH          another writer patches
//	apply FIELDS        another writer applies
//	lose                the target loses its managedFields, except in the oracle
//	delete a, delete b  that owner is deleted
type sharePlot struct {
	kind   schema.GroupVersionKind
	theirs string
	steps  []string
}

func (s sharePlot) check(t *testing.T) {
	body := func(t testing.TB, r *rig) {
		noError(t, wait.PollUntilContextTimeout(r.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			return r.Clientset().Discovery().RESTClient().Get().AbsPath("/openapi/v3/apis", poolKind.GroupVersion().String()).Do(ctx).Error() == nil, nil
		}))
		a := &applier{rig: r, kind: s.kind}
		var shares, errs sync.Map
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			if text, ok := shares.Load(w.Name); ok {
				_, _, err := controller.WatchKind(r.manager, s.kind).Apply(ctx, a.parse(text.(string)), controller.Shared)
				errs.Store(w.Name, err)
			}
			return nil
		})
		play := func(lose func()) (seen []string) {
			r.create("a")
			r.create("b")
			if s.theirs != "" {
				a.plant(s.theirs)
			}
			for _, step := range s.steps {
				var outcome any
				switch verb, text, _ := strings.Cut(step, " "); verb {
				case "a", "b":
					shares.Store(verb, text)
					r.enqueue(verb)
					outcome, _ = errs.Load(verb)
					r.ClearHistory()
					r.enqueue(verb)
					outcome = fmt.Sprintf("error %v, %d writes in the next pass", outcome, len(r.Writes()))
					if len(r.Writes()) > 0 {
						t.Errorf("%s: %s", step, outcome)
					}
				case "edit":
					a.edit(text)
				case "apply":
					_, err := a.client().Apply(r.Context(), "child", a.parse(text), metav1.ApplyOptions{FieldManager: "tool", Force: true})
					noError(t, err)
					r.Settle()
				case "lose":
					shares.Clear()
					lose()
				case "delete":
					shares.Delete(text)
					ktest.Delete[*Widget](r.Env, text)
					outcome = fmt.Sprint("owner exists ", ktest.Exists[*Widget](r.Env, text))
				}
				state := []byte("gone")
				if obj, err := a.client().Get(r.Context(), "child", metav1.GetOptions{}); err == nil {
					state, _ = json.Marshal([]any{obj.Object["spec"], obj.Object["data"], obj.GetFinalizers(), len(obj.GetLabels())})
				}
				seen = append(seen, fmt.Sprintf("after %q: %v: %s", step, outcome, state))
			}
			shares.Clear()
			_ = a.client().Delete(r.Context(), "child", metav1.DeleteOptions{}) // It may be gone.
			for _, name := range []string{"a", "b"} {
				if ktest.Exists[*Widget](r.Env, name) {
					ktest.Delete[*Widget](r.Env, name)
				}
			}
			return seen
		}
		want := play(func() {})
		restore := func() {
			obj := a.stored()
			noError(t, a.client().Delete(r.Context(), "child", metav1.DeleteOptions{}))
			obj.SetResourceVersion("")
			obj.SetUID("")
			obj.SetManagedFields(nil)
			_, err := a.client().Create(r.Context(), obj, metav1.CreateOptions{FieldManager: "backup"})
			noError(t, err)
			r.Settle()
		}
		for _, loss := range []struct {
			name string
			lose func()
		}{{"restored", restore}, {"wiped", func() { a.edit(`metadata: {managedFields: [{}]}`) }}} {
			for i, got := range play(loss.lose) {
				if got != want[i] {
					t.Errorf("%s:\n got %s\nwant %s", loss.name, got, want[i])
					break
				}
			}
		}
	}
	onBoth(t, body, ktest.CRDs(poolCRD))
}

func poolPlot(steps ...string) sharePlot {
	return sharePlot{kind: poolKind, theirs: `spec: {note: x}`, steps: steps}
}

func refusingDryRuns(refusal error, count *atomic.Int64) ktest.Option {
	return ktest.Admit(func(_ context.Context, c apiserver.Change) error {
		if !c.DryRun {
			return nil
		}
		count.Add(1)
		return refusal
	})
}

var errDryRunDenied = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(`admission webhook "c.example.com" denied the request: no`))

func TestARestoredShareSparesAnotherSharesFieldAtItsDefault(t *testing.T) {
	poolPlot(`a spec: {backup: {schedule: s}}`, `b spec: {backup: {keep: 7}}`, "lose", "delete a", "delete b").check(t)
}

func TestAShareThatJoinsBeforeTheReclaimListsWhatTheyHaveInCommon(t *testing.T) {
	const user = `spec: {users: [{name: u}]}`
	poolPlot("a "+user, "lose", "b "+user, "lose", "delete a", "delete b").check(t)
}

func TestARestoredShareSparesAKeyWithADot(t *testing.T) {
	poolPlot(`edit spec: {values: {"x.z": theirs}}`, `a spec: {values: {x: {z: 1}}}`, "lose", "delete a").check(t)
}

func TestAShareKeepsItsItemAndAnotherWritersFieldInIt(t *testing.T) {
	withApplier(t, serviceKind, func(t testing.TB, a *applier) {
		a.plant(`spec: {type: NodePort, ports: [{name: a, port: 80}]}`)
		a.apply(`spec: {ports: [{name: b, port: 81}]}`, controller.Shared)
		a.edit(`[{op: replace, path: /spec/ports/1/nodePort, value: 30071}]`)
		a.try(`spec: {ports: [{name: b, port: 81, nodePort: 30072}]}`, controller.Shared)
		wantError(t, a.err, "nodePort")
		a.wantField("spec.ports.1.nodePort", "30071")
		a.run(func(context.Context) error { return nil })
		noError(t, a.client().Delete(a.Context(), "child", metav1.DeleteOptions{}))
	})
}

func TestTheOwnerOfARestoredShareGoesWhereDryRunsAreRefused(t *testing.T) {
	for _, refusal := range []error{errDryRunDenied, apierrors.NewBadRequest(`admission webhook "x.example.com" does not support dry run`)} {
		inMemory(t, func(t testing.TB, r *rig) {
			a := startApplier(r, deploymentKind)
			a.plant(workload("", "", ""))
			a.apply(inPod(`containers: [{name: side, image: s}]`), controller.Shared)
			a.run(func(context.Context) error { return nil })
			a.restore()
			ktest.Delete[*Widget](a.Env, "a")
			equal(t, "the owner exists", ktest.Exists[*Widget](a.Env, "a"), false)
			a.wantField("spec.template.spec.containers.1", "absent")
		}, refusingDryRuns(refusal, new(atomic.Int64)))
	}
}

func TestARestoredShareTakesBackAnEmptyObjectWithADefault(t *testing.T) {
	poolPlot(`a spec: {backup: {}}`, "lose", "delete a").check(t)
}

func TestAWithdrawalFromAnEditedItemLeavesNoLabel(t *testing.T) {
	withApplier(t, poolKind, func(_ testing.TB, a *applier) {
		a.plant(`spec: {note: x}`)
		a.apply(`spec: {users: [{name: u, value: v}]}`, controller.Shared)
		a.run(func(context.Context) error { return nil })
		a.edit(`spec: {users: [{name: u, value: theirs}]}`)
		ktest.Delete[*Widget](a.Env, "a")
		a.wantField("metadata.labels", "absent")
		a.wantField("metadata.annotations", "absent")
	})
}

// Each dry run carries the whole object.
func TestDeniedDryRunsDoNotGrowWithTheShare(t *testing.T) {
	var dryRuns atomic.Int64
	inMemory(t, func(t testing.TB, r *rig) {
		var ports []string
		for i := range 200 {
			ports = append(ports, fmt.Sprintf("{containerPort: %d}", i+1))
		}
		a := startApplier(r, deploymentKind)
		a.plant(workload("", "", ""))
		a.apply(inPod(`containers: [{name: c, ports: [`+strings.Join(ports, ", ")+`]}]`), controller.Shared)
		a.run(func(context.Context) error { return nil })
		a.restore()
		ktest.Delete[*Widget](a.Env, "a")
		if got := dryRuns.Load(); got > 50 {
			t.Errorf("got %d dry runs for %d items", got, len(ports))
		}
	}, refusingDryRuns(errDryRunDenied, &dryRuns))
}
