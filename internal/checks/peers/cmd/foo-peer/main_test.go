package main

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const crd = "../../../../../examples/foo/deploy/crd.yaml"

var plane = controlplane.Shared{Options: controlplane.Options{CRDs: []string{crd}}}

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.FromSlogHandler(slog.DiscardHandler))
	defer plane.Stop()
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}

// background runs a manager until the test ends.
func background(t *testing.T, run func(context.Context) error) {
	done := make(chan error)
	go func() { done <- run(t.Context()) }()
	t.Cleanup(func() { check(t, <-done) })
}

func startPeer(t *testing.T, config *rest.Config, options ctrl.Options) {
	options.Scheme, options.Metrics.BindAddress, options.Controller.SkipNameValidation = newScheme(), "0", new(true)
	manager, err := ctrl.NewManager(config, options)
	check(t, err)
	check(t, setup(t.Context(), manager))
	background(t, manager.Start)
}

func newFoo(namespace string) *v1alpha1.Foo {
	return &v1alpha1.Foo{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "site"},
		Spec:       v1alpha1.FooSpec{DeploymentName: "web", Replicas: new(int32(2))},
	}
}
