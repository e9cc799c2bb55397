// Package elect implements the leader election that package leader documents. It adds what only a
// Manager needs: a Lease that a group holds together, a handover note from one term to the next, an
// annotation with the leader's scope, and a check of permissions.
package elect

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

// Elector is the underlying type of leader.Elector.
type Elector struct {
	options Options
	log     logr.Logger
	client  *client

	started  atomic.Bool
	watching atomic.Bool
	changed  chan struct{}
	term     atomic.Pointer[Term] // the latest, which may have ended

	// Only Run's goroutine uses these, except during a term, when only the renewing goroutine does.
	observed  observation
	announcer *announcer
	failures  failures
	mayHold   bool // the Lease is ours, or a write of unknown outcome may have made it so

	mu     sync.Mutex
	status Status

	_ [0]func() // not comparable, so that a field of any type can be added
}

// Status is leader.Status.
type Status struct {
	Holder  string
	Leading bool
	Err     error
}

// New is leader.New.
func New(config *rest.Config, opts Options) (*Elector, error) {
	if config == nil {
		return nil, errors.New("leader election: the client configuration is nil")
	}
	opts, err := opts.complete()
	if err != nil {
		return nil, fmt.Errorf("leader election: %w", err)
	}
	client, err := newClient(config, opts)
	if err != nil {
		return nil, fmt.Errorf("leader election: the client configuration is not usable: %w", err)
	}
	return &Elector{
		options:  opts,
		log:      opts.Logger.WithValues("lease", opts.Namespace+"/"+opts.Name),
		client:   client,
		changed:  make(chan struct{}, 1),
		observed: observation{longest: opts.LeaseDuration},
	}, nil
}

// Share lets all electors with the same identity hold the Lease together, and excludes all others. Each has
// its own terms, whose numbers are no fencing tokens. None of them releases the Lease. Call it before Run.
func (e *Elector) Share(identity string) { e.options.Identity, e.options.shared = identity, true }

// SetPrevious gives e an earlier state of the Lease, so that it detects a deletion or an etcd
// restore between then and its first read. Call it before Run.
func (e *Elector) SetPrevious(lease *coordinationv1.Lease) { e.observed.observe(lease) }

// Identity is leader.Elector.Identity.
func (e *Elector) Identity() string { return e.options.Identity }

// Status is leader.Elector.Status.
func (e *Elector) Status() Status {
	e.mu.Lock()
	status := e.status
	e.mu.Unlock()
	term := e.term.Load()
	status.Leading = term != nil && term.Check() == nil
	return status
}

func (e *Elector) setStatus(edit func(*Status)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	edit(&e.status)
}

// Run is leader.Elector.Run.
func (e *Elector) Run(ctx context.Context, work func(ctx context.Context, term *Term) error) error {
	if e.started.Swap(true) {
		return errors.New("leader election: Run was called twice; make a new Elector")
	}
	defer e.client.close()
	if ctx.Err() != nil {
		return nil
	}
	defer background(context.WithoutCancel(ctx), e.watch)()

	e.log.Info("Campaigning for the Lease", "identity", e.options.Identity)
	for {
		term := e.campaign(ctx)
		if term == nil {
			e.withdraw(ctx)
			return nil
		}
		lasted, err := e.lead(ctx, term, work)
		if err != nil {
			e.log.Info("Leaving the Lease to expire, since the leader's work failed", "term", term.number)
			return err
		}
		if lasted {
			e.release(ctx, min(e.client.timeout, maxRelease), ptr.Deref(term.nextHandover.Load(), ""))
			return nil
		}
	}
}

// maxRelease keeps a stop within a Pod's grace period. A Lease that is not released expires.
const maxRelease = 2 * time.Second

// lead calls work while renewing, and reports whether the term lasted throughout.
func (e *Elector) lead(ctx context.Context, term *Term, work func(context.Context, *Term) error) (lasted bool, err error) {
	e.term.Store(term)
	e.log.Info("Became the leader", "term", term.number)
	defer background(term.ctx, func(context.Context) { e.keepRenewing(term) })()
	defer func() { lasted = term.end(errOver) }()
	if ctx.Err() == nil && term.Check() == nil {
		err = work(term.work, term)
	}
	return lasted, err
}

// background runs f until stop is called, which waits for it.
func background(ctx context.Context, f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { f(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
