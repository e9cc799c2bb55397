package source

import (
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
)

// setComplete notes that all the first watches have been added, and what is wrong
// with the watch of Namespaces, if there is one.
func (ws *watchSet) setComplete(namespacesErr error) {
	ws.healthMu.Lock()
	ws.complete, ws.namespacesErr = true, namespacesErr
	ws.healthMu.Unlock()
	ws.updateHealth()
}

// updateHealth sums up the watches in the Source's Health.
func (ws *watchSet) updateHealth() {
	ws.healthMu.Lock()
	defer ws.healthMu.Unlock()
	if !ws.complete {
		return
	}
	s, problem := ws.source, ws.namespacesErr
	ws.mu.Lock()
	for w := ws.troubles.failing.first(); w != nil && problem == nil; w = ws.troubles.failing.first() {
		_, problem = w.health.Problem()
		ws.troubles.file(w, true) // It may have just recovered.
	}
	synced := ws.troubles.unsynced.size() == 0
	ws.mu.Unlock()
	if synced || problem != nil || s.Health.IsSynced() {
		s.Health.Set(synced, problem)
	}
}

// OnlySomeForbidden reports whether all that is wrong with the cache is that it
// lacks permission in some of the namespaces that NamespaceLabels selects.
func (s *Source) OnlySomeForbidden() bool {
	ws := s.watches
	ws.healthMu.Lock()
	defer ws.healthMu.Unlock()
	if s.Options.NamespaceLabels == nil || !ws.complete || ws.namespacesErr != nil {
		return false
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.troubles.down.size() == 0 && ws.troubles.failing.size() < len(ws.byNamespace)
}

// repeatAfter is how often a failure that goes on is logged again.
const repeatAfter = time.Minute

// loggingHealth returns a Health that logs its changes, and then calls changed. It
// must be changed by one goroutine at a time.
func (s *Source) loggingHealth(log logr.Logger, changed func(problem error)) *cache.Health {
	var logged string
	var loggedAt, busySince, brokeAt time.Time
	return cache.NewHealth(func(problem error, first bool) {
		if problem != nil && brokeAt.IsZero() {
			brokeAt = time.Now()
		}
		expected := s.Options.Optional && !api.IsServerDown(problem)
		switch {
		case apierrors.IsTooManyRequests(problem) && busySince.IsZero():
			busySince = time.Now() // A server answers 429 while it fills its watch cache for a new CRD.
		case apierrors.IsTooManyRequests(problem) && time.Since(busySince) < 5*time.Second:
		case problem == nil && !first:
			if logged != "" || busySince.IsZero() {
				log.Info("The cache is being kept up to date again")
			}
			defer s.set.Recovered(brokeAt)
			logged, busySince, brokeAt = "", time.Time{}, time.Time{}
			defer s.Store.WakeUnready()
		case problem == nil:
			busySince = time.Time{}
			defer s.Store.WakeUnready()
		case logged == "" || logged != problem.Error() && time.Since(loggedAt) >= time.Second || !expected && time.Since(loggedAt) >= repeatAfter:
			logged, loggedAt = problem.Error(), time.Now()
			if expected {
				log.Info("An optional kind is not available; it starts when it is", "cause", logged)
			} else {
				log.Error(problem, "Cannot keep the cache up to date; retrying")
			}
		}
		changed(problem)
	})
}
