package coremanager_test

import (
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// kubelets play the Nodes' part.
type kubelets struct {
	env   *ktest.Env
	alive []string
}

func (k *kubelets) join(zone string, names ...string) {
	k.env.Together(func() {
		for _, name := range names {
			ktest.Create(k.env, sample.Node(name, zone))
			ktest.Create(k.env, sample.Lease(name))
		}
	})
	k.alive = append(k.alive, names...)
}

func (k *kubelets) silence(names ...string) {
	k.alive = slices.DeleteFunc(k.alive, func(name string) bool { return slices.Contains(names, name) })
}

// report posts the status of Nodes, whose kubelets are alive from then on.
func (k *kubelets) report(ready corev1.ConditionStatus, names ...string) {
	k.silence(names...)
	k.alive = append(k.alive, names...)
	k.env.Together(func() {
		for _, name := range names {
			ktest.EditStatus(k.env, name, func(node *corev1.Node) { sample.Report(node, ready) })
		}
	})
}

// run moves the clock on, while the kubelets that are alive renew their Leases.
func (k *kubelets) run(d time.Duration) {
	for ; d > 0; d -= 40 * time.Second {
		k.env.Together(func() {
			for _, name := range k.alive {
				ktest.Edit(k.env, corev1.NamespaceNodeLease+"/"+name, func(l *coordinationv1.Lease) { l.Spec.RenewTime = new(metav1.NowMicro()) })
			}
		})
		k.env.Advance(min(d, 40*time.Second))
	}
}

// state returns a Node's readiness and taints, as in "Unknown unreachable:NoSchedule".
func (k *kubelets) state(name string) string {
	node := ktest.Get[*corev1.Node](k.env, name)
	var ready string
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			ready = string(c.Status)
		}
	}
	var taints []string
	for _, taint := range node.Spec.Taints {
		taints = append(taints, strings.TrimPrefix(taint.ToString(), "node.kubernetes.io/"))
	}
	return strings.TrimSpace(ready + " " + sorted(taints, " "))
}

// evicting names the Nodes that have a NoExecute taint.
func (k *kubelets) evicting() string {
	var names []string
	for _, node := range ktest.List[*corev1.Node](k.env) {
		if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute }) {
			names = append(names, node.Name)
		}
	}
	return strings.Join(names, " ")
}
