package manager

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// Controller is a controller of a Manager.
type Controller struct {
	Config loop.Config

	// loops is written under Manager.mu.
	loops   atomic.Pointer[[]*loop.Loop]
	shared  *loop.Shared
	removed chan struct{}
}

// Loops returns the loops that have not ended: one for each shard, and those of
// earlier terms whose passes have not returned.
func (c *Controller) Loops() []*loop.Loop {
	return slices.DeleteFunc(slices.Clone(deref(c.loops.Load())), (*loop.Loop).Ended)
}

// Stats adds up the counts of the loops' queues.
func (c *Controller) Stats() (sum queue.Stats) {
	for _, l := range c.Loops() {
		stats := l.Stats()
		sum.Ready, sum.Delayed, sum.InProgress = sum.Ready+stats.Ready, sum.Delayed+stats.Delayed, sum.InProgress+stats.InProgress
	}
	return sum
}

// Running returns the passes under way in all loops, oldest first.
func (c *Controller) Running() (passes []loop.Running) {
	for _, l := range c.Loops() {
		passes = append(passes, l.Running()...)
	}
	slices.SortFunc(passes, func(a, b loop.Running) int { return a.Since.Compare(b.Since) })
	return passes
}

// Timeouts returns how many passes have reached their deadline, whether or not they have returned.
func (c *Controller) Timeouts() int64 { return c.shared.Timeouts.Load() }

// Enqueue asks for a pass. With no loop there is no need: every object gets one
// when it starts.
func (c *Controller) Enqueue(key object.Key) {
	for _, l := range c.Loops() {
		l.Enqueue(key)
	}
}

// Controllers returns the enabled controllers.
func (m *Manager) Controllers() []*Controller {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.controllers)
}

// Enabled reports whether the selection has the named controller or task.
func (m *Manager) Enabled(name string) bool {
	list := m.options.Selection
	whole, _, _ := strings.Cut(name, "/")
	for _, name := range []string{name, whole} { // A part's own name beats that of the whole.
		if slices.Contains(list, "-"+name) {
			return false
		} else if slices.Contains(list, name) {
			return true
		}
	}
	onlyExcludes := !slices.ContainsFunc(list, func(item string) bool { return !strings.HasPrefix(item, "-") })
	return onlyExcludes || slices.Contains(list, "*")
}

// Add adds a controller, which starts at once if the Manager is running. The
// selection is for the controllers of the set-up; later ones are always enabled.
func (m *Manager) Add(config loop.Config) (*Controller, error) {
	if err := m.tune(&config); err != nil {
		return nil, err
	}
	c := &Controller{Config: config, shared: loop.NewShared(config), removed: make(chan struct{})}
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.Contains(m.names(), config.Name) {
		return nil, errors.New("the Manager already has a controller or task of that name")
	}
	if !m.ran && !m.Enabled(config.Name) {
		m.disabled = append(m.disabled, config.Name)
		return c, nil
	}
	for _, other := range m.controllers {
		if err := checkConflict(config, other.Config); err != nil {
			return nil, err
		}
	}
	if err := m.checkOrder(config, m.ran); err != nil {
		return nil, err
	}
	if err := m.cluster.Sources.Retain(config.For.Source); err != nil {
		return nil, err
	}
	m.controllers = append(m.controllers, c)
	if m.Sharded(config) {
		config.For.Source.Shards.MarkPrimary()
	} else {
		config.For.Source.Shards.CacheAll("controller " + config.Name + " is for it, and is not sharded")
	}
	for _, t := range m.termsOf(config) {
		t.startControllers(c)
	}
	if config.EveryReplica && m.leading != nil && !config.For.Source.UpToDate().IsSynced() {
		m.leading.wakeWhenElected(c)
	}
	return c, nil
}

// Remove stops a controller as a stop of the Manager would, and frees its name.
func (m *Manager) Remove(ctx context.Context, c *Controller) error {
	m.mu.Lock()
	if !slices.Contains(m.controllers, c) {
		m.mu.Unlock()
		return nil
	}
	select {
	case <-c.removed:
	default:
		close(c.removed)
	}
	var leaving []worker
	for _, t := range m.terms() {
		leaving = append(leaving, t.workersOf(c)...)
	}
	leaving = append(leaving, slices.DeleteFunc(slices.Clone(m.lingering), func(w worker) bool { return w.controller != c })...)
	m.mu.Unlock()

	// Until its passes have returned it keeps its name, so that no successor overlaps with them.
	if err := drain(ctx, leaving, m.options.GracePeriod); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := slices.Index(m.controllers, c); i >= 0 {
		m.controllers = slices.Delete(m.controllers, i, i+1)
		for _, t := range m.terms() {
			t.forget(c)
		}
		c.Config.For.Source.Release()
	}
	return nil
}

func checkConflict(a, b loop.Config) error {
	switch {
	case a.For.Resource.GVK.GroupKind() != b.For.Resource.GVK.GroupKind(), a.For.Source.IsSingleton():
		return nil
	case a.Conditions != nil && b.Conditions != nil && (a.Claims == nil || b.Claims == nil) && (a.For.Source == b.For.Source || !claimsSome(a) || !claimsSome(b)):
		return fmt.Errorf("controller %q already keeps the conditions of the same objects; drop Conditions from one, or give both Claims that do not overlap", b.Name)
	case a.Finalizer != nil && b.Finalizer != nil && a.Finalizer.Name != "" && a.Finalizer.Name == b.Finalizer.Name:
		return fmt.Errorf("controller %q already keeps finalizer %s on that kind, and would remove it before this one's cleanup; use another name", b.Name, a.Finalizer.Name)
	case retiresFinalizerOf(a, b) || retiresFinalizerOf(b, a):
		return fmt.Errorf("it and controller %q would add and remove one finalizer for ever, since one has retired the other's", b.Name)
	}
	return nil
}

func retiresFinalizerOf(c, other loop.Config) bool {
	return c.Finalizer != nil && slices.ContainsFunc(c.Finalizer.Retired, func(name string) bool {
		return other.Finalizer != nil && name == other.Finalizer.Name || children.IsFinalizerOf(name, other.Name)
	})
}

// claimsSome reports whether a controller may leave objects of its kind to another.
func claimsSome(c loop.Config) bool {
	return c.Claims != nil || c.For.Source.Options.Narrowed()
}

// checkOrder refuses a cycle and, once all controllers are known, an unknown name.
func (m *Manager) checkOrder(config loop.Config, complete bool) error {
	for pending := slices.Clone(config.StartAfter); len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		i := slices.IndexFunc(m.controllers, func(c *Controller) bool { return c.Config.Name == name })
		switch {
		case name == config.Name:
			return errors.New("StartAfter makes it wait for itself")
		case i >= 0 && config.EveryReplica && !m.controllers[i].Config.EveryReplica:
			return fmt.Errorf("it runs on every replica, so it cannot start after %q, which runs only on the leader", name)
		case i >= 0 && !m.controllers[i].Config.EveryReplica && m.Sharded(config) != m.Sharded(m.controllers[i].Config):
			return fmt.Errorf("it cannot start after %q, since only one of the two is sharded and they may run on different replicas; make both Unsharded", name)
		case i >= 0:
			pending = append(pending, m.controllers[i].Config.StartAfter...)
		case complete && !slices.Contains(m.disabled, name) && slices.Contains(config.StartAfter, name):
			return fmt.Errorf("StartAfter names %q, which is not a controller; there are %s", name, strings.Join(m.names(), ", "))
		}
	}
	return nil
}

// names returns the names of all controllers and tasks, disabled ones too.
func (m *Manager) names() []string {
	names := slices.Clone(m.disabled)
	for _, c := range m.controllers {
		names = append(names, c.Config.Name)
	}
	for _, task := range m.tasks {
		names = append(names, task.Name)
	}
	slices.Sort(names)
	return names
}

// Names returns the names of all controllers and tasks, disabled ones too.
func (m *Manager) Names() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.names()
}

func (m *Manager) enabledNames() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(m.names(), func(name string) bool { return slices.Contains(m.disabled, name) })
}

// checkSetup finds the mistakes that show only when the set-up is complete.
func (m *Manager) checkSetup() error {
	errs, names := slices.Clone(m.setupErrors), m.names()
	unknown := func(where, name string) {
		if !slices.Contains(names, name) {
			errs = append(errs, fmt.Errorf("%s names %q, which is not a controller; there are %s", where, name, strings.Join(names, ", ")))
		}
	}
	for _, item := range m.options.Selection {
		if item != "*" {
			unknown("the selection of controllers", strings.TrimPrefix(item, "-"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.options.Tuning)) {
		unknown("the tuning", name)
		if slices.ContainsFunc(m.tasks, func(task Task) bool { return task.Name == name }) {
			errs = append(errs, fmt.Errorf("the tuning names %q, which is a task and not a controller", name))
		}
	}
	for _, c := range m.controllers {
		if err := m.checkOrder(c.Config, true); err != nil {
			errs = append(errs, fmt.Errorf("controller %q: %w", c.Config.Name, err))
		}
	}
	return errors.Join(errs...)
}

// Setup calls setup. If all that it adds is disabled, the kinds that it
// declared are closed, so that they need no CRD and no permissions.
func (m *Manager) Setup(setup func() error) error {
	var closers []func()
	m.mu.Lock()
	outer, enabled, disabled := m.declared, len(m.controllers)+len(m.tasks), len(m.disabled)
	if !m.ran { // Later, other goroutines declare kinds too.
		m.declared = &closers
	}
	m.mu.Unlock()
	err := setup()
	m.mu.Lock()
	m.declared = outer
	unused := len(m.controllers)+len(m.tasks) == enabled && len(m.disabled) > disabled
	m.mu.Unlock()
	if unused {
		for _, closeKind := range closers {
			closeKind()
		}
	}
	return err
}

// Declared tells the Setup under way, if any, how to close a kind.
func (m *Manager) Declared(closeKind func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.declared != nil {
		*m.declared = append(*m.declared, closeKind)
	}
}

func (m *Manager) recovered(brokeAt time.Time) {
	for _, c := range m.Controllers() {
		for _, l := range c.Loops() {
			l.Recovered(brokeAt)
		}
	}
}
