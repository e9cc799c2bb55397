package rebalance_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/rebalance"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/internal/source"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// replica reconciles Widgets in four shards, and at first holds none.
type replica struct {
	*rig.Rig
	*rebalance.Rebalancer
	layout  *shard.Layout
	widgets kind.Kind
}

func newReplica(t *testing.T, r *rig.Rig) replica {
	layout, err := shard.NewLayout("lease", 4, false)
	r.OK(err)
	rebalancer := rebalance.New(r.Cluster, layout)
	widgets := rig.Watch[*widget.Widget](r, source.Options{})
	widgets.Source.Shards.MarkPrimary()
	go rebalancer.Run(t.Context())
	synctest.Wait()
	return replica{r, rebalancer, layout, widgets}
}

// widgetIn stores a Widget of one shard with the label of another, or the same.
func (r replica) widgetIn(number, labelled int) *widget.Widget {
	return r.Widget(rig.NameIn(r.layout, number, "w"), r.layout.ObjectLabel, r.layout.Value(labelled))
}

func (r replica) caches(w *widget.Widget) bool { return r.widgets.Source.Peek(object.KeyOf(w)) != nil }

func (r replica) label(w *widget.Widget) string {
	return rig.Stored(r.Rig, w).Labels[r.layout.ObjectLabel]
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestGainsThatComeTogetherCostOneList(t *testing.T) {
	rig.Test(t, func(t *testing.T, server *rig.Rig) {
		r := newReplica(t, server)
		for i := range 4 {
			r.widgetIn(i, i)
		}
		sent := r.Count(func() {
			first := r.Gain(0)
			for i := 1; i < 3; i++ {
				rig.Advance(20 * time.Millisecond)
				r.Gain(i)
			}
			last := time.Now()
			<-first
			rig.Equal(t, "wait after the last gain", time.Since(last), 30*time.Millisecond)
			rig.Equal(t, "cached objects", r.widgets.Source.Store.Len(), 3)
		})
		rig.Equal(t, "lists", sent.Reads, 1)
	})
}

func TestALossWaitsASecondUnlessAGainTakesItAlong(t *testing.T) {
	rig.Test(t, func(t *testing.T, server *rig.Rig) {
		r := newReplica(t, server)
		first, second := r.widgetIn(0, 0), r.widgetIn(1, 1)
		<-r.Gain(0)
		r.Lose(0)
		<-r.Gain(1)
		rig.Equal(t, "cached after a loss and a gain", r.caches(first), false)
		r.Lose(1)
		rig.Advance(time.Second - time.Millisecond)
		rig.Equal(t, "cached just after a loss", r.caches(second), true)
		rig.Advance(time.Millisecond)
		rig.Equal(t, "cached after a second", r.caches(second), false)
	})
}

func TestAShardThatComesBackAtOnceStillWaitsForWhatItsLastHolderWrote(t *testing.T) {
	rig.Test(t, func(t *testing.T, server *rig.Rig) {
		r := newReplica(t, server)
		<-r.Gain(0)
		resume := r.Lag()
		r.Lose(0)
		w := r.widgetIn(0, 0)
		gained := r.Gain(0)
		rig.Advance(time.Second)
		rig.Equal(t, "gained while the watch lags", isClosed(gained), false)
		resume()
		<-gained
		rig.Equal(t, "cached", r.caches(w), true)
	})
}

func TestAWrongLabelIsCorrectedOnceTheReplicaMayWrite(t *testing.T) {
	rig.Test(t, func(t *testing.T, server *rig.Rig) {
		r := newReplica(t, server)
		<-r.Gain(0)
		var mayWrite atomic.Bool
		go r.CorrectLabels(t.Context(), func() context.Context {
			if !mayWrite.Load() {
				return nil
			}
			return t.Context()
		})
		r.widgetIn(0, 0)
		wrong := r.widgetIn(1, 0)
		rig.Equal(t, "requests while it may not", r.Count(func() { rig.Advance(time.Second) }), rig.Requests{})
		mayWrite.Store(true)
		rig.Equal(t, "writes", r.Count(func() { rig.Advance(time.Hour) }).Writes, 1)
		rig.Equal(t, "label", r.label(wrong), "1-of-4")
	})
}

func TestAnObjectThatLeavesTheCacheOverALabelIsNotTakenForDeleted(t *testing.T) {
	rig.Test(t, func(t *testing.T, server *rig.Rig) {
		r := newReplica(t, server)
		<-r.Gain(0)
		w, s := r.widgetIn(0, 0), r.widgets.Source
		last := s.Peek(object.KeyOf(w))
		rig.Patch(server, w, `{"metadata":{"labels":{"`+r.layout.ObjectLabel+`":"1-of-4"}}}`)
		rig.Equal(t, "cached", r.caches(w), false)
		rig.Equal(t, "only mislabelled", rebalance.OnlyMislabelled(t.Context(), s, last), true)
		rig.Delete(server, w, "")
		r.widgetIn(0, 1)
		rig.Equal(t, "only mislabelled, once it is recreated", rebalance.OnlyMislabelled(t.Context(), s, last), false)
	})
}

func TestARefusedLabelIsTriedEverMoreRarely(t *testing.T) {
	rig.Test(t, func(t *testing.T, server *rig.Rig) {
		r := newReplica(t, server)
		<-r.Gain(2)
		w := r.Widget(rig.NameIn(r.layout, 2, "w"))
		p := r.Pass(r.widgets, w)
		p.Shard = &shard.ID{Layout: r.layout, Number: 2}
		r.Admit = func(apiserver.Change) error { return errors.New("refused") }
		var failures uint32
		var tried []int
		for i := range 16 {
			if rebalance.AddLabel(p.Ctx, r.widgets, p.Pass, &failures) != nil {
				tried = append(tried, i)
			}
		}
		rig.Equal(t, "passes that tried", tried, []int{0, 1, 2, 4, 8})

		r.Admit = nil
		r.OK(rebalance.AddLabel(p.Ctx, r.widgets, p.Pass, &failures))
		rig.Equal(t, "label", r.label(w), "2-of-4")
		rig.Equal(t, "shard of the pass's object", p.Found.Shard, "2-of-4")
		rig.Equal(t, "failures", failures, 0)
	})
}
