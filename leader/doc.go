// Package leader elects one leader among the replicas of a program, on a
// coordination.k8s.io Lease. It needs only a [k8s.io/client-go/rest.Config].
//
//	elector, err := leader.New(config, leader.Options{Namespace: "shop", Name: "billing"})
//	if err != nil { ... }
//	err = elector.Run(ctx, func(ctx context.Context, term *leader.Term) error {
//		// Lead until ctx ends. Call term.Check before each write.
//		return nil // Everything has stopped, so the Lease can be released.
//	})
//
// A [Term] is one stretch of leadership. It lasts until RenewDeadline after the
// last successful renewal was sent, however long a request hangs. Candidates take
// a held Lease only after seeing it unchanged for its whole duration, which is
// longer. Each measures on its own monotonic clock, so clocks need not agree.
// Candidates watch the Lease, and take a released one at once.
//
// The Lease can be shared with client-go's elector, and so with
// controller-runtime's, as during a rolling upgrade.
//
// # Permissions
//
//	apiGroups: [coordination.k8s.io]
//	resources: [leases]
//	resourceNames: [billing] # optional
//	verbs: [get, watch, create, update]
//
// Without watch, the elector says so once, and reads the Lease four times per
// RetryPeriod. Any other missing permission, or a missing namespace, is logged
// once with its remedy when it is first needed, and shows in [Elector.Status].
//
// # What no lease can guarantee
//
// Terms do not overlap, but their effects can. A process can pause between
// [Term.Check] and its write, and a request that was sent in time can arrive
// late. The gap between RenewDeadline and LeaseDuration makes that unlikely; only
// the receiver can rule it out. Guard writes to Kubernetes with a
// resourceVersion, and writes to other systems with [Term.Number].
//
// Clocks must run at about the same rate: within a third, with the defaults. A
// monotonic clock can stand still while its whole machine is suspended. A leader
// that resumes then learns of its successor only at the next renewal.
//
// Clearing the holder by hand is a release that did not wait for the work. To
// move leadership, stop the leader.
//
// # A deleted Lease
//
// A leader recreates its Lease and keeps its term. If it cannot, a candidate that had
// seen the Lease does, and no one leads until a whole lease duration later.
//
// A candidate that has never seen the Lease cannot tell a deletion from a first start. It waits
// 1.25 times RetryPeriod for someone to recreate the Lease, and then leads. So two terms can
// overlap, for RenewDeadline at most, if the Lease is deleted, a new candidate starts, and neither
// the leader nor any older candidate gets through to the server in that time. client-go's
// candidates create a missing Lease and lead at once, whatever they have seen.
//
// # A restored etcd
//
// A candidate that sees the Lease's resourceVersion go back leads no sooner than a
// whole lease duration later, and puts its name in a free Lease so that newcomers
// wait too. A leader keeps its term if the restored Lease names it.
//
// A candidate that has seen nothing newer than the backup cannot tell. So keep the
// API server down for RenewDeadline or longer during a restore, which ends every term.
package leader
