package errors_test

import (
	"fmt"
	"time"

	"github.com/evenkeel-dev/evenkeel/errors"
)

// The class of an error survives wrapping.
func Example() {
	invalid := errors.WithReason(errors.Permanent(errors.New("spec.size is negative")), "InvalidSpec")
	err := fmt.Errorf("sizing the volume: %w", invalid)

	verdict := errors.Classify(err)
	fmt.Println(err)
	fmt.Println(verdict.Reason, "retries:", verdict.Retries())
	// Output:
	// sizing the volume: spec.size is negative
	// InvalidSpec retries: false
}

// A pass that does several independent things can return all their results.
func ExampleJoin() {
	verdict := errors.Classify(errors.Join(
		errors.Permanent(errors.New("the certificate is malformed")),
		errors.RequeueAfter(errors.New("the DNS quota is used up"), time.Minute),
	))
	fmt.Println("failed:", verdict.Failed, "next pass in:", verdict.After)
	// Output: failed: true next pass in: 1m0s
}
