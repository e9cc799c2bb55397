package source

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

// Handover is what a leader that stops cleanly leaves in the Lease: for each of its
// watches, a resourceVersion that covers all that it saw and wrote. A successor whose
// watch has come as far needs no list, which takes seconds on a large cluster.
//
// Its text is stored in clusters. A reader skips what it does not understand.
type Handover map[string]string

const (
	// handoverPatience is how long either side waits for a watch, before a list is quicker.
	handoverPatience   = 100 * time.Millisecond
	maxHandoverWatches = 200
)

// ParseHandover reads what String wrote.
func ParseHandover(text string) Handover {
	handover := Handover{}
	for _, pair := range strings.Fields(text) {
		if name, resourceVersion, ok := strings.Cut(pair, "="); ok && resourceVersion != "" {
			handover[name] = resourceVersion
		}
	}
	return handover
}

func (h Handover) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(h)) {
		pairs = append(pairs, name+"="+h[name])
	}
	return strings.Join(pairs, " ")
}

// name is equal for two watches only if they get the same events.
func (w *watch) name() string {
	c := w.source.collection(w.namespace)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n%s", w.source.Resource.Known().Resource, c.Namespace, c.Labels, c.Fields))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// Handover is for a leader whose work has ended. It leaves out each watch that has
// not delivered all of the leader's writes.
func (set *Set) Handover(ctx context.Context) Handover {
	ctx, cancel := context.WithTimeout(ctx, handoverPatience)
	defer cancel()
	handover, unsure := Handover{}, map[string]bool{}
	for _, s := range set.All() {
		for _, w := range s.watches.own() {
			if len(handover) == maxHandoverWatches {
				break
			}
			name, last := w.name(), ""
			if !s.UpToDate().IsSynced() || w.behind.Load() != nil || !soon(ctx, func() bool { last = w.partition.LastChangeResourceVersion(); return last != "" }) {
				unsure[name] = true
			} else if cache.Older(handover[name], last) {
				handover[name] = last
			}
		}
	}
	maps.DeleteFunc(handover, func(name, _ string) bool { return unsure[name] })
	return handover
}

// reaches reports whether the watch soon comes as far as the last leader's.
func (w *watch) reaches(ctx context.Context, handover Handover) bool {
	resourceVersion := handover[w.name()]
	if resourceVersion == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, handoverPatience)
	defer cancel()
	return soon(ctx, func() bool { return w.partition.Reached(resourceVersion) })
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
