package kind

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
)

// Versions says, for each watch of a leader that has stopped, how far a watch of
// the same objects must have come to have seen all that it saw and wrote. That
// spares the next leader its census, which takes seconds on a large cluster.
//
// Its text is stored in clusters. A reader skips what it does not understand.
type Versions map[string]string

const (
	// echoPatience is how long either side waits for a watch, before the census is quicker.
	echoPatience = 100 * time.Millisecond
	maxVersions  = 200
)

// ParseVersions reads what String wrote.
func ParseVersions(text string) Versions {
	versions := Versions{}
	for _, pair := range strings.Fields(text) {
		if watch, version, ok := strings.Cut(pair, "="); ok && version != "" {
			versions[watch] = version
		}
	}
	return versions
}

func (v Versions) String() string {
	var pairs []string
	for _, watch := range slices.Sorted(maps.Keys(v)) {
		pairs = append(pairs, watch+"="+v[watch])
	}
	return strings.Join(pairs, " ")
}

// watchName is equal for two watches only if they get the same events.
func (k *Kind) watchName(f *feed) string {
	c := k.collection(f.namespace)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n%s", k.Resource.Known().Resource, c.Namespace, c.Labels, c.Fields))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// Parting returns the Versions of a leader whose work has ended. It leaves out
// each watch that has not shown all of the leader's writes.
func (s *Set) Parting(ctx context.Context) Versions {
	ctx, cancel := context.WithTimeout(ctx, echoPatience)
	defer cancel()
	versions, unsure := Versions{}, map[string]bool{}
	for _, k := range s.All() {
		for _, f := range k.feedsFor("") {
			if !k.ownsWatch() || len(versions) == maxVersions {
				break
			}
			var version string
			name := k.watchName(f)
			if !k.Fresh().IsSynced() || f.behind.Load() != nil || !soon(ctx, func() bool { version = f.cache.LastChange(); return version != "" }) {
				unsure[name] = true
			} else if cache.Older(versions[name], version) {
				versions[name] = version
			}
		}
	}
	maps.DeleteFunc(versions, func(name, _ string) bool { return unsure[name] })
	return versions
}

// inherits reports whether a feed has come as far as the last leader's.
func (k *Kind) inherits(ctx context.Context, f *feed, parting Versions) bool {
	version := parting[k.watchName(f)]
	if version == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, echoPatience)
	defer cancel()
	return soon(ctx, func() bool { return f.cache.Reached(version) })
}

// soon reports whether holds comes true before ctx ends.
func soon(ctx context.Context, holds func() bool) bool {
	for !holds() {
		if idle.Sleep(ctx, 2*time.Millisecond); ctx.Err() != nil {
			return false
		}
	}
	return true
}
