package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/elect"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// refusalPatience is how long the Lease must be refused, while the caches are
// served, to end the start. An API server that has just started refuses requests
// until it has read the roles, and a role may be applied just after its Pod.
const refusalPatience = 10 * time.Second

// RequireLease makes permission for the Lease a part of the start-up, if m has an
// election. It must be called before Run.
func (m *Manager) RequireLease() { m.leaseUnchecked.Store(m.options.Election != nil) }

// LeaseUnchecked reports whether the start-up still lacks what RequireLease asked for.
func (m *Manager) LeaseUnchecked() bool { return m.leaseUnchecked.Load() }

// awaitPermission returns nil once the server has shown that m may use its Leases.
func (m *Manager) awaitPermission(ctx context.Context, deadline time.Time) error {
	check := elect.CheckPermission
	if m.group != nil {
		check = elect.CheckGroupPermission
	}
	logged := map[bool]bool{} // by whether it was a refusal
	for since := time.Now(); m.leaseUnchecked.Load(); idle.Sleep(ctx, min(time.Second, time.Until(deadline))) {
		err := check(ctx, m.config, m.options.Election.Namespace, m.options.Election.Name)
		_, refused := errors.AsType[elect.Refusal](err)
		if !refused || !m.cachesFilled() {
			since = time.Now()
		}
		switch {
		case ctx.Err() != nil:
			return stoppedWhileStarting(ctx)
		case err == nil:
			m.leaseUnchecked.Store(false)
			return nil
		case time.Since(since) >= refusalPatience || time.Until(deadline) <= 0:
			return fmt.Errorf("cannot elect a leader: %w", err)
		case !logged[refused]:
			logged[refused] = true
			m.options.Log.Error(err, "Cannot use the Lease; retrying")
		}
	}
	return nil
}

func (m *Manager) cachesFilled() bool {
	return !slices.ContainsFunc(m.cluster.Sources.All(), func(k *source.Source) bool { return !k.Options.Optional && !k.Health.IsSynced() })
}
