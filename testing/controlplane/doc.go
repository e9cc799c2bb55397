// Package controlplane runs a real etcd and kube-apiserver for tests, as child
// processes that listen on loopback only. A start takes a few seconds, so the
// tests of a package usually share one, each in a namespace of its own:
//
//	var plane = controlplane.Shared{Options: controlplane.Options{CRDs: []string{"deploy"}}}
//
//	func TestMain(m *testing.M) {
//		defer plane.Stop()
//		m.Run()
//	}
//
//	func TestFoo(t *testing.T) {
//		cp := plane.Get(t)
//		client := dynamic.NewForConfigOrDie(cp.Config())
//		namespace := cp.Namespace(t)
//		...
//	}
//
// To check that a program needs no more permissions than it is given, or to count its
// writes, run it as a [ControlPlane.User] and read [ControlPlane.Requests].
//
// # Binaries
//
// Each is looked for in the folder named by KUBEBUILDER_ASSETS, then on PATH.
// This installs etcd and kube-apiserver:
//
//	export KUBEBUILDER_ASSETS=$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@latest use -p path)
//
// The conda-forge packages etcd and kubernetes-server hold those two and
// kube-controller-manager, which [Options.Controllers] needs.
//
// # What is not there
//
// There is no scheduler or kubelet, so no Pod runs. Unless [Options.Controllers]
// asks for it, nothing collects garbage or empties a deleted namespace. The
// ServiceAccount admission plugin is off, so that Pods can be created at once.
// The servers run on the real clock: do not use them in a synctest bubble.
//
// With kube-apiserver 1.34 on etcd 3.4.16, a watch that names no resourceVersion can end
// after three seconds with "Too large resource version". Start it from a list's
// resourceVersion, as informers do, or use a newer etcd.
//
// # When the test binary is killed
//
// The servers end with it. On Linux the kernel sees to that. On macOS and other
// Unix systems a small shell process does, and on Windows a job object; both
// take hold an instant after a server has started. On Unix, the temporary
// folder is removed as well.
package controlplane
