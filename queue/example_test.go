package queue_test

import (
	"fmt"
	"strings"

	"k8s.io/client-go/util/workqueue"

	"github.com/evenkeel-dev/evenkeel/queue"
)

func Example() {
	q := queue.New(queue.Options[string]{Group: func(key string) string {
		namespace, _, _ := strings.Cut(key, "/")
		return namespace
	}})
	q.AddWithPriority("old/resync", queue.Low)
	for _, key := range []string{"busy/a", "busy/b", "busy/a", "busy/c", "quiet/a"} {
		q.Add(key)
	}

	for q.Len() > 0 {
		key, _ := q.Get()
		fmt.Println(key)
		q.Done(key)
	}
	// Output:
	// busy/a
	// quiet/a
	// busy/b
	// busy/c
	// old/resync
}

// A controller written for client-go's queue needs only this constructor. RetryQPS
// keeps the overall limit of client-go's default rate limiter.
func ExampleNew() {
	var q workqueue.TypedRateLimitingInterface[string] = queue.New(queue.Options[string]{RetryQPS: 10})
	defer q.ShutDown()

	q.AddRateLimited("default/site")
	key, _ := q.Get()
	defer q.Done(key)
	fmt.Println(key, q.NumRequeues(key))
	// Output: default/site 1
}
