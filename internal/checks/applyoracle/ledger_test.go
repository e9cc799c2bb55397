package applyoracle

import "maps"

// origin says how a field came to be on the child, and so what an Apply that does not name it may do.
type origin int

const (
	unknown origin = iota
	// ours was named by our last Apply. It must go, whoever shares it.
	ours
	// theirs was set by another writer. It must stay, unless it clashes.
	theirs
	// defaulted was set by the server in an Apply of ours. It may stay while its parent does.
	defaulted
	// unclaimed may stay or go. It is a default that came with another's write, an item that
	// replaces or repeats another, or what was ours until a restore.
	unclaimed
)

// ledger is the oracle's own account of a child's fields. It does not read managedFields.
type ledger struct {
	kind    *kind
	origins map[string]origin
	// shared is set once someone else has written to the object.
	shared bool
	// common has the fields of ours that another writer had set to the same value before.
	common map[string]bool
	// applier is the program that made the last Apply.
	applier *program
	// rekeyed is an item of ours whose key was just edited, while the controller ran.
	rekeyed *rekeyed
}

type rekeyed struct {
	from, to string
	program  *program
}

// applied records our Apply of a variant.
func (l *ledger) applied(variant, before, after object) {
	named, was, now := l.kind.named(variant), l.kind.fields(before), l.kind.fields(after)
	l.keep(now)
	common := map[string]bool{}
	for path, f := range now {
		common[path] = (l.common[path] || l.isForeign(path)) && was.agree(now, path)
		switch old := l.origins[path]; {
		case common[path] && named[path].isEmpty() && !f.isEmpty() && was.agree(now, path) && f.leaf:
			// With Unowned, an empty value takes nothing from another writer.
		case named.has(path):
			l.origins[path] = ours
		case old == ours && (!f.leaf || path == l.kind.Replicas):
			l.origins[path] = unclaimed
		case old == ours || old == unknown || !was.agree(now, path):
			l.origins[path] = defaulted
		}
	}
	l.common = common
}

// interrupted records an Apply of a variant that has stored only some of its writes.
func (l *ledger) interrupted(variant, before, after object) {
	named, was, now := l.kind.named(variant), l.kind.fields(before), l.kind.fields(after)
	l.keep(now)
	for path := range now {
		switch changed := !was.agree(now, path); {
		case changed && named.has(path):
			l.origins[path] = ours
		case changed:
			l.origins[path] = defaulted
		case named.has(path) && l.origins[path] != ours:
			l.origins[path] = unclaimed
		}
	}
}

// written records another's write, in which it wanted the child to look like sent.
func (l *ledger) written(sent, before, after object) {
	meant, was, now := l.kind.fields(sent), l.kind.fields(before), l.kind.fields(after)
	l.keep(now)
	l.shared = true
	shortened := map[string]bool{}
	for path, f := range was {
		if f.isItem() && !now.has(path) {
			shortened[f.parent()] = true
		}
	}
	for path := range now {
		if was.agree(now, path) {
			continue
		}
		if l.origins[path] = unclaimed; meant.agree(now, path) {
			l.origins[path] = theirs
		}
	}
	for path, f := range now {
		if f.isItem() && !was.has(path) && shortened[f.parent()] {
			for _, part := range append(now.below(path), path) {
				l.origins[part] = unclaimed
			}
		}
	}
}

// restored records that nothing on the server shows any longer what was ours.
func (l *ledger) restored() {
	for path, o := range l.origins {
		if o != theirs {
			l.origins[path] = unclaimed
		}
	}
}

func (l *ledger) isForeign(path string) bool {
	return l.origins[path] == theirs || l.origins[path] == unclaimed
}

// keep forgets all but the given fields.
func (l *ledger) keep(now fields) {
	l.rekeyed = nil
	maps.DeleteFunc(l.origins, func(path string, _ origin) bool { return !now.has(path) })
}
