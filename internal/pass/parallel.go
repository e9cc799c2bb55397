package pass

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/workqueue"
)

// maxParallel bounds the requests that one call has in flight.
const maxParallel = 32

// InParallel calls f with each index below n, and returns its errors by index. A panic is such an error.
func InParallel(n int, f func(i int) error) []error {
	errs := make([]error, n)
	// Each index gets its call even after a cancellation, so that none looks like a success.
	workqueue.ParallelizeUntil(context.Background(), maxParallel, n, func(i int) {
		errs[i] = Protect(func() error { return f(i) })
	})
	return errs
}

// JoinBriefly is errors.Join with a text that spells out only the first few, since it ends up in conditions.
func JoinBriefly(errs []error) error {
	if errs = slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return err == nil }); len(errs) > 0 {
		return &briefJoin{errs}
	}
	return nil
}

type briefJoin struct{ parts []error }

func (j *briefJoin) Unwrap() []error { return j.parts }

func (j *briefJoin) Error() string {
	const most = 10
	var lines []string
	for _, err := range j.parts[:min(most, len(j.parts))] {
		lines = append(lines, err.Error())
	}
	if len(j.parts) > most {
		lines = append(lines, fmt.Sprintf("and %d more failures", len(j.parts)-most))
	}
	return strings.Join(lines, "\n")
}
