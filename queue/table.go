package queue

const (
	// minBuckets is the size below which a table does not shrink, a power of two.
	minBuckets = 256
	// maxSpare limits the removed nodes that a table keeps for reuse.
	maxSpare = 1024
)

// table is a hash table whose nodes do not move. The built-in map would hash a
// key for each of look-up, insert and delete, all under the queue's lock, and
// would keep its peak size for ever. Here the caller hashes, once.
type table[K comparable, V any] struct {
	buckets []*node[K, V]
	len     int
	spare   *node[K, V]
	spares  int
}

type node[K comparable, V any] struct {
	key   K
	hash  uint64
	chain *node[K, V]
	value V
}

func (t *table[K, V]) bucket(hash uint64) **node[K, V] {
	return &t.buckets[hash&uint64(len(t.buckets)-1)]
}

// find returns the key's node, or nil.
func (t *table[K, V]) find(key K, hash uint64) *node[K, V] {
	if t.len == 0 {
		return nil
	}
	n := *t.bucket(hash)
	for n != nil && (n.hash != hash || n.key != key) {
		n = n.chain
	}
	return n
}

// ensure returns the key's node, which has a zero value if it is new.
func (t *table[K, V]) ensure(key K, hash uint64) *node[K, V] {
	if n := t.find(key, hash); n != nil {
		return n
	}
	if t.len >= len(t.buckets)/2 {
		t.resize(max(minBuckets, 2*len(t.buckets)))
	}
	n := t.spare
	if n == nil {
		n = new(node[K, V])
	} else {
		t.spare = n.chain
		t.spares--
	}
	bucket := t.bucket(hash)
	n.key, n.hash, n.chain = key, hash, *bucket
	*bucket = n
	t.len++
	return n
}

// remove takes n out of the table, after which the caller must not use it.
func (t *table[K, V]) remove(n *node[K, V]) {
	link := t.bucket(n.hash)
	for *link != n {
		link = &(*link).chain
	}
	*link = n.chain
	t.len--
	if t.spares < maxSpare {
		*n = node[K, V]{}
		n.chain, t.spare = t.spare, n
		t.spares++
	}
	if len(t.buckets) > minBuckets && t.len < len(t.buckets)/16 {
		t.resize(len(t.buckets) / 2)
	}
}

func (t *table[K, V]) resize(size int) {
	old := t.buckets
	t.buckets = make([]*node[K, V], size)
	for _, n := range old {
		for n != nil {
			next, bucket := n.chain, t.bucket(n.hash)
			n.chain, *bucket = *bucket, n
			n = next
		}
	}
}
