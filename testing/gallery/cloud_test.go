package gallery_test

import (
	"context"
	"testing"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

type provisioner struct{ cloud *cloud }

// Nothing but the status ties the volume to its Database.
func (p provisioner) buggy(_ context.Context, db *Database) error {
	if db.Status.VolumeID == "" {
		db.Status.VolumeID = p.cloud.create("", db.Spec.Size)
	}
	return nil
}

func (p provisioner) mended(_ context.Context, db *Database) error {
	if db.Status.VolumeID == "" {
		db.Status.VolumeID = p.cloud.create(string(db.UID), db.Spec.Size)
	}
	return nil
}

func provision(c *cloud, mended bool) setup {
	pass := provisioner{c}.buggy
	if mended {
		pass = provisioner{c}.mended
	}
	return func(m *controller.Manager) error { return control(m, extras{}, pass) }
}

func idSavedAfterwards(t testing.TB, env *ktest.Env, mended bool) {
	cloud := newCloud(env)
	env.Start(provision(cloud, mended))
	ktest.Create(env, database("shop", 10))
	equal(t, "volumes", len(cloud.list()), 1)
}

// Nothing keeps the Database until its volume has gone.
func cleanupWithNoFinalizer(_ testing.TB, env *ktest.Env, mended bool) {
	cloud := newCloud(env)
	config := extras{OnGone: func(_ context.Context, db *Database) { cloud.remove(string(db.UID)) }}
	if mended {
		config = extras{Finalizer: finalizer.New("gallery.example.com/volume", func(_ context.Context, db *Database) error {
			cloud.remove(string(db.UID))
			return nil
		})}
	}
	env.Start(func(m *controller.Manager) error { return control(m, config, provisioner{cloud}.mended) })
	ktest.Create(env, database("shop", 10))
	ktest.Delete[*Database](env, "shop")
}

// The volume is resized when the size is seen to change, not when it is wrong.
func actsOnATransition(t testing.TB, env *ktest.Env, mended bool) {
	cloud := newCloud(env)
	id := cloud.create("", 10)
	env.Start(func(m *controller.Manager) error {
		return control(m, extras{KeepPrevious: true}, func(ctx context.Context, db *Database) error {
			previous, seen := reconcile.Previous[*Database](ctx)
			due := seen && previous.Spec.Size != db.Spec.Size
			if mended {
				due = cloud.list()[0].Size != db.Spec.Size
			}
			if due {
				cloud.resize(id, db.Spec.Size)
			}
			return nil
		})
	})
	ktest.Create(env, database("shop", 10))
	ktest.Edit(env, "shop", func(db *Database) { db.Spec.Size = 20 })
	equal(t, "size", cloud.list()[0].Size, 20)
}
