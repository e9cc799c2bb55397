// Package manager holds the kinds, controllers and tasks of one process, and
// takes them from start to stop.
package manager

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/cluster"
	"github.com/evenkeel-dev/evenkeel/internal/events"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/members"
	"github.com/evenkeel-dev/evenkeel/internal/rebalance"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/leader"
)

// Options is controller.Options with defaults filled in.
type Options struct {
	Log            logr.Logger
	Workers        int
	GracePeriod    time.Duration
	StartupTimeout time.Duration
	Namespaces     []string
	Election       *leader.Options
	// Layout is nil without shards.
	Layout *shard.Layout
	// Selection is a list such as "*", "-x".
	Selection []string
	// Tuning changes a controller's Config, by its name.
	Tuning map[string]func(*loop.Config)
}

// Manager is what controller.Manager is defined as. That lets the fixture and
// package app convert one to reach what users have no need of. Its fields are
// unexported so that they do not show through.
type Manager struct {
	options Options
	config  *rest.Config
	cluster *cluster.Cluster
	events  *events.Recorder
	// With an election there is one of these two.
	elector *leader.Elector
	group   *members.Group
	// rebalancer is set with group.
	rebalancer *rebalance.Rebalancer
	hooks      loop.Hooks
	// synced is closed when the start-up has ended, with startErr if it failed.
	synced   chan struct{}
	startErr error
	// leaseUnchecked is set from RequireLease until the permission is confirmed.
	leaseUnchecked atomic.Bool

	monitor     any
	monitorOnce sync.Once

	passObservers    observers[func(loop.Record)]
	requestObservers observers[func(*http.Request, int, time.Duration)]

	mu          sync.Mutex
	controllers []*Controller
	// disabled and tasks keep their order of arrival.
	disabled []string
	tasks    []Task
	// declared collects what the Setup under way declares.
	declared    *[]func()
	setupErrors []error
	ran         bool
	// everyReplica runs what every replica runs, and leading the rest.
	everyReplica, leading *term
	shards                map[int]*term
	// lingering is what has outlived its term.
	lingering []worker
}

// observers can be added to at any time, and read without a lock.
type observers[F any] struct{ list atomic.Pointer[[]F] }

func (o *observers[F]) add(f F) {
	for {
		old := o.list.Load()
		if o.list.CompareAndSwap(old, new(append(slices.Clip(deref(old)), f))) {
			return
		}
	}
}

func (o *observers[F]) all() []F { return deref(o.list.Load()) }

func deref[F any](list *[]F) []F {
	if list == nil {
		return nil
	}
	return *list
}

// New returns a Manager. It does not contact the server.
func New(config *rest.Config, options Options) (*Manager, error) {
	m := &Manager{options: options, config: rest.CopyConfig(config), synced: make(chan struct{}), shards: map[int]*term{}}
	var err error
	m.cluster, err = cluster.New(config, cluster.Options{
		Log: options.Log, Namespaces: options.Namespaces, Fence: &cluster.Fence{Elected: options.Election != nil},
		Recovered: m.recovered, AfterRequest: m.afterRequest,
	})
	if err != nil {
		return nil, err
	}
	if options.Election != nil {
		election := *options.Election
		if election.Logger.GetSink() == nil {
			election.Logger = options.Log
		}
		m.options.Election = &election
		if options.Layout != nil {
			m.rebalancer = rebalance.New(m.cluster, options.Layout)
			m.group, err = members.New(config, election, options.Layout)
		} else {
			m.elector, err = leader.New(config, election)
		}
		if err != nil {
			return nil, err
		}
	}
	m.events, err = events.NewRecorder(m.cluster.Client, options.Log)
	return m, err
}

// Options returns the Manager's options.
func (m *Manager) Options() Options { return m.options }

// Config returns the client configuration as it was given, with no fence.
func (m *Manager) Config() *rest.Config { return rest.CopyConfig(m.config) }

// Cluster returns the Manager's client, caches and fence.
func (m *Manager) Cluster() *cluster.Cluster { return m.cluster }

// Leading reports whether this replica runs what only one may.
func (m *Manager) Leading() bool {
	_, leading := m.cluster.Fence.Leading()
	return leading
}

// Events returns the Manager's recorder.
func (m *Manager) Events() *events.Recorder { return m.events }

// Elector returns the Manager's elector, or nil without plain leader election.
func (m *Manager) Elector() *leader.Elector { return m.elector }

// Monitor returns what package app keeps for m, which create makes on the first call.
func (m *Manager) Monitor(create func() any) any {
	m.monitorOnce.Do(func() { m.monitor = create() })
	return m.monitor
}

// SetHooks must be called before Run.
func (m *Manager) SetHooks(hooks loop.Hooks) { m.hooks = hooks }

// Observe has observe called at the end of every pass, on its worker.
func (m *Manager) Observe(observe func(loop.Record)) { m.passObservers.add(observe) }

// ObserveRequests has observe called for every request but the elector's. code
// is 0 if no response came.
func (m *Manager) ObserveRequests(observe func(req *http.Request, code int, took time.Duration)) {
	m.requestObservers.add(observe)
}

// AddSetupError records a mistake in the set-up, which Run then returns.
func (m *Manager) AddSetupError(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setupErrors = append(m.setupErrors, err)
}

func (m *Manager) afterRequest(req *http.Request, code int, took time.Duration) {
	for _, observe := range m.requestObservers.all() {
		observe(req, code, took)
	}
}
