// Package queue is a work queue of keys for controllers.
//
// Producers call [Queue.Add]. Each worker takes a key, works on it and gives it
// back:
//
//	for {
//		key, shutdown := q.Get()
//		if shutdown {
//			return
//		}
//		if err := sync(key); err != nil {
//			q.AddRateLimited(key)
//		} else {
//			q.Forget(key)
//		}
//		q.Done(key)
//	}
//
// A [Queue] has the methods of client-go's workqueue.TypedRateLimitingInterface,
// with the same meanings, so a controller adopts it by changing the line that
// makes its queue. This one keeps client-go's overall limit on retries:
//
//	q := queue.New(queue.Options[string]{RetryQPS: 10})
//
// # Guarantees
//
// A key is ready when it waits for a worker, and in progress from Get to Done.
// Apart from that it can have one delay, at whose end it is added.
//
//   - Adding a ready key again does not duplicate it or cost it its place.
//   - No two workers hold the same key. However often a key is added while it is
//     in progress, it becomes ready once, at Done.
//   - [Normal] keys go before [Low] ones, but while both wait, every tenth turn
//     goes to a Low key.
//   - Within a priority, groups take turns. Within a group, keys go in the order
//     in which they became ready at that priority.
//   - A key's backoff depends on its own failures alone. Only [Options.RetryQPS]
//     makes it wait for the retries of others.
//
// # Cost
//
// A queue has one timer and no goroutine, and works in a [testing/synctest]
// bubble if it is made there. It keeps nothing of a key that is neither ready,
// in progress nor delayed, except a count of failures until [Queue.Forget].
package queue
