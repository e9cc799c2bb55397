package apply

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// job is one call of Apply or Withdraw. It goes in steps, each of which decides from the stored
// object alone what to write next, so that another job can go on from there after a crash.
type job struct {
	Applier
	Request
	pass    *pass.Pass
	key     object.Key
	manager string
	// asked is all that the request names, and desired the part of it that this step applies.
	asked, desired fieldset.Desired
	// held is why desired lacks fields that other writers have set, or nil.
	held error

	// before is the object as it was before the first write that may have changed a value.
	before *cache.Entry
	wrote  bool
	// counted is the field whose repair holdBack has counted.
	counted *string
	// recorded is the resourceVersion of the child that a record of its replacement was made from.
	recorded string
	// replaced is set once it has deleted the child, and resumed once it has done what it can for a new one.
	replaced, resumed bool
	// These are set once the job has done what it may do only once.
	forgotVersions, beganTracking bool
}

func (a Applier) newJob(p *pass.Pass, key object.Key, req Request) *job {
	return &job{Applier: a, Request: req, pass: p, key: key, manager: managerFor(p, req.Relation)}
}

func (j *job) child() bool { return !j.Relation.Unowned }

// begin returns the object that the job meets, which may be nil.
func (j *job) begin(ctx context.Context, body map[string]any) (*cache.Entry, error) {
	live, err := j.kind.Reader.Target(ctx, j.key, j.child())
	if live != nil {
		err = j.keepCopiedMark(ctx, j.pass, body, live)
	}
	if err == nil {
		err = j.desire(ctx, body)
	}
	return live, err
}

func (j *job) converge(ctx context.Context, body map[string]any) (Result, error) {
	if !j.child() {
		release, err := j.awaitTurn(ctx)
		if err != nil {
			return Result{}, err
		}
		defer release()
	}
	live, err := j.begin(ctx, body)
	if err == nil {
		live, err = j.repeat(ctx, live, j.step)
	}
	if err != nil {
		if j.counted != nil && !j.wrote && !j.replaced {
			j.memory().fights.failed(applied{j.key, j.manager}, *j.counted)
		}
		return Result{}, err
	} else if j.child() {
		j.memory().converged(j.key, j.manager)
		j.rememberEmptyLists()
	}
	return Result{j.before, live, j.before.ResourceVersion() != live.ResourceVersion()}, j.held
}

// step returns the object as it is afterwards, which is nil if it is gone.
type step func(ctx context.Context, live *cache.Entry, attempt int) (now *cache.Entry, done bool, err error)

func (j *job) repeat(ctx context.Context, live *cache.Entry, next step) (_ *cache.Entry, err error) {
	for attempt, done := 1, false; attempt <= kind.MaxAttempts; attempt++ {
		if !j.wrote {
			j.before = live
		}
		if live, done, err = next(ctx, live, attempt); outdated(err) {
			kind.Pause(ctx, attempt)
			live, err = j.kind.Source.Fetch(ctx, j.key)
		} else if done {
			return live, err
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, apierrors.NewConflict(j.kind.Resource.Known().Resource, j.key.Name, errors.New("it changed again at every try to apply it"))
}

func (j *job) step(ctx context.Context, live *cache.Entry, attempt int) (_ *cache.Entry, done bool, err error) {
	if j.child() {
		if err := j.children.Claim(ctx, j.pass, j.key, live, j.Relation); err != nil {
			return nil, false, err
		} else if now, err := j.resumeReplacement(ctx, live); err != nil || now != live {
			return now, false, err
		}
	}
	if j.narrow(live); live == nil {
		if err := j.holdBack(ctx, &change{}); err != nil {
			return nil, false, err
		}
		return j.apply(ctx, j.desired, nil)
	}
	if now, err := j.takeOver(ctx, live, attempt); err != nil || now != live {
		return now, false, err
	}
	if live.Partial && live.Err == nil {
		// An aggregated API may give no resourceVersion.
		if version := live.ResourceVersion(); version != "" && j.memory().recall(j.key, j.manager).checked == j.checkedAt(version) {
			return live, true, nil
		} else if change := j.planUnseen(live); change != nil {
			return j.applyUnseen(ctx, change, live)
		}
		full, err := j.kind.Source.Fetch(ctx, j.key)
		if err != nil || full.ResourceVersion() != live.ResourceVersion() {
			return full, false, err
		}
		live = full
	}
	if err := j.yield(ctx, live); err != nil {
		return nil, false, err
	}
	now, done, err := j.update(ctx, live, attempt)
	if j.replaces(err) {
		now, err = j.replace(ctx, live, err)
	}
	return now, done, err
}

// update is the step for an object that exists, and is not partial.
func (j *job) update(ctx context.Context, live *cache.Entry, attempt int) (_ *cache.Entry, done bool, _ error) {
	change, err := j.plan(ctx, live)
	if err != nil {
		return nil, false, err
	} else if change == nil {
		if !j.wrote {
			j.kind.Trace(ctx, "apply", object.Name(j.key), "unchanged")
		}
		return live, true, nil
	}
	if err := j.holdBack(ctx, change); err != nil {
		return nil, false, err
	}
	return j.carryOut(ctx, change, live, attempt)
}

// takeOver makes the changes to managedFields that must come before any other. It returns live if there are none.
func (j *job) takeOver(ctx context.Context, live *cache.Entry, attempt int) (*cache.Entry, error) {
	if retired, err := j.kind.RetiredVersions(ctx, live); err != nil {
		return nil, err
	} else if len(retired) > 0 {
		return j.leaveVersions(ctx, live, retired)
	}
	if aliases := j.aliases(live); live.WrittenBy(j.manager, aliases) {
		return j.inherit(ctx, live, takeover{j.manager, aliases, j.apiVersion()}.all)
	}
	if j.child() && j.inherits(live, attempt) {
		return j.inheritAll(ctx, j.pass, live)
	}
	return live, nil
}

// aliases returns the other field managers whose fields are all the job's own: that of its
// patches, and those of the same owner with the other of Unowned and Shared, or with an earlier name.
func (j *job) aliases(live *cache.Entry) []string {
	managers := []string{j.manager}
	if !j.child() {
		managers = append(managers, shareManagers(j.pass)...)
	}
	// The name for Unowned lacks the owner's kind. Once both are in use, it is that of another kind's object.
	if j.Relation.Shared && !live.AppliedByAny(managers) {
		managers = append(managers, managerFor(j.pass, children.Relation{Unowned: true}))
	}
	for _, manager := range managers {
		managers = append(managers, pass.ReshapeManager(manager))
	}
	return slices.DeleteFunc(managers, func(manager string) bool { return manager == j.manager })
}

// inherits stops saying so after a while, since an earlier manager that still writes must not use up every attempt.
func (j *job) inherits(live *cache.Entry, attempt int) bool {
	return attempt <= kind.MaxAttempts/2 && inherits(j.pass, live, j.Relation)
}

func (j *job) carryOut(ctx context.Context, c *change, live *cache.Entry, attempt int) (_ *cache.Entry, done bool, err error) {
	if !j.child() && j.inherits(live, attempt) {
		if now, err := j.inherit(ctx, live, j.takeover(j.manager, j.pass).shared); err != nil || now.ResourceVersion() != live.ResourceVersion() {
			return now, false, err
		}
	}
	if c.beyond {
		switch now, err := j.reshape(ctx, c.desired, live, nil); {
		case refused(err) && j.relent(live):
			return live, false, nil
		case err != nil:
			return nil, false, j.explain(err, c.desired, live)
		case now.ResourceVersion() != live.ResourceVersion(): // Otherwise defaults or admission have undone the patch.
			return j.adopt(ctx, c.desired, now)
		}
	}
	return j.apply(ctx, c.desired, live)
}

// apply sends the apply itself and, if the server refuses it, tries to clear the way.
func (j *job) apply(ctx context.Context, desired fieldset.Desired, live *cache.Entry) (_ *cache.Entry, done bool, _ error) {
	result, err := j.send(ctx, desired.Body, live)
	switch {
	case err == nil:
		j.wrote = true
		j.rememberResult(ctx, desired, result)
		return result, true, nil
	case outdated(err):
		return nil, false, err
	case namesRetiredVersion(err) && j.forgetVersions():
		return live, false, nil
	case !refused(err):
		return nil, false, err
	case j.desireAgain(ctx):
		return live, false, nil
	case live == nil:
		return nil, false, err
	case j.relent(live):
		return live, false, nil
	}
	if result, err = j.reshape(ctx, desired, live, err); err != nil {
		return nil, false, j.explain(err, desired, live)
	}
	return j.adopt(ctx, desired, result)
}

func namesRetiredVersion(err error) bool {
	return strings.Contains(err.Error(), "invalid group/version")
}

func (a Applier) apiVersion() string { return a.kind.Resource.GVK.GroupVersion().String() }
