package queue_test

import (
	"fmt"
	"sync"
	"testing"

	"k8s.io/client-go/util/workqueue"

	"github.com/evenkeel-dev/evenkeel/queue"
)

type objectKey struct{ namespace, name string }

func byNamespace(k objectKey) string { return k.namespace }

func objectKeys(n int) []objectKey {
	keys := make([]objectKey, n)
	for i := range keys {
		keys[i] = objectKey{fmt.Sprint("team-", i%20), fmt.Sprint("object-", i)}
	}
	return keys
}

// BenchmarkAddGetDone times one key's way through each queue. Every worker adds
// a burst of keys, takes as many, and adds those next, so no add is a duplicate.
func BenchmarkAddGetDone(b *testing.B) {
	type workQueue = workqueue.TypedRateLimitingInterface[objectKey]
	queues := []struct {
		name string
		make func() workQueue
	}{
		{"client-go", func() workQueue {
			return workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[objectKey]())
		}},
		{"evenkeel", func() workQueue { return queue.New(queue.Options[objectKey]{}) }},
		{"evenkeel-grouped", func() workQueue { return queue.New(queue.Options[objectKey]{Group: byNamespace}) }},
	}
	for _, workers := range []int{1, 8} {
		for _, burst := range []int{1, 100} {
			for _, impl := range queues {
				b.Run(fmt.Sprintf("workers=%d/burst=%d/queue=%s", workers, burst, impl.name), func(b *testing.B) {
					runWorkers(b, impl.make(), workers, burst)
				})
			}
		}
	}
}

func runWorkers(b *testing.B, q workqueue.TypedInterface[objectKey], workers, burst int) {
	defer q.ShutDown()
	keys := objectKeys(workers * burst)
	b.ReportAllocs()
	b.ResetTimer()
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			// A key that this worker has finished is in no one else's hands.
			own := keys[w*burst : (w+1)*burst]
			for n := 0; n < b.N/workers; n += burst {
				for _, key := range own {
					q.Add(key)
				}
				for i := range own {
					own[i], _ = q.Get()
					q.Done(own[i])
				}
			}
		})
	}
	wg.Wait()
}
