package events_test

import (
	"fmt"
	"testing"
	"time"
)

func TestNoEventIsLostInAnOutageOfHalfAnHour(t *testing.T) {
	withSink(t, func(s *sink) {
		s.setDown(true)
		for i := range 10 {
			s.Record(warning("default", i, "CloudDown", ""))
		}
		time.Sleep(30 * time.Minute)
		s.setDown(false)
		if _, found := s.after(time.Minute, ""); len(found) != 10 {
			t.Errorf("%d Events were stored, want 10", len(found))
		}
	})
}

func TestAnEventThatFailsWhileOthersAreStoredIsDropped(t *testing.T) {
	withSink(t, func(s *sink) {
		s.refuses = "poison"
		s.Record(warning("default", 0, "CloudDown", "poison"))
		const others = 600
		for i := range others {
			s.Record(warning("default", i+1, "CloudDown", fmt.Sprint(i)))
			time.Sleep(time.Second)
		}
		if requests, _ := s.after(time.Hour, ""); requests > others+12 {
			t.Errorf("it was sent %d times", requests-others)
		}
	})
}

func (s *sink) setDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}
