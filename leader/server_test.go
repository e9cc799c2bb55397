package leader_test

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	leaseclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/evenkeel-dev/evenkeel/leader"
)

// onRealServer has a Lease that outlasts any stall of a busy machine. A request
// that timed out would be logged, and a term could end.
func onRealServer(t *testing.T) *cluster {
	cp := plane.Get(t)
	t.Parallel()
	return newCluster(t, cp.Config(), leader.Options{
		Namespace: cp.Namespace(t), LeaseDuration: time.Hour, RetryPeriod: 200 * time.Millisecond,
	})
}

// shortenLease is for a test that waits for the Lease's duration to pass.
func (c *cluster) shortenLease() {
	c.options.LeaseDuration, c.options.RenewDeadline = 8*time.Second, 7*time.Second
}

// grant makes later replicas run with these verbs, on this one Lease.
func (c *cluster) grant(verbs ...string) {
	var err error
	c.config, err = plane.Get(c).User(c.Context(), c.options.Namespace, rbacv1.PolicyRule{
		APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, ResourceNames: []string{leaseName}, Verbs: verbs,
	})
	c.must(err)
}

func (c *cluster) eventually(what string, holds func() bool) {
	c.Helper()
	if wait.PollUntilContextTimeout(c.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		c.Fatalf("never saw %s", what)
	}
}

// outlasts returns when holder has renewed for longer than the lease duration.
func (c *cluster) outlasts(holder string) {
	c.Helper()
	until := time.Now().Add(c.options.LeaseDuration + time.Second)
	c.eventually("enough renewals", func() bool {
		spec := c.lease().Spec
		if *spec.HolderIdentity != holder {
			c.Fatalf("%q took the Lease from %q", *spec.HolderIdentity, holder)
		}
		return spec.RenewTime.After(until)
	})
}

// upstream is a running elector of client-go's.
type upstream struct {
	link
	terms chan context.Context
	stop  context.CancelFunc
}

func (c *cluster) startUpstream(release bool) *upstream {
	u := &upstream{terms: make(chan context.Context, 1)}
	config := rest.CopyConfig(c.config)
	config.Wrap(u.wrap)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: c.options.Namespace, Name: leaseName},
			Client:     leaseclient.NewForConfigOrDie(config),
			LockConfig: resourcelock.ResourceLockConfig{Identity: "client-go"},
		},
		LeaseDuration: c.options.LeaseDuration, RenewDeadline: c.options.RenewDeadline, RetryPeriod: c.options.RetryPeriod,
		ReleaseOnCancel: release,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) { u.terms <- ctx },
			OnStoppedLeading: func() {},
		},
	})
	c.must(err)
	ctx, stop := context.WithCancel(c.Context())
	u.stop = stop
	done := make(chan struct{})
	go func() { defer close(done); elector.Run(ctx) }()
	c.Cleanup(func() { <-done })
	return u
}

func TestLeaseIsSharedWithClientGoInBothDirections(t *testing.T) {
	for name, release := range map[string]bool{"released": true, "expired": false} {
		t.Run(name, func(t *testing.T) {
			c := onRealServer(t)
			c.shortenLease()
			old := c.startUpstream(release)
			oldTerm := receive(c, old.terms)
			ours := c.start()
			if release {
				c.outlasts("client-go")
				old.stop()
			} else {
				old.set(hang)
			}
			term := ours.leads()
			if oldTerm.Err() == nil {
				t.Fatal("our term began during client-go's")
			}

			next := c.startUpstream(false)
			if release {
				c.outlasts(ours.Identity())
				ours.stop()
			} else {
				ours.set(hang)
			}
			receive(c, next.terms)
			if term.Check() == nil {
				t.Fatal("client-go's term began during ours")
			}
			if n := int64(*c.lease().Spec.LeaseTransitions); term.Number() != 1 || n != 2 {
				t.Errorf("our term was %d, and client-go's is %d", term.Number(), n)
			}
		})
	}
}

func TestLeastRightsOnOneNameAreEnough(t *testing.T) {
	for name, verbs := range map[string][]string{"watching": {"get", "create", "update", "watch"}, "polling": {"get", "create", "update"}} {
		t.Run(name, func(t *testing.T) {
			c := onRealServer(t)
			c.grant(verbs...)
			a := c.start()
			a.leads()
			b := c.start()
			c.eventually("the holder", func() bool { return b.Status().Holder == a.Identity() })
			c.eventually("the refusal of a watch", func() bool { return len(a.logged("verbs: [watch]")) >= 4-len(verbs) })
			c.must(a.exit())
			b.leads()
			if len(a.logged("Released")) != 1 || len(a.logged("verbs: [watch]")) != 4-len(verbs) || len(a.logged("failing")) > 0 {
				t.Errorf("logged %q", a.logged(""))
			}
		})
	}
}

func TestWatchOnTheRealServerReportsARelease(t *testing.T) {
	c := onRealServer(t)
	a := c.start()
	a.leads()
	c.options.RetryPeriod = 0 // It would poll in minutes.
	c.must(a.exit())
	b := c.start()
	b.leads()
	standby := c.start()
	c.eventually("the holder", func() bool { return standby.Status().Holder == b.Identity() })
	c.must(b.exit())
	standby.leads()
}

func TestMissingRightIsLoggedOnceWithItsRemedy(t *testing.T) {
	for missing, verbs := range map[string][]string{"get": {"create", "update"}, "create": {"get", "update"}, "update": {"get", "create"}} {
		t.Run(missing, func(t *testing.T) {
			c := onRealServer(t)
			c.grant(append(verbs, "watch")...)
			a := c.start()
			c.eventually("five refusals", func() bool {
				requests, err := plane.Get(t).Requests(c.options.Namespace)
				c.must(err)
				refused := 0
				for _, r := range requests {
					if r.Code == 403 {
						refused++
					}
				}
				return refused >= 5
			})
			if len(a.logged("resources: [leases], verbs: ["+missing+"]")) != 1 || a.Status().Err == nil {
				t.Errorf("status %+v, logged %q", a.Status(), a.logged(""))
			}
			c.grant("get", "create", "update", "watch")
			a.leads()
			c.must(a.Status().Err)
		})
	}
}

func TestMissingNamespaceIsNamed(t *testing.T) {
	c := onRealServer(t)
	c.options.Namespace = "absent"
	a := c.start()
	c.eventually("an error", func() bool { return a.Status().Err != nil })
	if err := a.Status().Err.Error(); !strings.Contains(err, "cannot create Lease absent/lock") || !strings.Contains(err, "create that namespace") {
		t.Error(err)
	}
}

func TestLeaderRestoresADeletedLeaseOnTheRealServer(t *testing.T) {
	c := onRealServer(t)
	a := c.start()
	term, uid := a.leads(), c.lease().UID
	c.deleteLease()
	c.eventually("a new Lease", func() bool {
		lease, err := c.leases.Get(t.Context(), leaseName, metav1.GetOptions{})
		return err == nil && lease.UID != uid
	})
	c.must(term.Check())
	// It noticed, so the server refused to let a renewal revive the old Lease.
	if c.holder() != a.Identity() || len(a.logged("was deleted")) != 1 {
		t.Errorf("holder %q, logged %q", c.holder(), a.logged(""))
	}
}

func TestOneOfManyFirstStartsCreatesTheLease(t *testing.T) {
	c := onRealServer(t)
	replicas := []*replica{c.start(), c.start(), c.start(), c.start()}
	terms := 0
	for _, r := range replicas {
		c.eventually("a holder", func() bool { return r.Status().Holder != "" })
		if r.Status().Holder == r.Identity() {
			r.leads()
			terms++
		}
	}
	if terms != 1 {
		t.Errorf("%d terms", terms)
	}
}

// mortalConn discards what is written to it once it is dead.
type mortalConn struct {
	net.Conn
	dead, closed atomic.Bool
}

func (c *mortalConn) Write(p []byte) (int, error) {
	if c.dead.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *mortalConn) Close() error {
	c.closed.Store(true)
	return c.Conn.Close()
}

func TestTermSurvivesADeadConnectionAndRunClosesTheRest(t *testing.T) {
	c := onRealServer(t)
	c.shortenLease()
	conns := make(chan *mortalConn, 100)
	c.config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		mortal := &mortalConn{Conn: conn}
		conns <- mortal
		return mortal, nil
	}
	a := c.start()
	term := a.leads()
	for len(conns) > 0 {
		(<-conns).dead.Store(true)
	}
	c.outlasts(a.Identity())
	c.must(term.Check())
	c.must(a.exit())
	for len(conns) > 0 {
		c.eventually("a connection closed", (<-conns).closed.Load)
	}
}
