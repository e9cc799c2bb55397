// Package app is the main function of a controller: flags, a config file, logs,
// signals, leader election, probes, Prometheus metrics and a debug page.
//
//	func main() { app.Main("foo-controller", foo.Setup) }
//
// In a Pod the replicas elect a leader, unless --leader-elect=false is given.
// Nothing listens unless a flag gives an address. SIGTERM lets running passes
// finish, releases the Lease and exits with 0. docs/operating.md lists the flags,
// the metrics and the permissions.
//
// # Flags and settings of your own
//
// A [Program] adds flags, each of which is also a key of the config file, and a
// struct that takes the file's section "settings". Both are filled in before the
// setups run.
//
// # Metrics of your own
//
// Each Manager has one [Monitor], with a registry of its own. A setup reaches it
// through [MonitorOf], under Main and anywhere else:
//
//	err := app.MonitorOf(m).Registry().Register(invoicesSent)
//
// # In a program with its own main
//
// [Program.Run] is Main without signals, klog and the exit. Or take the parts:
// [LoadKubeconfig] finds the cluster, [SignalContext] handles signals, a [Monitor]
// is the handler for metrics, probes and the debug page, and an [Endpoint] serves
// any handler behind TLS and the cluster's RBAC. If the program already
// serves a registry, as controller-runtime does, use [Monitor.MergedWith].
package app
