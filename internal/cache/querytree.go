package cache

import (
	"cmp"
	"slices"
)

// queryTree finds the subscribed queries that an object matches, without trying the rest.
//
// It is a trie. A query is filed at the end of a path that has its namespace and every label that
// it requires, so it does not matter which of those tells it from the others. An object follows
// only the edges for which it has the trait. topics.mu guards it.
type queryTree struct {
	// edges lead from a nil node to the namespaces.
	edges map[edge]*queryNode
	// byID lets equal queries share a topic, so that an object is matched against them once.
	byID  map[string]*filedQuery
	filed uint64
}

type edge struct {
	from  *queryNode
	trait trait
}

type queryNode struct {
	via      edge
	children int
	queries  map[*filedQuery]struct{}
}

type filedQuery struct {
	query
	id    string
	topic topic
	at    []*queryNode
}

// file returns the filed form of q, which may be there already.
func (t *queryTree) file(q query) *filedQuery {
	id := q.id()
	if f := t.byID[id]; f != nil {
		return f
	} else if t.edges == nil {
		t.edges, t.byID = map[edge]*queryNode{}, map[string]*filedQuery{}
	}
	t.filed++
	f := &filedQuery{query: q, id: id, topic: topic(t.filed<<classBits | uint64(classList))}
	if id != "" {
		t.byID[id] = f
	}
	f.at = []*queryNode{nil}
	for _, choices := range q.path() {
		next := make([]*queryNode, 0, len(f.at)*len(choices))
		for _, node := range f.at {
			for _, choice := range choices {
				next = append(next, t.extend(edge{node, choice}))
			}
		}
		f.at = next
	}
	for _, node := range f.at {
		if node.queries == nil {
			node.queries = map[*filedQuery]struct{}{}
		}
		node.queries[f] = struct{}{}
	}
	return f
}

// path returns, for each step, the traits of which a match has exactly one. It forks at a term with
// several values. Forks multiply, so past a limit the narrower of those terms give only their key.
func (q query) path() [][]trait {
	const forkLimit = 64
	path := [][]trait{{{of: traitNamespace, value: q.namespace}}}
	var forks []term
	for _, t := range q.terms {
		switch {
		case t.negated:
		case len(t.values) > 1:
			forks = append(forks, t)
		default:
			path = append(path, t.traits())
		}
	}
	slices.SortStableFunc(forks, func(a, b term) int { return cmp.Compare(len(b.values), len(a.values)) })
	ends := 1
	for _, t := range forks {
		if ends == 1 || ends*len(t.values) <= forkLimit {
			ends *= len(t.values)
		} else {
			t.values = nil
		}
		path = append(path, t.traits())
	}
	return path
}

func (t *queryTree) extend(e edge) *queryNode {
	node := t.edges[e]
	if node == nil {
		node = &queryNode{via: e}
		if t.edges[e] = node; e.from != nil {
			e.from.children++
		}
	}
	return node
}

func (t *queryTree) remove(f *filedQuery) {
	delete(t.byID, f.id)
	for _, node := range f.at {
		delete(node.queries, f)
		for node != nil && node.children == 0 && len(node.queries) == 0 {
			delete(t.edges, node.via)
			if node = node.via.from; node != nil {
				node.children--
			}
		}
	}
}

// matching returns the topics of the queries that e matches, oldest first.
func (t *queryTree) matching(e *Entry) (found []topic) {
	if len(t.edges) == 0 {
		return nil
	}
	eachNamespaceTrait(e, func(namespace trait) { found = t.follow(edge{nil, namespace}, e, found) })
	slices.Sort(found)
	return found
}

func (t *queryTree) follow(via edge, e *Entry, found []topic) []topic {
	node := t.edges[via]
	if node == nil {
		return found
	}
	for f := range node.queries {
		if f.matchesLabels(e) {
			found = append(found, f.topic)
		}
	}
	if node.children > 0 {
		eachLabelTrait(e, func(label trait) { found = t.follow(edge{node, label}, e, found) })
	}
	return found
}
