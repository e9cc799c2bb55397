package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/evenkeel-dev/evenkeel/examples/foo"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// These are one test, as each library's users write it. cmd/compare reads the
// times from their logs.

func TestOneFooInMemory(t *testing.T) {
	start := time.Now()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		f := ktest.Create(env, newFoo(""))
		if d := ktest.Get[*appsv1.Deployment](env, "web"); *d.Spec.Replicas != 2 || f.Status.ObservedGeneration != 1 {
			t.Errorf("%d replicas, and the status %+v", *d.Spec.Replicas, f.Status)
		}
	}, ktest.CRDs(crd))
	t.Logf("ktest took %f s", time.Since(start).Seconds())
}

// The time leaves out envtest's stop.
func TestOneFooOnEnvtest(t *testing.T) {
	env := envtest.Environment{CRDDirectoryPaths: []string{crd}, ErrorIfCRDPathMissing: true, UseExistingCluster: new(false)}
	env.ControlPlane.Etcd = &envtest.Etcd{Path: asset(t, "etcd")}
	env.ControlPlane.GetAPIServer().Path = asset(t, "kube-apiserver")
	env.ControlPlaneStartTimeout, env.ControlPlaneStopTimeout = 2*time.Minute, 2*time.Minute
	start := time.Now()
	config, err := env.Start()
	check(t, err)
	t.Cleanup(func() { check(t, env.Stop()) })
	startPeer(t, config, ctrl.Options{})
	c, err := client.New(config, client.Options{Scheme: newScheme()})
	check(t, err)

	f, d := newFoo("default"), &appsv1.Deployment{}
	check(t, c.Create(t.Context(), f))
	await(t, "the status", func() bool {
		check(t, c.Get(t.Context(), client.ObjectKeyFromObject(f), f))
		return f.Status.ObservedGeneration == 1
	})
	check(t, c.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "web"}, d))
	if *d.Spec.Replicas != 2 {
		t.Errorf("%d replicas", *d.Spec.Replicas)
	}
	t.Logf("envtest took %f s", time.Since(start).Seconds())
}

// asset looks where package controlplane does. envtest would not look on PATH.
func asset(t *testing.T, name string) string {
	for _, candidate := range []string{filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	stop := t.Skipf
	if os.Getenv("CI") != "" {
		stop = t.Fatalf
	}
	stop("found no %s in KUBEBUILDER_ASSETS or on PATH", name)
	return ""
}
