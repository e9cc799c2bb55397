// Package members lets replicas find each other through Leases, and divide
// shards among themselves. For a program whose Lease is NAME, there are:
//
//	NAME-LAYOUT-replica-ID  one for each replica, which says that it is alive
//	NAME                    held jointly by all replicas with the same shard layout
//	NAME-shard-I            held by the replica that reconciles shard I
//	NAME-leader             held by the replica that runs what is not sharded
//
// A replica holds the last two only while it holds the first two. An unsharded leader
// also uses NAME, so NAME excludes both that and the replicas of any other layout.
// Replicas may disagree on who is alive. That costs time, and never safety.
package members

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/elect"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/leader"
)

// Work is what a replica does while it holds a shard's Lease, or the leader's. Each function
// returns once halt has ended and its work has stopped. An error leaves the Lease to expire.
type Work struct {
	Hold func(halt context.Context, shard int, tenure *Tenure) error
	Lead func(halt context.Context, tenure *Tenure) error
	// Scope should be the same on all replicas. One that differs from the leader logs that.
	Scope elect.Scope
}

// Group is one replica's part in the group.
type Group struct {
	config   *rest.Config
	election leader.Options
	layout   *shard.Layout
	log      logr.Logger
	leases   *leases
	// scope is set before any elector starts.
	scope elect.Scope

	mu sync.Mutex
	// These are the current session's electors for the replica's own Lease and for NAME. Either may be nil.
	replicaElector, groupElector *leader.Elector
	joinErr                      error
	joined                       bool
}

// New returns a Group. It does not contact the server.
func New(config *rest.Config, election leader.Options, layout *shard.Layout) (*Group, error) {
	g := &Group{config: rest.CopyConfig(config), election: election, layout: layout, log: election.Logger}
	_, err := leader.New(config, election) // It checks the options.
	if err == nil {
		g.leases, err = newLeases(config, election.Namespace, layout.Name, g.log)
	}
	return g, err
}

func (g *Group) shardLease(i int) string { return g.layout.Name + "-shard-" + strconv.Itoa(i) }
func (g *Group) leaderLease() string     { return g.layout.Name + "-leader" }
func (g *Group) replicaPrefix() string   { return g.layout.Name + "-" + g.layout.ID() + "-replica-" }

// groupIdentity is the holder of NAME. It is worded so that an unsharded candidate's log explains its wait.
func (g *Group) groupIdentity() string { return "the replicas with " + g.layout.String() }

func (g *Group) elector(name, identity string, shared bool) *leader.Elector {
	options := g.election
	options.Name, options.Identity, options.Logger = name, identity, g.log.V(1)
	elector, err := leader.New(g.config, options)
	if err != nil {
		panic(err) // New has checked all but the name, which only has a valid suffix added.
	}
	if earlier := g.leases.recall(name); earlier != nil {
		(*elect.Elector)(elector).SetPrevious(earlier)
	}
	if name == g.leaderLease() { // Every replica is a candidate for it.
		(*elect.Elector)(elector).Announce(g.scope, g.log)
	}
	if shared {
		(*elect.Elector)(elector).Share(identity)
	}
	return elector
}

// Run keeps this replica in the group until ctx ends.
func (g *Group) Run(ctx context.Context, work Work) {
	g.scope = work.Scope
	defer g.leases.start(ctx)()
	for _, done := range []<-chan struct{}{g.leases.answered(), g.leases.synced()} {
		select {
		case <-done:
		case <-ctx.Done():
		}
		if err := g.leases.problem(); apierrors.IsForbidden(err) {
			g.cannotJoin(err)
		}
	}
	for ctx.Err() == nil {
		g.session(ctx, work)
		idle.Sleep(ctx, time.Second)
	}
}

func (g *Group) cannotJoin(err error) {
	log := g.log
	if apierrors.IsForbidden(err) {
		log = log.WithValues("remedy", "shards need the rule {apiGroups: [coordination.k8s.io], resources: [leases], "+
			"verbs: [get, list, watch, create, update, patch, delete]} in namespace "+g.election.Namespace+", with no resourceNames")
	}
	log.Error(err, "Cannot join the other replicas; retrying")
}

// session is one membership of the group, under a new replica Lease. It ends for good if
// that Lease expires, since the other replicas may then have released NAME.
func (g *Group) session(ctx context.Context, work Work) {
	name := g.replicaPrefix() + strings.ToLower(rand.Text()[:10])
	// Create it here: an elector waits before it creates a missing Lease, in case it was a
	// leader's and was deleted.
	err := g.leases.create(ctx, name)
	replicaElector := g.elector(name, g.election.Identity, false)
	g.mu.Lock()
	if err != nil && g.joinErr == nil && ctx.Err() == nil {
		g.cannotJoin(err)
	}
	g.replicaElector, g.groupElector, g.joinErr = replicaElector, nil, err
	g.mu.Unlock()
	if err != nil {
		return
	}

	running, end := context.WithCancel(ctx)
	defer end()
	err = replicaElector.Run(running, func(halt context.Context, term *leader.Term) error {
		defer end()
		return g.enter(halt, &replica{Group: g, lease: name, id: replicaElector.Identity(), work: work}, Alone(term))
	})
	if err == nil {
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTime)
		defer cancel()
		g.leave(leaving, name, ctx.Err() != nil)
	}
}

// leaveTime bounds each step of a shutdown that only saves other replicas a wait.
const leaveTime = time.Second

// enter campaigns for NAME, and serves shards whenever the replicas of this layout hold it.
func (g *Group) enter(halt context.Context, r *replica, own *Tenure) error {
	groupElector := g.elector(g.layout.Name, g.groupIdentity(), true)
	g.mu.Lock()
	g.groupElector, g.joined = groupElector, true
	g.mu.Unlock()
	defer g.leases.onHolder(g.layout.Name, func(holder string) {
		if holder != "" && holder != g.groupIdentity() {
			g.log.Info("Waiting: "+g.reasonToWait(holder), "lease", g.election.Namespace+"/"+g.layout.Name)
		}
	})()
	return groupElector.Run(halt, func(inside context.Context, term *leader.Term) error {
		err := r.serve(inside, own.nest(term))
		if err != nil && halt.Err() == nil {
			g.log.Error(err, "Work has outlived the Lease; its writes are refused")
			return nil
		}
		return err
	})
}

func (g *Group) reasonToWait(holder string) string {
	if !strings.HasPrefix(holder, "the replicas with ") {
		holder = "a leader with no shards, " + holder + ","
	}
	return "the objects are with " + holder + " and this replica has " + g.layout.String() + "; it takes over once they have stopped"
}

// leave deletes the replica's Lease. The last one to stop frees NAME too, so
// that another layout need not wait for that to expire.
func (g *Group) leave(ctx context.Context, name string, stopping bool) {
	err := g.leases.delete(ctx, name, nil)
	if err == nil && stopping {
		// A new replica writes its own Lease first and NAME next. So either the list has its Lease, or its
		// write to NAME comes after our read and fails our resourceVersion precondition.
		err = g.leases.vacateIf(ctx, g.layout.Name, g.groupIdentity(), func(other string) bool { return !strings.HasPrefix(other, g.replicaPrefix()) })
	}
	if err != nil && !errors.Is(err, errLostRace) {
		g.log.Error(err, "Cannot tell the other replicas of the stop, so they must wait for a Lease to expire")
	}
}

// Status is a replica's view of the group, for metrics and probes.
type Status struct {
	// Replica is this replica's identity, and Replicas those of all that are alive.
	Replica  string
	Replicas []string
	// Holders has each shard's replica, or "".
	Holders []string
	Leader  string
	// Waiting says why this replica is idle, if NAME is held under another layout.
	Waiting string
	// Joined is set once the replica has held a Lease of its own.
	Joined bool
	// Err is why the Leases cannot be read or written.
	Err error
}

// Status sends no request.
func (g *Group) Status() Status {
	g.mu.Lock()
	replicaElector, groupElector, s := g.replicaElector, g.groupElector, Status{Err: g.joinErr, Joined: g.joined}
	g.mu.Unlock()
	if replicaElector != nil {
		s.Replica, s.Err = replicaElector.Identity(), errors.Join(s.Err, replicaElector.Status().Err)
	}
	if groupElector != nil {
		s.Err = errors.Join(s.Err, groupElector.Status().Err)
	}
	s.Err = errors.Join(s.Err, g.leases.problem())
	seen := g.leases.snapshot()
	if holder := seen[g.layout.Name].holder; holder != "" && holder != g.groupIdentity() {
		s.Waiting, s.Holders = g.reasonToWait(holder), make([]string, g.layout.Count)
	} else {
		s.Holders, s.Leader = g.holders(seen), replicaOf(seen[g.leaderLease()].holder)
	}
	s.Replicas = g.replicas(seen, true)
	return s
}
