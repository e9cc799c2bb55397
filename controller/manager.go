package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// Options configures a [Manager]. The zero value suits production.
type Options struct {
	// Logger defaults to text on standard error. So does logr.Discard, which is
	// the zero Logger; for silence use logr.FromSlogHandler(slog.DiscardHandler).
	Logger logr.Logger
	// Workers is the default for [Config.Workers]. It defaults to 8.
	Workers int
	// GracePeriod is how long a stop waits for running passes before it cancels
	// them. It defaults to 20 s. A stop takes up to 8 s more, so it fits a Pod's 30 s.
	GracePeriod time.Duration
	// StartupTimeout is how long Run waits for its caches before it gives up.
	// It defaults to 2 min. What is in the way is logged at once.
	StartupTimeout time.Duration

	// Namespaces, if there are any, are the only ones that are cached, so that
	// Roles in them are enough. A kind can have a scope of its own.
	Namespaces []string
	// LeaderElection, if set, lets only one replica run controllers and write. The
	// others keep their caches warm. A replica that loses the Lease drops its
	// passes and campaigns again. Managers that split the work by Namespaces or
	// Controllers need a Lease each; a standby that differs from the leader logs it.
	LeaderElection *leader.Options
	// Shards, if set, makes all replicas work at once. Objects fall into this many
	// shards, at most 256, which the replicas divide evenly. Each caches only its
	// share. It needs LeaderElection, which names and times the Leases; see
	// docs/scaling.md.
	Shards int
	// ShardByNamespace keeps the objects of a namespace in one shard.
	ShardByNamespace bool
	// Controllers selects among the controllers and tasks that are added before
	// Run: "a" enables a, "-a" disables it, and "*" enables the rest. If it enables
	// none by name, "*" is implied. One named "a/b" is a part of a, and follows it
	// unless it is named itself.
	Controllers []string
	// Tuning overrides the Config of controllers, by their names.
	Tuning map[string]Tuning
}

// Tuning is the part of a [Config] that whoever runs a controller may want to
// change. A field that is zero changes nothing.
type Tuning struct {
	Workers         int
	Timeout, Resync time.Duration
	Backoff         queue.Backoff
	QPS             float64
	Burst           int
	PassRate        float64

	_ [0]func() // not comparable, so that a field of any type can be added
}

func (t Tuning) validate() error {
	if t.Workers < 0 || t.Timeout < 0 || t.Resync < 0 || t.Backoff.Base < 0 || t.Backoff.Max < 0 || !(t.QPS >= 0) || t.Burst < 0 || !(t.PassRate >= 0) {
		return errors.New("none of Workers, Timeout, Resync, Backoff, QPS, Burst and PassRate may be negative")
	}
	return nil
}

func (t Tuning) apply(c *loop.Config) {
	c.Workers, c.Timeout, c.Resync = cmp.Or(t.Workers, c.Workers), cmp.Or(t.Timeout, c.Timeout), cmp.Or(t.Resync, c.Resync)
	c.Backoff = queue.Backoff{Base: cmp.Or(t.Backoff.Base, c.Backoff.Base), Max: cmp.Or(t.Backoff.Max, c.Backoff.Max)}
	c.QPS, c.Burst, c.PassRate = cmp.Or(t.QPS, c.QPS), cmp.Or(t.Burst, c.Burst), cmp.Or(t.PassRate, c.PassRate)
}

// Manager runs controllers, and holds the caches and the connection that they
// share. Two Managers in one process share nothing. A pass or task of one can
// write through the other only while both may write.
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
	tuning := map[string]func(*loop.Config){}
	for name, t := range opts.Tuning {
		if err := t.validate(); err != nil {
			return nil, fmt.Errorf("the tuning of controller %q: %w", name, err)
		}
		tuning[name] = t.apply
	}
	layout, err := opts.layout()
	if err != nil {
		return nil, err
	}
	m, err := manager.New(config, manager.Options{
		Layout:         layout,
		Namespaces:     slices.Clone(opts.Namespaces),
		Election:       opts.LeaderElection,
		Selection:      slices.Clone(opts.Controllers),
		Tuning:         tuning,
		Log:            opts.Logger,
		Workers:        cmp.Or(opts.Workers, manager.DefaultWorkers),
		GracePeriod:    cmp.Or(opts.GracePeriod, manager.DefaultGracePeriod),
		StartupTimeout: cmp.Or(opts.StartupTimeout, manager.DefaultStartupTimeout),
	})
	if err != nil {
		return nil, err
	}
	return (*Manager)(m), nil
}

func (o Options) layout() (*shard.Layout, error) {
	switch {
	case o.Shards == 0 && o.ShardByNamespace:
		return nil, errors.New("the option ShardByNamespace needs Shards")
	case o.Shards == 0:
		return nil, nil
	case o.LeaderElection == nil:
		return nil, errors.New("the option Shards needs LeaderElection, which names the Leases")
	}
	return shard.NewLayout(o.LeaderElection.Name, o.Shards, o.ShardByNamespace)
}

func (m *Manager) inner() *manager.Manager { return (*manager.Manager)(m) }

// Setup calls each function with m, and stops at the first error. If all that a
// function adds is disabled by [Options.Controllers], the kinds that it declared
// are dropped again, so that they need neither a CRD nor permissions.
func (m *Manager) Setup(setups ...func(*Manager) error) error {
	for _, setup := range setups {
		if err := m.inner().Setup(func() error { return setup(m) }); err != nil {
			return err
		}
	}
	return nil
}

// Task is background work that is not a controller.
type Task struct {
	// Name names it in logs and in [Options.Controllers].
	Name string
	// Run is called once the caches are filled, or at each election. It must
	// return when ctx ends. After an error or a panic it is called again, with a
	// backoff; after nil it is not.
	Run func(ctx context.Context) error
	// EveryReplica runs it on standbys too.
	EveryReplica bool
}

// AddTask adds a task to m, before or after m has started.
func (m *Manager) AddTask(task Task) error {
	if task.Name == "" || task.Run == nil {
		return errors.New("a Task needs a Name and a Run function")
	}
	if err := m.inner().AddTask(manager.Task(task)); err != nil {
		return fmt.Errorf("task %q: %w", task.Name, err)
	}
	return nil
}

// ErrNotLeader matches the error of a write by a replica that does not lead.
var ErrNotLeader = pass.ErrNotLeader

// Term returns the term of m that lets ctx write, whose number can fence writes to
// other systems. For a sharded pass that is its shard's, and otherwise the
// leader's. It reports false without leader election, on a standby, and once the
// term is over, which can happen in the middle of a pass.
func (m *Manager) Term(ctx context.Context) (term *leader.Term, ok bool) {
	term = m.inner().Cluster().Fence.Term(ctx)
	return term, term != nil
}

// RESTConfig returns a configuration for other clients, such as generated ones,
// for exec, evictions or token requests. Their writes are refused whenever m's
// own are: on a standby, after a stop, and with the context of a pass that is
// over. The caches learn of them only through their watches.
func (m *Manager) RESTConfig() *rest.Config { return m.inner().Cluster().RESTConfig() }

// Run fills the caches, runs the controllers until ctx ends, and stops. It can
// be called once.
//
// A stop starts no new pass, lets running ones finish and save, sends the
// remaining Events and releases the Lease. Then Run returns nil, and no goroutine
// is left. It returns an error if the start-up fails, or if a pass or task ignores
// its context past the grace period. That one can no longer write, and the Lease
// is left to expire.
func (m *Manager) Run(ctx context.Context) error { return m.inner().Run(ctx) }

// WaitForSync waits until Run has filled the caches, so that code outside a
// pass can read them. It returns an error if the start-up fails or ctx ends.
func (m *Manager) WaitForSync(ctx context.Context) error { return m.inner().WaitForSync(ctx) }
