package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// withEtcdDown calls f with etcd's data folder, between a stop of etcd and its next start.
func (cp *ControlPlane) withEtcdDown(ctx context.Context, f func(data string) error) (err error) {
	args := cp.etcd.cmd.Args[1:]
	data := args[slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--data-dir=") })]
	if err := errors.Join(cp.etcd.kill(), f(strings.TrimPrefix(data, "--data-dir="))); err != nil {
		return err
	}
	cp.etcd, err = launch(ctx, cp.binaries.etcd, args, cp.dir, func(ctx context.Context) error {
		return cp.send(ctx, call{method: "GET", url: cp.etcdURL() + "/health"}, nil)
	})
	return err
}

// This test of package controller lives here, where etcd's files are within reach.
func TestAManagerFollowsAServerThatIsRestoredFromABackup(t *testing.T) {
	var own Shared
	t.Cleanup(own.Stop)
	cp, backup := own.Get(t), t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 2*waitLimit)
	defer cancel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	client := corev1client.NewForConfigOrDie(cp.Config()).ConfigMaps("default")
	put := func(name, value string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"k": value}}
	}
	for _, name := range []string{"deleted", "edited"} {
		_, err := client.Create(ctx, put(name, "old"), metav1.CreateOptions{})
		check(err)
	}
	check(cp.withEtcdDown(ctx, func(data string) error { return os.CopyFS(backup, os.DirFS(data)) }))

	m, err := controller.NewManager(cp.Config(), controller.Options{Namespaces: []string{"default"}})
	check(err)
	maps := controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
	var seen sync.Map
	_, err = controller.New(m, controller.Config[*corev1.ConfigMap]{
		Name: "maps", For: maps,
		Reconciler: reconcile.Func[*corev1.ConfigMap](func(_ context.Context, m *corev1.ConfigMap) error {
			seen.Store(m.Name, m.Data["k"])
			return nil
		}),
	})
	check(err)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { _ = m.Run(ctx) }) // A failure shows in the waits below.
	await := func(want string) {
		t.Helper()
		ctx, cancel := context.WithTimeout(ctx, waitLimit/4)
		defer cancel()
		check(poll(ctx, func(ctx context.Context) error {
			all, err := maps.List(ctx, controller.Query{})
			var got []string
			for _, m := range all {
				value, _ := seen.Load(m.Name)
				got = append(got, fmt.Sprint(m.Name, "=", value))
			}
			if err == nil && strings.Join(got, " ") != want {
				err = fmt.Errorf("the cached objects' last passes saw %v, want %s", got, want)
			}
			return err
		}))
	}
	await("deleted=old edited=old")

	for i := range 200 { // More than the restarted server will write by itself.
		_, err := client.Update(ctx, put("edited", fmt.Sprint(i)), metav1.UpdateOptions{})
		check(err)
	}
	check(client.Delete(ctx, "deleted", metav1.DeleteOptions{}))
	_, err = client.Create(ctx, put("lost", "new"), metav1.CreateOptions{})
	check(err)
	await("edited=199 lost=new")

	check(cp.StopAPIServer())
	check(cp.withEtcdDown(ctx, func(data string) error { return errors.Join(os.RemoveAll(data), os.CopyFS(data, os.DirFS(backup))) }))
	check(cp.StartAPIServer(ctx))
	await("deleted=old edited=old")
	_, err = client.Create(ctx, put("later", "new"), metav1.CreateOptions{})
	check(err)
	await("deleted=old edited=old later=new")
}
