package errors_test

import (
	"fmt"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/evenkeel-dev/evenkeel/errors"
)

// A hand-written controller turns the verdict into calls of client-go's queue.
func ExampleClassify() {
	q := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	defer q.ShutDown()
	results := []error{
		errors.New("connection refused"),
		errors.RequeueAfter(errors.New("the quota is used up"), time.Millisecond),
		errors.Permanent(errors.New("spec.size is negative")),
	}

	q.Add("default/site")
	for _, err := range results {
		key, _ := q.Get()
		switch verdict := errors.Classify(err); { // err stands for what sync(key) returns.
		case verdict.Backoff, verdict.Poll:
			fmt.Println("backing off:", err)
			q.AddRateLimited(key)
		case verdict.After > 0:
			fmt.Printf("again in %v: %v\n", verdict.After, err)
			q.AddAfter(key, verdict.After)
		default:
			fmt.Println("no retry:", err)
			q.Forget(key)
		}
		q.Done(key)
	}
	// Output:
	// backing off: connection refused
	// again in 1ms: the quota is used up
	// no retry: spec.size is negative
}
