package queue

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// model is the documented behaviour, in slices and maps.
type model struct {
	lanes     map[Priority][][]int // groups in turn order, each with its keys
	wanted    map[int]Priority
	held      map[int]bool
	failures  map[int]int
	since     map[int]time.Time
	delays    []modelDelay // in the order in which they were set
	lowPassed int
}

type modelDelay struct {
	key      int
	due      time.Time
	priority Priority
}

func groupOf(key int) string { return fmt.Sprint(key % 5) }

func (m *model) add(key int, p Priority, now time.Time) {
	old, wanted := m.wanted[key]
	if wanted && old >= p {
		return
	}
	m.wanted[key] = p
	if m.held[key] {
		return
	}
	if wanted {
		for i, g := range m.lanes[Low] {
			m.lanes[Low][i] = slices.DeleteFunc(g, func(k int) bool { return k == key })
		}
		m.lanes[Low] = slices.DeleteFunc(m.lanes[Low], func(g []int) bool { return len(g) == 0 })
	} else {
		m.since[key] = now
	}
	if i := slices.IndexFunc(m.lanes[p], func(g []int) bool { return groupOf(g[0]) == groupOf(key) }); i >= 0 {
		m.lanes[p][i] = append(m.lanes[p][i], key)
	} else {
		m.lanes[p] = append(m.lanes[p], []int{key})
	}
}

func (m *model) get() int {
	p := Normal
	if len(m.lanes[Normal]) == 0 || len(m.lanes[Low]) > 0 && m.lowPassed == 9 {
		p = Low
	}
	if m.lowPassed++; p == Low || len(m.lanes[Low]) == 0 {
		m.lowPassed = 0
	}
	g := m.lanes[p][0]
	if m.lanes[p] = m.lanes[p][1:]; len(g) > 1 {
		m.lanes[p] = append(m.lanes[p], g[1:])
	}
	delete(m.wanted, g[0])
	m.held[g[0]] = true
	return g[0]
}

func (m *model) done(key int) {
	if !m.held[key] {
		return
	}
	delete(m.held, key)
	if p, ok := m.wanted[key]; ok {
		delete(m.wanted, key)
		m.add(key, p, time.Now())
	}
}

func (m *model) delayOf(key int) *modelDelay {
	if i := slices.IndexFunc(m.delays, func(d modelDelay) bool { return d.key == key }); i >= 0 {
		return &m.delays[i]
	}
	return nil
}

func (m *model) cancel(key int) {
	m.delays = slices.DeleteFunc(m.delays, func(d modelDelay) bool { return d.key == key })
}

func (m *model) schedule(key int, d time.Duration, p Priority) {
	if m.cancel(key); d <= 0 {
		m.add(key, p, time.Now())
	} else {
		m.delays = append(m.delays, modelDelay{key, time.Now().Add(d), p})
	}
}

func (m *model) addAfter(key int, d time.Duration) {
	switch pending := m.delayOf(key); {
	case d <= 0:
		m.add(key, Normal, time.Now())
	case pending != nil && time.Until(pending.due) <= d:
		pending.priority = Normal
	default:
		m.schedule(key, d, Normal)
	}
}

func (m *model) catchUp() {
	slices.SortStableFunc(m.delays, func(a, b modelDelay) int { return a.due.Compare(b.due) })
	for ; len(m.delays) > 0 && time.Until(m.delays[0].due) <= 0; m.delays = m.delays[1:] {
		m.add(m.delays[0].key, m.delays[0].priority, m.delays[0].due)
	}
}

func (m *model) stats() Stats {
	ready := len(slices.Concat(m.lanes[Low]...)) + len(slices.Concat(m.lanes[Normal]...))
	return Stats{Ready: ready, InProgress: len(m.held), Delayed: len(m.delays)}
}

// known counts the keys that the queue has a reason to remember.
func (m *model) known(keys int) (n int) {
	for key := range keys {
		if _, wanted := m.wanted[key]; wanted || m.held[key] || m.failures[key] > 0 || m.delayOf(key) != nil {
			n++
		}
	}
	return n
}

func TestRandomOperationsMatchTheModel(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { compareWithModel(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func compareWithModel(t *testing.T, r *rand.Rand) {
	m := &model{
		lanes: map[Priority][][]int{}, wanted: map[int]Priority{}, held: map[int]bool{},
		failures: map[int]int{}, since: map[int]time.Time{},
	}
	var waited time.Duration
	q := New(Options[int]{
		Group:   groupOf,
		Backoff: Backoff{Base: 1, Max: 8}, // nanoseconds leave no room for jitter
		Waited:  func(_ int, d time.Duration) { waited = d },
	})
	defer q.ShutDown()
	keys, ops := 1+r.IntN(60), 11+r.IntN(10)
	for step := range 1500 {
		key, p, d := r.IntN(keys), Priority(-r.IntN(2)), time.Duration(r.IntN(20)-2)
		switch op := r.IntN(ops); {
		case op <= 1:
			q.AddWithPriority(key, p)
			m.add(key, p, time.Now())
		case op == 2:
			q.Schedule(key, d, p)
			m.schedule(key, d, p)
		case op == 3:
			q.AddAfter(key, d)
			m.addAfter(key, d)
		case op == 4:
			q.AddRateLimited(key)
			m.addAfter(key, 1<<min(m.failures[key], 3))
			m.failures[key]++
		case op == 5:
			q.Forget(key)
			delete(m.failures, key)
		case op == 6:
			q.Cancel(key)
			m.cancel(key)
		case op == 7:
			time.Sleep(d / 4)
			synctest.Wait()
			m.catchUp()
		case op%2 == 0:
			q.Done(key)
			m.done(key)
		case m.stats().Ready > 0:
			got, _ := q.Get()
			if key = m.get(); got != key || waited != time.Since(m.since[key]) {
				t.Fatalf("step %d: got %d after %v, want %d after %v", step, got, waited, key, time.Since(m.since[key]))
			}
		}

		if got, want := q.Stats(), m.stats(); got != want || q.Len() != want.Ready {
			t.Fatalf("step %d: got %+v, want %+v", step, got, want)
		}
		if due, ok := q.Due(key); ok != (m.delayOf(key) != nil) || ok && !due.Equal(m.delayOf(key).due) {
			t.Fatalf("step %d: Due(%d) = %v, %t; want %+v", step, key, due, ok, m.delayOf(key))
		}
		if got := q.NumRequeues(key); got != m.failures[key] {
			t.Fatalf("step %d: NumRequeues(%d) = %d, want %d", step, key, got, m.failures[key])
		}
		q.mu.Lock()
		keptKeys, keptGroups := len(q.keys.items), len(q.low.groups.items)+len(q.normal.groups.items)
		q.mu.Unlock()
		if keptKeys != m.known(keys) || keptGroups != len(m.lanes[Low])+len(m.lanes[Normal]) {
			t.Fatalf("step %d: a finished key or an empty group was kept", step)
		}
	}
}

func TestTheMemoryOfABurstIsGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(Options[int]{Group: func(key int) string { return fmt.Sprint(key) }})
		const keys = 20_000
		for key := range keys {
			q.AddAfter(key, time.Second)
		}
		time.Sleep(time.Second)
		for want := range keys {
			if got, _ := q.Get(); got != want {
				t.Fatalf("got %d, want %d", got, want)
			}
			q.Done(want)
		}
		for name, size := range map[string]int{
			"key slots": q.keys.peak, "group slots": q.normal.groups.peak, "delay slots": cap(q.delays),
		} {
			if size > minShrink {
				t.Errorf("%d %s are kept", size, name)
			}
		}
	})
}
