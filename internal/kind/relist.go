package kind

import (
	"context"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// wentBack forgets what was learnt from a server that has since been restored from a backup.
func (k *Kind) wentBack() {
	k.log.Info("The server's resourceVersion went back, as after a restore of etcd; the cache was listed again")
	k.hidden.Store(newHidden())
	k.memory.mu.Lock()
	defer k.memory.mu.Unlock()
	clear(k.memory.of)
}

// refreshWhole fetches objects again whose contents are kept beside their
// metadata. A list of metadata cannot show that those have changed under the same
// resourceVersion.
func (k *Kind) refreshWhole(ctx context.Context, keys []object.Key) {
	for _, key := range keys {
		switch whole, err := k.Fetch(ctx, key); {
		case ctx.Err() != nil:
			return
		case err != nil:
			k.Store.DropFullObject(key) // Its readers try for themselves.
		case whole != nil:
			k.Store.KeepFullObject(whole)
		}
	}
}
