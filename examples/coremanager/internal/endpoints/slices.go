package endpoints

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/podstate"
)

// sliceManager is kube-controller-manager's value, as endpointsManager is.
const sliceManager = "endpointslice-controller.k8s.io"

// Slices returns the Setup of the controller "endpoints/slices", which keeps each
// Service's EndpointSlices, with up to size endpoints in each.
func Slices(size int) func(*controller.Manager) error {
	return func(m *controller.Manager) error {
		_, err := controller.New(m, controller.Config[*corev1.Service]{
			Name: "endpoints/slices",
			For:  controller.Watch[*corev1.Service](m, corev1.AddToScheme),
			Reconciler: &slicer{
				size: size, pods: watchPods(m),
				slices: controller.Watch[*discoveryv1.EndpointSlice](m, discoveryv1.AddToScheme),
				nodes: controller.Watch[*corev1.Node](m, corev1.AddToScheme).When(func(before, after *corev1.Node) bool {
					return before.Labels[corev1.LabelTopologyZone] != after.Labels[corev1.LabelTopologyZone]
				}),
			},
			Claims: hasBackends, ReconcileDeleting: true, Unsharded: true,
		})
		return err
	}
}

type slicer struct {
	size   int
	pods   *controller.Kind[*corev1.Pod]
	nodes  *controller.Kind[*corev1.Node]
	slices *controller.Kind[*discoveryv1.EndpointSlice]
}

func (r *slicer) Reconcile(ctx context.Context, service *corev1.Service) error {
	groups, err := r.groups(ctx, service)
	if err != nil {
		return err
	}
	own := labels.Set{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: sliceManager}
	existing, err := r.slices.List(ctx, controller.Query{Namespace: service.Namespace, Labels: own.AsSelectorPreValidated()})
	if err != nil {
		return err
	}
	var ours, obsolete []*discoveryv1.EndpointSlice
	for _, slice := range existing {
		switch {
		case slice.DeletionTimestamp != nil:
		case metav1.IsControlledBy(slice, service):
			ours = append(ours, slice)
		default: // Left by an earlier Service of this name.
			obsolete = append(obsolete, slice)
		}
	}

	// Deletes come last, so that a client never finds the Service without endpoints.
	keep, spare := pack(groups, ours, r.size)
	for _, want := range keep {
		want.Labels = labelsFor(service, own)
		if err := r.save(ctx, service, want); err != nil {
			return unlessTerminating(err)
		}
	}
	for _, slice := range slices.Concat(spare, obsolete) {
		if err := r.slices.Delete(ctx, slice); err != nil {
			return err
		}
	}
	return nil
}

func (r *slicer) save(ctx context.Context, service *corev1.Service, want *discoveryv1.EndpointSlice) (err error) {
	if want.Name != "" {
		_, err = r.slices.Update(ctx, want, func(slice *discoveryv1.EndpointSlice) error {
			slice.Labels = want.Labels
			if !sameContent(slice, want) {
				slice.Ports, slice.Endpoints = want.Ports, want.Endpoints
				delete(slice.Annotations, corev1.EndpointsLastChangeTriggerTime) // A predecessor's, and now wrong.
			}
			return nil
		})
	} else if service.DeletionTimestamp == nil { // Else the garbage collector may be at work.
		want.GenerateName = service.Name + "-"
		_, err = r.slices.Create(ctx, want)
	}
	return err
}

// groups returns the Service's endpoints as slices of any size: one for each
// address family and set of port numbers, or an empty one for a family that has no
// endpoints, by which a client can tell "none" from "not known yet".
func (r *slicer) groups(ctx context.Context, service *corev1.Service) ([]*discoveryv1.EndpointSlice, error) {
	pods, err := backends(ctx, r.pods, service)
	if err != nil {
		return nil, err
	}
	zones, err := r.zones(ctx, pods)
	if err != nil {
		return nil, err
	}
	var groups []*discoveryv1.EndpointSlice
	for _, family := range service.Spec.IPFamilies {
		before := len(groups)
		for _, pod := range pods {
			ip := address(pod, family)
			zone, nodeExists := zones[pod.Spec.NodeName]
			if ip == "" || !nodeExists && !service.Spec.PublishNotReadyAddresses {
				continue
			}
			group := &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressType(family), Ports: slicePorts(service, pod)}
			if i := slices.IndexFunc(groups, func(g *discoveryv1.EndpointSlice) bool { return sameShape(g, group) }); i >= 0 {
				group = groups[i]
			} else {
				groups = append(groups, group)
			}
			group.Endpoints = append(group.Endpoints, endpoint(service, pod, ip, zone))
		}
		if len(groups) == before {
			groups = append(groups, &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressType(family)})
		}
	}
	return groups, nil
}

// zones returns the zone of each of the Pods' Nodes that exists.
func (r *slicer) zones(ctx context.Context, pods []*corev1.Pod) (map[string]string, error) {
	zones := map[string]string{}
	for _, pod := range pods {
		name := pod.Spec.NodeName
		if _, known := zones[name]; known || name == "" {
			continue
		}
		if node, err := r.nodes.Get(ctx, "", name); err == nil {
			zones[name] = node.Labels[corev1.LabelTopologyZone]
		} else if !apierrors.IsNotFound(err) { // "None" subscribes too, so there is no need to retry.
			return nil, err
		}
	}
	return zones, nil
}

func slicePorts(service *corev1.Service, pod *corev1.Pod) (ports []discoveryv1.EndpointPort) {
	for _, p := range service.Spec.Ports {
		if number, ok := targetPort(pod, p); ok {
			ports = append(ports, discoveryv1.EndpointPort{Name: &p.Name, Port: &number, Protocol: &p.Protocol, AppProtocol: p.AppProtocol})
		}
	}
	return ports
}

// endpoint keeps a terminating Pod listed, so that a proxy can drain it.
func endpoint(service *corev1.Service, pod *corev1.Pod, ip, zone string) discoveryv1.Endpoint {
	serving, terminating := podstate.Ready(pod), pod.DeletionTimestamp != nil
	ready := serving && !terminating || service.Spec.PublishNotReadyAddresses
	e := discoveryv1.Endpoint{
		Addresses: []string{ip}, TargetRef: reference(pod),
		Conditions: discoveryv1.EndpointConditions{Ready: &ready, Serving: &serving, Terminating: &terminating},
		NodeName:   orNil(pod.Spec.NodeName), Zone: orNil(zone), Hostname: orNil(hostname(pod, service)),
	}
	if ready {
		e.Hints = hints(service, pod.Spec.NodeName, zone)
	}
	return e
}

// hints tell proxies which clients should prefer an endpoint.
func hints(service *corev1.Service, node, zone string) *discoveryv1.EndpointHints {
	var h discoveryv1.EndpointHints
	switch ptr.Deref(service.Spec.TrafficDistribution, "") {
	case corev1.ServiceTrafficDistributionPreferSameNode:
		if node != "" {
			h.ForNodes = []discoveryv1.ForNode{{Name: node}}
		}
		fallthrough
	case corev1.ServiceTrafficDistributionPreferSameZone, "PreferClose":
		if zone != "" {
			h.ForZones = []discoveryv1.ForZone{{Name: zone}}
		}
	}
	if h.ForNodes == nil && h.ForZones == nil {
		return nil
	}
	return &h
}

func orNil(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
