package main

import (
	"context"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	ktest "github.com/evenkeel-dev/evenkeel/testing"

	"github.com/evenkeel-dev/evenkeel/examples/database/internal/v1alpha1"
)

type fakeCloud struct {
	env       *ktest.Env
	mu        sync.Mutex
	instances map[string]instance
}

func newCloud(env *ktest.Env) *fakeCloud {
	c := &fakeCloud{env: env, instances: map[string]instance{}}
	env.Outside("cloud", func() any { return c.instances }) // Explore compares it too.
	return c
}

// call lets Explore crash the controller on either side of a change.
func (c *fakeCloud) call(name string, change func()) {
	c.env.CrashPoint("the call of " + name)
	c.mu.Lock()
	change()
	c.mu.Unlock()
	c.env.CrashPoint("the return from " + name)
}

func (c *fakeCloud) Ensure(_ context.Context, id string, sizeGB int32, password string) (endpoint string, err error) {
	c.call("Ensure", func() {
		in := c.instances[id]
		endpoint, err = in.ensure(id, sizeGB, password)
		c.instances[id] = in
	})
	return endpoint, err
}

func (c *fakeCloud) Delete(_ context.Context, id string) error {
	c.call("Delete", func() { delete(c.instances, id) })
	return nil
}

var options = []ktest.Option{
	ktest.CRDs("deploy"),
	ktest.RBAC(&ktest.Rights{Manifests: []string{"deploy/rbac.yaml"}}),
}

func wantReason(t testing.TB, db *v1alpha1.Database, want string) {
	t.Helper()
	if ready, _ := conditions.Get(db.Status.Conditions, conditions.Ready); ready.Reason != want {
		t.Errorf("Ready is %+v, want the reason %s", ready, want)
	}
}

func TestADatabaseCannotShrink(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		env.Start(setup(newCloud(env)))
		env.Load("example.yaml")
		wantReason(t, ktest.Get[*v1alpha1.Database](env, "shop"), "Provisioning")
		db := ktest.Edit(env, "shop", func(db *v1alpha1.Database) { db.Spec.SizeGB = 5 })
		wantReason(t, db, "CannotShrink")
	}, options...)
}

func TestADatabasesLifeSurvivesEveryFault(t *testing.T) {
	ktest.Explore(t, func(t testing.TB, env *ktest.Env) {
		cloud := newCloud(env)
		env.Start(setup(cloud))
		env.Load("example.yaml")
		env.Advance(10 * time.Second)
		wantReason(t, ktest.Get[*v1alpha1.Database](env, "shop"), "Reconciled")
		secret := ktest.Get[*corev1.Secret](env, "shop-credentials")
		if len(cloud.instances) != 1 {
			t.Errorf("the cloud has %d databases, want 1", len(cloud.instances))
		}
		for _, in := range cloud.instances {
			if in.Password != string(secret.Data["password"]) {
				t.Error("the cloud and the Secret have different passwords")
			}
		}

		ktest.Delete[*v1alpha1.Database](env, "shop")
		if len(cloud.instances) != 0 {
			t.Error("a database is left in the cloud")
		}
	}, options...)
}
