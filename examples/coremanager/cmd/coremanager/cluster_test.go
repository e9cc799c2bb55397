package main

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

// cluster is a control plane, with a stand-in for its kubelets.
type cluster struct {
	plane   *controlplane.ControlPlane
	dynamic dynamic.Interface
	typed   kubernetes.Interface
	alive   sync.Map // the Nodes whose Leases are renewed
}

func newCluster(t *testing.T, plane *controlplane.ControlPlane) *cluster {
	config := plane.Config()
	config.WarningHandler = rest.NoWarnings{}
	c := &cluster{plane: plane, dynamic: dynamic.NewForConfigOrDie(config), typed: kubernetes.NewForConfigOrDie(config)}
	var kubelets sync.WaitGroup
	kubelets.Go(func() {
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			renewal := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().Format(metav1.RFC3339Micro))
			for name := range c.alive.Range {
				_, err := c.typed.CoordinationV1().Leases(corev1.NamespaceNodeLease).Patch(ctx, name.(string), types.MergePatchType, renewal, metav1.PatchOptions{})
				if err != nil && ctx.Err() == nil {
					t.Error(err)
				}
			}
		}, time.Second)
	})
	t.Cleanup(kubelets.Wait)
	return c
}

// side is a scenario's part of one cluster: the namespace and the zone of its name.
type side struct {
	*cluster
	t    *testing.T
	name string
}

func (s *side) in(resource string) dynamic.ResourceInterface {
	group := map[string]string{"endpointslices": "discovery.k8s.io", "leases": "coordination.k8s.io"}[resource]
	all := s.dynamic.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource})
	switch resource {
	case "nodes", "namespaces":
		return all
	case "leases":
		return all.Namespace(corev1.NamespaceNodeLease)
	}
	return all.Namespace(s.name)
}

// create stores objects, and the status of those that are Pods.
func (s *side) create(resource string, objs ...reconcile.Object) {
	s.t.Helper()
	for _, obj := range objs {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		check(s.t, err)
		_, err = s.in(resource).Create(s.t.Context(), &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{})
		check(s.t, err)
		if pod, ok := obj.(*corev1.Pod); ok {
			s.setStatus(resource, pod.Name, pod.Status)
		}
	}
}

// merge sends a merge patch, written in YAML.
func (s *side) merge(resource, name, patch string, subresource ...string) {
	s.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	check(s.t, err)
	_, err = s.in(resource).Patch(s.t.Context(), name, types.MergePatchType, body, metav1.PatchOptions{}, subresource...)
	check(s.t, err)
}

func (s *side) setStatus(resource, name string, status any) {
	s.t.Helper()
	patch, err := json.Marshal(map[string]any{"status": status})
	check(s.t, err)
	s.merge(resource, name, string(patch), "status")
}

func (s *side) delete(resource, name string) {
	s.t.Helper()
	check(s.t, s.in(resource).Delete(s.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
}

// join adds ready Nodes.
func (s *side) join(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.create("leases", sample.Lease(name))
		s.create("nodes", sample.Node(name, s.name))
		s.alive.Store(name, true)
	}
}

// report posts a Node's status, and keeps its Lease fresh from then on.
func (s *side) report(name string, ready corev1.ConditionStatus) {
	s.t.Helper()
	node := &corev1.Node{}
	sample.Report(node, ready)
	s.setStatus("nodes", name, map[string]any{"conditions": node.Status.Conditions})
	s.alive.Store(name, true)
}
