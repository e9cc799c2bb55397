package events_test

import (
	"strings"
	"testing"
	"time"
)

func TestEventsThatAStopLeavesUnsentAreLogged(t *testing.T) {
	withSink(t, func(s *sink) {
		for i := range 2500 {
			s.Record(warning("default", i, "CloudDown", ""))
		}
		s.Flush(time.Second + 10*time.Millisecond)
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.byName) != 2050 || !strings.Contains(s.logs, `"unsent"=450`) {
			t.Errorf("%d Events were sent, and the log has %q", len(s.byName), s.logs)
		}
	})
}
