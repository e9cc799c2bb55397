package controller_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
)

func TestThePollsOfManyObjectsComeInBunchesAndNeverEarly(t *testing.T) {
	onMemorySite(t, func(s *site) {
		const crowd, late = 100, 50
		var mu sync.Mutex
		passes := map[string][]time.Time{}
		r := s.replicaOn(s.config, controller.Options{})
		r.control("widget", Config{}, func(_ context.Context, w *Widget) error {
			mu.Lock()
			defer mu.Unlock()
			passes[w.Name] = append(passes[w.Name], time.Now())
			return errors.Waiting("Booting", "soon")
		})
		r.start()
		s.createMany(crowd)
		for i := range late {
			elapse(20 * time.Millisecond)
			s.create(fmt.Sprint("late", i))
		}
		elapse(6 * time.Second)
		mu.Lock()
		defer mu.Unlock()
		moments := map[time.Time]bool{}
		for i := range late {
			times := passes[fmt.Sprint("late", i)]
			if gap := times[1].Sub(times[0]); gap < 5*time.Second || gap >= 5500*time.Millisecond {
				s.Errorf("the first poll of late%d came after %v", i, gap)
			}
			moments[times[1]] = true
		}
		if len(moments) > 3 {
			s.Errorf("one second's polls woke the process %d times", len(moments))
		}
	})
}
