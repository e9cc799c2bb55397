package ktest

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
	"github.com/evenkeel-dev/evenkeel/testing/internal/endstate"
	"github.com/evenkeel-dev/evenkeel/testing/internal/standin"
)

// Option configures a test.
type Option func(*settings)

type settings struct {
	crds        []string
	types       []func(*runtime.Scheme) error
	resources   []apiserver.Resource
	admit       func(context.Context, apiserver.Change) error
	accepted    []apiserver.Gap
	plane       *controlplane.Shared
	manager     controller.Options
	standIns    []standin.Role
	podsTake    time.Duration
	retries     int
	skipped     map[Check]bool
	permissions *Rights

	except       []Fault
	ignored      map[endstate.Field]bool
	combinations int
	seed         uint64
}

func newSettings(opts []Option) settings {
	s := settings{retries: 10, combinations: 20, seed: 1, skipped: map[Check]bool{}}
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

// CRDs installs the CustomResourceDefinitions in YAML or JSON files and folders.
// A watched Go type with no CRD is served too, with no schema: namespaced, and
// under a guessed plural.
func CRDs(paths ...string) Option {
	return func(s *settings) { s.crds = append(s.crds, paths...) }
}

// Types makes Go types known that have no CRD, and that the test uses before a
// controller has watched them.
func Types(addToScheme ...func(*runtime.Scheme) error) Option {
	return func(s *settings) { s.types = append(s.types, addToScheme...) }
}

// Resource corrects the guessed plural or scope of a kind that has no CRD.
func Resource(r apiserver.Resource) Option {
	return func(s *settings) { s.resources = append(s.resources, r) }
}

// Admit adds admission, as [apiserver.Options] describes it.
func Admit(admit func(context.Context, apiserver.Change) error) Option {
	return func(s *settings) { s.admit = admit }
}

// Accept says that the test knows of these gaps in the in-memory server. Without it,
// a serious [apiserver.Notice] fails the test, and any other is printed.
func Accept(gaps ...apiserver.Gap) Option {
	return func(s *settings) { s.accepted = append(s.accepted, gaps...) }
}

// Retries sets how often settling retries each failing object. With 0, only
// [Env.Advance] runs through backoffs.
func Retries(n int) Option { return func(s *settings) { s.retries = n } }

// ManagerOptions sets the options of the Manager. Logs go to [Env.Logs] unless
// they name a Logger.
func ManagerOptions(opts controller.Options) Option {
	return func(s *settings) { s.manager = opts }
}

// Without turns checks off.
func Without(checks ...Check) Option {
	return func(s *settings) {
		for _, check := range checks {
			s.skipped[check] = true
		}
	}
}

// OnCluster runs the test on a real API server, in a namespace of its own. If
// plane is nil, it changes nothing.
//
// There, settled means that the caches have reached the server's resourceVersions
// and the queues are idle. Controllers reconcile only the test's own objects,
// though their reads see those of other tests. A test skips when it needs what
// only the in-memory server has: virtual time, [Env.Invariant], [Admit], or a type
// with no CRD. Goroutine leaks are not checked.
//
// What the test and its controllers create is removed afterwards, finalizers or not,
// so that the test can run again on the same server.
func OnCluster(plane *controlplane.Shared) Option { return func(s *settings) { s.plane = plane } }
