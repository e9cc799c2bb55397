package controller_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

func TestReplicasShareThePassesAndTheCachesForNoExtraWrite(t *testing.T) {
	onBothSites(t, func(s *site) {
		const n = 60
		f := s.fleet(6)
		f.grow(3)
		f.createMany(n)
		f.awaitAll(n, 1)
		writes := 0
		for _, m := range f.members {
			own := 0
			for i := range n {
				name := fmt.Sprint("w", i)
				mine := slices.Contains(m.held(), f.shardOf(name))
				equal(s, "passes of "+m.name+" over "+name, f.passes.count(m.name, name+";") > 0, mine)
				if mine {
					own++
				}
			}
			f.await("the caches to hold just their share", func() bool { return m.cached("Widget") == own && m.cached("ConfigMap") == own })
			equal(s, "the server filters", m.requests.count("/widgets?", "watch=true", "notin") > 0 && m.requests.count("/configmaps?", "watch=true", "notin") > 0, true)
			equal(s, "reads by name", m.requests.count("GET", "/widgets/")+m.requests.count("GET", "/configmaps/"), 0)
			writes += len(m.writes())
		}
		equal(s, "writes", writes, 3*n) // The label goes with the finalizer.

		value := f.layout().Value(f.shardOf("w0"))
		equal(s, "the object's labels", fmt.Sprint(f.get("w0").Labels), fmt.Sprint(map[string]string{shardLabel: value}))
		// The reconciler copies its object's labels, and must not have seen that one.
		equal(s, "the child's labels", fmt.Sprint(f.child("w0").Labels), fmt.Sprint(map[string]string{ownerShardLabel: value}))
	})
}

func TestWithNoFinalizerTheLabelCostsOneWriteAndAHandoverNone(t *testing.T) {
	onFleet(t, 4, func(f *fleet) {
		f.config = Config{}
		first := f.grow(1)
		f.createMany(20)
		f.awaitAll(20, 1)
		equal(f, "writes", len(first.writes()), 3*20)
		second := f.grow(1)
		elapse(time.Minute)
		equal(f, "writes after a handover", len(first.writes())+len(second.writes()), 3*20)
		equal(f, "objects in both caches", first.cached("Widget")+second.cached("Widget"), 20)
	})
}

func TestAJoinOrALeaveMovesOnlyWhatItMust(t *testing.T) {
	onFleet(t, 12, func(f *fleet) {
		f.grow(3)
		given := func() (n int) {
			for _, m := range f.members {
				n += m.logs.count("Gave up a shard")
			}
			return n
		}
		elapse(time.Minute)
		before := given()
		f.grow(1)
		elapse(time.Minute)
		equal(f, "shards moved by a join", given()-before, 3)

		began := time.Now()
		noError(f, f.members[0].stop())
		f.awaitBalance()
		if took := time.Since(began); took > time.Second {
			f.Errorf("the handover waited for %v of virtual time", took)
		}
		elapse(time.Minute)
		equal(f, "shards moved by both", given()-before, 6)
	})
}

func TestAHandoverWaitsForTheRunningPassAndHoldsUpNoOtherShard(t *testing.T) {
	onFleet(t, 4, func(f *fleet) {
		other := f.grow(2)
		leaving := f.members[0]
		slow := f.nameOn(leaving, "slow")
		f.during = func(ctx context.Context, m *member, _ *Widget) error {
			if m == leaving {
				time.Sleep(10 * time.Second)
			}
			return ctx.Err()
		}
		f.create(slow)
		elapse(time.Second)
		leaving.cancel()
		elapse(2 * time.Second)
		equal(f, "shards of the other meanwhile", len(other.held()), 3)
		equal(f, "its passes meanwhile", f.passes.count(other.name), 0)
		noError(f, leaving.wait())
		equal(f, "the saved size", f.get(slow).Status.Size, 1)
		f.awaitBalance()
		elapse(time.Second)
		equal(f, "its passes and writes afterwards", fmt.Sprint(f.passes.count(other.name), other.writes()), "1 []")
	})
}

func TestANewHolderCatchesUpBeforeItActs(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		// A kind that is only read stays whole, so no new list brings it up to date.
		var stale atomic.Bool
		gizmos := map[*member]*controller.Kind[*widget.Gizmo]{}
		for range 2 {
			m := f.prepare()
			gizmos[m] = controller.Watch[*widget.Gizmo](m.Manager, widget.AddToScheme)
			m.lagsOnly = "/gizmos"
			m.launch()
			f.awaitBalance()
		}
		heir, leaving := f.members[0], f.members[1] // The heir leads already, so only the shard makes it catch up.
		name := f.nameOn(leaving, "w")
		f.during = func(ctx context.Context, m *member, _ *Widget) error {
			_, err := gizmos[m].Get(ctx, "", "g")
			stale.CompareAndSwap(false, err != nil)
			return err
		}
		catchUp := heir.lag()
		_, err := f.dynamic.Resource(widget.GroupVersion.WithResource("gizmos")).Create(f.Context(), bareObject("Gizmo", "g"), metav1.CreateOptions{})
		noError(f, err)
		elapse(time.Second)
		f.create(name)
		f.awaitSize(name, 1)
		noError(f, leaving.stop())
		elapse(5 * time.Second)
		equal(f, "passes behind a lagging watch", f.passes.count(heir.name), 0)
		catchUp()
		f.awaitBalance()
		elapse(time.Second)
		equal(f, "passes, writes and staleness", fmt.Sprint(f.passes.count(heir.name), heir.writes(), stale.Load()), "1 [] false")
		equal(f, "Gizmos in the cache", heir.requests.count("/gizmos", "notin"), 0)
	})
}

func TestTheShardsOfADeadReplicaMoveAfterOneLeaseDuration(t *testing.T) {
	onFleet(t, 4, func(f *fleet) {
		survivor := f.grow(2)
		dead := f.members[0]
		name := f.nameOn(dead, "w")
		dead.crash()
		f.create(name)
		elapse(12 * time.Second)
		equal(f, "shards before the Leases expire", len(survivor.held()), 2)
		elapse(5 * time.Second)
		equal(f, "the size afterwards", f.get(name).Status.Size, 1)
		equal(f, "Leases of replicas", len(f.leases("-replica-")), 1)
	})
}

func (f *fleet) leases(part string) (names []string) {
	f.Helper()
	list, err := f.dynamic.Resource(coordinationv1.SchemeGroupVersion.WithResource("leases")).Namespace(f.namespace).List(f.Context(), metav1.ListOptions{})
	noError(f, err)
	for _, lease := range list.Items {
		if strings.Contains(lease.GetName(), part) {
			names = append(names, lease.GetName())
		}
	}
	return names
}

func TestPromise15HoldsForEachShard(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		m := f.grow(1)
		var names [2]string
		for i := 0; names[0] == "" || names[1] == ""; i++ {
			names[f.shardOf(fmt.Sprint("w", i))] = fmt.Sprint("w", i)
		}
		var late notebook
		f.during = func(ctx context.Context, m *member, w *Widget) error {
			if w.Spec.Size == 1 && late.count(w.Name) == 0 {
				term, _ := m.Term(ctx)
				time.Sleep(11 * time.Second)
				_, err := m.maps.Create(context.WithoutCancel(ctx), configMap("late-"+w.Name), controller.Unowned)
				_, lasts := m.Term(ctx)
				late.add(w.Name, term.Number(), lasts, errors.Is(err, controller.ErrNotLeader))
			}
			return nil
		}
		m.suffer(mishap(unreachable).at("lease-shard-0"))
		f.create(names[:]...)
		elapse(12 * time.Second)
		equal(f, "the pass that lost its shard", fmt.Sprint(late.with(names[0]+" ")), "["+names[0]+" 1 false true]")
		equal(f, "the other", fmt.Sprint(late.with(names[1]+" ")), "["+names[1]+" 1 true false]")
		m.mend()
		f.awaitSize(names[0], 1)
		equal(f, "the process runs on", m.running(), true)
	})
}

func TestAShardsTermEndsWithTheLeasesThatItLiesWithin(t *testing.T) {
	for _, lease := range []string{`/leases/lease$`, `-replica-`} {
		onFleet(t, 2, func(f *fleet) {
			m := f.grow(1)
			var late notebook
			f.during = func(ctx context.Context, m *member, _ *Widget) error {
				if late.count() == 0 {
					<-ctx.Done()
					_, lasts := m.Term(ctx)
					_, err := m.maps.Create(context.WithoutCancel(ctx), configMap("late"), controller.Unowned)
					late.add(lasts, errors.Is(err, controller.ErrNotLeader))
				}
				return nil
			}
			cutOff := regexp.MustCompile(lease)
			m.suffer(func(req *http.Request) (*http.Response, error) {
				if cutOff.MatchString(req.URL.Path) {
					return unreachable(req)
				}
				return nil, nil
			})
			f.create("w")
			elapse(12 * time.Second)
			equal(f, "without "+lease+", the term lasts and the write is refused", late.String(), "false true")
			m.mend()
			f.awaitSize("w", 1)
		})
	}
}

func TestAReplicaThatIsCutOffStopsAndJoinsAgain(t *testing.T) {
	onFleet(t, 4, func(f *fleet) {
		other := f.grow(2)
		cut := f.members[0]
		cut.suffer(unreachable)
		elapse(10 * time.Second)
		equal(f, "its shards, and the other's", fmt.Sprint(len(cut.held()), len(other.held())), "0 2")
		elapse(time.Minute)
		equal(f, "the other's later", len(other.held()), 4)
		cut.mend()
		f.awaitBalance()
	})
}

func TestWorkersIsALimitForAllShardsTogether(t *testing.T) {
	onFleet(t, 8, func(f *fleet) {
		var now, most atomic.Int32
		f.config.Workers = 3
		f.during = func(context.Context, *member, *Widget) error {
			if n := now.Add(1); n > most.Load() {
				most.Store(n)
			}
			time.Sleep(time.Second)
			now.Add(-1)
			return nil
		}
		f.createMany(30)
		f.grow(1)
		f.awaitAll(30, 1)
		equal(f, "the most passes at once", most.Load(), 3)
	})
}

func TestWhatOptsOutRunsOnOneLeaderAndSeesEverything(t *testing.T) {
	onFleet(t, 4, func(f *fleet) {
		var work notebook
		for range 2 {
			m := f.prepare()
			m.control("whole", Config{Unsharded: true}, noting(&work, m.name+" pass "))
			_, err := controller.New(m.Manager, controller.Config[*metav1.PartialObjectMetadata]{
				Name: "singleton", For: controller.Singleton(m.Manager),
				Reconciler: reconcile.Func[*metav1.PartialObjectMetadata](func(context.Context, *metav1.PartialObjectMetadata) error {
					work.add(m.name, "singleton")
					return nil
				}),
			})
			noError(f, err)
			noError(f, m.AddTask(controller.Task{Name: "task", Run: func(context.Context) error {
				work.add(m.name, "task")
				return nil
			}}))
			m.launch()
		}
		f.awaitBalance()
		f.createMany(10)
		f.awaitAll(10, 1)
		first, second := f.members[0], f.members[1]
		if second.leads() {
			first, second = second, first
		}
		didAll := func(m *member) bool {
			for i := range 10 {
				if work.count(m.name, fmt.Sprint("pass w", i)) == 0 {
					return false
				}
			}
			return work.count(m.name, "task") == 1 && work.count(m.name, "singleton") == 1
		}
		equal(f, "the leader did all, and the other nothing", fmt.Sprint(didAll(first), work.count(second.name)), "true 0")
		equal(f, "both have sharded passes", f.passes.count(first.name) > 0 && f.passes.count(second.name) > 0, true)
		noError(f, first.stop())
		elapse(time.Second)
		equal(f, "the next leader did all", didAll(second), true)
	})
}

func TestOfTwoLayoutsOneWaitsAndSaysWhy(t *testing.T) {
	type layout struct {
		shards      int
		byNamespace bool
	}
	for _, c := range []struct {
		from, to layout
		reason   string
	}{
		{layout{}, layout{shards: 4}, "a leader with no shards, r0_"},
		{layout{shards: 4}, layout{}, "the replicas with 4 shards"},
		{layout{shards: 4}, layout{shards: 6}, "the objects are with the replicas with 4 shards and this replica has 6 shards"},
		{layout{shards: 4}, layout{4, true}, "this replica has 4 shards by namespace"},
	} {
		t.Run(fmt.Sprint(c.from, c.to), func(t *testing.T) {
			onFleet(t, 0, func(f *fleet) {
				add := func(l layout) *member {
					f.options.Shards, f.options.ShardByNamespace = l.shards, l.byNamespace
					m := f.prepare().launch()
					elapse(time.Minute)
					return m
				}
				old := []*member{add(c.from), add(c.from)}
				f.createMany(12)
				f.awaitAll(12, 1)
				// A rolling update: a new replica comes, and an old one goes.
				for i, leaving := range []*member{old[1], old[0]} {
					fresh := add(c.to)
					f.resize("w0", 2+i)
					f.awaitSize("w0", 2+i)
					equal(f, "passes and writes of the new ones", f.passes.count("r2 ")+f.passes.count("r3 ")+len(fresh.writes()), 0)
					equal(f, "it says why", fresh.logs.count(c.reason) > 0, true)
					noError(f, leaving.stop())
				}
				for i := range 12 {
					f.resize(fmt.Sprint("w", i), 9)
				}
				elapse(5 * time.Second) // No Lease has to expire.
				for i := range 12 {
					name := fmt.Sprint("w", i)
					equal(f, "the size of "+name, f.get(name).Status.Size, 9)
					want := map[string]string(nil)
					if c.to.shards > 0 {
						want = map[string]string{ownerShardLabel: f.layout().Value(f.shardOf(name))}
					}
					equal(f, "its child's labels", fmt.Sprint(f.child(name).Labels), fmt.Sprint(want))
				}
			})
		})
	}
}

func TestAShardIsNotReleasedUnderAPassThatIgnoresTheStop(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		other := f.grow(2)
		stuck, release := f.members[0], make(chan struct{})
		defer close(release)
		f.during = func(_ context.Context, m *member, _ *Widget) error {
			if m == stuck {
				<-release
			}
			return nil
		}
		name := f.nameOn(stuck, "w")
		f.create(name)
		elapse(time.Second)
		wantError(f, stuck.stop(), "ignores its context", name)
		elapse(12 * time.Second) // Its last renewal is at most two seconds older.
		equal(f, "shards of the other", len(other.held()), 1)
		f.awaitSize(name, 1)
	})
}

func TestAControllerComesAndGoesOnEveryHeldShard(t *testing.T) {
	onFleet(t, 4, func(f *fleet) {
		m := f.grow(1)
		f.createMany(10)
		f.awaitAll(10, 1)
		var late notebook
		c := m.control("late", Config{StartAfter: []string{"widget"}}, noting(&late, ""))
		elapse(time.Second)
		c.Enqueue(f.namespace, "w3")
		elapse(time.Second)
		noError(f, c.Remove(f.Context()))
		f.resize("w3", 2)
		f.awaitSize("w3", 2)
		equal(f, "passes, and those over w3", fmt.Sprint(late.count(), late.count("w3")), "11 2")
	})
}

func TestEventsComeFromEveryReplica(t *testing.T) {
	onFleet(t, 4, func(f *fleet) {
		f.during = func(ctx context.Context, _ *member, _ *Widget) error {
			reconcile.Event(ctx, "Seen", "seen")
			return nil
		}
		f.grow(2)
		f.createMany(10)
		elapse(time.Second)
		events, err := f.core.Events(f.namespace).List(f.Context(), metav1.ListOptions{})
		noError(f, err)
		equal(f, "Events", len(events.Items), 10)
	})
}

func TestMissingRightsOnLeasesAreNamed(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		onFleet(t, 2, func(f *fleet) {
			m := f.prepare()
			m.suffer(func(req *http.Request) (*http.Response, error) {
				if req.Method != method || !strings.HasSuffix(req.URL.Path, "/leases") {
					return nil, nil
				}
				return refusing(http.StatusForbidden, "not allowed")(req)
			})
			m.launch()
			elapse(30 * time.Second)
			equal(f, "errors logged", m.logs.count(`"error"=`, "not allowed") > 0 && m.logs.count(`"error"=`) < 5, true)
			equal(f, "the whole rule is named", m.logs.count("create, update, patch, delete", "no resourceNames") > 0, true)
			equal(f, "joined", m.inner().Group().Status().Joined, false)
			wantError(f, m.inner().Group().Status().Err, "ease", "not allowed")
			m.mend()
			f.awaitBalance()
		})
	}
}

func TestShardsThatCannotWorkAreRefused(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		election := f.options.LeaderElection
		for want, options := range map[string]controller.Options{
			"needs LeaderElection": {Shards: 2},
			"needs Shards":         {ShardByNamespace: true, LeaderElection: election},
			"from 1 to 256":        {Shards: -1, LeaderElection: election},
			"needs a Namespace":    {Shards: 2, LeaderElection: &leader.Options{Name: "a"}},
		} {
			_, err := controller.NewManager(f.site.config, options)
			wantError(f, err, want)
		}
		m := f.prepare()
		_, err := controller.New(m.Manager, Config{Name: "b", For: m.widgets, Reconciler: reconcile.Func[*Widget](nothing), Unsharded: true, StartAfter: []string{"widget"}})
		wantError(f, err, "only one of the two is sharded")
	})
}
