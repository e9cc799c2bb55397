package controller_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

var shardSeeds = flag.Uint64("shard-seeds", 3, "how many seeds the simulation of shards runs")

// simulation throws joins, stops, crashes, pauses, partitions and changes of
// layout at a fleet, and watches for two replicas at work on one object.
type simulation struct {
	*fleet
	random *rand.Rand

	mu sync.Mutex
	// inPass has the passes under way, by object.
	inPass map[string]map[*member]context.Context
	// frozen has a channel for each paused replica, and holders each Lease's replica.
	frozen  map[*member]chan struct{}
	holders map[string]string
	cleaned map[string]bool
	writes  int
}

func TestNoObjectIsInTwoPassesAndAllConvergeWhateverHappensToTheReplicas(t *testing.T) {
	for seed := range *shardSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			sim := &simulation{
				random: rand.New(rand.NewPCG(seed, 0)), inPass: map[string]map[*member]context.Context{},
				frozen: map[*member]chan struct{}{}, holders: map[string]string{}, cleaned: map[string]bool{},
			}
			onEmptyServer(t, apiserver.Options{Observe: sim.stored}, func(s *site) {
				sim.fleet = s.fleet(5)
				noError(s, s.server.InstallCRDs(crds))
				sim.run()
			})
		})
	}
}

// stored checks that each write comes from the holder of the Lease that guards it.
func (s *simulation) stored(c apiserver.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.After == nil {
		return
	}
	if c.Resource.Resource == "leases" {
		s.holders[c.After.GetName()], _, _ = unstructured.NestedString(c.After.Object, "spec", "holderIdentity")
		return
	}
	if !strings.HasPrefix(c.FieldManager, "widget") {
		return
	}
	s.writes++
	lease := "lease"
	if count, sharded := strings.CutPrefix(s.holders[lease], "the replicas with "); sharded {
		layout := fleet{site: s.site}
		layout.options.Shards, _ = strconv.Atoi(strings.Fields(count)[0])
		lease = fmt.Sprint("lease-shard-", layout.shardOf(c.After.GetName()))
	}
	if !strings.HasPrefix(s.holders[lease], c.UserAgent+"_") {
		s.Errorf("%s wrote %s %s, while %q held %s", c.UserAgent, c.After.GetKind(), c.After.GetName(), s.holders[lease], lease)
	}
}

// pass takes a while. One that a pause interrupts outlasts its term, which it
// must then know to be over.
func (s *simulation) pass(ctx context.Context, m *member, w *Widget) error {
	s.mu.Lock()
	for other, theirs := range s.inPass[w.Name] {
		if _, lasts := other.Term(theirs); s.frozen[other] == nil || lasts {
			s.Errorf("%s is in a pass on %s and on %s", w.Name, other.name, m.name)
		}
	}
	if s.inPass[w.Name] == nil {
		s.inPass[w.Name] = map[*member]context.Context{}
	}
	s.inPass[w.Name][m] = ctx
	s.mu.Unlock()
	select {
	case <-time.After(time.Duration(w.Spec.Size%8) * time.Second):
	case <-ctx.Done():
		time.Sleep(900 * time.Millisecond)
	}
	s.thawed(m)
	// Only the fence can stop this one.
	_, _, _ = m.maps.Apply(context.WithoutCancel(ctx), configMap(w.Name, "size", strconv.Itoa(w.Spec.Size)))
	s.thawed(m)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.inPass[w.Name], m)
	return nil
}

func (s *simulation) thawed(m *member) {
	s.mu.Lock()
	frozen := s.frozen[m]
	s.mu.Unlock()
	if frozen != nil {
		<-frozen
	}
}

func (s *simulation) run() {
	const objects, steps = 16, 40
	s.during = s.pass
	s.config.Finalizer = finalizer.New(finalizerName, func(_ context.Context, w *Widget) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.cleaned[string(w.UID)] = true
		return nil
	})
	var well []*member
	var outages sync.WaitGroup
	deleted := map[string]string{}
	take := func() *member {
		i := s.random.IntN(len(well))
		m := well[i]
		well = append(well[:i], well[i+1:]...)
		return m
	}
	var recovering []*member
	for step := range steps {
		outage := time.Duration(1+s.random.IntN(40)) * time.Second
		switch event := s.random.IntN(12); {
		case len(well) < 2 || event < 2 && len(s.alive()) < 5:
			well = append(well, s.prepare().launch())
		case event == 2:
			take().cancel()
		case event == 3:
			take().crash()
		case event == 4:
			s.options.Shards = []int{0, 3, 5, 5}[s.random.IntN(4)]
		case event < 7:
			m, part := take(), []string{"", "", "/leases", "lease-shard-1", "-replica-", "/widgets"}[s.random.IntN(6)]
			m.suffer(mishap(unreachable).at(part))
			recovering = append(recovering, m)
			outages.Go(func() {
				time.Sleep(outage)
				m.mend()
			})
		case event < 9:
			m := take()
			recovering = append(recovering, m)
			thaw := s.freeze(m)
			outages.Go(func() {
				time.Sleep(outage)
				thaw()
			})
		}
		for range 4 {
			s.meddle(fmt.Sprint("w", s.random.IntN(objects)), step+2, deleted)
			elapse(time.Duration(s.random.IntN(3000)) * time.Millisecond)
		}
		if step%10 == 9 {
			outages.Wait()
			well, recovering = append(well, recovering...), nil
		}
	}
	elapse(2 * time.Minute)
	s.checkConverged(deleted)
}

// freeze stops a replica's requests, watches and passes where they are.
func (s *simulation) freeze(m *member) (thaw func()) {
	frozen := make(chan struct{})
	s.mu.Lock()
	s.frozen[m] = frozen
	s.mu.Unlock()
	catchUp := m.lag()
	m.suffer(func(*http.Request) (*http.Response, error) {
		<-frozen
		return nil, nil
	})
	return func() {
		m.mend()
		catchUp()
		close(frozen)
		time.Sleep(time.Nanosecond) // Until its passes have gone on.
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.frozen, m)
	}
}

func (s *simulation) meddle(name string, size int, deleted map[string]string) {
	stored, err := s.widgets().Get(s.Context(), name, metav1.GetOptions{})
	switch choice := s.random.IntN(8); {
	case apierrors.IsNotFound(err):
		s.create(name)
	case choice == 0 && len(stored.GetFinalizers()) > 0:
		deleted[string(stored.GetUID())] = name
		_ = s.widgets().Delete(s.Context(), name, metav1.DeleteOptions{}) // Its cleanup may have just ended.
	case stored.GetDeletionTimestamp() != nil:
	case choice == 1:
		s.label(name, shardLabel, fmt.Sprint(s.random.IntN(5), "-of-5"))
	default:
		s.resize(name, size)
	}
}

func (s *simulation) checkConverged(deleted map[string]string) {
	list, err := s.widgets().List(s.Context(), metav1.ListOptions{})
	noError(s, err)
	for _, item := range list.Items {
		w := s.get(item.GetName())
		if child := s.child(w.Name); w.DeletionTimestamp != nil || w.Status.Size != w.Spec.Size || child.Data["size"] != strconv.Itoa(w.Spec.Size) || !metav1.IsControlledBy(child, w) {
			s.Errorf("%s has not converged: %+v, with the child %v", w.Name, w, child.Data)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for uid, name := range deleted {
		equal(s, "cleanup of "+name, s.cleaned[uid], true)
	}
	if s.writes < 50 {
		s.Errorf("only %d writes were checked", s.writes)
	}
}
