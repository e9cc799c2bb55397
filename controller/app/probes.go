package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
)

// patience is how long a failure lasts before readiness shows it. A restart of
// the API server should not take every replica out of its Service.
const patience = time.Minute

// probes answer anyone, so they name controllers and kinds, but no object,
// user or address. The log and the debug page have those.
type probes struct {
	manager *manager.Manager

	mu           sync.Mutex
	leaseFailing time.Time
	checks       []func(context.Context) error
}

func probe(problems func(context.Context) []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if found := problems(r.Context()); len(found) > 0 {
			http.Error(w, strings.Join(found, "\n"), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

func (p *probes) stuck(context.Context) (problems []string) {
	for _, c := range p.manager.ControllerStates() {
		if len(c.Running) > 0 && time.Since(c.Running[0].HungAt) >= patience {
			problems = append(problems, fmt.Sprintf("controller %s has a pass that is stuck: it has run for %v, and its deadline was %v", c.Name, age(c.Running[0].Since), c.Timeout))
		}
	}
	for _, name := range p.manager.StuckTasks(time.Now().Add(-patience)) {
		problems = append(problems, fmt.Sprintf("task %s is stuck: it has outlived its term by over %v", name, patience))
	}
	return problems
}

func (p *probes) unready(ctx context.Context) (problems []string) {
	for _, c := range p.manager.CacheStates() {
		switch name := c.GVK.GroupKind(); {
		case c.Absent, c.SomeForbidden:
		case !c.Synced && c.Problem == nil:
			problems = append(problems, fmt.Sprintf("the cache of %s is not filled yet", name))
		case !c.Synced:
			problems = append(problems, fmt.Sprintf("the cache of %s is not filled yet: %s", name, gist(c.Problem)))
		case c.Problem != nil && time.Since(c.ProblemSince) >= patience:
			problems = append(problems, fmt.Sprintf("the watch of %s has been broken for %v: %s", name, age(c.ProblemSince), gist(c.Problem)))
		}
	}
	// Or a rolling update would replace replicas that work by ones that cannot.
	if p.manager.LeaseUnchecked() {
		problems = append(problems, "the permission for the Lease is not confirmed yet; see the log")
	}
	election := p.manager.ElectionState()
	if election.Shards != nil && !election.Shards.Joined {
		problems = append(problems, "this replica has not joined the others; see the log")
	}
	if since := p.leaseFailingSince(election.Err); election.Err != nil && time.Since(since) >= patience {
		problems = append(problems, fmt.Sprintf("the Lease has been out of reach for %v: %s", age(since), gist(election.Err)))
	}
	p.mu.Lock()
	checks := p.checks // It is only appended to, and a check may be slow.
	p.mu.Unlock()
	for _, check := range checks {
		if err := check(ctx); err != nil {
			problems = append(problems, err.Error())
		}
	}
	return problems
}

func (p *probes) add(check func(context.Context) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.checks = append(p.checks, check)
}

// leaseFailingSince dates a failure from the first probe that saw it.
func (p *probes) leaseFailingSince(err error) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.leaseFailing = time.Time{}
	} else if p.leaseFailing.IsZero() {
		p.leaseFailing = time.Now()
	}
	return p.leaseFailing
}

func gist(err error) string {
	switch {
	case apierrors.IsForbidden(err):
		return "a permission is missing"
	case apierrors.IsUnauthorized(err):
		return "the credentials are refused"
	case errors.Is(err, api.ErrNotServed):
		return "the server does not have that kind"
	}
	return "see the log"
}

func age(since time.Time) time.Duration { return time.Since(since).Round(time.Second) }
