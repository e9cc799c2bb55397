// Package shard says which shard an object belongs to, how that is stored, and
// which replica should hold which shard.
package shard

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Max is the most shards that there can be. Each costs a Lease that is renewed
// every two seconds, and a value in a label selector.
const Max = 256

// The label keys are the Lease's name, so that two programs can shard one kind, and one of these suffixes.
// They are stored in clusters, so they never change, and neither does the result of Layout.Of.
const (
	objectSuffix = ".shards.evenkeel.dev/object"
	ownerSuffix  = ".shards.evenkeel.dev/owner"
)

// IsLabel reports whether key is a shard label of some program.
func IsLabel(key string) bool {
	return strings.HasSuffix(key, objectSuffix) || strings.HasSuffix(key, ownerSuffix)
}

// Layout is how one program's objects are divided. All its replicas must agree on it.
type Layout struct {
	// Name is that of the program's Lease.
	Name        string
	Count       int
	ByNamespace bool
	// ObjectLabel holds an object's own shard, and OwnerLabel a child's owner's.
	ObjectLabel, OwnerLabel string

	values []string
}

// NewLayout returns a Layout, or says why there can be none.
func NewLayout(name string, count int, byNamespace bool) (*Layout, error) {
	const maxName = 200 // The names of Leases and the keys of labels add to it.
	if count < 1 || count > Max {
		return nil, fmt.Errorf("the number of shards is %d, and must be from 1 to %d", count, Max)
	} else if len(name) > maxName {
		return nil, fmt.Errorf("with shards, the Lease's name must have at most %d characters", maxName)
	}
	l := &Layout{Name: name, Count: count, ByNamespace: byNamespace, ObjectLabel: name + objectSuffix, OwnerLabel: name + ownerSuffix}
	for i := range count {
		l.values = append(l.values, strconv.Itoa(i)+"-of-"+l.ID())
	}
	return l, nil
}

// ID tells layouts apart in names and labels.
func (l *Layout) ID() string {
	if l.ByNamespace {
		return strconv.Itoa(l.Count) + "ns"
	}
	return strconv.Itoa(l.Count)
}

func (l *Layout) String() string {
	if l.ByNamespace {
		return fmt.Sprintf("%d shards by namespace", l.Count)
	}
	return fmt.Sprintf("%d shards", l.Count)
}

// Of returns the shard of an object. With ByNamespace, a cluster-scoped object is hashed
// by its name, which puts a Namespace in the same shard as its contents.
func (l *Layout) Of(key object.Key) int {
	parts := [...]string{key.Namespace, "/", key.Name}
	if l.ByNamespace && key.Namespace != "" {
		parts = [...]string{"", "/", key.Namespace}
	}
	// FNV-1a, and then SplitMix64's last step, since FNV's low bits mix poorly.
	h := uint64(14695981039346656037)
	for _, part := range parts {
		for i := range len(part) {
			h = (h ^ uint64(part[i])) * 1099511628211
		}
	}
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return int((h ^ h>>31) % uint64(l.Count)) //nolint:gosec // Count is from 1 to Max.
}

// Value returns the label value for a shard.
func (l *Layout) Value(shard int) string { return l.values[shard] }

// Index returns the shard that a label's value names. It reports false for any
// other text, such as a value of another layout.
func (l *Layout) Index(value string) (int, bool) {
	number, _, found := strings.Cut(value, "-")
	if !found {
		return 0, false
	}
	i, err := strconv.Atoi(number)
	return i, err == nil && i >= 0 && i < l.Count && l.values[i] == value
}

// Selector returns a label selector that excludes only the shards that are not held. An
// object with no label or an invalid one therefore reaches every replica.
func (l *Layout) Selector(label string, held Set) string {
	others := slices.DeleteFunc(slices.Clone(l.values), func(value string) bool {
		i, _ := l.Index(value)
		return held.Has(i)
	})
	if len(others) == 0 {
		return ""
	}
	return label + " notin (" + strings.Join(others, ",") + ")"
}

// Set is a set of shards. It is comparable.
type Set [Max / 64]uint64

// Has reports whether s has the shard.
func (s Set) Has(shard int) bool { return s[shard/64]&(1<<(shard%64)) != 0 }

// With returns s with or without the shard.
func (s Set) With(shard int, has bool) Set {
	if s[shard/64] &^= 1 << (shard % 64); has {
		s[shard/64] |= 1 << (shard % 64)
	}
	return s
}

// Minus returns the shards of s that other lacks.
func (s Set) Minus(other Set) Set {
	for i := range s {
		s[i] &^= other[i]
	}
	return s
}

// Plus returns the shards of both.
func (s Set) Plus(other Set) Set {
	for i := range s {
		s[i] |= other[i]
	}
	return s
}

// ID is one shard of a Layout.
type ID struct {
	*Layout
	Number int
}

// Has reports whether key belongs to the shard. A nil ID has every key.
func (id *ID) Has(key object.Key) bool { return id == nil || id.Of(key) == id.Number }
