package applyoracle

import (
	"cmp"
	"fmt"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

// means is the request by which another writer makes a change.
type means int

const (
	byUpdate means = iota
	byMergePatch
	byApply
)

func (m means) String() string { return [...]string{"an update", "a merge patch", "an apply"}[m] }

// edit has another writer make one of an editor's changes, the first that the server accepts.
type edit struct {
	editor editor
	how    means
	pick   uint64
}

// editor proposes changes to the child of a run.
type editor interface{ propose(*run) []change }

type change struct {
	// id decides the order of the proposals, and words describe the change.
	id, words string
	// to makes the change in a copy of an object. Given an empty one, it returns the body of an apply.
	to func(object) object
	// harmless is set if the change contradicts no variant.
	harmless bool
	// rekeys is the path of the item whose key it edits, and repeats that of the one that it overrides, if any.
	rekeys, repeats string
}

func (e edit) take(r *run) *failure {
	if r.live == nil {
		return nil
	}
	const tries = 4
	changes := e.editor.propose(r)
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(hash(e.pick, a.id), hash(e.pick, b.id)) })
	for _, c := range changes[:min(tries, len(changes))] {
		manager := fmt.Sprint("other-", e.pick%100)
		sent := c.to(r.live)
		after, err := e.send(r, manager, c, sent)
		if refused(err) {
			continue
		}
		r.tell("%s, by %v, %s", manager, e.how, c.words)
		e.record(r, c, sent, after)
		r.live, r.disturbed, r.undisturbedBy = after, r.disturbed || !c.harmless, nil
		r.counts["edits"]++
		break
	}
	return nil
}

// record enters a change in the ledger.
func (e edit) record(r *run, c change, sent, after object) {
	l := &r.ledger
	wasOurs := l.origins[c.rekeys] == ours
	l.written(sent, r.live, after)
	meant, was, now := r.kind.fields(sent), r.kind.fields(r.live), r.kind.fields(after)
	for path, f := range now {
		// A writer can take a field by spelling its value differently, even if the server then stores the same.
		respelt := f.leaf && was.agree(now, path) && !meant.agree(now, path)
		if repeated := c.repeats != "" && (path == c.repeats || isBelow(path, c.repeats)); respelt || repeated {
			l.origins[path] = unclaimed
		}
		if wasOurs && r.undisturbedBy != nil && f.isItem() && !was.has(path) && f.parent() == was[c.rekeys].parent() {
			l.rekeyed = &rekeyed{c.rekeys, path, r.undisturbedBy}
		}
	}
}

func (e edit) send(r *run, manager string, c change, sent object) (object, error) {
	switch e.how {
	case byUpdate:
		return r.child.update(manager, sent)
	case byMergePatch:
		patch, err := jsonpatch.CreateMergePatch([]byte(compact(r.live)), []byte(compact(sent)))
		must(nil, err)
		return r.child.merge(manager, string(patch))
	}
	return r.child.apply(manager, c.to(object{}))
}
