package gallery_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// ensure creates a ConfigMap unless it exists.
func ensure(ctx context.Context, maps *controller.Kind[*corev1.ConfigMap], db *Database, name string) (created bool, err error) {
	if _, err := maps.Get(ctx, db.Namespace, name); !apierrors.IsNotFound(err) {
		return false, err
	}
	_, err = maps.Create(ctx, configMap(name))
	return true, err
}

// The first ConfigMap is taken as proof of the second.
func twoCreatesOneCheck(t testing.TB, env *ktest.Env, mended bool) {
	env.Start(func(m *controller.Manager) error {
		maps := watchConfigMaps(m)
		return control(m, extras{}, func(ctx context.Context, db *Database) error {
			created, err := ensure(ctx, maps, db, db.Name+"-server")
			if err != nil || !created && !mended {
				return err
			}
			_, err = ensure(ctx, maps, db, db.Name+"-client")
			return err
		})
	})
	ktest.Create(env, database("shop", 1))
	equal(t, "ConfigMaps", len(ktest.List[*corev1.ConfigMap](env)), 2)
}

// The status says that there are shards to make, and only memory says which.
func progressInMemory(t testing.TB, env *ktest.Env, mended bool) {
	env.Start(func(m *controller.Manager) error {
		maps, left := watchConfigMaps(m), map[types.UID]int{}
		return control(m, extras{Workers: 1}, func(ctx context.Context, db *Database) error {
			if db.Status.Phase == "" {
				db.Status.Phase, left[db.UID] = "Sharding", db.Spec.Size
				return nil
			}
			if mended && db.Status.Phase == "Sharding" {
				left[db.UID] = db.Spec.Size
			}
			for ; left[db.UID] > 0; left[db.UID]-- {
				if _, err := ensure(ctx, maps, db, fmt.Sprint(db.Name, "-", left[db.UID])); err != nil {
					return err
				}
			}
			db.Status.Phase = "Ready"
			return nil
		})
	})
	equal(t, "phase", ktest.Create(env, database("shop", 2)).Status.Phase, "Ready")
}

// The mark is saved first, so that the work is never done twice.
func doneBeforeTheWork(t testing.TB, env *ktest.Env, mended bool) {
	env.Start(func(m *controller.Manager) error {
		databases, maps := watchDatabases(m), watchConfigMaps(m)
		return control(m, extras{}, func(ctx context.Context, db *Database) error {
			if db.Status.Phase == "Seeded" {
				return nil
			}
			mark := func(db *Database) error { db.Status.Phase = "Seeded"; return nil }
			if !mended {
				if _, err := databases.UpdateStatus(ctx, db, mark); err != nil {
					return err
				}
			}
			if _, err := ensure(ctx, maps, db, db.Name+"-seed"); err != nil {
				return err
			}
			return mark(db)
		})
	})
	equal(t, "phase", ktest.Create(env, database("shop", 1)).Status.Phase, "Seeded")
}

// A janitor deletes what has expired through a client of its own, by name alone.
func deleteByName(t testing.TB, env *ktest.Env, mended bool) {
	env.Start(func(m *controller.Manager) error {
		client, err := kubernetes.NewForConfig(m.RESTConfig())
		if err != nil {
			return err
		}
		maps := watchConfigMaps(m)
		_, err = controller.New(m, controller.Config[*corev1.ConfigMap]{
			Name: "janitor", For: maps,
			Reconciler: reconcile.Func[*corev1.ConfigMap](func(ctx context.Context, session *corev1.ConfigMap) error {
				switch {
				case session.Data["expired"] == "":
					return nil
				case mended:
					return maps.Delete(ctx, session)
				}
				return client.CoreV1().ConfigMaps(session.Namespace).Delete(ctx, session.Name, metav1.DeleteOptions{})
			}),
		})
		return err
	})
	expired := configMap("session")
	expired.Data = map[string]string{"expired": "true"}
	ktest.Create(env, expired)
	env.Together(func() { // As kubectl replace --force does.
		if ktest.Exists[*corev1.ConfigMap](env, "session") {
			ktest.Delete[*corev1.ConfigMap](env, "session")
		}
		ktest.Create(env, configMap("session"))
	})
	equal(t, "the new session exists", ktest.Exists[*corev1.ConfigMap](env, "session"), true)
}

// The ports in use are read when the process starts, not when it begins to lead.
func loadedAsAStandby(t testing.TB, env *ktest.Env, mended bool) {
	env.Start(func(m *controller.Manager) error {
		databases, ports, loaded := watchDatabases(m), map[types.UID]int{}, make(chan struct{})
		done := sync.OnceFunc(func() { close(loaded) })
		err := m.AddTask(controller.Task{Name: "ports", EveryReplica: !mended, Run: func(ctx context.Context) error {
			all, err := databases.Live().List(ctx, controller.Query{})
			if err != nil {
				return err
			}
			for _, db := range all {
				if db.Status.Port != 0 {
					ports[db.UID] = db.Status.Port
				}
			}
			done()
			return nil
		}})
		if err != nil {
			return err
		}
		return control(m, extras{Workers: 1}, func(ctx context.Context, db *Database) error {
			select {
			case <-loaded:
			case <-ctx.Done():
				return ctx.Err()
			}
			if db.Status.Port == 0 {
				if ports[db.UID] == 0 {
					ports[db.UID] = 5432 + len(ports)
				}
				db.Status.Port = ports[db.UID]
			}
			return nil
		})
	})
	equal(t, "first port", ktest.Create(env, database("shop", 1)).Status.Port, 5432)
	env.Settle() // Which gets which port depends on the order.
	equal(t, "second port", ktest.Create(env, database("blog", 1)).Status.Port, 5433)
}

// A status is saved after an error too, so for a moment it names what does not exist.
func announcedTooSoon(t testing.TB, env *ktest.Env, mended bool) {
	env.Invariant(statusNamesAConfigMap)
	announcedUnwatched(t, env, mended)
}

func statusNamesAConfigMap(s ktest.Snapshot) error {
	exists := map[string]bool{"": true}
	for _, config := range ktest.All[*corev1.ConfigMap](s) {
		exists[config.Name] = true
	}
	for _, db := range ktest.All[*Database](s) {
		if !exists[db.Status.Config] {
			return fmt.Errorf("%s names the missing ConfigMap %s", db.Name, db.Status.Config)
		}
	}
	return nil
}

func announcedUnwatched(t testing.TB, env *ktest.Env, mended bool) {
	env.Start(func(m *controller.Manager) error {
		maps := watchConfigMaps(m)
		return control(m, extras{}, func(ctx context.Context, db *Database) error {
			_, _, err := maps.Apply(ctx, configMap(db.Name))
			if err == nil || !mended {
				db.Status.Config = db.Name
			}
			return err
		})
	})
	equal(t, "config", ktest.Create(env, database("shop", 1)).Status.Config, "shop")
}
