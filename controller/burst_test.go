package controller_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
)

// In a rollout each pass reports another count, and so asks for a pass of its own.
func TestABurstSharesPassesThatChangeTheStatus(t *testing.T) {
	for name, c := range map[string]struct {
		passTakes time.Duration
		most      int64
	}{
		"no change arrives during a pass":    {0, 22},
		"a change arrives during every pass": {25 * time.Millisecond, 11},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				var passes atomic.Int64
				r.start(Config{}, func(ctx context.Context, w *Widget) error {
					passes.Add(1)
					child, _, err := r.maps.Apply(ctx, configMap("child", "ours", "1"))
					if err != nil {
						return err
					}
					w.Status.Parts = []widget.Part{{Name: "seen " + child.Data["theirs"]}}
					for i := 0; i < 999 && err == nil; i++ { // The pause is 100 ms.
						_, err = r.maps.Owned(ctx)
					}
					time.Sleep(c.passTakes)
					return err
				})
				r.create("a")
				r.Advance(time.Second)
				passes.Store(0)
				r.Together(func() {
					for i := range 100 {
						r.patchChild("child", "other", fmt.Sprintf(`{"data":{"theirs":"%d"}}`, i))
						time.Sleep(10 * time.Millisecond)
					}
					time.Sleep(time.Second)
					if got := passes.Load(); got > c.most {
						t.Errorf("100 edits in a second cost %d passes, want at most %d", got, c.most)
					}
				})
				equal(t, "the status", r.get("a").Status.Parts[0].Name, "seen 99")
				last := r.Passes()[len(r.Passes())-1]
				equal(t, "the cause of the last pass", last.Cause, "own write")
				r.wantNoErrorLogged()
			})
		})
	}
}

func TestPruneKeepsThePredicateOfItsHandleForShares(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, _ *Widget) error {
			whenData(r.maps, "matters").Prune(ctx)
			_, _, err := r.maps.Untracked().Apply(ctx, configMap("child", "ours", "1"), controller.Shared)
			return err
		})
		r.create("a")
		equal(t, "passes for an edit that is filtered", r.passesAfter("first", `{"data":{"other":"1"}}`), 0)
		equal(t, "passes for one that matters", r.passesAfter("second", `{"data":{"matters":"1"}}`), 1)
	})
}
