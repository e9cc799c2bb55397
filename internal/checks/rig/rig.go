// Package rig lets the packages of the core be tested without a Manager or a loop. It
// connects a [cluster.Cluster] to an in-memory API server, on virtual time.
package rig

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/cluster"
	"github.com/evenkeel-dev/evenkeel/internal/events"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// Controller is the name and the field manager of the controller whose passes a Rig makes.
const Controller = "ours"

// Rig is a Cluster whose caches have started. Its server also has Widgets, whose
// conditions are keyed by type, and Gizmos, whose conditions are an atomic list.
type Rig struct {
	*cluster.Cluster
	// Admit, if set, may change or refuse each write, as a webhook would.
	Admit func(apiserver.Change) error
	// LoseResponses makes the Cluster's writes fail after the server has stored them.
	LoseResponses bool

	t      *testing.T
	server atomic.Pointer[apiserver.Server]
	// others is the client of the other writers, whose requests are not counted.
	others        *api.Client
	reads, writes atomic.Int64
	// lag, if set, holds up watch events until it is closed.
	lag atomic.Pointer[chan struct{}]
}

// Test calls f with a new Rig, in a synctest bubble.
func Test(t *testing.T, f func(*testing.T, *Rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &Rig{t: t}
		r.server.Store(r.newServer())
		config := r.Config()
		config.Wrap(r.observed)
		r.Cluster, r.others = r.connect(config), r.connect(r.Config()).Client
		t.Cleanup(r.Sources.Start(t.Context()))
		f(t, r)
	})
}

// Run is Test as a subtest.
func Run(t *testing.T, name string, f func(*testing.T, *Rig)) {
	t.Run(name, func(t *testing.T) { Test(t, f) })
}

func (r *Rig) connect(config *rest.Config) *cluster.Cluster {
	c, err := cluster.New(config, cluster.Options{Fence: &cluster.Fence{}, Recovered: func(time.Time) {}, AfterRequest: func(*http.Request, int, time.Duration) {}})
	r.OK(err)
	return c
}

// Watch declares the kind of T, and returns once its cache is as full as it gets.
func Watch[T object.Object](r *Rig, opts source.Options) kind.Kind {
	r.t.Helper()
	s, err := Declare[T](r.Sources, opts)
	r.OK(err)
	synctest.Wait()
	return kind.Of(r.Cluster, s)
}

// Declare is [source.Set.Declare] for T, which is of the core group or from package widget.
func Declare[T object.Object](set *source.Set, opts source.Options) (*source.Source, error) {
	goType := reflect.TypeFor[T]()
	return set.Declare(opts, func(r *api.Resource) bool { return r.GoType() == goType },
		func(c *api.Client) (*api.Resource, error) { return c.Resource(goType, addToScheme) })
}

func addToScheme(scheme *runtime.Scheme) error {
	return errors.Join(corev1.AddToScheme(scheme), widget.AddToScheme(scheme))
}

// Pass is a pass that has begun, and that the test takes through its steps.
type Pass struct {
	*pass.Pass
	// Ctx is the context that Reconcile would get.
	Ctx context.Context
	// AsOwner is the pass's Owner.
	AsOwner *children.Owner
	// Woken is set once something that the pass has read has changed.
	Woken atomic.Bool
}

// Pass begins a pass over the version of obj that k has cached.
func (r *Rig) Pass(k kind.Kind, obj object.Object) *Pass {
	r.t.Helper()
	recorder, err := events.NewRecorder(r.Client, logr.Discard())
	r.OK(err)
	p := &Pass{Pass: &pass.Pass{
		Controller: Controller, FieldManager: Controller, Found: k.Source.Peek(object.KeyOf(obj)),
		Client: r.Client, Events: recorder, Attempt: 1, Tracing: true,
	}}
	if p.Found == nil {
		r.t.Fatalf("%s is not cached", obj.GetName())
	}
	p.AsOwner = &children.Owner{Kind: k, Pass: p.Pass, Finalizers: children.Finalizers{Controller: Controller}}
	p.Owner, p.Subscriber = owner{p.AsOwner}, cache.NewSubscriber(func(cache.Notice) { p.Woken.Store(true) })
	p.Ctx = p.ForReconciler(r.t.Context())
	return p
}

// owner is the [pass.Owner] of a pass that does not save its status at the end.
type owner struct{ *children.Owner }

func (owner) StatusSaved(object.Object, map[string]any, map[string]any) error { return nil }

// OK ends the test unless err is nil.
func (r *Rig) OK(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Equal fails the test unless got is deeply equal to want.
func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// Says fails the test unless err has the given text in it or, if that is empty, is nil.
func Says(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %s", err, cmp.Or(text, "none"))
	}
}
