package manager

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/members"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// Snapshot describes a Manager to probes, metrics, the debug page and the test
// fixture. Its parts are read one after another, and each can be had alone.
type Snapshot struct {
	Controllers []ControllerState
	Caches      []CacheState
	Election    ElectionState
}

// Snapshot sends no request and takes no store's lock, so a relist cannot hold up a probe.
func (m *Manager) Snapshot() Snapshot {
	return Snapshot{m.ControllerStates(), m.CacheStates(), m.ElectionState()}
}

// ControllerState describes a controller, with the loops of all its shards added up.
type ControllerState struct {
	Controller *Controller // for the methods in inspect.go
	Name, Kind string
	Resource   *api.Info // nil until discovery has found the kind
	Workers    int
	Timeout    time.Duration
	Sharded    bool
	// HasConditions is set if it keeps conditions, and its cache holds them.
	HasConditions bool

	Phase    string // "running", or in a few words why not
	Starting bool   // a loop has not begun, though the cache is up to date
	Queue    queue.Stats
	Running  []loop.Running // oldest first
	Timeouts int64          // passes that have reached their deadline
	// Predicates has the start time of each predicate that is running.
	Predicates []time.Time
}

// ControllerStates describes the enabled controllers.
func (m *Manager) ControllerStates() (states []ControllerState) {
	for _, c := range m.Controllers() {
		config, loops := &c.Config, c.Loops()
		s := ControllerState{
			Controller: c, Name: config.Name, Kind: config.For.Resource.GVK.Kind, Resource: config.For.Resource.Known(),
			Workers: config.Workers, Timeout: config.Timeout, Sharded: m.Sharded(c.Config),
			HasConditions: config.Conditions != nil && !c.cachesOnlyMetadata(), Queue: c.Stats(), Timeouts: c.Timeouts(),
		}
		if s.Queue.InProgress > 0 { // Finding them means looking at every object.
			s.Running = c.Running()
		}
		upToDate := config.For.Source.UpToDate().IsSynced()
		for _, l := range loops {
			s.Starting = s.Starting || upToDate && !l.Started()
			if since := l.PredicateSince(); !since.IsZero() {
				s.Predicates = append(s.Predicates, since)
			}
		}
		switch {
		case slices.ContainsFunc(loops, (*loop.Loop).Started):
			s.Phase = "running"
		case s.Sharded && len(loops) == 0:
			s.Phase = "holding no shard"
		case !upToDate:
			s.Phase = "waiting for its cache"
		case !m.Leading() && !config.EveryReplica && !s.Sharded:
			s.Phase = "on standby"
		case len(s.Running) > 0:
			s.Phase = "stopping"
		case len(loops) > 0 && len(config.StartAfter) > 0:
			s.Phase = "waiting for " + strings.Join(config.StartAfter, ", ")
		default:
			s.Phase = "not running"
		}
		states = append(states, s)
	}
	return states
}

// CacheState describes a cache. One kind can have several.
type CacheState struct {
	Cache    Cache
	GVK      schema.GroupVersionKind
	GoType   reflect.Type
	Resource *api.Info // nil until discovery has found the kind
	Optional bool
	Selected bool // an object can leave the cache by a change of labels or fields
	Split    bool // it leaves out the objects of other replicas
	Watches  int  // how many it keeps open when all is well

	Synced bool
	// Problem is why the cache is not up to date: its watch fails, as WatchFails
	// says, or else a new leader's catch-up does.
	Problem      error
	ProblemSince time.Time
	WatchFails   bool
	// Absent is set if Problem is only that an optional kind lacks its CRD or a
	// permission, and SomeForbidden if only some selected namespaces lack the permission.
	Absent, SomeForbidden bool
}

// CacheStates describes the caches that are in use.
func (m *Manager) CacheStates() (states []CacheState) {
	for _, k := range m.cluster.Sources.All() {
		s := CacheState{
			Cache: Cache{k}, GVK: k.Resource.GVK, GoType: k.Resource.GoType(), Resource: k.Resource.Known(), Optional: k.Options.Optional,
			Selected: k.Options.Leavable(), Split: k.Shards.Split(), Watches: k.OpenWatches(), Synced: k.Health.IsSynced(),
		}
		s.ProblemSince, s.Problem = k.Health.Problem()
		if s.WatchFails = s.Problem != nil; !s.WatchFails {
			s.ProblemSince, s.Problem = k.UpToDate().Problem()
		}
		if s.Problem != nil && !api.IsServerDown(s.Problem) {
			s.Absent, s.SomeForbidden = s.Optional, s.Synced && k.OnlySomeForbidden()
		}
		states = append(states, s)
	}
	return states
}

// ElectionState describes this replica's part in leader election.
type ElectionState struct {
	Lease   string // its name, or empty with no election
	Leading bool
	Leader  string
	Err     error       // why the Leases are out of reach
	Shards  *ShardState // nil without shards
}

// ShardState says which replica holds which shard.
type ShardState struct {
	members.Status
	Layout *shard.Layout
	Held   []int // the shards whose objects are reconciled here
}

// ElectionState describes the election as this replica last saw it.
func (m *Manager) ElectionState() ElectionState {
	s := ElectionState{Leading: m.Leading()}
	if m.elector != nil {
		status := m.elector.Status()
		s.Lease, s.Leader, s.Err = m.options.Election.Name, status.Holder, status.Err
	} else if m.group != nil {
		s.Shards = &ShardState{m.group.Status(), m.options.Layout, m.HeldShards()}
		s.Lease, s.Leader, s.Err = m.options.Election.Name, s.Shards.Leader, s.Shards.Err
	}
	return s
}
