package status_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
	"github.com/evenkeel-dev/evenkeel/internal/status"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

var errBroken = errors.New("broken")

// loop takes one Widget or Gizmo through its passes. It is their [status.Host].
type loop struct {
	*rig.Rig
	kind     kind.Kind
	obj      object.Object
	reporter *status.Reporter
	memory   *status.Memory
	attempt  int
	stopping bool
	// These tell of the last pass. ctx and copy are what its reconciler got.
	ctx               context.Context
	copy              object.Object
	changed, trialDue bool
	err               error
}

func newLoop[T object.Object](r *rig.Rig, obj T) *loop {
	l := &loop{Rig: r, kind: rig.Watch[T](r, source.Options{}), obj: obj, attempt: 1}
	l.restart()
	return l
}

func statusOf(obj object.Object) *widget.Status {
	if w, ok := obj.(*widget.Widget); ok {
		return &w.Status
	}
	return &obj.(*widget.Gizmo).Status
}

func (l *loop) restart() {
	l.reporter = &status.Reporter{Kind: l.kind, Conditions: func(obj object.Object) *[]metav1.Condition { return &statusOf(obj).Conditions }}
	l.memory = &status.Memory{FailingSince: time.Now()}
}

func (*loop) Log() logr.Logger                                     { return logr.Discard() }
func (l *loop) LoopContext() (context.Context, context.CancelFunc) { return context.WithCancel(l.ctx) }
func (l *loop) Stopping() bool                                     { return l.stopping }
func (*loop) Saving(bool)                                          {}
func (l *loop) Changed(cache.Change)                               { l.changed = true }

// pass runs a reconciler that edits the status and returns result. It returns the number of writes.
func (l *loop) pass(edit func(*widget.Status), result error) int64 {
	p := l.Pass(l.kind, l.obj)
	u := l.reporter.Update(p.Pass, l.memory, l)
	p.Attempt, p.Owner = l.attempt, struct {
		*children.Owner
		*status.Update
	}{p.AsOwner, u}
	l.ctx, l.copy, l.changed = p.Ctx, p.Found.Copy(), false
	return l.Count(func() {
		u.Begin(l.copy)
		edit(statusOf(l.copy))
		l.err, l.trialDue = u.Save(l.copy, result), u.End()
	}).Writes
}

func nothing(*widget.Status) {}

func (l *loop) stored() *widget.Status {
	obj, _, err := l.kind.Resource.Get(context.Background(), object.KeyOf(l.obj))
	l.OK(err)
	return statusOf(obj)
}

// report returns the types of the stored conditions that are true, and the reason of Ready.
func (l *loop) report() string {
	list := l.stored().Conditions
	var words []string
	for _, c := range list {
		if c.Status == metav1.ConditionTrue {
			words = append(words, c.Type)
		}
	}
	slices.Sort(words)
	ready, _ := conditions.Get(list, conditions.Ready)
	return strings.Join(words, " ") + ": " + ready.Reason
}

const ready, retrying, unreported = "Ready: Reconciled", "Degraded Progressing: Retrying", ": "

func TestTheConditionsFollowTheTableInPackageErrors(t *testing.T) {
	conflict := apierrors.NewConflict(schema.GroupResource{}, "a", errBroken)
	for name, c := range map[string]struct {
		result   error
		attempt  int
		stopping bool
		want     string
	}{
		"nil":                 {want: ready},
		"Waiting":             {result: errors.Waiting("Booting", "soon"), want: "Progressing: Booting"},
		"any error":           {result: errBroken, want: retrying},
		"RequeueAfter":        {result: errors.RequeueAfter(errBroken, time.Hour), want: retrying},
		"Permanent":           {result: errors.Permanent(errBroken), want: "Degraded: Failed"},
		"with a reason":       {result: errors.WithReason(errors.Permanent(errBroken), "BadSpec"), want: "Degraded: BadSpec"},
		"Skip":                {result: errors.Skip, want: unreported},
		"a conflict":          {result: conflict, attempt: 7, want: unreported},
		"a lasting conflict":  {result: conflict, attempt: 8, want: "Progressing: Conflict"},
		"a failure at a stop": {result: errBroken, stopping: true, want: unreported},
	} {
		rig.Run(t, name, func(t *testing.T, r *rig.Rig) {
			l := newLoop(r, r.Widget("a"))
			l.attempt, l.memory.Conflicts, l.stopping = c.attempt, c.attempt-1, c.stopping
			l.pass(nothing, c.result)
			rig.Equal(t, "result", l.err, c.result)
			rig.Equal(t, "report", l.report(), c.want)
			rig.Equal(t, "calls for another pass", l.changed, false)
			rig.Advance(time.Minute)
			l.restart()
			rig.Equal(t, "writes of the same pass after a restart", l.pass(nothing, c.result), 0)
		})
	}
}

func TestAReadyObjectStaysSoOnlyThroughBriefTemporaryFailures(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*loop)
		result error
		want   string
	}{
		"the seventh try":    {func(l *loop) { l.attempt = 7 }, errBroken, ready},
		"the eighth try":     {func(l *loop) { l.attempt = 8 }, errBroken, retrying},
		"after four seconds": {func(*loop) { rig.Advance(4 * time.Second) }, errBroken, ready},
		"after five seconds": {func(*loop) { rig.Advance(5 * time.Second) }, errBroken, retrying},
		"a new spec":         {func(l *loop) { rig.Patch(l.Rig, l.obj.(*widget.Widget), `{"spec":{"size":2}}`) }, errBroken, retrying},
		"a late retry":       {func(*loop) {}, errors.RequeueAfter(errBroken, time.Minute), retrying},
		"a timeout":          {func(*loop) {}, pass.ErrTimeout, retrying},
		"partly permanent":   {func(*loop) {}, errors.Join(errBroken, errors.Permanent(errBroken)), retrying},
	} {
		rig.Run(t, name, func(t *testing.T, r *rig.Rig) {
			l := newLoop(r, r.Widget("a"))
			l.pass(nothing, nil)
			c.before(l)
			l.pass(nothing, c.result)
			rig.Equal(t, "report", l.report(), c.want)
		})
	}
}

func TestAConditionThatTheReconcilerSetsIsItsOwn(t *testing.T) {
	mine := conditions.False(conditions.Ready, "Mine", "")
	mine.ObservedGeneration = 1 // As it is stored, so that setting it again changes nothing.
	for name, c := range map[string]struct {
		set         func(*widget.Status)
		onceItStops string
	}{
		"by Set, for that pass": {func(s *widget.Status) { conditions.Set(&s.Conditions, mine) }, ready},
		// Such a write cannot be seen once it changes nothing.
		"by other means, for good": {func(s *widget.Status) { meta.SetStatusCondition(&s.Conditions, mine) }, ": Mine"},
	} {
		rig.Run(t, name, func(t *testing.T, r *rig.Rig) {
			l := newLoop(r, r.Widget("a"))
			l.pass(c.set, nil)
			rig.Equal(t, "report", l.report(), ": Mine")
			rig.Equal(t, "writes of a repeat", l.pass(c.set, nil), 0)
			l.restart()
			rig.Equal(t, "writes after a restart", l.pass(c.set, nil), 0)
			rig.Equal(t, "a trial is due", l.trialDue, false)
			l.pass(nothing, nil)
			rig.Equal(t, "report once it stops", l.report(), c.onceItStops)
		})
	}
}

func TestATrialPassShowsWhoKeepsAConditionOfUnknownAuthor(t *testing.T) {
	setsIt := func(s *widget.Status) {
		meta.SetStatusCondition(&s.Conditions, conditions.False(conditions.Ready, "Old", ""))
	}
	for want, reconcile := range map[string]func(*widget.Status){ready: nothing, ": Old": setsIt} {
		rig.Run(t, want, func(t *testing.T, r *rig.Rig) {
			l := newLoop(r, rig.Patch(r, r.Widget("a"), `{"status":{"conditions":[{"type":"Ready","status":"False","reason":"Old","message":"","lastTransitionTime":"1999-01-01T00:00:00Z"}]}}`))
			l.pass(reconcile, nil)
			rig.Equal(t, "report before the trial", l.report(), ": Old")
			rig.Equal(t, "a trial is due", l.trialDue, true)
			l.pass(reconcile, nil)
			rig.Equal(t, "report", l.report(), want)
			rig.Equal(t, "another trial is due", l.trialDue, false)
		})
	}
}

func TestAFreshStatusDropsOnlyWhatThisControllerWrote(t *testing.T) {
	check := func(t *testing.T, l *loop, addTheirs func(patch string)) {
		l.pass(func(s *widget.Status) {
			s.Phase = "ours"
			conditions.Set(&s.Conditions, conditions.True("Ours", "Yes", ""))
		}, nil)
		theirs := l.stored()
		theirs.Note = "theirs"
		conditions.Set(&theirs.Conditions, conditions.True("Theirs", "Yes", ""))
		body, err := json.Marshal(map[string]*widget.Status{"status": theirs})
		l.OK(err)
		addTheirs(string(body))

		afresh := func(s *widget.Status) { *s = widget.Status{Size: 2} }
		l.pass(afresh, nil)
		stored := l.stored()
		rig.Equal(t, "size, phase and note", fmt.Sprintf("%d %q %q", stored.Size, stored.Phase, stored.Note), `2 "" "theirs"`)
		rig.Equal(t, "report", l.report(), "Ready Theirs: Reconciled")
		l.restart()
		rig.Equal(t, "writes after a restart", l.pass(afresh, nil), 0)
		l.pass(func(s *widget.Status) { conditions.Remove(&s.Conditions, "Theirs") }, nil)
		rig.Equal(t, "report after Remove", l.report(), ready)
	}
	rig.Run(t, "conditions keyed by type", func(t *testing.T, r *rig.Rig) {
		w := r.Widget("a")
		check(t, newLoop(r, w), func(patch string) { rig.Patch(r, w, patch) })
	})
	rig.Run(t, "an atomic list", func(t *testing.T, r *rig.Rig) {
		g := newGizmo(r)
		check(t, newLoop(r, g), func(patch string) { rig.Patch(r, g, patch) })
	})
}

func newGizmo(r *rig.Rig) *widget.Gizmo {
	return rig.Create(r, "user", &widget.Gizmo{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
}

func TestWithoutASubresourceTheReportNamesTheGenerationThatSavingMakes(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		g := newGizmo(r)
		l := newLoop(r, g)
		l.pass(nothing, nil)
		g = rig.Stored(r, g)
		rig.Equal(t, "generation, and as observed", []int64{g.Generation, g.Status.ObservedGeneration, g.Status.Conditions[0].ObservedGeneration}, []int64{2, 2, 2})
		rig.Equal(t, "writes of a repeat", l.pass(nothing, nil), 0)
	})
}

func TestAFailedPassSavesItsStatusBesideAConcurrentEdit(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		w := r.Widget("a")
		l := newLoop(r, w)
		writes := l.pass(func(s *widget.Status) { s.Phase = "ours"; rig.Patch(r, w, `{"status":{"note":"theirs"}}`) }, errBroken)
		rig.Equal(t, "writes", writes, 1)
		rig.Equal(t, "status", l.stored().Phase+" "+l.stored().Note+" "+l.report(), "ours theirs "+retrying)
		rig.Equal(t, "calls for another pass", l.changed, true)
	})
}

func TestAFieldThatTheReconcilerHasSavedItselfCanBeSetBack(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		l := newLoop(r, r.Widget("a"))
		l.pass(func(s *widget.Status) {
			_, err := l.kind.UpdateStatus(l.ctx, l.copy, func(obj object.Object) error { statusOf(obj).Phase = "busy"; return nil })
			r.OK(err)
			rig.Equal(t, "phase in the copy", s.Phase, "busy")
			s.Phase = ""
		}, nil)
		rig.Equal(t, "phase", l.stored().Phase, "")
	})
}

func TestAStatusThatTheServerRefusesIsReportedInTheConditionsAlone(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		l := newLoop(r, r.Widget("a"))
		r.Admit = func(c apiserver.Change) error {
			if _, has, _ := unstructured.NestedString(c.After.Object, "status", "phase"); has {
				return errBroken
			}
			return nil
		}
		l.pass(func(s *widget.Status) { s.Phase = "refused" }, nil)
		rig.Says(t, l.err, "saving status")
		rig.Equal(t, "report", l.report(), retrying)
	})
}

func TestAReadyThatIsOverriddenKeepsItsTransitionTime(t *testing.T) {
	rig.Run(t, "waiting", func(t *testing.T, r *rig.Rig) {
		l := newLoop(r, r.Widget("a"))
		claimReady := func(s *widget.Status) {
			meta.SetStatusCondition(&s.Conditions, conditions.True(conditions.Ready, "Fine", ""))
		}
		l.pass(claimReady, errors.Waiting("Booting", "soon"))
		rig.Advance(time.Minute)
		rig.Equal(t, "writes", l.pass(claimReady, errors.Waiting("Booting", "soon")), 0)
	})
}
