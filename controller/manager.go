package controller

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/manager"
)

// Options configures a [Manager]. The zero value suits production.
type Options struct {
	// Logger defaults to text on standard error. So does logr.Discard, which is
	// the zero Logger; for silence use logr.FromSlogHandler(slog.DiscardHandler).
	Logger logr.Logger
	// Workers is the default for [Config.Workers]. It defaults to 8.
	Workers int
	// GracePeriod is how long a stop waits for running passes before it cancels
	// them. It defaults to 20 s. A stop takes up to 6 s more, so it fits a Pod's 30 s.
	GracePeriod time.Duration
	// StartupTimeout is how long Run waits for its caches before it gives up.
	// It defaults to 2 min. What is in the way is logged at once.
	StartupTimeout time.Duration
}

// Manager runs controllers, and holds the caches and the connection that they
// share. Two Managers in one process share nothing.
type Manager manager.Manager

// NewManager returns a Manager for the cluster that config names. It does not
// contact the server.
//
// Requests are not rate-limited unless config sets QPS or a RateLimiter, which
// then covers all kinds together. Its Timeout does not cut watches.
func NewManager(config *rest.Config, opts Options) (*Manager, error) {
	if config == nil {
		return nil, errors.New("a Manager needs a rest.Config")
	}
	if opts.Workers < 0 || opts.GracePeriod < 0 || opts.StartupTimeout < 0 {
		return nil, errors.New("the options Workers, GracePeriod and StartupTimeout must not be negative")
	}
	if opts.Logger.GetSink() == nil {
		opts.Logger = logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil))
	}
	m, err := manager.New(config, manager.Options{
		Log:            opts.Logger,
		Workers:        cmp.Or(opts.Workers, 8),
		GracePeriod:    cmp.Or(opts.GracePeriod, 20*time.Second),
		StartupTimeout: cmp.Or(opts.StartupTimeout, 2*time.Minute),
	})
	if err != nil {
		return nil, err
	}
	return (*Manager)(m), nil
}

func (m *Manager) inner() *manager.Manager { return (*manager.Manager)(m) }

// Run fills the caches, runs the controllers until ctx ends, and stops. It can
// be called once.
//
// A stop starts no new pass, lets running ones finish and save, and sends the
// remaining Events. Then Run returns nil, and no goroutine is left. It returns
// an error if the start-up fails, or if a pass ignores its context past the
// grace period; that pass can no longer write.
func (m *Manager) Run(ctx context.Context) error { return m.inner().Run(ctx) }

// WaitForSync waits until Run has filled the caches, so that code outside a
// pass can read them. It returns an error if the start-up fails or ctx ends.
func (m *Manager) WaitForSync(ctx context.Context) error { return m.inner().WaitForSync(ctx) }
