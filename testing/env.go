package ktest

import (
	"context"
	"net/http"
	"reflect"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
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

	backend   backend
	config    *rest.Config
	dynamic   dynamic.Interface
	namespace string
	types     catalog
	wire      *wire.Wire
	standIns  standIns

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
	invariants invariants
	advice     []string
}

func newEnv(t testing.TB, s settings) *Env {
	e := &Env{t: t, settings: s, began: time.Now(), progress: make(chan struct{}, 1), namespaces: map[string]bool{}}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.wire = &wire.Wire{Judge: e.judge, Done: e.requestDone, Generated: e.nameGenerated}
	e.stored = newStored()
	e.types = catalog{kinds: map[reflect.Type]schema.GroupVersionKind{}, served: map[schema.GroupVersionKind]servedKind{}}
	e.watchdog = watchdog{seen: map[string]bool{}, retrying: map[passKey]bool{}, hasConditions: map[schema.GroupKind]bool{}}
	e.watchdog.reset()
	if e.backend = (&memory{env: e}); s.plane != nil {
		e.backend = &cluster{env: e}
	}
	return e
}

func (e *Env) open() {
	e.t.Helper()
	e.backend.open()
	e.config.UserAgent, e.config.WarningHandler = testAgent, rest.NoWarnings{}
	e.namespaces[e.namespace] = true
	e.openStandIns()
	var err error
	e.dynamic, err = dynamic.NewForConfig(e.config)
	e.must(err)
	e.types.discovery = discovery.NewDiscoveryClientForConfigOrDie(e.config)
	for _, addToScheme := range e.settings.types {
		e.must(e.types.add(addToScheme))
	}
}

func (e *Env) close() {
	e.t.Helper()
	if e.trial != nil {
		e.trial.recorder.Mute(false)
	}
	e.stop()
	e.cancel()
	e.backend.close()
	e.reportFindings()
	e.reportAdvice()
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

func (e *Env) locked(f func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	f()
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

// signal leaves a token in a channel that has room for one.
func signal(tokens chan<- struct{}) {
	select {
	case tokens <- struct{}{}:
	default:
	}
}
