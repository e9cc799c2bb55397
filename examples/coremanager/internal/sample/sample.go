// Package sample makes the objects and files that the tests start from.
package sample

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Node returns a Node that has just reported itself ready.
func Node(name, zone string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: zone}}}
	Report(node, corev1.ConditionTrue)
	return node
}

// Report sets a Node's conditions as its kubelet would.
func Report(node *corev1.Node, ready corev1.ConditionStatus) {
	now := metav1.Now()
	node.Status.Conditions = []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: ready, Reason: "Reported", LastHeartbeatTime: now, LastTransitionTime: now},
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "Reported", LastHeartbeatTime: now, LastTransitionTime: now},
	}
}

// Lease returns a Node's Lease, just renewed.
func Lease(node string) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: node},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &node, RenewTime: new(metav1.NowMicro())},
	}
}

// Pod returns a ready Pod of the app "web", whose port "http" is 8080.
func Pod(name, node string, ips ...string) *corev1.Pod {
	template := template()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Spec.NodeName = name, node
	for _, ip := range ips {
		pod.Status.PodIP, pod.Status.PodIPs = ips[0], append(pod.Status.PodIPs, corev1.PodIP{IP: ip})
	}
	Ready(pod)
	return pod
}

// Ready makes a Pod run and serve.
func Ready(pod *corev1.Pod) { setReady(pod, corev1.ConditionTrue) }

// NotReady makes a Pod run and fail its probe.
func NotReady(pod *corev1.Pod) { setReady(pod, corev1.ConditionFalse) }

func setReady(pod *corev1.Pod, status corev1.ConditionStatus) {
	pod.Status.Phase = corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status, LastTransitionTime: metav1.Now()}}
}

// With returns obj after edit, for variations in the middle of an expression.
func With[T any](obj T, edit func(T)) T {
	edit(obj)
	return obj
}

// Tolerating lets a Pod stay under any NoExecute taint for d, or for ever if d is negative.
func Tolerating(pod *corev1.Pod, d time.Duration) *corev1.Pod {
	toleration := corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}
	if d >= 0 {
		toleration.TolerationSeconds = new(int64(d.Seconds()))
	}
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
	return pod
}

func template() *corev1.PodTemplateSpec {
	return &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: "web:1", Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080, Protocol: corev1.ProtocolTCP}},
		}}},
	}
}

// RC returns the ReplicationController "web", whose Pods have one label more than it selects.
func RC(replicas int32) *corev1.ReplicationController {
	rc := &corev1.ReplicationController{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.ReplicationControllerSpec{Replicas: &replicas, Selector: map[string]string{"app": "web"}, Template: template()},
	}
	rc.Spec.Template.Labels["track"] = "stable"
	rc.Spec.Template.Annotations = map[string]string{"team": "shop"}
	return rc
}

// Service returns a Service for the port "http" of the app "web".
func Service(name string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": "shop"}},
		Spec: corev1.ServiceSpec{
			Selector: map[string]string{"app": "web"},
			Ports:    []corev1.ServicePort{{Name: "web", Port: 80, TargetPort: intstr.FromString("http"), Protocol: corev1.ProtocolTCP}},
		},
	}
}

// Account returns a ServiceAccount.
func Account(name string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// TokenSecret returns a Secret that asks for an account's token.
func TokenSecret(name, account string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{corev1.ServiceAccountNameKey: account}},
		Type:       corev1.SecretTypeServiceAccountToken,
	}
}

// KeyFile writes both halves of a key into dir, in PEM, and returns the file's path.
func KeyFile(dir, name string, key crypto.Signer) (string, error) {
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return "", err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return "", err
	}
	text := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})...)
	path := filepath.Join(dir, name)
	return path, os.WriteFile(path, text, 0o600)
}
