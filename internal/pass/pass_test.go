package pass_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func managerOf(ctx context.Context, p *pass.Pass, named ...string) string {
	return pass.UpdateManager(pass.NamingConditions(p.ForLoop(ctx), func() []string { return named }))
}

// Clusters have these names stored, so no expectation here may change.
func TestTheFieldManagerOfAWriteNamesItsControllerAndItsConditions(t *testing.T) {
	ctx, plain := t.Context(), &pass.Pass{FieldManager: "shop", Inherit: []string{"earlier"}}
	rig.Equal(t, "outside a pass", pass.UpdateManager(ctx), "evenkeel")
	rig.Equal(t, "in a pass", managerOf(ctx, plain), "shop")
	rig.Equal(t, "inheriting from its own name", managerOf(ctx, &pass.Pass{FieldManager: "shop", Inherit: []string{"shop"}}), "shop-update")
	rig.Equal(t, "with conditions", managerOf(ctx, plain, "Ready", "-ab12"), "shop/conditions.evenkeel.dev/Ready,-ab12")
	rig.Equal(t, "with too many", managerOf(ctx, plain, slices.Repeat([]string{"-ab12"}, 30)...), "shop/conditions.evenkeel.dev/"+strings.Repeat("-ab12,", 16)+"*")
}

func TestALongFieldManagerFitsTheServersLimitAndIsStillRecognised(t *testing.T) {
	long := strings.Repeat("a", pass.MaxFieldManager-1)
	p, similar := &pass.Pass{FieldManager: long + "1", Inherit: []string{long + "1"}}, &pass.Pass{FieldManager: long + "2"}
	for suffix, named := range map[string][]string{
		"":                              nil,
		"/Ready,Progressing,Degraded":   {"Ready", "Progressing", "Degraded"},
		"/Ready,Progressing,Degraded,*": {"Ready", "Progressing", "Degraded", "-ab12"},
	} {
		name := managerOf(t.Context(), p, named...)
		if len(name) > pass.MaxFieldManager || name == p.FieldManager || !strings.HasSuffix(name, suffix) {
			t.Errorf("with %v, the name is %q", named, name)
		}
		rig.Equal(t, name+" is ours", p.IsOurs(name), true)
		rig.Equal(t, name+" is a similar controller's", similar.IsOurs(name), false)
	}
}

func TestAFieldManagerIsOursUnderEachOfItsNames(t *testing.T) {
	p := &pass.Pass{FieldManager: "shop", Inherit: []string{"earlier"}}
	for manager, want := range map[string]bool{
		"shop": true, "shop-update": true, "shop/conditions.evenkeel.dev/Ready": true,
		"earlier": true, "earlier-update": true, "earlier/conditions.evenkeel.dev/Ready": true,
		"shop2": false, "shop/default/a": false, "other/conditions.evenkeel.dev/shop": false, "evenkeel": false,
	} {
		rig.Equal(t, manager, p.IsOurs(manager), want)
	}
}

func TestTheLoopMayWriteAfterTheReconcilerButNotWithoutTheLease(t *testing.T) {
	for name, c := range map[string]struct {
		pass             *pass.Pass
		ended, overdue   bool
		reconciler, loop error
	}{
		"running":            {pass: &pass.Pass{Term: func() error { return nil }}},
		"ended":              {pass: &pass.Pass{}, ended: true, reconciler: pass.ErrEnded},
		"past its deadline":  {pass: &pass.Pass{}, overdue: true, reconciler: pass.ErrTimeout},
		"begun on a standby": {pass: &pass.Pass{Standby: true}, reconciler: pass.ErrNotLeader, loop: pass.ErrNotLeader},
		"in a lost term":     {pass: &pass.Pass{Term: func() error { return errors.New("lost") }}, reconciler: pass.ErrNotLeader, loop: pass.ErrNotLeader},
	} {
		work, cancel := context.WithCancelCause(t.Context())
		ctx := context.WithoutCancel(c.pass.ForReconciler(work)) // Shedding the deadline must not help.
		if c.overdue {
			cancel(pass.ErrTimeout)
		} else if c.ended {
			c.pass.End()
		}
		rig.Equal(t, name+", the reconciler", pass.Refusal(ctx), c.reconciler)
		rig.Equal(t, name+", the loop", pass.Refusal(c.pass.ForLoop(t.Context())), c.loop)
		cancel(nil)
	}
	rig.Equal(t, "outside a pass", pass.Refusal(t.Context()), nil)
}

// holding returns an object of the given kind whose data has value in it.
func holding(kind, value string) *cache.Entry {
	return cache.NewEntry(&corev1.Secret{ObjectMeta: rig.Meta("web-shop"), Data: map[string][]byte{"key": []byte(value)}}, corev1.SchemeGroupVersion.WithKind(kind), false)
}

func TestAnErrorLosesTheValuesOfTheSecretsThatThePassSawAndKeepsItsClass(t *testing.T) {
	p := &pass.Pass{Found: holding("Secret", "its-own")}
	for _, e := range []*cache.Entry{holding("Secret", "hunter2"), holding("Secret", "default"), holding("Secret", "web-shop"), holding("ConfigMap", "harmless"), nil} {
		p.Saw(e)
	}
	cause := errors.WithReason(errors.Permanent(errors.New("default/web-shop: its-own hunter2 harmless")), "BadLogin")
	err := p.Redact(cause)
	rig.Equal(t, "text", err.Error(), "default/web-shop: [withheld] [withheld] harmless")
	rig.Equal(t, "verdict", errors.Classify(err), errors.Classify(cause))
	rig.Equal(t, "no error", p.Redact(nil), nil)
}

func TestEventsAreRedactedAndEndWithThePass(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		p := r.Pass(rig.Watch[*widget.Widget](r, source.Options{}), r.Widget("a"))
		var sent []string
		r.Admit = func(c apiserver.Change) error {
			sent = append(sent, fmt.Sprint(cmp.Or(c.After.Object["note"], c.After.Object["message"])))
			return nil
		}
		stop := p.Events.Start(t.Context())
		p.Saw(holding("Secret", "hunter2"))
		pass.Event(p.Ctx, "Warning", "BadLogin", "hunter2 is wrong")
		p.End()
		pass.Event(p.Ctx, "Normal", "Late", "after the end")
		p.Events.Flush(time.Minute)
		stop()
		rig.Equal(t, "Events", sent, []string{"[withheld] is wrong"})
	})
}

func TestProtectTurnsAPanicIntoAFailureEvenIfTheErrorItselfPanics(t *testing.T) {
	for name, f := range map[string]func() error{
		"a panic":       func() error { panic("boom") },
		"a nil pointer": func() error { return (*pass.PanicError)(nil) },
	} {
		rig.Equal(t, name, errors.Classify(pass.Protect(f)), errors.Verdict{Failed: true, Backoff: true, Reason: "Panic"})
	}
}
