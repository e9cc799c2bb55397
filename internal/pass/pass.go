// Package pass holds the state of one pass: one call of a reconciler, with what the loop
// does around it. It travels in the context, from the loop to each read and write.
package pass

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/events"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/secrets"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

var (
	// ErrEnded refuses the writes of a pass that has returned.
	ErrEnded = errors.New("its pass has ended; do not keep a pass's context")
	// ErrNotLeader refuses the writes of a standby.
	ErrNotLeader = errors.New("this replica is not the leader")
	// ErrOwnerGone refuses a child to an object that the server says is going.
	ErrOwnerGone = errors.New("its owner has been deleted")
	// ErrTimeout matches the error of a pass that ran past its deadline.
	ErrTimeout = errors.New("the pass ran past its deadline")
	// ErrChanged ends a pass whose object changed before Reconcile could be called.
	ErrChanged = errors.New("the object has changed")
)

// Owner is what reads and writes need from the loop, about the pass's object.
type Owner interface {
	// Confirm returns ErrOwnerGone if the object should get no more children.
	Confirm(ctx context.Context) error
	// Hold stores a finalizer for remote children or shares on it, and Holds reports whether it has that.
	Hold(ctx context.Context, finalizer string) error
	Holds(finalizer string) bool
	// Replacing returns its children of a resource whose replacement has a record, and SetReplacing
	// adds or removes one, with the finalizer that goes with them. With sure, it asks the server if the cache may lack managedFields.
	Replacing(ctx context.Context, resource schema.GroupResource, sure bool) ([]object.Key, error)
	SetReplacing(ctx context.Context, resource schema.GroupResource, child object.Key, recorded bool) error
	// StatusSaved is told of each status that the reconciler saves itself, of any object.
	StatusSaved(target object.Object, from, to map[string]any) error
}

// Pass is one pass over one object. A reconciler may use it from several
// goroutines.
type Pass struct {
	Controller, FieldManager string
	// Inherit names the earlier field managers whose fields an apply takes over.
	Inherit []string
	// Retired names the finalizers that the controller had before.
	Retired []string
	// Found is the object as the pass found it, with the loop's writes before Reconcile.
	Found *cache.Entry
	// Previous is the version that the last successful pass found, if that is kept.
	Previous *cache.Entry
	Owner    Owner
	// Client is that of the API server which the object came from.
	Client *api.Client
	// Finalizing is set for a cleanup, and Orphaning if the object is being deleted with its children to be kept.
	Finalizing, Orphaning bool
	// ForeignConditions goes into the field manager of the reconciler's own writes of its object's status.
	ForeignConditions []string
	// Attempt counts this pass and the failed ones just before it.
	Attempt    int
	Subscriber *cache.Subscriber
	Events     *events.Recorder
	// Budget limits the controller's requests. It may be nil.
	Budget *rate.Limiter
	// Standby is set if the pass began on a replica that may not write.
	Standby bool
	// Term, if set, fails once the leadership in which the pass began is over.
	Term func() error
	// Shard is that of the object, if its controller is sharded.
	Shard *shard.ID
	// Tracing turns on the record of reads and writes.
	Tracing bool

	mu      sync.Mutex
	work    context.Context
	ended   bool
	notes   Notes
	pruning pruning
	// versions are those of the object that the pass has written.
	versions []*cache.Entry
	// secrets has the Secrets that the reconciler has been given.
	secrets secrets.Values
}

// Notes is what a pass has asked for and done, so far.
type Notes struct {
	// Again is the soonest delay asked for, if AgainAsked.
	Again      time.Duration
	AgainAsked bool
	// Progressed is set if the pass says that it is not spinning.
	Progressed bool
	// Poll, if set, is when to look again at something that no watch covers.
	Poll time.Duration
	// HasChildren is set once the pass has made or found a child.
	HasChildren bool
	// RequestFailed is set if a request failed for a reason other than a race.
	RequestFailed bool
	// ServerTrouble is set if that reason was a server that is overloaded, failing or unreachable.
	ServerTrouble bool
	Steps         []Step
}

// Step is a read, write or Event of a pass. It holds no object's contents.
type Step struct {
	Verb, Kind, Name string
	// Write is set for a request that was sent to change something.
	Write bool
	// Note is the result in a word or two.
	Note string
}

type contextKey struct{}

// scope is what a context carries: the pass, and whether it is the loop that
// acts for it. The loop saves status after the reconciler's time is up.
type scope struct {
	*Pass
	loop bool
}

// ForReconciler returns ctx carrying p. Once ctx ends, the pass's writes are
// refused, also through a context that has shed its cancellation.
func (p *Pass) ForReconciler(ctx context.Context) context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.work = ctx
	return context.WithValue(ctx, contextKey{}, scope{Pass: p})
}

// ForLoop returns ctx carrying p, for the loop's own writes.
func (p *Pass) ForLoop(ctx context.Context) context.Context {
	return context.WithValue(ctx, contextKey{}, scope{Pass: p, loop: true})
}

// From returns the pass that ctx carries, or nil. Methods that only record
// something accept a nil Pass.
func From(ctx context.Context) *Pass {
	s, _ := ctx.Value(contextKey{}).(scope)
	return s.Pass
}

// Refusal returns why the pass that ctx carries may not write, or nil.
func Refusal(ctx context.Context) error {
	s, _ := ctx.Value(contextKey{}).(scope)
	switch {
	case s.Pass != nil && s.Standby: // Even if it leads by now: it read a standby's cache.
		return ErrNotLeader
	case s.Pass != nil && s.Term != nil && s.Term() != nil:
		return ErrNotLeader
	case s.Pass == nil || s.loop:
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return ErrEnded
	}
	return context.Cause(s.work)
}

// AwaitBudget waits until the controller whose pass ctx carries may send a request.
func AwaitBudget(ctx context.Context) error {
	p := From(ctx)
	if p == nil || p.Budget == nil {
		return nil
	}
	if err := p.Budget.Wait(ctx); err != nil {
		return fmt.Errorf("controller %s is over its budget of %v requests a second: %w", p.Controller, p.Budget.Limit(), err)
	}
	return nil
}

// CheckUnchanged returns ErrChanged unless current is the version that the pass has. A
// newer one may be deleted or unclaimed, and its change has queued another pass.
func (p *Pass) CheckUnchanged(current *cache.Entry) error {
	if current.ResourceVersion() != p.Found.ResourceVersion() {
		return ErrChanged
	}
	return nil
}

// End refuses the reconciler's further writes.
func (p *Pass) End() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
}

// Interest returns the subscription for a read of the given mode.
func (p *Pass) Interest(mode cache.Mode) cache.Interest {
	if p == nil {
		return cache.Interest{}
	}
	return cache.Interest{Subscriber: p.Subscriber, Mode: mode}
}

// Note records something about the pass.
func (p *Pass) Note(change func(*Notes)) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.notes)
}

// Notes returns what has been noted.
func (p *Pass) Notes() Notes {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.notes
}

// Wrote notes the result of a write. p and e may be nil.
func (p *Pass) Wrote(e *cache.Entry) {
	if p != nil && e.Is(p.Found.Object) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.versions = append(p.versions, e)
	}
}

// WrittenVersions returns the versions of its object that the pass has written.
func (p *Pass) WrittenVersions() []*cache.Entry {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clip(p.versions)
}

// Trace records a step, if anyone is observing.
func (p *Pass) Trace(step Step) {
	if p != nil && p.Tracing {
		p.Note(func(a *Notes) { a.Steps = append(a.Steps, step) })
	}
}

// Event sends an Event about the pass's object, unless the pass may not write.
func Event(ctx context.Context, eventType, reason, message string) {
	p := From(ctx)
	if p == nil || Refusal(ctx) != nil || p.Found.Object.GetUID() == "" {
		return
	}
	owner := p.Found.Object
	apiVersion, kind := owner.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	p.Trace(Step{Verb: "event", Kind: eventType, Name: reason})
	p.Events.Record(events.Event{
		Controller: p.Controller, Type: eventType, Reason: reason, Message: p.redactText(message),
		Subject: events.Subject{APIVersion: apiVersion, Kind: kind, Namespace: owner.GetNamespace(), Name: owner.GetName(), UID: owner.GetUID()},
	})
}
