package leader_test

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/elect"
	"github.com/evenkeel-dev/evenkeel/leader"
)

func TestANoteReachesTheNextTermAndNoOther(t *testing.T) {
	inMemory(t, func(c *cluster) {
		// turn leads and stops, and returns the note that it found.
		turn := func(note string) string {
			r := c.start(doing(func(ctx context.Context, term *leader.Term) error {
				(*elect.Term)(term).SetHandover(note)
				<-ctx.Done()
				return nil
			}))
			term := r.leads()
			r.stop()
			c.must(r.exit())
			return (*elect.Term)(term).Handover()
		}
		for i, step := range []struct{ leaves, finds string }{{"1:a", ""}, {"", "1:a"}, {"b", ""}} {
			if got := turn(step.leaves); got != step.finds {
				t.Errorf("term %d found %q, want %q", i+1, got, step.finds)
			}
		}
		lease := c.lease() // As client-go's elector leaves it after a term.
		*lease.Spec.LeaseTransitions++
		_, err := c.leases.Update(c.Context(), lease, metav1.UpdateOptions{})
		c.must(err)
		if got := turn(""); got != "" {
			t.Errorf("found %q, from two terms before", got)
		}
	})
}
