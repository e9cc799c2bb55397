package kind

import (
	"github.com/evenkeel-dev/evenkeel/internal/apply"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
)

// settled reports whether applying desired to live would change nothing.
func (k *Kind) settled(manager string, desired apply.Desired, live *cache.Entry) bool {
	owned, fields, ok := inspect(manager, live)
	if !ok {
		return false
	}
	if desired.Satisfied(owned, fields) {
		return true
	}
	k.mu.Lock()
	remembered, ok := k.rewritten[live.Key()][manager]
	k.mu.Unlock()
	return ok && remembered == desired.Fingerprint(owned, fields)
}

// rememberRewrite notes a result that is not what was asked for, so that
// admission costs one request and not one per pass.
func (k *Kind) rememberRewrite(manager string, desired apply.Desired, result *cache.Entry) {
	owned, fields, ok := inspect(manager, result)
	if !ok || desired.Satisfied(owned, fields) {
		return
	}
	key := result.Key()
	k.mu.Lock()
	if k.rewritten[key] == nil {
		k.rewritten[key] = map[string]apply.Fingerprint{}
	}
	k.rewritten[key][manager] = desired.Fingerprint(owned, fields)
	k.mu.Unlock()
	if k.Store.Get(key, cache.Interest{}) == nil { // Its deletion came first.
		k.forgetRewrites(cache.Change{Key: key})
	}
}

func (k *Kind) forgetRewrites(c cache.Change) {
	if c.New == nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.rewritten, c.Key)
	}
}

func inspect(manager string, e *cache.Entry) (owned *apply.Owned, fields map[string]any, ok bool) {
	if applied, found := e.Applied(manager); found {
		owned = apply.ParseOwned(applied)
	}
	fields, err := apply.Named(e.Object)
	return owned, fields, err == nil
}
