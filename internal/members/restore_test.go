package members

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	leaseclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// site is a server that can be replaced by one with lower resourceVersions.
type site struct {
	*testing.T
	server atomic.Pointer[apiserver.Server]
	leases leaseclient.LeaseInterface

	mu sync.Mutex
	// tenures has the latest tenure of each shard.
	tenures map[int]*Tenure
}

// link is the network between a replica and the site.
type link struct {
	site *site
	cut  atomic.Bool
}

func (l *link) RoundTrip(r *http.Request) (*http.Response, error) {
	if l.cut.Load() {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return l.site.server.Load().RoundTrip(r)
}

func (l *link) config() *rest.Config {
	return &rest.Config{Host: "http://apiserver.invalid", Transport: l, QPS: -1}
}

func onSite(t *testing.T, body func(*site)) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{T: t, tenures: map[int]*Tenure{}}
		s.server.Store(apiserver.New(apiserver.Options{}))
		t.Cleanup(func() { s.server.Load().Close() })
		s.leases = leaseclient.NewForConfigOrDie((&link{site: s}).config()).Leases("default")
		body(s)
	})
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) backUp() []coordinationv1.Lease {
	list, err := s.leases.List(s.Context(), metav1.ListOptions{})
	s.must(err)
	return list.Items
}

func (s *site) restore(backup []coordinationv1.Lease) {
	restored := apiserver.New(apiserver.Options{})
	for _, lease := range backup {
		lease.ObjectMeta = metav1.ObjectMeta{Name: lease.Name}
		_, err := leaseclient.NewForConfigOrDie(restored.Config()).Leases("default").Create(s.Context(), &lease, metav1.CreateOptions{})
		s.must(err)
	}
	s.server.Swap(restored).Close()
}

func (s *site) group() (*Group, *link) {
	layout, err := shard.NewLayout("app", 4, false)
	s.must(err)
	l := &link{site: s}
	g, err := New(l.config(), leader.Options{Namespace: "default", Name: "app", Logger: logr.Discard()}, layout)
	s.must(err)
	return g, l
}

// follow returns a Group that only watches the Leases.
func (s *site) follow() *Group {
	g, _ := s.group()
	s.Cleanup(g.leases.start(s.Context()))
	<-g.leases.synced()
	return g
}

// join runs a replica, and fails the test if it takes a shard within another's tenure.
func (s *site) join() (held *atomic.Int32, l *link) {
	g, l := s.group()
	held = new(atomic.Int32)
	var running sync.WaitGroup
	s.Cleanup(running.Wait)
	running.Go(func() {
		g.Run(s.Context(), Work{
			Lead: func(halt context.Context, _ *Tenure) error { <-halt.Done(); return nil },
			Hold: func(halt context.Context, i int, tenure *Tenure) error {
				s.mu.Lock()
				if last := s.tenures[i]; last != nil && last.Check() == nil {
					s.Errorf("shard %d has two holders", i)
				}
				s.tenures[i] = tenure
				s.mu.Unlock()
				held.Add(1)
				defer held.Add(-1)
				<-halt.Done()
				return nil
			},
		})
	})
	return held, l
}

func heldBy(name, holder string) coordinationv1.Lease {
	return coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NowMicro())},
	}
}

func TestALiveLeaseIsNotFreedForHavingTheResourceVersionOfASilentOne(t *testing.T) {
	onSite(t, func(s *site) {
		s.restore([]coordinationv1.Lease{heldBy("app-shard-0", "a")})
		g := s.follow()
		before := g.leases.snapshot()["app-shard-0"]
		time.Sleep(time.Minute)
		s.restore([]coordinationv1.Lease{heldBy("app-shard-0", "a")})
		(&replica{Group: g}).freeIfExpired(s.Context(), before)
		if after := s.backUp()[0]; *after.Spec.HolderIdentity != "a" || after.ResourceVersion != before.resourceVersion {
			t.Errorf("the Lease at resourceVersion %s has become %+v", before.resourceVersion, after)
		}
	})
}

func TestANewElectorWaitsOutTheHolderThatARestoreHasHidden(t *testing.T) {
	for name, goBack := range map[string]func(*site){
		"restored as released": func(s *site) { s.restore([]coordinationv1.Lease{heldBy("app-shard-0", "")}) },
		"deleted":              func(s *site) { s.must(s.leases.Delete(s.Context(), "app-shard-0", metav1.DeleteOptions{})) },
	} {
		for _, pause := range []time.Duration{0, 5 * time.Second} {
			onSite(t, func(s *site) {
				s.restore([]coordinationv1.Lease{heldBy("filler", ""), heldBy("app-shard-0", "a")})
				g, start := s.follow(), time.Now()
				goBack(s)
				time.Sleep(pause)
				s.must(g.elector("app-shard-0", "b", false).Run(s.Context(), func(context.Context, *leader.Term) error { return nil }))
				if took := time.Since(start); took < 15*time.Second {
					t.Errorf("%s: an elector that started after %v led after %v", name, pause, took)
				}
			})
		}
	}
}

func TestReplicasShareAgainAndTakeOverAfterARestore(t *testing.T) {
	for _, outage := range []time.Duration{0, time.Minute} {
		onSite(t, func(s *site) {
			first, firstLink := s.join()
			time.Sleep(time.Minute)
			backup := s.backUp()
			second, secondLink := s.join()
			time.Sleep(4 * time.Minute)

			firstLink.cut.Store(true)
			secondLink.cut.Store(true)
			s.restore(backup)
			time.Sleep(outage)
			firstLink.cut.Store(false)
			secondLink.cut.Store(false)
			time.Sleep(time.Minute)
			if first.Load() != 2 || second.Load() != 2 {
				t.Errorf("after an outage of %v, the replicas hold %d and %d shards", outage, first.Load(), second.Load())
			}
			firstLink.cut.Store(true)
			time.Sleep(30 * time.Second)
			if second.Load() != 4 {
				t.Errorf("after an outage of %v, the survivor holds %d shards", outage, second.Load())
			}
		})
	}
}
