package leader

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/elect"
)

// Elector is one candidate for one Lease. Its methods are safe for concurrent use.
type Elector elect.Elector

// New returns an elector, or an error if opts are not valid or not safe. It
// does not contact the server or modify config.
//
// The elector has a connection of its own, unless config.Transport is set, and
// ignores config's QPS, RateLimiter and Timeout. So other requests, however
// many, do not hold up its renewals.
func New(config *rest.Config, opts Options) (*Elector, error) {
	e, err := elect.New(config, elect.Options{
		Namespace: opts.Namespace, Name: opts.Name, Identity: opts.Identity, Logger: opts.Logger,
		LeaseDuration: opts.LeaseDuration, RenewDeadline: opts.RenewDeadline, RetryPeriod: opts.RetryPeriod,
	})
	return (*Elector)(e), err
}

func (e *Elector) inner() *elect.Elector { return (*elect.Elector)(e) }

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
	return e.inner().Run(ctx, func(ctx context.Context, term *elect.Term) error { return work(ctx, (*Term)(term)) })
}

// Identity returns the name under which e holds the Lease, with its suffix.
func (e *Elector) Identity() string { return e.inner().Identity() }

// Status returns what e knows now. It sends no request.
func (e *Elector) Status() Status { return Status(e.inner().Status()) }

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
