package controller_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

var overloadSeeds = flag.Int("overload-seeds", 1, "how many seeds the simulation of a struggling server runs")

// trouble is one way in which a server struggles.
type trouble struct {
	name  string
	fault mishap
	// down is set if the server is gone, with its watches and Leases.
	down bool
	// delay is how long the end of the trouble can take to show: an answer that is under way
	// stays slow, and only a retry finds that writes work again.
	delay time.Duration
}

// storm simulates two controllers whose Widgets are edited at a steady rate, whatever the server does.
type storm struct {
	*site
	replica  *replica
	random   *rand.Rand
	sizes    map[string]int
	requests atomic.Int64
}

const (
	stormWidgets = 40
	// stormEdit is the time between edits. Each costs two requests.
	stormEdit = 100 * time.Millisecond
)

func (s *storm) troubles() []trouble {
	var mu sync.Mutex
	dice, capacity := rand.New(rand.NewPCG(s.random.Uint64(), 0)), rate.NewLimiter(rate.Limit(2+s.random.IntN(6)), 5)
	mostly := func(*http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		return dice.IntN(10) < 7
	}
	busy, slow := shedding(1+s.random.IntN(3)), time.Duration(2+s.random.IntN(14))*time.Second
	return []trouble{
		{name: "all shed", fault: busy},
		{name: "most shed", fault: busy.where(mostly)},
		{name: "writes shed", fault: busy.where(isWrite)},
		{name: "little capacity", fault: busy.where(func(*http.Request) bool { return !capacity.Allow() })},
		{name: "500", fault: refusing(http.StatusInternalServerError, "etcdserver: no leader")},
		{name: "500 for writes", fault: refusing(http.StatusInternalServerError, "etcdserver: mvcc: database space exceeded").where(isWrite), delay: 5 * time.Minute / stormWidgets},
		{name: "slow", fault: mishap(passing).after(slow), delay: slow},
		{name: "queued and shed", fault: busy.where(mostly).after(slow), delay: slow},
		{name: "503", fault: refusing(http.StatusServiceUnavailable, "starting"), down: true},
		{name: "unreachable", fault: unreachable, down: true},
	}
}

func (s *storm) suffer(t trouble) {
	s.replica.suffer(func(req *http.Request) (*http.Response, error) {
		if !forLease(req) {
			s.requests.Add(1)
		} else if !t.down { // Leader election has a priority of its own.
			return nil, nil
		}
		return t.fault(req)
	})
	if t.down {
		s.server.CloseWatches()
	}
}

// edit edits Widgets for a time, and returns the requests a second.
func (s *storm) edit(d time.Duration) float64 {
	s.requests.Store(0)
	for range d / stormEdit {
		name := fmt.Sprint("w", s.random.IntN(stormWidgets))
		s.sizes[name]++
		s.resize(name, 1+s.sizes[name])
		elapse(stormEdit)
	}
	return float64(s.requests.Load()) / d.Seconds()
}

// idle lets time pass, and returns the requests a second.
func (s *storm) idle(d time.Duration) float64 {
	s.requests.Store(0)
	elapse(d)
	return float64(s.requests.Load()) / d.Seconds()
}

func (s *storm) converged() bool {
	for name, edits := range s.sizes {
		child, err := s.core.ConfigMaps(s.namespace).Get(s.Context(), name, metav1.GetOptions{})
		if err != nil || child.Data["size"] != fmt.Sprint(1+edits) || s.get(name).Status.Size != 1+edits {
			return false
		}
	}
	return true
}

func (s *storm) weather(t trouble, healthy float64) {
	s.suffer(t)
	s.edit(2 * time.Second) // The first refusals are how the Manager learns.
	edited := s.edit(8 * time.Second)
	lull := time.Duration(5+s.random.IntN(400)) * time.Second
	idle := s.idle(lull)
	s.suffer(trouble{fault: passing})
	start := time.Now()
	for ; !s.converged() && time.Since(start) < 10*time.Minute; elapse(time.Second) {
	}
	took := time.Since(start)
	s.Logf("%s: %.1f requests a second in health, %.1f with edits, %.1f in %v without; converged in %v", t.name, healthy, edited, idle, lull, took)
	if max(edited, idle) > healthy*0.6 || took > 10*time.Second+t.delay {
		s.Errorf("%s: too many requests, or too slow a recovery", t.name)
	}
	elapse(time.Duration(s.random.IntN(40)) * time.Second)
}

func TestTheRequestRateFallsWhileTheServerStrugglesAndAllConvergesSoonAfter(t *testing.T) {
	for seed := range *overloadSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			onEmptyServer(t, apiserver.Options{NoStreamingLists: seed%4 > 1}, func(site *site) {
				noError(site, site.server.InstallCRDs(crds))
				var options controller.Options
				if seed%2 == 1 {
					options.LeaderElection = &leader.Options{Namespace: site.namespace, Name: "lease"}
				}
				s := &storm{site: site, replica: site.replica(options), random: rand.New(rand.NewPCG(uint64(seed), 0)), sizes: map[string]int{}}
				s.replica.applyChild()
				s.replica.control("size", withConditions(), copySize)
				s.createMany(stormWidgets)
				s.replica.start()
				elapse(5 * time.Second)
				s.suffer(trouble{fault: passing})
				healthy, troubles := s.edit(2*time.Second), s.troubles()
				s.random.Shuffle(len(troubles), func(i, j int) { troubles[i], troubles[j] = troubles[j], troubles[i] })
				for _, t := range troubles {
					s.weather(t, healthy)
				}
			})
		})
	}
}
