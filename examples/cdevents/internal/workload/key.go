// Package workload reads Deployments and Pods: what to cache of them, how far a
// rollout is, and what ails a container.
package workload

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DeploymentKind is the Kind of the only workloads whose rollouts are followed.
const DeploymentKind = "Deployment"

// Key names a service: a Deployment, any other controller of Pods, or a Pod
// without one. Its JSON is part of the stored format.
type Key struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
}

// String is the service's default subject.
func (k Key) String() string {
	if k.Kind == DeploymentKind {
		return k.Namespace + "/" + k.Name
	}
	return k.Namespace + "/" + strings.ToLower(k.Kind) + "/" + k.Name
}

// OfDeployment returns the service that d is.
func OfDeployment(d *appsv1.Deployment) Key { return Key{d.Namespace, DeploymentKind, d.Name} }

// OfPod returns the service of which a shrunk Pod is a replica.
func OfPod(pod *corev1.Pod) Key {
	switch owner := metav1.GetControllerOfNoCopy(pod); {
	case pod.GenerateName != "":
		return Key{pod.Namespace, DeploymentKind, pod.GenerateName}
	case owner == nil, owner.Kind == "Node": // A Node owns the mirrors of all its static Pods.
		return Key{pod.Namespace, "Pod", pod.Name}
	default:
		return Key{pod.Namespace, Cut(owner.Kind, 63), Cut(owner.Name, 253)}
	}
}

// deploymentOf returns the name of a whole Pod's Deployment, or "". It goes by
// how Deployments name their ReplicaSets, which spares a cache of those.
func deploymentOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
		if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
			return name
		}
	}
	return ""
}

// Cut bounds text that the API server does not, to at most n bytes of valid UTF-8.
func Cut(text string, n int) string {
	if len(text) > n {
		text = strings.Clone(text[:n])
	}
	return strings.ToValidUTF8(text, "")
}
