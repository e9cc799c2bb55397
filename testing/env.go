package ktest

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/internal/wire"
)

// The user agents tell the test's writes from the controllers'.
const (
	testAgent       = "ktest"
	controllerAgent = "controller-under-test"
)

// Env is one test's cluster and controllers.
type Env struct {
	t        testing.TB
	ctx      context.Context
	cancel   context.CancelFunc
	settings settings
	began    time.Time

	server    *apiserver.Server // nil on a real cluster
	cluster   *cluster          // nil in memory
	config    *rest.Config
	dynamic   dynamic.Interface
	namespace string
	types     catalog
	wire      *wire.Wire

	setups   []func(*controller.Manager) error
	programs []func(context.Context, *rest.Config) error
	process  *process
	// standby is a second replica, in a run that changes the leader.
	standby *process
	trial   *trial
	// unsettled counts the calls of Together under way.
	unsettled int
	// progress gets a token whenever a controller has done something.
	progress chan struct{}

	// mu guards what the controllers' goroutines touch.
	mu         sync.Mutex
	namespaces map[string]bool
	history    history
	faults     []*fault
	watchdog   watchdog
	stored     stored
	invariants []func(Snapshot) error
	// unseen holds, by name, what has changed since the stand-ins last looked.
	unseen map[schema.GroupVersionKind]map[string]*unstructured.Unstructured
}

func newEnv(t testing.TB, s settings) *Env {
	e := &Env{t: t, settings: s, began: time.Now(), progress: make(chan struct{}, 1), namespaces: map[string]bool{}}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.wire = &wire.Wire{Judge: e.judge, Done: e.requestDone, Generated: e.nameGenerated}
	e.stored = newStored()
	e.unseen = map[schema.GroupVersionKind]map[string]*unstructured.Unstructured{}
	e.watchdog.reset()
	return e
}

func (e *Env) open() {
	e.t.Helper()
	if e.settings.plane != nil {
		e.openCluster()
	} else {
		e.server = apiserver.New(apiserver.Options{Admit: e.settings.admit, Observe: func(c apiserver.Change) {
			e.changed(c.Before, c.After, c.UserAgent == controllerAgent)
			e.showStandIns(c)
			e.mirror(c)
		}})
		e.config, e.namespace = e.server.Config(), "default"
		e.installCRDs()
		for _, r := range e.settings.resources {
			e.must(e.server.Register(r))
		}
	}
	e.config.UserAgent, e.config.WarningHandler = testAgent, rest.NoWarnings{}
	e.namespaces[e.namespace] = true
	var err error
	e.dynamic, err = dynamic.NewForConfig(e.config)
	e.must(err)
	for _, addToScheme := range e.settings.types {
		e.must(e.types.add(addToScheme))
	}
}

func (e *Env) close() {
	e.t.Helper()
	if e.trial != nil {
		e.trial.catcher.unmute()
	}
	e.stop()
	if e.cluster != nil {
		e.cluster.tidy(e)
	}
	e.cancel()
	if e.server != nil {
		e.server.Close()
	}
	e.reportFindings()
	switch {
	case e.trial != nil && e.trial.clean != nil:
		e.endStory()
	case e.t.Failed():
		e.t.Log(e.timeline())
	}
}

func (e *Env) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("ktest: %v", err)
	}
}

// needsMemory skips a test that cannot run on a real cluster.
func (e *Env) needsMemory(what string) {
	e.t.Helper()
	if e.server == nil {
		e.t.Skipf("ktest: %s needs the in-memory server", what)
	}
}

// Namespace is where helpers put and look for objects that name no other.
func (e *Env) Namespace() string { return e.namespace }

// Context ends when the test does.
func (e *Env) Context() context.Context { return e.ctx }

// Config returns a client configuration for the test's own requests, which are
// neither recorded nor made to fail. Call [Env.Settle] after writing with it.
func (e *Env) Config() *rest.Config {
	config := rest.CopyConfig(e.config)
	if e.trial != nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return ownRequests{e, next} })
	}
	return config
}

// Clientset returns a client made from [Env.Config].
func (e *Env) Clientset() kubernetes.Interface { return kubernetes.NewForConfigOrDie(e.Config()) }

// Dynamic returns a client made from [Env.Config].
func (e *Env) Dynamic() dynamic.Interface { return dynamic.NewForConfigOrDie(e.Config()) }

// controllerConfig is for the code under test. p is nil if the fixture did not start that.
func (e *Env) controllerConfig(p *process) *rest.Config {
	config := rest.CopyConfig(e.config)
	config.UserAgent, config.WarningHandlerWithContext = controllerAgent, warnings{e}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		if e.trial == nil {
			return e.wire.Wrap(next)
		}
		return lifeline{e, p, e.wire.Wrap(next), next}
	})
	return config
}

func (e *Env) signal() {
	select {
	case e.progress <- struct{}{}:
	default:
	}
}
