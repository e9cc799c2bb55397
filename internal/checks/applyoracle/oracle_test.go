package applyoracle

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
	histories = flag.Int("histories", 150, "how many histories to run")
	limit     = flag.Duration("limit", 0, "if set, begin no more histories after this long")
	onlyKind  = flag.String("kind", "", "run only the seeds of this file in testdata/kinds, such as Service")
	shrinks   = flag.Int("shrink", 3, "how many distinct failures to shrink")
)

func TestAChildIsWhatWasAskedForWhateverItsPast(t *testing.T) {
	t.Run("real", func(t *testing.T) { searchHistories(t, realServer(t)) })
	t.Run("memory", func(t *testing.T) { searchHistories(t, memoryServer(t)) })
}

func searchHistories(t *testing.T, s *server) {
	kinds := readKinds(t)
	chosen := func(k *kind) bool { return *onlyKind == "" || strings.EqualFold(k.name, *onlyKind) }
	if !slices.ContainsFunc(kinds, chosen) {
		t.Fatalf("testdata/kinds has no %s", *onlyKind)
	}
	began := time.Now()

	const batchSize = 250
	counts, failed := map[string]int{}, map[string][]*run{}
	for seed := *firstSeed; counts["histories"] < *histories && (*limit == 0 || time.Since(began) < *limit); {
		var batch []history
		for ; len(batch) < batchSize && counts["histories"] < *histories; seed++ {
			if chosen(kindOf(seed, kinds)) {
				batch = append(batch, drawHistory(seed, kinds))
				counts["histories"]++
			}
		}
		for _, r := range runAll(t, s, batch) {
			for what, n := range r.counts {
				counts[what] += n
			}
			if r.failure != nil {
				counts["failures"]++
				failed[r.failure.signature()] = append(failed[r.failure.signature()], r)
			}
		}
	}
	t.Logf("in %v: %v", time.Since(began).Round(time.Second), counts)
	if counts["histories"] >= 50 && counts["invalid variants"]*5 > counts["applies"] {
		t.Errorf("the server refuses %d variants for %d that it accepts, so the templates test little", counts["invalid variants"], counts["applies"])
	}

	for i, signature := range slices.Sorted(maps.Keys(failed)) {
		var seeds []uint64
		for _, r := range failed[signature] {
			seeds = append(seeds, r.seed)
		}
		r := slices.MinFunc(failed[signature], func(a, b *run) int { return len(a.story) - len(b.story) })
		if i < *shrinks {
			r = shrink(t, r)
		}
		t.Errorf("%s\nseeds that fail like this: %v", r.report(), seeds)
	}
}
