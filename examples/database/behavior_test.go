package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/database/internal/v1alpha1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// These are the tests that the tutorial leaves out.

func readyShop(t testing.TB, env *ktest.Env, c cloud) (id string) {
	env.Start(setup(c))
	env.Load("example.yaml")
	env.Advance(5 * time.Second)
	db := ktest.Get[*v1alpha1.Database](env, "shop")
	wantReason(t, db, "Reconciled")
	if want := string(db.UID) + ".db.example.com:5432"; db.Status.Endpoint != want {
		t.Errorf("the endpoint is %q, want %q", db.Status.Endpoint, want)
	}
	return string(db.UID)
}

func storedPassword(env *ktest.Env) string {
	return string(ktest.Get[*corev1.Secret](env, "shop-credentials").Data["password"])
}

func TestPollsAndRestartsWriteNothing(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		readyShop(t, env, newCloud(env))
		env.ClearHistory()
		env.Restart()
		env.Advance(time.Hour)
		if passes, writes := len(env.Passes()), env.Writes(); passes < 60 || len(writes) > 0 {
			t.Errorf("%d passes wrote %v, want one a minute and no write", passes, writes)
		}
	}, options...)
}

func TestTheCloudFollowsAnEditedOrDeletedSecret(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		c := newCloud(env)
		id := readyShop(t, env, c)
		ktest.Edit(env, "shop-credentials", func(s *corev1.Secret) { s.Data["password"] = []byte("rotated") })
		if got := c.instances[id].Password; got != "rotated" {
			t.Errorf("after an edit the cloud has %q", got)
		}
		ktest.Delete[*corev1.Secret](env, "shop-credentials")
		if got := c.instances[id].Password; got == "rotated" || got != storedPassword(env) {
			t.Errorf("after a delete the cloud has %q, and the Secret %q", got, storedPassword(env))
		}
	}, options...)
}

func TestAStrangersSecretIsNeitherUsedNorChanged(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "shop-credentials"}, StringData: map[string]string{"password": "theirs"}})
		c := newCloud(env)
		env.Start(setup(c))
		env.Load("example.yaml")
		if len(c.instances) > 0 || len(ktest.Get[*corev1.Secret](env, "shop-credentials").Data) != 1 {
			t.Errorf("the cloud has %v, and the writes were %v", c.instances, env.Writes())
		}
		ktest.Delete[*corev1.Secret](env, "shop-credentials")
		wantReason(t, ktest.Get[*v1alpha1.Database](env, "shop"), "Provisioning")
	}, options...)
}

type brokenDelete struct {
	cloud
	err error
}

func (b *brokenDelete) Delete(ctx context.Context, id string) error {
	if b.err != nil {
		return b.err
	}
	return b.cloud.Delete(ctx, id)
}

func TestADatabaseStaysUntilTheCloudHasDeletedIt(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		c := &brokenDelete{cloud: newCloud(env), err: errors.New("the cloud is down")}
		readyShop(t, env, c)
		ktest.Delete[*v1alpha1.Database](env, "shop")
		wantReason(t, ktest.Get[*v1alpha1.Database](env, "shop"), "Retrying")
		c.err = nil
		env.Settle()
		if ktest.Exists[*v1alpha1.Database](env, "shop") || ktest.Exists[*corev1.Secret](env, "shop-credentials") {
			t.Error("the Database or its Secret is left")
		}
	}, options...)
}

func TestAFileThatIsRemovedComesBackAndOneThatIsSpoiledIsNamed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cloud")
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		path := filepath.Join(dir, readyShop(t, env, &folder{dir}))
		check(t, os.Remove(path))
		env.Advance(time.Minute)
		if data, err := os.ReadFile(path); err != nil || !strings.Contains(string(data), storedPassword(env)) {
			t.Errorf("after a minute the file has %q: %v", data, err)
		}

		check(t, os.WriteFile(path, []byte("{"), 0o600))
		env.Advance(time.Minute)
		list := ktest.Get[*v1alpha1.Database](env, "shop").Status.Conditions
		if !slices.ContainsFunc(list, func(c metav1.Condition) bool { return strings.Contains(c.Message, path) }) {
			t.Errorf("no condition names the file: %v", list)
		}

		ktest.Delete[*v1alpha1.Database](env, "shop")
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("the folder has %v: %v", left, err)
		}
	}, options...)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
