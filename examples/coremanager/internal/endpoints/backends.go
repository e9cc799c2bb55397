// Package endpoints publishes the Pods behind each Service, in both forms that
// Kubernetes has: one Endpoints object, and any number of EndpointSlices.
//
// Nothing here maps a Pod back to its Services. A pass lists the Pods that its
// Service selects, and that alone brings it back when one of them changes, or
// another begins to match.
package endpoints

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	netutils "k8s.io/utils/net"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/podstate"
)

// hasBackends is false for a Service whose endpoints are its user's to write.
func hasBackends(service *corev1.Service) bool {
	return len(service.Spec.Selector) > 0 && service.Spec.Type != corev1.ServiceTypeExternalName
}

// watchPods declares the Pods, and which of their changes can move an endpoint.
func watchPods(m *controller.Manager) *controller.Kind[*corev1.Pod] {
	return controller.Watch[*corev1.Pod](m, corev1.AddToScheme).When(func(before, after *corev1.Pod) bool {
		return podstate.Ready(before) != podstate.Ready(after) || podstate.Finished(before) != podstate.Finished(after) ||
			!slices.Equal(before.Status.PodIPs, after.Status.PodIPs) || before.Spec.NodeName != after.Spec.NodeName ||
			!before.DeletionTimestamp.Equal(after.DeletionTimestamp)
	})
}

// backends returns the Pods that a Service selects, less those that have finished.
func backends(ctx context.Context, pods *controller.Kind[*corev1.Pod], service *corev1.Service) ([]*corev1.Pod, error) {
	selected, err := pods.List(ctx, controller.Query{Namespace: service.Namespace, Labels: labels.SelectorFromValidatedSet(service.Spec.Selector)})
	return slices.DeleteFunc(selected, podstate.Finished), err
}

// address returns the Pod's IP of a family in its usual spelling, or "".
func address(pod *corev1.Pod, family corev1.IPFamily) string {
	for _, podIP := range pod.Status.PodIPs {
		if ip := netutils.ParseIPSloppy(podIP.IP); ip != nil && netutils.IsIPv6(ip) == (family == corev1.IPv6Protocol) {
			return ip.String()
		}
	}
	return ""
}

// targetPort returns the number that a Service's port has in a Pod. A name can
// stand for another number in each Pod, or for none.
func targetPort(pod *corev1.Pod, port corev1.ServicePort) (number int32, ok bool) {
	if port.TargetPort.Type == intstr.Int {
		return port.TargetPort.IntVal, true
	}
	for _, container := range slices.Concat(pod.Spec.Containers, podstate.Sidecars(pod)) {
		for _, p := range container.Ports {
			if p.Name == port.TargetPort.StrVal && p.Protocol == port.Protocol {
				return p.ContainerPort, true
			}
		}
	}
	return 0, false
}

// hostname returns the Pod's DNS name under the Service, or "".
func hostname(pod *corev1.Pod, service *corev1.Service) string {
	if pod.Spec.Subdomain == service.Name {
		return pod.Spec.Hostname
	}
	return ""
}

func reference(pod *corev1.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// labelsFor returns the Service's labels, with the given ones on top.
func labelsFor(service *corev1.Service, own labels.Set) map[string]string {
	all := labels.Set{}
	maps.Copy(all, service.Labels)
	maps.Copy(all, own)
	delete(all, corev1.IsHeadlessService)
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		all[corev1.IsHeadlessService] = ""
	}
	return all
}

// unlessTerminating forgives a create in a namespace that is being deleted.
func unlessTerminating(err error) error {
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}
