// Package members lets replicas find each other through Leases, and divide
// shards among themselves. For a program whose Lease is NAME, there are:
//
//	NAME-LAYOUT-replica-ID  one for each replica, which says that it is alive
//	NAME                    held by all replicas of one layout together
//	NAME-shard-I            the right to work on shard I
//	NAME-leader             the right to do what is not sharded
//
// Each right lies within the terms of the first two. NAME is also what a plain
// leader holds, so it keeps out that and the replicas of any other layout.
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

// Work is what a replica does with its rights. Each function returns once halt
// has ended and its work has too. An error leaves the Lease to expire.
type Work struct {
	Hold func(halt context.Context, shard int, tenure *Tenure) error
	Lead func(halt context.Context, tenure *Tenure) error
	// Scope should be the same on all replicas. One that differs says so.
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
	// presence and gate are the electors of the present session. Either may be nil.
	presence, gate *leader.Elector
	joinErr        error
	joined         bool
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

// groupIdentity is written so that a plain candidate's log explains why it waits.
func (g *Group) groupIdentity() string { return "the replicas with " + g.layout.String() }

func (g *Group) elector(name, identity string, shared bool) *leader.Elector {
	options := g.election
	options.Name, options.Identity, options.Logger = name, identity, g.log.V(1)
	elector, err := leader.New(g.config, options)
	if err != nil {
		panic(err) // New has checked all but the name, which only has a valid suffix added.
	}
	if earlier := g.leases.recall(name); earlier != nil {
		(*elect.Elector)(elector).Recall(earlier)
	}
	if name == g.leaderLease() { // Every replica is a candidate for it.
		(*elect.Elector)(elector).Announce(g.scope, g.log)
	}
	if shared {
		(*elect.Elector)(elector).Share(identity)
	}
	return elector
}

// Run takes part until ctx ends.
func (g *Group) Run(ctx context.Context, work Work) {
	g.scope = work.Scope
	defer g.leases.start(ctx)()
	for _, heard := range []<-chan struct{}{g.leases.answered(), g.leases.synced()} {
		select {
		case <-heard:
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

// session is one membership. It ends for good if the replica's own Lease lapses,
// since the others may then have given up NAME.
func (g *Group) session(ctx context.Context, work Work) {
	name := g.replicaPrefix() + strings.ToLower(rand.Text()[:10])
	// An elector is slow to create a Lease, in case someone else's was deleted.
	err := g.leases.create(ctx, name)
	presence := g.elector(name, g.election.Identity, false)
	g.mu.Lock()
	if err != nil && g.joinErr == nil && ctx.Err() == nil {
		g.cannotJoin(err)
	}
	g.presence, g.gate, g.joinErr = presence, nil, err
	g.mu.Unlock()
	if err != nil {
		return
	}

	running, end := context.WithCancel(ctx)
	defer end()
	err = presence.Run(running, func(halt context.Context, term *leader.Term) error {
		defer end()
		return g.enter(halt, &replica{Group: g, lease: name, id: presence.Identity(), work: work}, Alone(term))
	})
	if err == nil {
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTime)
		defer cancel()
		g.leave(leaving, name, ctx.Err() != nil)
	}
}

// leaveTime bounds each part of a stop that only spares others a wait.
const leaveTime = time.Second

// enter works whenever the replicas of this layout hold NAME.
func (g *Group) enter(halt context.Context, r *replica, presence *Tenure) error {
	gate := g.elector(g.layout.Name, g.groupIdentity(), true)
	g.mu.Lock()
	g.gate, g.joined = gate, true
	g.mu.Unlock()
	defer g.leases.onHolder(g.layout.Name, func(holder string) {
		if holder != "" && holder != g.groupIdentity() {
			g.log.Info("Waiting: "+g.reasonToWait(holder), "lease", g.election.Namespace+"/"+g.layout.Name)
		}
	})()
	return gate.Run(halt, func(inside context.Context, term *leader.Term) error {
		err := r.serve(inside, presence.nest(term))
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
		// A newcomer writes its own Lease first and NAME next. So the list shows
		// it, or else it is too late for the version that was read before.
		err = g.leases.vacateIf(ctx, g.layout.Name, g.groupIdentity(), func(other string) bool { return !strings.HasPrefix(other, g.replicaPrefix()) })
	}
	if err != nil && !errors.Is(err, errOutraced) {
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
	// Waiting says why this replica's layout is not at work, if another is.
	Waiting string
	// Joined is set once the replica has held a Lease of its own.
	Joined bool
	// Err is why the Leases are out of reach.
	Err error
}

// Status sends no request.
func (g *Group) Status() Status {
	g.mu.Lock()
	presence, gate, s := g.presence, g.gate, Status{Err: g.joinErr, Joined: g.joined}
	g.mu.Unlock()
	if presence != nil {
		s.Replica, s.Err = presence.Identity(), errors.Join(s.Err, presence.Status().Err)
	}
	if gate != nil {
		s.Err = errors.Join(s.Err, gate.Status().Err)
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
