package ktest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func held(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Finalizers: []string{"example.com/hold"}}
}

// outsider has a client that the fixture knows nothing of, like those of Kubernetes' own controllers.
func outsider(t testing.TB) kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(plane.Get(t).Config())
}

// These tests are not parallel, since what tests share is removed when none is running.
func TestATestCanRunTwiceOnOneCluster(t *testing.T) {
	for name, test := range map[string]body{
		"an object in a namespace with a fixed name": func(_ testing.TB, env *ktest.Env) {
			ktest.Create(env, &ConfigMap{ObjectMeta: held("twice-implied", "a")})
		},
		"an object in a namespace that was there before": func(_ testing.TB, env *ktest.Env) {
			ktest.Create(env, &ConfigMap{ObjectMeta: held("kube-public", "twice")})
		},
		"a Namespace with another writer's object": func(t testing.TB, env *ktest.Env) {
			ktest.Create(env, &corev1.Namespace{ObjectMeta: held("", "twice-made")})
			_, err := outsider(t).CoreV1().ConfigMaps("twice-made").Create(env.Context(), &ConfigMap{ObjectMeta: held("", "a")}, metav1.CreateOptions{})
			noError(t, err)
		},
		"a namespace that the test deleted": func(_ testing.TB, env *ktest.Env) {
			ktest.Create(env, &ConfigMap{ObjectMeta: held("twice-deleted", "a")})
			ktest.Delete[*corev1.Namespace](env, "twice-deleted")
		},
		"a node port in the test's namespace": func(_ testing.TB, env *ktest.Env) {
			ktest.Create(env, &corev1.Service{ObjectMeta: held("", "a"), Spec: corev1.ServiceSpec{
				Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80, NodePort: 30007}},
			}})
		},
		"a Pod on a node": func(_ testing.TB, env *ktest.Env) {
			ktest.Create(env, &corev1.Pod{ObjectMeta: held("kube-public", "twice"), Spec: corev1.PodSpec{NodeName: "a", Containers: []corev1.Container{{Name: "a", Image: "a"}}}})
		},
		"a generated name from a clientset": func(t testing.TB, env *ktest.Env) {
			roles := env.Clientset().RbacV1().ClusterRoles()
			_, err := roles.Create(env.Context(), &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: "twice-", Labels: map[string]string{"twice": ""}}}, metav1.CreateOptions{})
			noError(t, err)
			list, err := roles.List(env.Context(), metav1.ListOptions{LabelSelector: "twice"})
			noError(t, err)
			equal(t, "roles", len(list.Items), 1)
		},
		"a controller's cluster-scoped object": func(t testing.TB, env *ktest.Env) {
			created := make(chan error)
			env.Together(func() {
				env.StartProgram(func(ctx context.Context, config *rest.Config) error {
					_, err := kubernetes.NewForConfigOrDie(config).RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: held("", "twice")}, metav1.CreateOptions{})
					created <- err
					<-ctx.Done()
					return nil
				})
				noError(t, <-created)
			})
		},
		"a CRD with another writer's object": func(t testing.TB, env *ktest.Env) {
			env.Load("testdata/twice.yaml")
			obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "twice.example.com/v1", "kind": "Repeat"}}
			obj.SetName("a")
			obj.SetFinalizers([]string{"example.com/hold"})
			repeats := dynamic.NewForConfigOrDie(plane.Get(t).Config()).Resource(schema.GroupVersionResource{Group: "twice.example.com", Version: "v1", Resource: "repeats"})
			eventually(t, func(ctx context.Context) error {
				_, err := repeats.Create(ctx, obj, metav1.CreateOptions{})
				return err
			})
		},
		"a policy that forbids deletes": func(t testing.TB, env *ktest.Env) {
			ktest.Create(env, &ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-public", Name: "guarded"}})
			ktest.Create(env, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: "twice"}, Spec: admissionv1.ValidatingAdmissionPolicySpec{
				Validations: []admissionv1.Validation{{Expression: "false"}},
				MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
					ResourceNames: []string{"guarded"},
					RuleWithOperations: admissionv1.RuleWithOperations{
						Operations: []admissionv1.OperationType{admissionv1.Delete},
						Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
					},
				}}},
			}})
			ktest.Create(env, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: "twice"}, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName: "twice", ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
			}})
			eventually(t, func(ctx context.Context) error {
				if env.Clientset().CoreV1().ConfigMaps("kube-public").Delete(ctx, "guarded", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}) == nil {
					return errors.New("the policy is not in force")
				}
				return nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			ktest.Run(t, test, ktest.OnCluster(&plane))
			ktest.Run(t, test, ktest.OnCluster(&plane))
		})
	}
}

func eventually(t testing.TB, try func(context.Context) error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		last = try(ctx)
		return last == nil, nil
	}) != nil {
		t.Fatal(last)
	}
}

func TestASharedNamespaceStaysWhileAnotherTestRuns(t *testing.T) {
	ktest.Run(t, func(_ testing.TB, outer *ktest.Env) {
		ktest.Run(t, func(_ testing.TB, inner *ktest.Env) {
			ktest.Create(inner, &ConfigMap{ObjectMeta: held("twice-shared", "a")})
			ktest.Create(outer, &ConfigMap{ObjectMeta: held("twice-shared", "b")})
		}, ktest.OnCluster(&plane))
		equal(t, "the other test's object exists", ktest.Exists[*ConfigMap](outer, "twice-shared/b"), true)
	}, ktest.OnCluster(&plane))
	_, err := outsider(t).CoreV1().Namespaces().Get(t.Context(), "twice-shared", metav1.GetOptions{})
	equal(t, "the namespace is gone", apierrors.IsNotFound(err), true)
}

func TestACreatedNamespaceOrCRDStaysWhileAnotherTestRuns(t *testing.T) {
	ktest.Run(t, func(_ testing.TB, outer *ktest.Env) {
		ktest.Run(t, func(_ testing.TB, inner *ktest.Env) {
			inner.Load("testdata/twice.yaml")
			ktest.Create(inner, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "created-shared"}})
			ktest.Create(outer, &ConfigMap{ObjectMeta: held("created-shared", "b")})
		}, ktest.OnCluster(&plane))
		equal(t, "the other test's object exists", ktest.Exists[*ConfigMap](outer, "created-shared/b"), true)
		definitions := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
		_, err := outer.Dynamic().Resource(definitions).Get(outer.Context(), "repeats.twice.example.com", metav1.GetOptions{})
		noError(t, err)
	}, ktest.OnCluster(&plane))
}

func TestAnImpliedNamespaceStaysWithAnotherWritersObject(t *testing.T) {
	maps := outsider(t).CoreV1().ConfigMaps("implied-shared")
	var theirs *ConfigMap
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, &ConfigMap{ObjectMeta: held("implied-shared", "ours")})
		var err error
		theirs, err = maps.Create(env.Context(), configMap("theirs", "red"), metav1.CreateOptions{})
		noError(t, err)
	}, ktest.OnCluster(&plane))
	_, err := maps.Get(t.Context(), "ours", metav1.GetOptions{})
	equal(t, "the test's object is gone", apierrors.IsNotFound(err), true)
	noError(t, maps.Delete(t.Context(), theirs.Name, metav1.DeleteOptions{}))
}

func TestWhatWasThereBeforeATestStays(t *testing.T) {
	maps := outsider(t).CoreV1().ConfigMaps("kube-public")
	names := []string{"adopted", "restored", "restored-by-client", "restored-collection"}
	for _, name := range names {
		_, err := maps.Create(t.Context(), configMap(name, "red"), metav1.CreateOptions{})
		noError(t, err)
	}
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		create := func(name string) *ConfigMap {
			return ktest.Create(env, &ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-public", Name: name}})
		}
		create("owner")
		ktest.Delete[*ConfigMap](env, "kube-public/owner")
		owner := create("owner")
		ktest.Edit(env, "kube-public/adopted", func(c *ConfigMap) {
			c.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}}
		})
		ktest.Delete[*ConfigMap](env, "kube-public/restored")
		client := env.Clientset().CoreV1().ConfigMaps("kube-public")
		noError(t, client.Delete(env.Context(), "restored-by-client", metav1.DeleteOptions{}))
		noError(t, client.DeleteCollection(env.Context(), metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "metadata.name=restored-collection"}))
		for _, name := range names[1:] {
			create(name)
		}
	}, ktest.OnCluster(&plane))
	_, err := maps.Get(t.Context(), "owner", metav1.GetOptions{})
	equal(t, "the owner is gone", apierrors.IsNotFound(err), true)
	for _, name := range names {
		c, err := maps.Get(t.Context(), name, metav1.GetOptions{})
		noError(t, err)
		equal(t, "owners for which "+name+" would be collected", len(c.OwnerReferences), 0)
		noError(t, maps.Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
}
