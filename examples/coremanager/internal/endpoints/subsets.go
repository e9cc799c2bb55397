package endpoints

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/podstate"
)

// maxAddresses is the size of a full Endpoints object. EndpointSlices have no such limit.
const maxAddresses = 1000

// subsets lists who serves each port. Ports that the same Pods serve share a subset.
func subsets(service *corev1.Service, pods []*corev1.Pod) []subset {
	family := service.Spec.IPFamilies[0] // Endpoints have only the first.
	everyone := service.Spec.PublishNotReadyAddresses
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return address(pod, family) == "" || pod.DeletionTimestamp != nil && !everyone
	})
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(address(a, family), address(b, family)) })

	var all []subset
	position := map[string]int{} // by the Pods in it
	add := func(members []int, ports ...port) {
		key := fmt.Sprint(members)
		if i, ok := position[key]; ok {
			all[i].Ports = append(all[i].Ports, ports...)
			return
		}
		s := subset{Ports: ports}
		for _, i := range members {
			pod := pods[i]
			h := host{IP: address(pod, family), Hostname: hostname(pod, service), NodeName: orNil(pod.Spec.NodeName), TargetRef: reference(pod)}
			if everyone || podstate.Ready(pod) {
				s.Addresses = append(s.Addresses, h)
			} else {
				s.NotReadyAddresses = append(s.NotReadyAddresses, h)
			}
		}
		position[key], all = len(all), append(all, s)
	}

	if len(service.Spec.Ports) == 0 && len(pods) > 0 { // A headless Service that is only for DNS.
		members := make([]int, len(pods))
		for i := range members {
			members[i] = i
		}
		add(members)
	}
	for _, p := range service.Spec.Ports {
		byNumber := map[int32][]int{}
		for i, pod := range pods {
			if number, ok := targetPort(pod, p); ok {
				byNumber[number] = append(byNumber[number], i)
			}
		}
		for _, number := range slices.Sorted(maps.Keys(byNumber)) {
			add(byNumber[number], port{Name: p.Name, Port: number, Protocol: p.Protocol, AppProtocol: p.AppProtocol})
		}
	}
	return all
}

// truncate keeps at most room addresses, the ready ones first, and reports whether
// it dropped any. The subsets take turns, so that no port loses all its Pods.
func truncate(all []subset, room int) (_ []subset, dropped bool) {
	for _, list := range []func(*subset) *[]host{
		func(s *subset) *[]host { return &s.Addresses },
		func(s *subset) *[]host { return &s.NotReadyAddresses },
	} {
		keep := make([]int, len(all))
		for more := true; more; {
			more = false
			for i := range all {
				if room > 0 && keep[i] < len(*list(&all[i])) {
					keep[i], room, more = keep[i]+1, room-1, true
				}
			}
		}
		for i := range all {
			hosts := list(&all[i])
			dropped = dropped || keep[i] < len(*hosts)
			*hosts = (*hosts)[:keep[i]]
		}
	}
	// The server refuses a subset with no address.
	return slices.DeleteFunc(all, func(s subset) bool { return len(s.Addresses)+len(s.NotReadyAddresses) == 0 }), dropped
}
