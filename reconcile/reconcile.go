package reconcile

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Object is a pointer to an API struct, such as *appsv1.Deployment.
type Object interface {
	metav1.Object
	runtime.Object
}

// Reconciler moves the world towards what an object asks for.
type Reconciler[T Object] interface {
	// Reconcile gets a private copy of the object. Changes to its status are
	// saved when it returns, also with an error; other changes are not. A change
	// to its labels, annotations or finalizers fails the pass: use Kind.Update.
	//
	// It runs for several objects at once, but never twice at once for one.
	Reconcile(ctx context.Context, obj T) error
}

// Func makes a function a [Reconciler].
type Func[T Object] func(ctx context.Context, obj T) error

// Reconcile calls f.
func (f Func[T]) Reconcile(ctx context.Context, obj T) error { return f(ctx, obj) }

// Again asks for another pass after d, or sooner if something changes. It
// counts if the pass returns nil or errors.Waiting, whose polling it replaces.
// Of several calls the soonest wins, and the next pass starts afresh. A d that
// is not positive means at once, and counts towards a hot loop: see [Progressed].
func Again(ctx context.Context, d time.Duration) {
	pass.From(ctx).Note(func(a *pass.Notes) {
		if !a.AgainAsked || d < a.Again {
			a.Again, a.AgainAsked = d, true
		}
	})
}

// Progressed says that the pass has come a step nearer to its goal, as in a long
// rollout. After 32 passes in a row that each caused the next, the object backs off as a
// hot loop, and this resets that count. It does not itself request a pass.
func Progressed(ctx context.Context) {
	pass.From(ctx).Note(func(a *pass.Notes) { a.Progressed = true })
}

// Attempt returns 1, plus the number of passes in a row that have just failed
// for this object. A change to its spec starts the count again.
func Attempt(ctx context.Context) int {
	if p := pass.From(ctx); p != nil {
		return p.Attempt
	}
	return 1
}

// Previous returns a copy of the object as it was at the start of the last pass that did
// not fail. Versions in between are not kept. It reports false for the first pass since
// a start, and unless the controller's Config has KeepPrevious.
func Previous[T Object](ctx context.Context) (previous T, ok bool) {
	if p := pass.From(ctx); p != nil && p.Previous != nil {
		obj := p.Previous.Copy()
		if given := obj.GetLabels(); given[object.OwnerLabel] != "" { // The pass's copy lacks it too.
			delete(given, object.OwnerLabel)
			obj.SetLabels(given)
		}
		previous, ok = obj.(T)
	}
	return previous, ok
}

// Event sends a Normal Kubernetes Event about the pass's object. It never
// blocks. A repeat within six minutes raises the count of one Event, and
// messages are cut at 1 KiB. Writes are limited for each object and overall.
// Keep the reason fixed: many messages with one reason are combined into one Event.
func Event(ctx context.Context, reason, format string, args ...any) {
	pass.Event(ctx, "Normal", reason, fmt.Sprintf(format, args...))
}

// Warning is like [Event], for a Warning.
func Warning(ctx context.Context, reason, format string, args ...any) {
	pass.Event(ctx, "Warning", reason, fmt.Sprintf(format, args...))
}
