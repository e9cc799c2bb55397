package leader

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

// Elector is one candidate for one Lease. Its methods are safe for concurrent use.
type Elector struct {
	options Options
	log     logr.Logger
	client  *client

	started  atomic.Bool
	watching atomic.Bool
	changed  chan struct{}
	term     atomic.Pointer[Term] // the latest, which may have ended

	// These belong to Run's goroutine, which lends them to the renewals during a term.
	view     view
	failures failures
	mayHold  bool // the Lease is ours, or a write of unknown outcome may have made it so

	mu     sync.Mutex
	status Status
}

// Status is an [Elector]'s view of the election, for probes and metrics. To
// decide on a write, use [Term.Check].
type Status struct {
	// Holder is the identity in the Lease as last seen. It is empty if the Lease
	// was free or missing, or has not been read yet.
	Holder string
	// Leading reports whether this elector is in a term.
	Leading bool
	// Err is the latest failure to read or write the Lease, with its remedy. It
	// is set once two attempts in a row have failed, until one succeeds.
	Err error
}

// New returns an elector, or an error if opts are not valid or not safe. It
// does not contact the server or modify config.
//
// The elector has a connection of its own, unless config.Transport is set, and
// ignores config's QPS, RateLimiter and Timeout. So other requests, however
// many, do not hold up its renewals.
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
		options: opts,
		log:     opts.Logger.WithValues("lease", opts.Namespace+"/"+opts.Name),
		client:  client,
		changed: make(chan struct{}, 1),
		view:    view{longest: opts.LeaseDuration},
	}, nil
}

// Identity returns the name under which e holds the Lease, with its suffix.
func (e *Elector) Identity() string { return e.options.Identity }

// Status returns what e knows now. It sends no request.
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

// Run campaigns until ctx ends, and calls work, on Run's goroutine, for each
// term that it wins. It never calls work once ctx has ended. The context of work
// ends when ctx does or the term is lost. After ctx has ended the Lease is still
// renewed until work returns, so that work can finish what it has begun.
//
// By returning nil, work says that all it started has stopped. If the term was
// lost, Run then campaigns again. Otherwise it releases the Lease and returns nil.
//
// If work returns an error, even that of its context, something may still be
// running. Run returns the error and leaves the Lease to expire, as it does
// after a panic.
//
// Failed requests are repeated for ever; see [Elector.Status]. A failed release
// is only logged. Run can be called once, and closes the connection as it returns.
func (e *Elector) Run(ctx context.Context, work func(ctx context.Context, term *Term) error) error {
	if work == nil {
		return errors.New("leader election: the work function is nil")
	}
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
			e.release(ctx, min(e.client.timeout, maxRelease), ptr.Deref(term.bequest.Load(), ""))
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
	defer background(term.ctx, func(context.Context) { e.hold(term) })()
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
