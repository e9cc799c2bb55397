package controlplane_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

var plane = controlplane.Shared{Options: controlplane.Options{CRDs: []string{"testdata"}}}

func TestMain(m *testing.M) { goleak.VerifyTestMain(plane.StopAfter(m)) }

func resource(cfg *rest.Config, plural, namespace string) dynamic.ResourceInterface {
	gvr := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: plural}
	return dynamic.NewForConfigOrDie(cfg).Resource(gvr).Namespace(namespace)
}

func object(kind, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": kind, "metadata": map[string]any{"name": name},
	}}
}

func allow(verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{"example.com"}, Resources: []string{"widgets", "widgets/status"}, Verbs: verbs}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

// variant writes the test CRD with pairs of old and new text replaced.
func variant(t *testing.T, pairs ...string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/widgets.yaml")
	must(t, err)
	path := filepath.Join(t.TempDir(), "crd.yaml")
	must(t, os.WriteFile(path, []byte(strings.NewReplacer(pairs...).Replace(string(data))), 0o600))
	return path
}

func TestAnInstalledCRDIsServedAtOnce(t *testing.T) {
	cp := plane.Get(t)
	path := variant(t, "widget", "gadget", "Widget", "Gadget")
	for range 2 {
		must(t, cp.InstallCRDs(t.Context(), path))
		_, err := resource(cp.Config(), "gadgets", cp.Namespace(t)).Create(t.Context(), object("Gadget", "a"), metav1.CreateOptions{})
		must(t, err)
	}
	configMaps := dynamic.NewForConfigOrDie(cp.Config()).Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"})
	if _, err := configMaps.Namespace("default").Get(t.Context(), "not-a-crd", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the file's ConfigMap: got %v, want it ignored", err)
	}
}

func TestABadCRDIsReportedWithItsPlace(t *testing.T) {
	cp := plane.Get(t)
	install := func(pairs ...string) error { return cp.InstallCRDs(t.Context(), variant(t, pairs...)) }
	wantError(t, install("widget", "thing", "Namespaced", "Nowhere"), "crd.yaml:7", "spec.scope")
	wantError(t, install("widgets", "twins"), "crd.yaml:7", "names were refused")
	wantError(t, install("k8s.io/v1", "k8s.io/v1beta1"), "crd.yaml:7", "v1beta1")
	wantError(t, install("  name: widgets.example.com", ""), "crd.yaml:7", "no metadata.name")
	wantError(t, install("CustomResourceDefinition", "Other"), "no CustomResourceDefinition in")
}

func TestAUserHasExactlyTheRightsLastGiven(t *testing.T) {
	cp := plane.Get(t)
	cfg, err := cp.User(t.Context(), "changing")
	must(t, err)
	widgets := resource(cfg, "widgets", cp.Namespace(t))
	for i := range 20 {
		granted := i%2 == 1
		if _, err := widgets.List(t.Context(), metav1.ListOptions{}); granted && err != nil || !granted && !apierrors.IsForbidden(err) {
			t.Fatalf("round %d: list with granted=%t: %v", i, granted, err)
		}
		var rules []rbacv1.PolicyRule
		if !granted {
			rules = append(rules, allow("list"))
		}
		_, err := cp.User(t.Context(), "changing", rules...)
		must(t, err)
	}
}

func TestABadUserIsRefused(t *testing.T) {
	cp := plane.Get(t)
	for name, want := range map[string]string{"": "cannot be named", "admin": "cannot be named", "a/b": "may not contain '/'"} {
		_, err := cp.User(t.Context(), name)
		wantError(t, err, want)
	}
	_, err := cp.User(t.Context(), "verbless", allow())
	wantError(t, err, `"verbless"`, "verbs")
}

func TestRequestsListsOneUsersRequestsOnceEach(t *testing.T) {
	cp := plane.Get(t)
	ctx, ns := t.Context(), cp.Namespace(t)
	cfg, err := cp.User(ctx, ns, allow("create", "update", "watch"))
	must(t, err)
	widgets := resource(cfg, "widgets", ns)

	timeout := int64(1)
	watch, err := widgets.Watch(ctx, metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: &timeout})
	must(t, err)
	created, err := widgets.Create(ctx, object("Widget", "a"), metav1.CreateOptions{})
	must(t, err)
	_, err = widgets.UpdateStatus(ctx, created, metav1.UpdateOptions{})
	must(t, err)
	wantError(t, widgets.Delete(ctx, "a", metav1.DeleteOptions{}), "forbidden")
	must(t, resource(cp.Config(), "widgets", ns).Delete(ctx, "a", metav1.DeleteOptions{}))

	want := []controlplane.Request{
		{Verb: "watch", Group: "example.com", Resource: "widgets", Namespace: ns, Code: 200},
		{Verb: "create", Group: "example.com", Resource: "widgets", Namespace: ns, Name: "a", Code: 201},
		{Verb: "update", Group: "example.com", Resource: "widgets", Subresource: "status", Namespace: ns, Name: "a", Code: 200},
		{Verb: "delete", Group: "example.com", Resource: "widgets", Namespace: ns, Name: "a", Code: 403},
	}
	check := func(when string) {
		got, err := cp.Requests(ns)
		must(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", when, diff)
		}
	}
	check("with the watch open")
	for range watch.ResultChan() {
		continue
	}
	check("after the watch ended")
	for _, r := range want {
		if r.IsWrite() != (r.Verb != "watch") {
			t.Errorf("IsWrite is %t for %s", r.IsWrite(), r.Verb)
		}
	}
}

func TestAKubeconfigActsAsItsUser(t *testing.T) {
	cp := plane.Get(t)
	cfg, err := cp.User(t.Context(), "system:serviceaccount:default:robot")
	must(t, err)
	data, err := cp.Kubeconfig(cfg)
	must(t, err)
	loaded, err := clientcmd.RESTConfigFromKubeConfig(data)
	must(t, err)
	_, err = resource(loaded, "widgets", "default").List(t.Context(), metav1.ListOptions{})
	wantError(t, err, `User "system:serviceaccount:default:robot" cannot list`)
}

func TestEachNamespaceIsNew(t *testing.T) {
	cp := plane.Get(t)
	t.Run("Ünusual_name/"+strings.Repeat("long ", 30), func(t *testing.T) {
		if a, b := cp.Namespace(t), cp.Namespace(t); a == b || !strings.HasPrefix(a, "testeachnamespaceisnew-") {
			t.Errorf("got %q and %q", a, b)
		}
	})
}

func TestDataUsersAndRequestsSurviveAnOutage(t *testing.T) {
	cp := plane.Get(t)
	ctx, ns := t.Context(), cp.Namespace(t)
	cfg, err := cp.User(ctx, ns, allow("create", "get"))
	must(t, err)
	widgets := resource(cfg, "widgets", ns)
	_, err = widgets.Create(ctx, object("Widget", "a"), metav1.CreateOptions{})
	must(t, err)

	must(t, errors.Join(cp.StopAPIServer(), cp.StopAPIServer()))
	if _, err := widgets.Create(ctx, object("Widget", "b"), metav1.CreateOptions{}); err == nil {
		t.Error("a create succeeded during the outage")
	}
	must(t, errors.Join(cp.StartAPIServer(ctx), cp.StartAPIServer(ctx)))

	_, err = widgets.Get(ctx, "a", metav1.GetOptions{})
	must(t, err)
	if got, err := cp.Requests(ns); err != nil || len(got) != 2 {
		t.Errorf("got %v, %v; want the create and the get", got, err)
	}
}

func TestControllersCollectGarbage(t *testing.T) {
	own := controlplane.Shared{Options: controlplane.Options{CRDs: []string{"testdata"}, Controllers: []string{"garbagecollector"}}}
	defer own.Stop()
	cp := own.Get(t)
	requests, err := cp.Requests("system:kube-controller-manager")
	must(t, err)
	// It looks for an owner before it deletes. The log may lack the delete itself for a moment.
	if !slices.ContainsFunc(requests, func(r controlplane.Request) bool {
		return r.Verb == "get" && r.Resource == "configmaps" && r.Namespace == "default"
	}) {
		t.Error("the start returned before the collector was at work")
	}
	widgets := resource(cp.Config(), "widgets", "default")
	orphan := object("Widget", "orphan")
	orphan.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Widget", Name: "gone", UID: "1"}})
	_, err = widgets.Create(t.Context(), orphan, metav1.CreateOptions{})
	must(t, err)
	must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := widgets.Get(ctx, "orphan", metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	}))

	must(t, cp.Stop())
	wantError(t, cp.StartAPIServer(t.Context()), "has been stopped")
}

func TestAFailedStartSaysWhyAndLeavesNoFiles(t *testing.T) {
	plane.Get(t)
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("ETCD_NAME", "would-conflict-with-a-flag")

	_, err := controlplane.Start(t.Context(), controlplane.Options{APIServerFlags: []string{"--no-such-flag"}})
	wantError(t, err, "kube-apiserver", "exit status 1", "unknown flag: --no-such-flag")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := controlplane.Start(ctx, controlplane.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("with a cancelled context: got %v", err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

// recorder notes how Get would have ended a test.
type recorder struct {
	testing.TB
	outcome string
}

func (r *recorder) Skip(args ...any)  { r.outcome = "skip: " + fmt.Sprint(args...) }
func (r *recorder) Fatal(args ...any) { r.outcome = "fail: " + fmt.Sprint(args...) }
func (r *recorder) Fatalf(format string, args ...any) {
	r.Fatal(fmt.Sprintf(format, args...))
}

func TestMissingBinariesSkipATestExceptInCI(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	t.Setenv("PATH", "")
	for ci, want := range map[string]string{"": "skip: ", "true": "fail: "} {
		t.Setenv("CI", ci)
		r := &recorder{TB: t}
		new(controlplane.Shared).Get(r)
		if !strings.HasPrefix(r.outcome, want) || !strings.Contains(r.outcome, "setup-envtest") {
			t.Errorf("CI=%q: got %q, want %q and a remedy", ci, r.outcome, want)
		}
	}
}

func TestAMissingControllerManagerHasItsOwnError(t *testing.T) {
	ext := ""
	if runtime.GOOS == "windows" {
		ext = ".exe"
	}
	assets, path := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(assets, "etcd"+ext), nil, 0o700))
	must(t, os.WriteFile(filepath.Join(path, "kube-apiserver"+ext), nil, 0o700))
	t.Setenv("KUBEBUILDER_ASSETS", assets)
	t.Setenv("PATH", path)
	_, err := controlplane.Start(t.Context(), controlplane.Options{Controllers: []string{"namespace"}})
	if !errors.Is(err, controlplane.ErrNoControllerManager) || errors.Is(err, controlplane.ErrNoBinaries) {
		t.Errorf("got %v", err)
	}
}
