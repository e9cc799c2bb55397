package apply

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// rehearse is Apply as a dry run. Nothing is stored for a next step to build on, so it sends
// only the write that decides the contents, and leaves no trace in memory.
func (a Applier) rehearse(ctx context.Context, p *pass.Pass, req Request) (Result, error) {
	body, err := req.Fields()
	if err != nil {
		return Result{}, err
	}
	key, err := a.complete(ctx, p, body, req.Relation)
	if err != nil {
		return Result{}, err
	}
	if a.kind.Source.Serves(p) { // A pass that only previews an object has not given it up.
		p.Keep(a.kind.Source.GroupKind(), key)
	}
	j := a.newJob(p, key, req)
	live, err := j.begin(ctx, body)
	if err == nil {
		live, err = j.repeat(ctx, live, j.rehearsalStep)
	}
	if err != nil {
		return Result{}, err
	} else if j.held != nil {
		return Result{}, j.held
	}
	p.Saw(live)
	changed := j.before == nil || !equality.Semantic.DeepEqual(j.before.Object, live.Object)
	return Result{j.before, a.kind.Source.AsRead(live), changed}, live.Err
}

func (j *job) rehearsalStep(ctx context.Context, live *cache.Entry, _ int) (now *cache.Entry, done bool, err error) {
	if j.child() {
		if err := j.children.Claim(ctx, j.pass, j.key, live, j.Relation); err != nil {
			return nil, false, err
		}
	}
	if j.narrow(live); live == nil {
		if now, err = j.send(ctx, j.desired.Body, nil); refused(err) && j.desireAgain(ctx) {
			return nil, false, nil
		}
		return now, true, err
	} else if live.Partial && live.Err == nil {
		now, err = j.kind.Source.Fetch(ctx, j.key)
		return now, false, err
	}
	if err := j.yield(ctx, live); err != nil {
		return nil, false, err
	}
	if now, done, err = j.rehearseUpdate(ctx, live); j.replaces(err) {
		now, err = j.rehearseReplacement(ctx, live, err)
	}
	return now, done, err
}

func (j *job) rehearseUpdate(ctx context.Context, live *cache.Entry) (now *cache.Entry, done bool, _ error) {
	c, err := j.plan(ctx, live)
	if c == nil {
		return live, true, err
	}
	var refusal error
	if !c.beyond {
		if now, refusal = j.send(ctx, c.desired.Body, live); !refused(refusal) {
			return now, true, refusal
		}
	}
	if now, err = j.reshape(ctx, c.desired, live, refusal); refused(err) && (j.desireAgain(ctx) || j.relent(live)) {
		return live, false, nil
	}
	return now, true, j.explain(err, c.desired, live)
}
