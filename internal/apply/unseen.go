package apply

import (
	"context"
	"slices"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

// Where the cache lacks a child's contents, a job gets them to learn two things: whether a write is
// needed, and whether an apply alone will do. Often managedFields and the last job's memory tell both.

// converged describes a child that was as its manager wanted it.
type converged struct {
	// request is the essence of what was named.
	request fieldset.Fingerprint
	// setting sums up the version of the child, its field managers, and the named values that its kind's rules look at.
	setting fieldset.Fingerprint
}

// noteConverged describes the child at the given resourceVersion, if the cache has that and lacks its contents.
func (j *job) noteConverged(resourceVersion string) converged {
	cached := j.kind.Source.Peek(j.key)
	if j.child() && j.desired.Values != nil && cached != nil && cached.Partial && cached.ResourceVersion() == resourceVersion {
		return j.describeOn(cached)
	}
	return converged{}
}

func (j *job) describeOn(live *cache.Entry) converged {
	setting := []any{specVersion(live), slices.DeleteFunc(slices.Collect(live.Claims()), func(c cache.Claim) bool { return c.Fields == "" })}
	for _, p := range ruledFields(j.rules()) {
		setting = append(setting, p.In(j.desired.Body))
	}
	return converged{j.desired.Essence(), fieldset.Desired{}.At(setting)}
}

// ruledFields returns the fields whose change can give r's settle work to do.
func ruledFields(r rules) []fieldset.Path {
	below := func(parent []string, names ...string) (paths []fieldset.Path) {
		for _, name := range names {
			paths = append(paths, fieldset.Fields(parent...).Field(name))
		}
		return paths
	}
	switch r := r.(type) {
	case filledLists, limitRange, clusterRole:
		return nil
	case secret:
		return below(nil, "stringData")
	case workload:
		return below(r.podSpec, "serviceAccountName", "serviceAccount")
	case service:
		return below([]string{"spec"}, "type", "clusterIP", "clusterIPs", "ipFamilyPolicy")
	}
	return below(nil, "spec")
}

// planUnseen returns the change to live, which is partial, if it is sure that one is
// needed and that an apply will make it. Otherwise it returns nil.
func (j *job) planUnseen(live *cache.Entry) *change {
	known := j.memory().recall(j.key, j.manager)
	rewritten := known.rewritten != fieldset.Fingerprint{} // Then what is named may be what admission has stored already.
	if _, current := j.mine(live); !current || !j.child() || known.mustSee || rewritten || j.desired.Values == nil {
		return nil
	}
	stored, ruled := fieldset.Stored{Ownership: j.ownership(live)}, ruledFields(j.rules())
	if earlier := j.memory().earlier(live); earlier != nil {
		stored.Earlier = &fieldset.Stored{Ownership: j.ownership(earlier)}
	}
	if !j.desired.MergesPlainly(stored, func(p fieldset.Path) bool { return j.mayHoldReplicas(p) || slices.ContainsFunc(ruled, p.Overlaps) }) {
		return nil
	}
	if now := j.describeOn(live); now.setting == known.converged.setting && now.request != known.converged.request {
		return &change{desired: j.desired}
	}
	// Someone may have changed the object in any way, so nothing may depend on its values.
	if !j.desired.BuiltIn || slices.ContainsFunc(ruled, func(p fieldset.Path) bool { return p.In(j.desired.Body) != nil || stored.Mine.Has(p) }) {
		return nil
	}
	if field := j.desired.Unclaimed(stored.Ownership); field != nil {
		return &change{desired: j.desired, field: field, rivals: stored.Others.At(field).Managers()}
	}
	return nil
}

// mayHoldReplicas reports whether [Applier.isReplicas] can be true of p or of something below it.
func (a Applier) mayHoldReplicas(p fieldset.Path) bool {
	replicas := fieldset.Fields("spec", "replicas")
	if !a.kind.Resource.BuiltIn() {
		replicas = replicas[:1]
	}
	return a.kind.Resource.Known().HasScale && p.Overlaps(replicas)
}

// applyUnseen sends the change that planUnseen returned. If the server refuses it, the next
// step gets the object, which it takes to find what is in the way.
func (j *job) applyUnseen(ctx context.Context, c *change, live *cache.Entry) (_ *cache.Entry, done bool, _ error) {
	if c.field != nil { // A new request repairs nothing.
		if err := j.holdBack(ctx, c); err != nil {
			return nil, false, err
		}
	}
	result, err := j.send(ctx, c.desired.Body, live)
	if err == nil {
		j.wrote = true
		j.rememberResult(ctx, c.desired, result)
		return result, true, nil
	} else if outdated(err) || !refused(err) && !namesRetiredVersion(err) {
		return nil, false, err
	}
	known := j.memory().recall(j.key, j.manager)
	known.mustSee = true
	j.memory().remember(j.key, j.manager, known)
	return live, false, nil
}
