package queue

import "sync"

// mutex is a sync.Mutex that stands back when it is taken: for about two
// microseconds at first, and some thirty in all. The queue holds it for tens of
// nanoseconds, far less than moving its state to another core's cache takes. So
// taking turns at once is several times slower than letting the holder's core go on.
type mutex struct{ sync.Mutex }

func (m *mutex) Lock() {
	if !m.TryLock() {
		m.lockLater()
	}
}

func (m *mutex) lockLater() {
	const firstPause, lastPause = 1 << 12, 1 << 15
	for pause := firstPause; pause <= lastPause; pause *= 2 {
		if idle(pause); m.TryLock() { //nolint:staticcheck // Its effect is the time that it takes.
			return
		}
	}
	m.Mutex.Lock()
}

// idle touches no memory for about a nanosecond for each two rounds.
//
//go:noinline
func idle(rounds int) (sum int) {
	for i := range rounds {
		sum += i
	}
	return sum
}
