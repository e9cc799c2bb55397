// Package apiserver is a Kubernetes API server in memory, for tests.
//
// A [Server] is an [net/http.RoundTripper], so every real client works on it
// with no socket: clientsets, dynamic and metadata clients, informers.
//
//	server := apiserver.New(apiserver.Options{})
//	defer server.Close()
//	if err := server.InstallCRDs("deploy"); err != nil { ... }
//	client := kubernetes.NewForConfigOrDie(server.Config())
//
// [Serve] puts it on a socket, with TLS and a kubeconfig, for kubectl or in place of envtest.
//
// Unlike a fake clientset, it keeps the rules that controllers depend on: resourceVersions and
// conflicts, generations, the status and scale subresources, finalizers, garbage collection,
// server-side apply with field ownership, the schemas of CRDs, and the defaults and immutable
// fields of the common built-in kinds. One suite of tests holds it and kube-apiserver to the same
// assertions. docs/apiserver.md lists what is not modelled, and a request that meets such a [Gap]
// causes a [Notice].
//
// # Time
//
// The server starts no goroutine that outlives a request. What a write triggers (garbage
// collection, emptying a namespace, establishing a CRD) is done before that write
// returns, as further changes with resourceVersions and watch events of their own. Its
// only timers are the timeouts and bookmarks of open watches.
//
// So it works in a [testing/synctest] bubble, where synctest.Wait returns once
// every informer has caught up. Use a server in one bubble only, or in none.
//
// # Steering a test
//
// [Options].Admit changes or refuses writes, and [Options].Observe records them.
// [Server.CloseWatches] and [Server.Compact] make clients reconnect and relist. To fail
// or delay other requests, set WrapTransport in [Server.Config].
package apiserver
