package verdict

import (
	"fmt"
	"slices"
)

const (
	// MinSamples gives each third of a run one sample.
	MinSamples = 3
	// heapAllowance covers noise, and in a short run the table of recent Events, which fills for six minutes.
	heapAllowance      = 384 << 10
	goroutineAllowance = 3
)

// Sample is what a process holds at rest, after garbage collection.
type Sample struct {
	Heap, Goroutines int
	// Objects is the size of its caches, and Passes how many it has made since its start.
	Objects, Passes int
}

// Growth compares the last third of one process's samples with the middle
// third. The first is for warming up.
func Growth(samples []Sample) (problems []string) {
	n := len(samples)
	if n < MinSamples {
		return []string{fmt.Sprintf("%d samples cannot show a trend", n)}
	}
	middle, last := samples[n/3:2*n/3], samples[2*n/3:]
	if slices.ContainsFunc(samples, func(s Sample) bool { return s.Objects != samples[0].Objects }) {
		problems = append(problems, fmt.Sprintf("the caches do not always hold as many objects: %+v", samples))
	}
	if samples[n-1].Passes <= middle[0].Passes {
		problems = append(problems, "the sampled process did no work, so it could not have leaked")
	}
	compare := func(what string, allowance int, of func(Sample) int) {
		if before, after := median(middle, of), median(last, of); after > before+allowance {
			problems = append(problems, fmt.Sprintf("%s grew from %d to %d, by more than %d", what, before, after, allowance))
		}
	}
	compare("the bytes of the live heap", heapAllowance, func(s Sample) int { return s.Heap })
	compare("the goroutines", goroutineAllowance, func(s Sample) int { return s.Goroutines })
	return problems
}

func median(samples []Sample, of func(Sample) int) int {
	values := make([]int, len(samples))
	for i, s := range samples {
		values[i] = of(s)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
