//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/examples/foo"
	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	"github.com/evenkeel-dev/evenkeel/internal/checks/soak/load"
	"github.com/evenkeel-dev/evenkeel/internal/checks/soak/proxy"
	"github.com/evenkeel-dev/evenkeel/internal/checks/soak/replica"
	"github.com/evenkeel-dev/evenkeel/internal/checks/soak/verdict"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const controllerPackage = "github.com/evenkeel-dev/evenkeel/examples/foo/cmd/foo-controller"

// member is a replica with its way to the server.
type member struct {
	*replica.Replica
	network *proxy.Proxy
}

// soak is one run.
type soak struct {
	options
	out    io.Writer
	dir    string
	random *rand.Rand
	plane  *controlplane.ControlPlane
	users  *load.Client
	// The veteran is never killed, so that a leak has the whole run to show in it.
	veteran, mortal member

	began    time.Time
	network  proxy.Counts
	faults   map[string]int
	cleanups int
	samples  []verdict.Sample
}

// run keeps its folder, with the replicas' logs, only if there is something to look into.
func run(interrupt context.Context, o options, out io.Writer) (err error) {
	s := &soak{options: o, out: out, random: rand.New(rand.NewPCG(o.seed, 0)), faults: map[string]int{}}
	if s.dir, err = os.MkdirTemp("", "soak-"); err != nil {
		return err
	}
	defer func() {
		if err != nil && interrupt.Err() == nil && s.veteran.Replica != nil {
			_ = os.Remove(s.path("foo-controller")) // It is only large.
			err = fmt.Errorf("%w\nthe logs are in %s", err, s.dir)
		} else {
			err = errors.Join(err, os.RemoveAll(s.dir))
		}
	}()
	ctx, fail := context.WithCancelCause(interrupt)
	defer fail(nil)

	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", s.path("foo-controller"), controllerPackage)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the controller, which takes the checkout as the working folder: %w\n%s", err, output)
	}
	if err := s.startPlane(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.plane.Stop()) }()
	if s.users, err = load.New(s.plane.Config()); err != nil {
		return err
	}
	account, err := s.plane.User(ctx, "foo-controller", rbacv1.PolicyRule{
		APIGroups: []string{"", "apps", "coordination.k8s.io", v1alpha1.GroupVersion.Group},
		Resources: []string{"foos", "foos/status", "deployments", "events", "leases"},
		Verbs:     []string{"*"},
	})
	if err != nil {
		return err
	}
	if s.veteran, err = s.newMember("veteran", account, fail); err != nil {
		return err
	}
	defer s.veteran.close()
	if s.mortal, err = s.newMember("mortal", account, fail); err != nil {
		return err
	}
	defer s.mortal.close()
	return s.rounds(ctx)
}

func (s *soak) path(name string) string { return filepath.Join(s.dir, name) }

func (s *soak) startPlane(ctx context.Context) (err error) {
	if err := os.WriteFile(s.path("crd.yaml"), []byte(foo.CRD()), 0o600); err != nil {
		return err
	}
	s.plane, err = controlplane.Start(ctx, controlplane.Options{
		CRDs: []string{s.path("crd.yaml")},
		// The watch cache hides compaction from watches, so one of the two kinds goes without.
		APIServerFlags: []string{"--etcd-compaction-interval=2s", "--watch-cache-sizes=deployments.apps#0"},
	})
	return err
}

func (s *soak) newMember(name string, account *rest.Config, died func(error)) (member, error) {
	network, err := proxy.New(account, s.random.Uint64(), &s.network)
	if err != nil {
		return member{}, err
	}
	path := s.path(name + ".kubeconfig")
	kubeconfig, err := s.plane.Kubeconfig(network.Config())
	if err == nil {
		err = os.WriteFile(path, kubeconfig, 0o600)
	}
	if err != nil {
		network.Close()
		return member{}, err
	}
	return member{&replica.Replica{Log: s.path(name + ".log"), Died: died, Command: []string{
		s.path("foo-controller"), "--kubeconfig=" + path, fmt.Sprint("--shards=", s.shards),
		"--leader-elect", "--leader-elect-resource-namespace=" + load.Namespace, "--leader-elect-lease-duration=3s",
	}}, network}, nil
}

func (m member) close() {
	m.Close()
	m.network.Close()
}
