package applyoracle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// The field managers of the controller, and of its forerunner.
const (
	ourManager = "ours"
	forerunner = "forerunner"
)

// program is a running Manager whose one controller calls Apply when it is told to.
type program struct {
	handles    map[form]handle
	controller *controller.Controller[*corev1.Namespace]
	// orders has the next order of each owner.
	orders map[string]*atomic.Pointer[order]
	stop   func()
}

// order asks for one Apply.
type order struct {
	form    form
	at      address
	variant object
	// live is the stored object, which the cache must have caught up with, or nil.
	live      object
	ownership []controller.Ownership
	// crashes lets no write follow the first that is stored.
	crashes bool

	result result
	done   chan struct{}
}

// result is what one Apply did.
type result struct {
	err error
	// writes describes each request that was no read.
	writes []string
	// states has the object after each write that was stored.
	states []object
	// crashed is set if a write was cut off.
	crashed bool
}

func start(t *testing.T, s *server, forms []form) *program {
	t.Helper()
	config := rest.CopyConfig(s.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{t, next} })
	m, err := controller.NewManager(config, controller.Options{Logger: logr.FromSlogHandler(slog.DiscardHandler)})
	check(t, err)
	p := &program{handles: map[form]handle{}, orders: map[string]*atomic.Pointer[order]{}}
	for lane := range lanes {
		p.orders[laneName(lane)] = new(atomic.Pointer[order])
	}
	for _, f := range forms {
		if p.handles[f] == nil {
			p.handles[f] = declare(m, f)
		}
	}
	p.controller, err = controller.New(m, controller.Config[*corev1.Namespace]{
		Name: ourManager, For: controller.Watch[*corev1.Namespace](m, addToScheme), Reconciler: p, InheritFields: []string{forerunner},
	})
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- m.Run(ctx) }()
	p.stop = func() {
		cancel()
		check(t, <-stopped)
	}
	check(t, m.WaitForSync(ctx))
	return p
}

// apply carries out o in a pass of the lane's owner.
func (p *program) apply(lane int, o order) result {
	o.done = make(chan struct{})
	p.orders[laneName(lane)].Store(&o)
	p.controller.Enqueue("", laneName(lane))
	select {
	case <-o.done:
		return o.result
	case <-time.After(3 * time.Minute):
		panic(errors.New("no pass has carried out the Apply"))
	}
}

func (p *program) Reconcile(ctx context.Context, owner *corev1.Namespace) error {
	next := p.orders[owner.Name]
	if next == nil {
		return nil
	}
	o := next.Load()
	if o == nil {
		return nil
	}
	reconcile.Progressed(ctx)
	h := p.handles[o.form]
	if o.live != nil && number(h.cachedVersion(ctx, o.at)) < number(meta(o.live).GetResourceVersion()) {
		return nil // The read has subscribed, so the event brings the next pass.
	}
	next.Store(nil)
	defer close(o.done)
	defer func() {
		if cause := recover(); cause != nil {
			o.result.err = fmt.Errorf("panic: %v", cause)
		}
	}()
	o.result.err = h.apply(context.WithValue(ctx, orderKey{}, o), o.at.place(o.variant).Object, o.ownership)
	return nil
}

func number(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64) // An absent object has 0.
	return n
}

type orderKey struct{}

// recorder notes the writes of each Apply. It reads the object after each, so no state in between escapes.
type recorder struct {
	t    *testing.T
	next http.RoundTripper
}

func (r recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	o, _ := req.Context().Value(orderKey{}).(*order)
	if o == nil && req.Method != http.MethodGet {
		r.t.Errorf("the controller writes outside any Apply: %s %s", req.Method, req.URL.Path)
	}
	if o != nil && o.crashes && o.result.states != nil && req.Method != http.MethodGet {
		o.result.crashed = true
		return nil, errors.New("the controller has crashed")
	}
	resp, err := r.next.RoundTrip(req)
	if o == nil || err != nil || req.Method == http.MethodGet {
		return resp, err
	}
	what := fmt.Sprint(req.Method, " ", req.Header.Get("Content-Type"), " ", resp.StatusCode)
	if req.URL.Query().Has("dryRun") {
		what += " (dry run)"
	} else if resp.StatusCode < http.StatusMultipleChoices {
		state, err := o.at.get()
		if err != nil {
			resp.Body.Close()
			return nil, fmt.Errorf("reading the object after a write: %w", err)
		}
		o.result.states = append(o.result.states, state)
	}
	o.result.writes = append(o.result.writes, what)
	return resp, nil
}
