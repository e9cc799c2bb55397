package controller_test

import (
	"context"
	"net/netip"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

type (
	Pool struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata,omitempty"`

		Spec poolSpec `json:"spec"`
	}
	PoolList struct {
		metav1.TypeMeta `json:",inline"`
		metav1.ListMeta `json:"metadata,omitempty"`

		Items []Pool `json:"items"`
	}
	poolSpec struct {
		Rules   []poolRule   `json:"rules,omitempty"`
		Allow   []string     `json:"allow,omitempty"`
		Monitor *poolMonitor `json:"monitor,omitempty"`
		Values  *poolValues  `json:"values,omitempty"`
		Fixed   *poolFixed   `json:"fixed,omitempty"`
	}
	poolFixed struct {
		Name  string   `json:"name"`
		Zones []string `json:"zones,omitempty"`
	}
	poolRule struct {
		Name    string `json:"name"`
		Enabled bool   `json:"enabled,omitempty"`
	}
	poolMonitor struct {
		Port     string               `json:"port"`
		Scheme   string               `json:"scheme"` // Optional, in spite of its tag.
		Selector metav1.LabelSelector `json:"selector"`
		Targets  []string             `json:"targets"`
		Headers  []corev1.HTTPHeader  `json:"headers,omitempty"`
	}
	poolValues struct {
		CIDR  netip.Prefix `json:"cidr"`
		ID    int64        `json:"id,string"`
		Ratio float32      `json:"ratio"`
	}
)

func (p *Pool) DeepCopyObject() runtime.Object     { return copyByJSON(p) }
func (l *PoolList) DeepCopyObject() runtime.Object { return copyByJSON(l) }

func addPools(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(poolKind.GroupVersion(), &Pool{}, &PoolList{})
	return nil
}

var childMeta = metav1.ObjectMeta{Name: "child"}

func applyTyped[T reconcile.Object](a *applier, addToScheme func(*runtime.Scheme) error, obj T, ownership ...controller.Ownership) {
	a.t.Helper()
	a.run(func(ctx context.Context) error {
		_, _, err := controller.Watch[T](a.manager, addToScheme).Apply(ctx, obj, ownership...)
		return err
	})
	noError(a.t, a.err)
}

func TestEmptyValuesOfACustomKindAreSentAndRepaired(t *testing.T) {
	withApplier(t, poolKind, func(_ testing.TB, a *applier) {
		const monitor = `{"headers":[{"name":"Accept","value":""}],"port":"","selector":{},"targets":[]}`
		applyTyped(a, addPools, &Pool{ObjectMeta: childMeta, Spec: poolSpec{Allow: []string{}, Monitor: &poolMonitor{Headers: []corev1.HTTPHeader{{Name: "Accept"}}}}})
		a.wantField("spec.monitor", monitor)
		a.wantField("spec.allow", "[]")
		a.wantSettled()
		a.edit(`spec: {allow: [x], monitor: {port: web, selector: {matchLabels: {a: b}}, targets: [x]}}`)
		a.wantField("spec.monitor", monitor)
		a.wantField("spec.allow", "[]")
		a.wantSettled()
	})
}

func TestValuesAreSpeltAsByEncodingJSON(t *testing.T) {
	withApplier(t, poolKind, func(_ testing.TB, a *applier) {
		applyTyped(a, addPools, &Pool{ObjectMeta: childMeta, Spec: poolSpec{Values: &poolValues{netip.MustParsePrefix("192.0.2.0/24"), 7, 0.1}}})
		a.wantField("spec.values", `{"cidr":"192.0.2.0/24","id":"7","ratio":0.1}`)
		a.wantSettled()
	})
}

type configuration map[string]any

func (configuration) IsApplyConfiguration() {}

func TestAZeroThatTheGoTypeHidesIsToldFromADefault(t *testing.T) {
	withApplier(t, poolKind, func(t testing.TB, a *applier) {
		for _, c := range [][2]string{{"", "true"}, {"enabled: false", "false"}, {"", "true"}} {
			config := configuration(a.parse(`spec: {rules: [{name: x, ` + c[0] + `}]}`).Object)
			a.run(func(ctx context.Context) error {
				_, _, err := controller.Watch[*Pool](a.manager, addPools).ApplyConfig(ctx, config)
				return err
			})
			a.wantField("spec.rules.0.enabled", c[1])
			a.wantSettled()
		}
	})
}

func TestADenyAllPolicyIsRepaired(t *testing.T) {
	withApplier(t, policyKind, func(_ testing.TB, a *applier) {
		applyTyped(a, networkingv1.AddToScheme, &networkingv1.NetworkPolicy{ObjectMeta: childMeta})
		a.edit(`spec: {podSelector: {matchLabels: {only: this}}}`)
		a.wantField("spec.podSelector", "{}")
		applyTyped(a, networkingv1.AddToScheme, &networkingv1.NetworkPolicy{ObjectMeta: childMeta, Spec: networkingv1.NetworkPolicySpec{Ingress: []networkingv1.NetworkPolicyIngressRule{}}})
		a.edit(`spec: {ingress: [{}]}`)
		a.wantField("spec.ingress", "absent")
		a.wantSettled()
	})
}

func emptyLists() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "child", Finalizers: []string{}}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}, MatchExpressions: []metav1.LabelSelectorRequirement{}},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"a": "b"}}, Spec: corev1.PodSpec{
			Tolerations: []corev1.Toleration{}, Volumes: []corev1.Volume{},
			Containers: []corev1.Container{{
				Name: "c", Image: "i", Args: []string{}, Env: []corev1.EnvVar{},
				Resources: corev1.ResourceRequirements{Claims: []corev1.ResourceClaim{}},
			}},
		}},
	}}
}

// The first release left empty lists out.
func TestEmptyListsThatAreRightCostNoWriteAfterAnUpgrade(t *testing.T) {
	withApplier(t, deploymentKind, func(_ testing.TB, a *applier) {
		a.apply(workload("", "", "resources: {}"))
		a.edit(`spec: {template: {spec: {volumes: [{name: theirs}]}}}`)
		a.ClearHistory()
		applyTyped(a, appsv1.AddToScheme, emptyLists())
		a.wantWrites(0)
		a.edit(`spec: {template: {spec: {tolerations: [{operator: Exists}]}}}`)
		a.wantField(podSpec+"tolerations", "absent")
		a.wantField(podSpec+"volumes.0.name", `"theirs"`)
		a.wantSettled()
	})
}

func TestAnEmptyListThatAnUpgradeAddsDoesNotTripAnImmutabilityRule(t *testing.T) {
	withApplier(t, poolKind, func(_ testing.TB, a *applier) {
		a.apply(`spec: {fixed: {name: x}}`)
		applyTyped(a, addPools, &Pool{ObjectMeta: childMeta, Spec: poolSpec{Fixed: &poolFixed{"x", []string{}}, Allow: []string{"new"}}})
		a.wantField("spec.allow", `["new"]`)
		a.wantSettled()
	})
}

func TestAnUnownedApplyEmptiesNoFieldOfAnotherWriter(t *testing.T) {
	t.Run("lists", func(t *testing.T) {
		withApplier(t, deploymentKind, func(_ testing.TB, a *applier) {
			a.plant(workload("", "tolerations: [{operator: Exists}]", "args: [theirs]"))
			applyTyped(a, appsv1.AddToScheme, emptyLists(), controller.Unowned)
			a.wantField(podSpec+"tolerations", `[{"operator":"Exists"}]`)
			a.wantField(container+"args", `["theirs"]`)
			a.wantSettled()
		})
	})
	t.Run("required fields", func(t *testing.T) {
		withApplier(t, poolKind, func(_ testing.TB, a *applier) {
			a.plant(`spec: {monitor: {port: web, selector: {matchLabels: {a: b}}, targets: [x]}}`)
			applyTyped(a, addPools, &Pool{ObjectMeta: childMeta, Spec: poolSpec{Monitor: &poolMonitor{Scheme: "http"}}}, controller.Unowned)
			a.wantField("spec.monitor", `{"port":"web","scheme":"http","selector":{"matchLabels":{"a":"b"}},"targets":["x"]}`)
			a.wantSettled()
			applyTyped(a, addPools, &Pool{ObjectMeta: childMeta, Spec: poolSpec{Monitor: &poolMonitor{}}}, controller.Unowned)
			a.wantField("spec.monitor", `{"port":"web","selector":{"matchLabels":{"a":"b"}},"targets":["x"]}`)
			a.wantSettled()
		})
	})
}

func TestAnAggregatedRoleKeepsItsRules(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		applying(r, rbacv1.AddToScheme, func(int) *rbacv1.ClusterRole {
			return &rbacv1.ClusterRole{ObjectMeta: childMeta, Rules: []rbacv1.PolicyRule{},
				AggregationRule: &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{"a": "b"}}}}}
		})
		r.create("a")
		role := ktest.Edit(r.Env, "child", func(role *rbacv1.ClusterRole) {
			role.Rules = []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get"}}}
		})
		equal(t, "rules", len(role.Rules), 1)
	})
}
