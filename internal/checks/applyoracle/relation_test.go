package applyoracle

import (
	"maps"

	"github.com/evenkeel-dev/evenkeel/controller"
)

// relation is how the object stands to the owner, which decides how much is promised.
type relation interface {
	ownership() []controller.Ownership
	// manager returns the field manager that Apply uses.
	manager(owner string) string
	// prepare is called before the Apply.
	prepare(judge) verdict
}

// verdict judges an Apply that has returned.
type verdict interface {
	judge(child object) *failure
	judgeError(err error, child object) *failure
}

// owned is a child, with the options that make it one.
type owned []controller.Ownership

func (o owned) ownership() []controller.Ownership { return o }
func (owned) manager(string) string               { return ourManager }
func (owned) prepare(j judge) verdict             { return j }
func (owned) String() string                      { return "a child" }

// unowned is an object from which Apply may remove no field of another writer's.
type unowned struct{}

func (unowned) ownership() []controller.Ownership { return []controller.Ownership{controller.Unowned} }
func (unowned) manager(owner string) string       { return ourManager + "/" + owner }
func (unowned) String() string                    { return "Unowned" }

func (unowned) prepare(j judge) verdict {
	v := unownedVerdict{j: j, alone: !j.ledger.shared}
	if !v.alone && !repeatsAKey(j.kind, j.before) {
		v.plain = j.plainApply()
	}
	return v
}

type unownedVerdict struct {
	j judge
	// alone is set if nobody else has written to the object. Then the whole promise holds.
	alone bool
	// plain is the result of a plain server-side apply, or nil if that is refused.
	plain object
}

func (v unownedVerdict) judge(child object) *failure {
	if v.alone {
		// No one can own an empty keyed list, so nothing shows that it is not another applier's.
		v.j.ledger.origins = maps.Clone(v.j.ledger.origins)
		for path, f := range v.j.was {
			if list, ok := f.value.([]any); ok && len(list) == 0 && !f.leaf {
				v.j.ledger.origins[path] = unclaimed
			}
		}
		return v.j.firstBroken(child, v.j.namedIsEqual, v.j.replicasAreKept, v.j.extrasAreExplained, v.j.orderIsKept)
	}
	// To repair a value that we name as empty would be to remove what another has put there.
	j := v.j
	j.named = maps.Clone(j.named)
	maps.DeleteFunc(j.named, func(path string, f field) bool {
		return (j.ledger.isForeign(path) || j.ledger.common[path]) && j.was.agree(j.kind.fields(child), path) && f.isEmpty()
	})
	return j.firstBroken(child, j.namedIsEqual, j.replicasAreKept, j.orderIsKept, j.additionsStay, v.theirsStay)
}

// theirsStay excuses only what the server takes away by itself.
func (v unownedVerdict) theirsStay(_ object, got fields) *failure {
	j, plain := v.j, v.j.kind.fields(v.plain)
	for _, path := range j.was.paths() {
		if j.ledger.origins[path] != theirs || j.named.has(path) || !j.was[path].leaf || j.was.agree(got, path) {
			continue
		}
		if _, excused := j.outermostLoss(j.was[path].path, got); !excused && (v.plain == nil || j.was.agree(plain, path)) {
			return j.fail("Unowned has removed another's field:", path, got)
		}
	}
	return nil
}

func (v unownedVerdict) judgeError(err error, child object) *failure {
	if !v.alone && v.plain == nil { // A field that we may not remove can be in the way.
		return nil
	}
	return v.j.judgeError(err, child)
}
