package store_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/store"
	v1 "github.com/evenkeel-dev/evenkeel/examples/store/v1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

type (
	Pod         = corev1.Pod
	Claim       = corev1.PersistentVolumeClaim
	StatefulSet = appsv1.StatefulSet
)

// rights fails each test in which the controller does what deploy/rbac.yaml does not allow.
var rights = ktest.Rights{Manifests: []string{"deploy/rbac.yaml"}}

func TestMain(m *testing.M) { goleak.VerifyTestMain(plane.StopAfter(m)) }

func inMemory(more ...ktest.Option) []ktest.Option {
	return append([]ktest.Option{ktest.CRDs("deploy/crd.yaml"), ktest.StandIns(), ktest.RBAC(&rights)}, more...)
}

// withStore runs body once the Store "db" has three ready Pods.
func withStore(t *testing.T, body func(testing.TB, *ktest.Env), opts ...ktest.Option) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		start(t, env, store.Setup, 3)
		body(t, env)
	}, inMemory(opts...)...)
}

func start(t testing.TB, env *ktest.Env, setup func(*controller.Manager) error, replicas int32) {
	t.Helper()
	env.Together(func() {
		ktest.Create(env, newClass())
		ktest.Create(env, newStore("db", replicas))
		env.Start(setup)
	})
	equal(t, "reason", reason(db(env)), "Reconciled")
	env.Settle() // Under Explore, the next step must find the Pods running.
}

func newClass() *storagev1.StorageClass {
	return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Provisioner: "example.com/disk", AllowVolumeExpansion: new(true)}
}

func allowExpansion(env *ktest.Env, allow bool) {
	ktest.Edit(env, "disk", func(c *storagev1.StorageClass) { c.AllowVolumeExpansion = &allow })
}

func newStore(name string, replicas int32) *v1.Store {
	return &v1.Store{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1.StoreSpec{Replicas: replicas, Image: "v1", Storage: resource.MustParse("1Gi"), StorageClassName: new("disk")},
	}
}

type change func(*v1.StoreSpec)

func image(name string) change { return func(s *v1.StoreSpec) { s.Image = name } }
func replicas(n int32) change  { return func(s *v1.StoreSpec) { s.Replicas = n } }
func storage(size string) change {
	return func(s *v1.StoreSpec) { s.Storage = resource.MustParse(size) }
}
func schedule(cron string) change { return func(s *v1.StoreSpec) { s.Backup.Schedule = cron } }

// edit makes the changes to "db" in one write.
func edit(env *ktest.Env, changes ...change) *v1.Store {
	return ktest.Edit(env, "db", func(s *v1.Store) {
		for _, change := range changes {
			change(&s.Spec)
		}
	})
}

// restartByHand does what kubectl rollout restart does.
func restartByHand(env *ktest.Env) {
	ktest.Edit(env, "db", func(s *StatefulSet) { s.Spec.Template.Annotations["kubectl.kubernetes.io/restartedAt"] = "noon" })
}

func db(env *ktest.Env) *v1.Store { return ktest.Get[*v1.Store](env, "db") }

func ready(s *v1.Store) metav1.Condition {
	c, _ := conditions.Get(s.Status.Conditions, conditions.Ready)
	return c
}

func reason(s *v1.Store) string { return ready(s).Reason }

func imageOf(pod *Pod) string { return pod.Spec.Containers[0].Image }

func running(image string) func(*Pod) bool {
	return func(pod *Pod) bool { return imageOf(pod) == image }
}

func isUp(pod *Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func describe[T any](objs []T, word func(T) string) string {
	var words []string
	for _, obj := range objs {
		words = append(words, word(obj))
	}
	return strings.Join(words, " ")
}

// images lists the Pods' images by ordinal, in brackets if the Pod is down.
func images(env *ktest.Env) string {
	return describe(ktest.List[*Pod](env), func(pod *Pod) string {
		if isUp(pod) {
			return imageOf(pod)
		}
		return "(" + imageOf(pod) + ")"
	})
}

func podUIDs(env *ktest.Env) string {
	return describe(ktest.List[*Pod](env), func(pod *Pod) string { return string(pod.UID) })
}

func capacities(env *ktest.Env) string {
	return describe(ktest.List[*Claim](env), func(c *Claim) string { return c.Status.Capacity.Storage().String() })
}

func sizeIn(set *StatefulSet) *resource.Quantity {
	return set.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage()
}

func templateSize(env *ktest.Env) string { return sizeIn(ktest.Get[*StatefulSet](env, "db")).String() }

func password(env *ktest.Env) string {
	return string(ktest.Get[*corev1.Secret](env, "db-password").Data["password"])
}

// atLeastUp is an invariant.
func atLeastUp(n int) func(ktest.Snapshot) error {
	return func(s ktest.Snapshot) error {
		if up := slices.DeleteFunc(ktest.All[*Pod](s), func(pod *Pod) bool { return !isUp(pod) }); len(up) < n {
			return fmt.Errorf("only %d Pods are up", len(up))
		}
		return nil
	}
}

// highestFirst is an invariant, for upgrades to an image whose name sorts later.
func highestFirst(s ktest.Snapshot) error {
	if !slices.IsSortedFunc(ktest.All[*Pod](s), func(a, b *Pod) int { return strings.Compare(imageOf(a), imageOf(b)) }) {
		return errors.New("a lower ordinal was upgraded first")
	}
	return nil
}

// claimsFirst is an invariant, while all claims are bound.
func claimsFirst(s ktest.Snapshot) error {
	for _, set := range ktest.All[*StatefulSet](s) {
		for _, claim := range ktest.All[*Claim](s) {
			if claim.Spec.Resources.Requests.Storage().Cmp(*sizeIn(set)) < 0 {
				return fmt.Errorf("the claim template has grown before %s", claim.Name)
			}
		}
	}
	return nil
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in: %s", part, text)
		}
	}
}
