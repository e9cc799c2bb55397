// Package manager holds the kinds and controllers of one process, and takes
// them from start to stop.
package manager

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/events"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Options is controller.Options with defaults filled in.
type Options struct {
	Log            logr.Logger
	Workers        int
	GracePeriod    time.Duration
	StartupTimeout time.Duration
}

// Manager is what controller.Manager is defined as. That lets the fixture and
// package app convert one to reach what users have no need of. Its fields are
// unexported so that they do not show through.
type Manager struct {
	options Options
	client  *api.Client
	kinds   *kind.Set
	events  *events.Recorder
	// synced is closed when the start-up has ended, with startErr if it failed.
	synced   chan struct{}
	startErr error

	hooks     loop.Hooks
	observers atomic.Pointer[[]func(loop.Record)]

	mu          sync.Mutex
	controllers []*Controller
	mistakes    []error
	ran         bool
	term        *term
}

// New returns a Manager. It does not contact the server.
func New(config *rest.Config, options Options) (*Manager, error) {
	client, err := api.NewClient(config, options.Log)
	if err != nil {
		return nil, err
	}
	m := &Manager{options: options, client: client, synced: make(chan struct{})}
	m.kinds = kind.NewSet(client, options.Log, m.recovered)
	m.events, err = events.NewRecorder(client, options.Log)
	return m, err
}

// Options returns the Manager's options.
func (m *Manager) Options() Options { return m.options }

// Kinds returns the Manager's kinds.
func (m *Manager) Kinds() *kind.Set { return m.kinds }

// Refuse records a mistake in the set-up, which Run then returns.
func (m *Manager) Refuse(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mistakes = append(m.mistakes, err)
}

// SetHooks must be called before Run.
func (m *Manager) SetHooks(hooks loop.Hooks) { m.hooks = hooks }

// Events returns the Manager's recorder.
func (m *Manager) Events() *events.Recorder { return m.events }

// Observe has observe called at the end of every pass, on its worker.
func (m *Manager) Observe(observe func(loop.Record)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.observers.Store(new(append(slices.Clip(m.currentObservers()), observe)))
}

func (m *Manager) currentObservers() []func(loop.Record) {
	if observers := m.observers.Load(); observers != nil {
		return *observers
	}
	return nil
}

// Controller is a controller of a Manager.
type Controller struct {
	Config loop.Config
	loop   atomic.Pointer[loop.Loop]
}

// Loop returns the controller's running loop, or nil.
func (c *Controller) Loop() *loop.Loop { return c.loop.Load() }

// Enqueue asks for a pass. Before the start there is no need: every object gets one then.
func (c *Controller) Enqueue(key object.Key) {
	if l := c.Loop(); l != nil {
		l.Enqueue(key)
	}
}

// Controllers returns the controllers added so far.
func (m *Manager) Controllers() []*Controller {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.controllers)
}

// Add adds a controller. If the Manager is running, it starts as soon as its
// kind is cached.
func (m *Manager) Add(config loop.Config) (*Controller, error) {
	if !m.kinds.Has(config.For) {
		return nil, errors.New("its Kind was declared on another Manager")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, other := range m.controllers {
		if err := clash(config, other.Config); err != nil {
			return nil, err
		}
	}
	c := &Controller{Config: config}
	m.controllers = append(m.controllers, c)
	if m.term != nil {
		m.term.start(c)
	}
	return c, nil
}

func clash(a, b loop.Config) error {
	switch {
	case a.Name == b.Name:
		return errors.New("the Manager already has a controller of that name")
	case a.For.Resource.GVK.GroupKind() != b.For.Resource.GVK.GroupKind():
		return nil
	case a.Conditions != nil && b.Conditions != nil && (a.Claims == nil || b.Claims == nil):
		return fmt.Errorf("controller %q already keeps the conditions of the same objects; drop Conditions from one, or give both Claims that do not overlap", b.Name)
	case a.Finalizer != nil && b.Finalizer != nil && a.Finalizer.Name == b.Finalizer.Name:
		return fmt.Errorf("controller %q already keeps finalizer %s on that kind, and would remove it before this one's cleanup; use another name", b.Name, a.Finalizer.Name)
	}
	return nil
}

func (m *Manager) recovered() {
	for _, c := range m.Controllers() {
		if l := c.Loop(); l != nil {
			l.Recovered()
		}
	}
}
