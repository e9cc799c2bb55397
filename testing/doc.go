// Package ktest tests a controller with the real loop, an in-memory API server
// and virtual time. Import it as
//
//	ktest "github.com/evenkeel-dev/evenkeel/testing"
//
// A test starts the program's own Setup function, which declares its kinds and adds
// its controllers. It then changes objects, and looks at the result:
//
//	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
//		env.Start(foo.Setup)
//		ktest.Create(env, newFoo("site", 1))
//		ktest.Edit(env, "site", func(f *v1alpha1.Foo) { f.Spec.Replicas = new(int32(3)) })
//		if d := ktest.Get[*appsv1.Deployment](env, "site"); *d.Spec.Replicas != 3 {
//			t.Errorf("replicas = %d, want 3", *d.Spec.Replicas)
//		}
//	}, ktest.CRDs("deploy"))
//
// # Settling
//
// Every helper returns when the loop has settled: each change has been seen, and
// no pass is queued or running. So a test never polls.
//
// Settling retries a failed pass at once, without moving the clock, up to ten
// times for each change that the test makes (see [Retries]). It does not run
// through reconcile.Again, errors.RequeueAfter, polls or resyncs: [Env.Advance]
// does. The clock moves by itself only while a pass sleeps, or a watch waits to
// reconnect.
//
// # Checks
//
// Every test is also checked for the faults that [Check] lists. A test that
// fails prints a timeline of its last passes.
//
// A test also fails if a cluster would have treated one of its requests differently,
// because of a webhook, a quota or the like that is stored but has no effect. See [Accept].
//
// # Faults
//
// [Explore] takes the same body as [Run], and runs it again for each crash,
// failed write, slow watch and race that could disturb the controllers.
//
// # Limits
//
// The body runs in a testing/synctest bubble. Make channels, timers and fakes
// inside it, do not call t.Run or t.Parallel there, and do not use sockets: a
// goroutine that waits on one never counts as idle. Call helpers from the test's
// goroutine only. With [OnCluster] the same body runs on a real API server.
//
// The first Run removes the pause from client-go's global error handlers, which
// compares virtual time with real time and would sleep for years.
package ktest
