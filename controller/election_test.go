package controller_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

func (s *site) candidate() *replica {
	s.Helper()
	return s.replica(controller.Options{LeaderElection: &leader.Options{Namespace: s.namespace, Name: "lease"}})
}

func (r *replica) leads() bool {
	_, ok := r.Term(context.Background())
	return ok
}

func (r *replica) lead() {
	r.site.Helper()
	r.start()
	r.site.await("the election", r.leads)
}

// loseLease leaves r cut off from the Lease, and from nothing else.
func (r *replica) loseLease() {
	r.site.Helper()
	r.suffer(mishap(unreachable).at("/leases"))
	r.site.await("the end of the term", func() bool { return !r.leads() })
}

func TestPromise15AStandbyHasWarmCachesButRunsAndWritesNothingEvenAsItStops(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.candidate().lead()
		r := s.candidate()
		var work notebook
		r.control("widget", Config{Finalizer: finalizer.New(finalizerName, nothing)}, noting(&work, ""))
		for name, everyReplica := range map[string]bool{"leader's task": false, "everyone's task": true} {
			noError(s, r.AddTask(controller.Task{Name: name, EveryReplica: everyReplica, Run: func(context.Context) error {
				work.add(name)
				return nil
			}}))
		}
		maps := r.maps()
		r.start()
		s.create("a")
		elapse(time.Minute)
		requests := r.requests.count("widgets")
		_, err := r.widgets().Get(s.Context(), s.namespace, "a")
		noError(s, err)
		equal(s, "requests for a read", r.requests.count("widgets"), requests)
		for _, err := range r.writeBothWays(s.Context(), maps) {
			equal(s, fmt.Sprint(err, " is ErrNotLeader"), errors.Is(err, controller.ErrNotLeader), true)
		}
		noError(s, r.stop())
		equal(s, "work", work.String(), "everyone's task")
		equal(s, "writes", r.requests.count()-r.requests.count("GET"), 0)
	})
}

func TestPromise15TheLeaseIsReleasedOnlyAfterWorkAndEvents(t *testing.T) {
	onMemorySite(t, func(s *site) {
		old, next := s.candidate(), s.candidate()
		old.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			time.Sleep(18 * time.Second) // Longer than the Lease, which must be renewed meanwhile.
			reconcile.Event(ctx, "Done", "done")
			return copySize(ctx, w)
		})
		old.suffer(mishap(func(*http.Request) (*http.Response, error) {
			time.Sleep(time.Second)
			equal(s, "the next leads while an Event is under way", next.leads(), false)
			return nil, nil
		}).at("/events"))
		old.lead()
		next.start()
		s.create("a")
		elapse(0)
		noError(s, old.stop())
		elapse(100 * time.Millisecond)
		equal(s, "size", s.get("a").Status.Size, 1)
		equal(s, "Events", len(s.events()), 1)
		equal(s, "the next leads", next.leads(), true)
	})
}

func TestPromise15APassThatOutlastsTheStopKeepsTheLeaseAndNeverWrites(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		old, next := s.candidate(), s.candidate()
		maps := old.maps()
		old.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			time.Sleep(time.Minute)
			old.writeBothWays(context.Background(), maps)
			return copySize(ctx, w)
		})
		old.lead()
		next.start()
		wantError(s, old.stop(), "Widget default/a")
		elapse(10 * time.Second)
		equal(s, "the next leads early", next.leads(), false)
		elapse(6 * time.Second)
		equal(s, "the next leads once the Lease has expired", next.leads(), true)
		elapse(time.Minute)
		equal(s, "writes", len(old.writes()), 0)
	})
}

func TestPromise15ALostLeaseDropsPassesRefusesTheirWritesAndIsCampaignedForAgain(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r, other := s.candidate(), s.candidate()
		maps := r.maps()
		var passes, tasks atomic.Int32
		r.control("widget", withConditions(), func(ctx context.Context, w *Widget) error {
			if passes.Add(1) == 1 {
				<-ctx.Done()
				equal(s, "the other leads when the pass is cancelled", other.leads(), false)
				for _, err := range r.writeBothWays(context.WithoutCancel(ctx), maps) {
					equal(s, fmt.Sprint(err, " is ErrNotLeader"), errors.Is(err, controller.ErrNotLeader), true)
				}
				reconcile.Event(ctx, "Late", "late")
			}
			return copySize(ctx, w)
		})
		noError(s, r.AddTask(controller.Task{Name: "task", Run: func(ctx context.Context) error {
			tasks.Add(1)
			defer tasks.Add(-1)
			<-ctx.Done()
			return nil
		}}))
		r.lead()
		other.start()
		r.loseLease()
		s.await("the other to lead", other.leads)
		r.mend()
		s.resize("a", 2)
		elapse(time.Minute)
		equal(s, "writes", len(r.writes()), 0)
		equal(s, "passes", passes.Load(), 1)
		equal(s, "tasks running on the standby", tasks.Load(), 0)

		noError(s, other.stop())
		elapse(time.Second)
		equal(s, "size", s.get("a").Status.Size, 2)
		equal(s, "tasks running in the new term", tasks.Load(), 1)
	})
}

func TestPromise15APassFromAnEarlierTermNeitherOverlapsNorWritesInTheNext(t *testing.T) {
	for name, everyReplica := range map[string]bool{"on the leader": false, "on every replica": true} {
		t.Run(name, func(t *testing.T) {
			onMemorySite(t, func(s *site) {
				r, other := s.candidate(), s.candidate()
				maps := r.maps()
				var passes notebook
				resume := make(chan struct{})
				r.control("widget", Config{EveryReplica: everyReplica}, func(ctx context.Context, w *Widget) error {
					if passes.add(w.Name); w.Name == "deaf" && passes.count("deaf") == 1 {
						<-resume
						r.writeBothWays(context.WithoutCancel(ctx), maps)
						w.Status.Note = "from the old term"
						return nil
					}
					return copySize(ctx, w)
				})
				r.lead()
				other.start()
				s.create("deaf")
				r.loseLease()
				s.await("the other to lead", other.leads)
				r.mend()
				noError(s, other.stop())
				s.await("the next term", r.leads)
				s.create("b")
				s.awaitSize("b", 1)
				equal(s, "passes over the locked object", passes.count("deaf"), 1)
				close(resume)
				s.awaitSize("deaf", 1)
				equal(s, "note", s.get("deaf").Status.Note, "")
				equal(s, "ConfigMaps written", r.requests.count("POST", "configmaps"), 0)
			})
		})
	}
}

func TestATaskFromAnEarlierTermNeitherOverlapsWithItsNextRunNorWrites(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.candidate()
		maps := r.maps()
		var runs notebook
		noError(s, r.AddTask(controller.Task{Name: "deaf", Run: func(ctx context.Context) error {
			runs.add("begin")
			time.Sleep(5 * time.Minute)
			errs := r.writeBothWays(context.WithoutCancel(ctx), maps)
			runs.add("wrote", errs[0] == nil, errs[1] == nil)
			return nil
		}}))
		r.lead()
		for range 2 {
			r.loseLease()
			r.mend()
			s.await("the next term", r.leads)
		}
		elapse(11 * time.Minute)
		equal(s, "runs", runs.String(), "begin; wrote false false; begin; wrote true true")
	})
}

func TestPromise15ANewLeaderDoesNotActOnACacheOlderThanItsPredecessorsLastWrite(t *testing.T) {
	for name, c := range map[string]struct {
		write func(*site) error
		want  string
	}{
		"create": {func(s *site) error {
			_, err := s.core.ConfigMaps(s.namespace).Create(s.Context(), s.newMap("new"), metav1.CreateOptions{})
			return err
		}, "1 [new= old=]"},
		"update": {func(s *site) error {
			_, err := s.core.ConfigMaps(s.namespace).Patch(s.Context(), "old", types.MergePatchType, []byte(`{"data":{"k":"v"}}`), metav1.PatchOptions{})
			return err
		}, "1 [old=v]"},
		"delete": {func(s *site) error {
			return s.core.ConfigMaps(s.namespace).Delete(s.Context(), "old", metav1.DeleteOptions{})
		}, "1 []"},
		"update of the object itself": {func(s *site) error { s.resize("a", 2); return nil }, "2 [old=]"},
	} {
		for _, everyReplica := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", EveryReplica ", everyReplica), func(t *testing.T) {
				t.Parallel()
				onBothSites(t, func(s *site) {
					s.create("a")
					_, err := s.core.ConfigMaps(s.namespace).Create(s.Context(), s.newMap("old"), metav1.CreateOptions{})
					noError(s, err)
					old, next := s.candidate(), s.candidate()
					maps := next.maps()
					var acted notebook
					next.control("widget", Config{EveryReplica: everyReplica}, func(ctx context.Context, w *Widget) error {
						list, err := maps.List(ctx, controller.Query{Namespace: s.namespace})
						if err != nil {
							return err
						}
						var seen []string
						for _, m := range list {
							if !strings.HasPrefix(m.Name, "deed") {
								seen = append(seen, m.Name+"="+m.Data["k"])
							}
						}
						deed := s.newMap("")
						deed.GenerateName = "deed"
						if acted.count() == 0 {
							if _, err = maps.Create(ctx, deed); err == nil {
								acted.add(w.Spec.Size, seen)
							}
						}
						return err
					})
					old.lead()
					next.start()
					catchUp, lists := next.lag(), next.requests.count("limit=")
					noError(s, c.write(s))
					noError(s, old.stop())
					s.await("the election", next.leads)
					if s.server != nil {
						elapse(30 * time.Second)
					} else {
						s.await("the lists of the catch-up", func() bool { return next.requests.count("limit=") >= lists+2 })
					}
					catchUp()
					s.await("a deed", func() bool { return acted.count() > 0 })
					equal(s, "what it acted on", acted.String(), c.want)
				})
			})
		}
	}
}

func TestANewLeaderDoesNotActOnAFirstListFromBeforeItsElection(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		old, next := s.candidate(), s.candidate()
		old.lead()
		next.start()
		deliverList := next.lag()
		var sizes notebook
		next.control("widget", Config{}, func(_ context.Context, w *Widget) error {
			sizes.add(w.Spec.Size)
			return nil
		})
		// The server has answered, and the answer is on its way. What follows it lags for longer.
		elapse(0)
		s.server.CloseWatches()
		next.suffer(mishap(unreachable).at("watch=true").at("/widgets"))
		s.resize("a", 2)
		noError(s, old.stop())
		s.await("the election", next.leads)
		deliverList()
		elapse(time.Second)
		next.mend()
		elapse(time.Minute)
		equal(s, "sizes seen", sizes.String(), "2")
	})
}

func TestEveryReplicaRunsOnAStandbyWithoutWritesAndAgainOnElection(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		old, r := s.candidate(), s.candidate()
		maps := r.maps()
		var passes notebook
		r.control("widget", Config{EveryReplica: true, Conditions: withConditions().Conditions}, func(ctx context.Context, w *Widget) error {
			passes.add(w.Name)
			reconcile.Event(ctx, "Seen", "seen")
			_, _, err := maps.Apply(ctx, configMap("child"))
			return err
		})
		old.lead()
		r.start()
		elapse(time.Minute)
		equal(s, "passes on the standby", passes.count(), 1)
		equal(s, "writes", len(r.writes()), 0)
		equal(s, "errors logged", r.logs.count(`"error"=`), 0)
		noError(s, old.stop())
		elapse(time.Second)
		equal(s, "conditions", triple(s.get("a").Status.Conditions), "TFF")
		equal(s, "Events", len(s.events()), 1)
	})
}

func TestAFloodAtTheRateLimitDoesNotStarveTheRenewal(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.createMany(100)
		s.config.QPS, s.config.Burst = 2, 1
		r := s.candidate()
		live := r.widgets().Live()
		r.control("flood", Config{Workers: 100}, func(ctx context.Context, w *Widget) error {
			_, err := live.Get(ctx, w.Namespace, w.Name)
			return errors.Join(err, errors.New("always"))
		})
		r.lead()
		term, _ := r.Term(context.Background())
		elapse(2 * time.Minute)
		now, _ := r.Term(context.Background())
		equal(s, "the term", now, term)
		equal(s, "flooded", r.logs.count("always") > 100, true)
	})
}
