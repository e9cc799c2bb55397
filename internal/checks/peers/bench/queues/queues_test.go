package queues_test

import (
	"fmt"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/evenkeel-dev/evenkeel/queue"
)

type (
	key       = types.NamespacedName
	workQueue = workqueue.TypedRateLimitingInterface[key]
)

// The peers have no name, which turns their metrics off.
var contestants = []struct {
	name string
	make func() workQueue
}{
	{"client-go", func() workQueue {
		return workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[key]())
	}},
	{"controller-runtime", func() workQueue { return priorityqueue.New[key]("") }},
	{"plain", func() workQueue { return queue.New(queue.Options[key]{}) }},
	{"grouped", func() workQueue {
		return queue.New(queue.Options[key]{Group: func(k key) string { return k.Namespace }})
	}},
}

// BenchmarkAddGetDone times one key's way through each queue. A worker adds a
// burst of keys from 20 namespaces, takes as many, and adds those next, so no add
// is a duplicate.
func BenchmarkAddGetDone(b *testing.B) {
	for _, workers := range []int{1, 8} {
		for _, burst := range []int{1, 100} {
			for _, c := range contestants {
				// The last slash parts the name from the suffix that go test adds.
				b.Run(fmt.Sprintf("workers=%d/burst=%d/queue=%s/keys", workers, burst, c.name), func(b *testing.B) {
					q := c.make()
					defer q.ShutDown()
					b.ReportAllocs()
					var group sync.WaitGroup
					for w := range workers {
						group.Go(func() { circulate(q, w*burst, burst, b.N/workers) })
					}
					group.Wait()
				})
			}
		}
	}
}

func circulate(q workQueue, first, burst, total int) {
	keys := make([]key, burst)
	for i := range keys {
		keys[i] = key{Namespace: fmt.Sprint("team-", (first+i)%20), Name: fmt.Sprint("object-", first+i)}
	}
	for done := 0; done < total; done += burst {
		for _, k := range keys {
			q.Add(k)
		}
		for i := range keys {
			keys[i], _ = q.Get()
			q.Done(keys[i])
		}
	}
}
