package leader_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"go.uber.org/goleak"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	leaseclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/elect"
	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

var plane controlplane.Shared

func TestMain(m *testing.M) { goleak.VerifyTestMain(plane.StopAfter(m)) }

const leaseName = "lock"

// cluster is a server, real or in memory, with one Lease to compete for.
type cluster struct {
	*testing.T
	config  *rest.Config
	options leader.Options
	leases  leaseclient.LeaseInterface
}

func newCluster(t *testing.T, config *rest.Config, options leader.Options) *cluster {
	options.Name = leaseName
	return &cluster{t, config, options, leaseclient.NewForConfigOrDie(config).Leases(options.Namespace)}
}

// inMemory runs test on virtual time, with the default settings.
func inMemory(t *testing.T, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		server := apiserver.New(apiserver.Options{})
		t.Cleanup(server.Close)
		test(newCluster(t, server.Config(), leader.Options{Namespace: "default"}))
	})
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) lease() *coordinationv1.Lease {
	c.Helper()
	lease, err := c.leases.Get(c.Context(), leaseName, metav1.GetOptions{})
	c.must(err)
	return lease
}

func (c *cluster) holder() string { return *c.lease().Spec.HolderIdentity }

func (c *cluster) deleteLease() {
	c.Helper()
	c.must(c.leases.Delete(c.Context(), leaseName, metav1.DeleteOptions{}))
}

// replica is a running elector.
type replica struct {
	*leader.Elector
	link
	c     *cluster
	work  func(context.Context, *leader.Term) error
	terms chan *leader.Term
	stop  context.CancelFunc
	done  chan struct{}
	err   error
	// shares is the identity of its group, if it holds the Lease with others.
	shares string

	logMu sync.Mutex
	log   []string
}

// start runs an elector whose work, unless setup says otherwise, waits for its context.
func (c *cluster) start(setup ...func(*replica)) *replica {
	c.Helper()
	r := &replica{c: c, terms: make(chan *leader.Term, 100), done: make(chan struct{})}
	r.work = func(ctx context.Context, _ *leader.Term) error { <-ctx.Done(); return nil }
	for _, f := range setup {
		f(r)
	}
	config, options := rest.CopyConfig(c.config), c.options
	config.Wrap(r.wrap)
	options.Logger = funcr.New(func(_, line string) {
		r.logMu.Lock()
		defer r.logMu.Unlock()
		r.log = append(r.log, line)
	}, funcr.Options{})
	var err error
	r.Elector, err = leader.New(config, options)
	c.must(err)
	if r.shares != "" {
		(*elect.Elector)(r.Elector).Share(r.shares)
	}
	ctx, stop := context.WithCancel(c.Context())
	r.stop = stop
	go func() {
		defer close(r.done)
		r.err = r.Run(ctx, func(ctx context.Context, term *leader.Term) error {
			r.terms <- term
			return r.work(ctx, term)
		})
	}()
	c.Cleanup(func() { <-r.done })
	return r
}

func (r *replica) leads() *leader.Term { r.c.Helper(); return receive(r.c, r.terms) }

func (r *replica) exit() error {
	r.c.Helper()
	r.stop()
	receive(r.c, r.done)
	return r.err
}

// logged returns the lines of the log that contain text.
func (r *replica) logged(text string) (lines []string) {
	r.logMu.Lock()
	defer r.logMu.Unlock()
	for _, line := range r.log {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

func receive[T any](c *cluster, from <-chan T) T {
	c.Helper()
	select {
	case v := <-from:
		return v
	case <-time.After(time.Minute):
		c.Fatal("nothing happened for a minute")
		panic("unreachable")
	}
}

// fault stands between an elector and its server.
type fault func(*http.Request, http.RoundTripper) (*http.Response, error)

// link applies the fault that is set when a request is sent.
type link struct {
	mu    sync.Mutex
	fault fault
}

func (l *link) set(f fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault = f
}

func (l *link) wrap(server http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		l.mu.Lock()
		f := l.fault
		l.mu.Unlock()
		if f == nil {
			return server.RoundTrip(r)
		}
		return f(r, server)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func hang(r *http.Request, _ http.RoundTripper) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

// loseAnswer delivers a request, and hangs.
func loseAnswer(r *http.Request, server http.RoundTripper) (*http.Response, error) {
	if response, err := server.RoundTrip(r); err == nil {
		response.Body.Close()
	}
	return hang(r, server)
}

// only applies f to the requests that match.
func only(match func(*http.Request) bool, f fault) fault {
	return func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if match(r) {
			return f(r, server)
		}
		return server.RoundTrip(r)
	}
}

func isWatch(r *http.Request) bool { return r.URL.Query().Has("watch") }
func isWrite(r *http.Request) bool { return r.Method != http.MethodGet }

func with(f fault) func(*replica) { return func(r *replica) { r.set(f) } }

func doing(work func(context.Context, *leader.Term) error) func(*replica) {
	return func(r *replica) { r.work = work }
}
