package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/examples/mirror"
	v1 "github.com/evenkeel-dev/evenkeel/examples/mirror/v1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

// plane starts when a test first needs it. Without its binaries, that test skips.
var plane = controlplane.Shared{Options: controlplane.Options{CRDs: []string{"deploy/crd.yaml"}}}

// rights fails each test in which the controller does what deploy/rbac.yaml does not allow.
var rights = ktest.Rights{Manifests: []string{"deploy/rbac.yaml"}}

func TestMain(m *testing.M) { goleak.VerifyTestMain(plane.StopAfter(m)) }

// run runs body in memory, with the controller started.
func run(t *testing.T, body func(testing.TB, *ktest.Env), opts ...ktest.Option) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		env.Start(mirror.Setup)
		body(t, env)
	}, append(opts, ktest.CRDs("deploy/crd.yaml"), ktest.RBAC(&rights))...)
}

// All ConfigMaps in these tests are called trust. Their keys are written as in
// "a=1 b:2", where a is in data and b in binaryData.
const absent = "no ConfigMap"

func setKeys(cm *corev1.ConfigMap, keys string) {
	cm.Data, cm.BinaryData = map[string]string{}, map[string][]byte{}
	for pair := range strings.FieldsSeq(keys) {
		if key, value, ok := strings.Cut(pair, "="); ok {
			cm.Data[key] = value
		} else if key, value, ok := strings.Cut(pair, ":"); ok {
			cm.BinaryData[key] = []byte(value)
		}
	}
}

func keysOf(cm *corev1.ConfigMap) string {
	var pairs []string
	for key, value := range cm.Data {
		pairs = append(pairs, key+"="+value)
	}
	for key, value := range cm.BinaryData {
		pairs = append(pairs, key+":"+string(value))
	}
	slices.Sort(pairs)
	return strings.Join(pairs, " ")
}

func create(env *ktest.Env, namespace, keys string) {
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "trust"}}
	setKeys(cm, keys)
	ktest.Create(env, cm)
}

// edit writes only what differs, so the other keys stay with their holders.
func edit(env *ktest.Env, namespace, keys string) {
	ktest.Edit(env, namespace+"/trust", func(cm *corev1.ConfigMap) { setKeys(cm, keys) })
}

func wantKeys(t testing.TB, env *ktest.Env, want string, namespaces ...string) {
	t.Helper()
	for _, namespace := range namespaces {
		got := absent
		if ktest.Exists[*corev1.ConfigMap](env, namespace+"/trust") {
			got = keysOf(ktest.Get[*corev1.ConfigMap](env, namespace+"/trust"))
		}
		equal(t, "the keys in "+namespace, got, want)
	}
}

// selected creates namespaces that newMirror selects.
func selected(env *ktest.Env, names ...string) {
	for _, name := range names {
		ktest.Create(env, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"trust": "yes"}}})
	}
}

func deselect(env *ktest.Env, name string) {
	ktest.Edit(env, name, func(ns *corev1.Namespace) { delete(ns.Labels, "trust") })
}

// newMirror selects the given namespaces, or else those from selected.
func newMirror(name, from string, to ...string) *v1.Mirror {
	selector := metav1.LabelSelector{MatchLabels: map[string]string{"trust": "yes"}}
	if len(to) > 0 {
		selector = metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: to},
		}}
	}
	return &v1.Mirror{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1.MirrorSpec{Source: v1.Source{Namespace: from, Name: "trust"}, Namespaces: selector},
	}
}

func wantReady(t testing.TB, env *ktest.Env, names ...string) {
	t.Helper()
	for _, name := range names {
		s := ktest.Get[*v1.Mirror](env, name).Status
		if !conditions.IsTrue(s.Conditions, conditions.Ready) || s.Copied != s.Selected || len(s.Refused) > 0 {
			t.Errorf("%s is not ready: %+v", name, s)
		}
	}
}

// wantDegraded looks for each part in the condition's reason and message.
func wantDegraded(t testing.TB, env *ktest.Env, name string, parts ...string) v1.MirrorStatus {
	t.Helper()
	s := ktest.Get[*v1.Mirror](env, name).Status
	c, _ := conditions.Get(s.Conditions, conditions.Degraded)
	if c.Status != metav1.ConditionTrue || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(c.Reason+" "+c.Message, part) }) {
		t.Errorf("%s should be degraded with %q, and has %+v", name, parts, c)
	}
	return s
}

func summary(s v1.MirrorStatus) string { return fmt.Sprint(s.Copied, "/", s.Selected, s.Refused) }

// policy refuses the writes to ConfigMaps in the namespaces that it holds.
type policy struct{ sync.Map }

func (p *policy) admit(_ context.Context, c apiserver.Change) error {
	obj := c.After
	if obj == nil {
		obj = c.Before
	}
	if _, refuses := p.Load(obj.GetNamespace()); refuses && c.Resource.Resource == "configmaps" {
		return apierrors.NewForbidden(c.Resource.GroupResource(), obj.GetName(), errors.New("against policy"))
	}
	return nil
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
