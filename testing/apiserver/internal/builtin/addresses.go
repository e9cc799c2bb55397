package builtin

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	networkingv1 "k8s.io/api/networking/v1"
	netutils "k8s.io/utils/net"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The first ranges are those of testing/controlplane. The lowest values of each are kept for clients that choose their own.
const (
	defaultRange                = "10.96.0.0/16"
	firstNodePort, lastNodePort = 30000, 32767
	chosenNodePorts, chosenIPs  = 86, 257
)

// serviceRanges returns the default range and those of the ServiceCIDRs.
func (c Cluster) serviceRanges() []netip.Prefix {
	ranges := []netip.Prefix{netip.MustParsePrefix(defaultRange)}
	for _, obj := range c(networkingv1.Resource("servicecidrs")) {
		for _, cidr := range obj.(*networkingv1.ServiceCIDR).Spec.CIDRs {
			if prefix, err := netip.ParsePrefix(cidr); err == nil {
				ranges = append(ranges, prefix.Masked())
			}
		}
	}
	return ranges
}

// Addresses hands out cluster IPs and node ports. Its zero value is ready.
type Addresses struct {
	mu         sync.Mutex
	users      map[address]int // stored Services and unfinished writes
	ips, ports int             // how many were tried
}

// address is a cluster IP or a node port.
type address struct {
	ip   string
	port int32
}

func addressesOf(obj runtime.Object) (all []address) {
	service, ok := obj.(*corev1.Service)
	if !ok {
		return nil
	}
	all = []address{{port: service.Spec.HealthCheckNodePort}}
	for _, ip := range service.Spec.ClusterIPs {
		all = append(all, address{ip: ip})
	}
	for _, port := range service.Spec.Ports {
		all = append(all, address{port: port.NodePort})
	}
	return all
}

// Hold keeps the addresses of a stored object from others, until it is passed to Release.
func (a *Addresses) Hold(obj runtime.Object) { a.count(addressesOf(obj), 1) }

// Release undoes Hold.
func (a *Addresses) Release(obj runtime.Object) { a.count(addressesOf(obj), -1) }

func (a *Addresses) count(addresses []address, change int) {
	if len(addresses) == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, addr := range addresses {
		a.add(addr, change)
	}
}

func (a *Addresses) add(addr address, change int) {
	if a.users == nil {
		a.users = map[address]int{}
	}
	if a.users[addr] += change; a.users[addr] == 0 {
		delete(a.users, addr)
	}
}

// Allocate gives a Service its IP families, address and ports. Old is nil on a create. They are
// reserved until done is called, which must follow the write or its failure, also after an error.
func (a *Addresses) Allocate(c Cluster, obj, old runtime.Object) (done func(), err error) {
	service, ok := obj.(*corev1.Service)
	if !ok {
		return func() {}, nil
	}
	w := allocation{Addresses: a, ranges: c.serviceRanges(), s: &service.Spec, old: &corev1.ServiceSpec{}}
	if old := as(service, old); old != nil {
		w.old = &old.Spec
		inherit(w.s, w.old)
	} else if w.s.ClusterIP != "" && len(w.s.ClusterIPs) == 0 {
		w.s.ClusterIPs = []string{w.s.ClusterIP}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if errs := problems(func(p place) { err = w.run(p.at("spec")) }); len(errs) > 0 {
		err = apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, service.Name, errs)
	}
	return func() { a.count(w.taken, -1) }, err
}

// allocation is the work for one write, done with the lock of Addresses held.
type allocation struct {
	*Addresses
	s, old *corev1.ServiceSpec // old is empty on a create
	ranges []netip.Prefix
	taken  []address
}

// run stops at the first step that fails. It returns the failures that the real server blames on no field.
func (w *allocation) run(p place) error {
	s := w.s
	if !hasClusterIP(s) || !p.passes(func() { p.chooseFamilies(s, w.old, w.rangeOf(corev1.IPv6Protocol).IsValid()) }) {
		return nil
	}
	for i := 0; i < len(s.IPFamilies) && !isHeadless(s); i++ {
		if err := w.clusterIP(p.at("clusterIPs"), i); err != nil || len(*p.errs) > 0 {
			return err
		}
	}
	if !hasNodePorts(s) {
		return nil
	}
	for i := range s.Ports {
		if err := w.nodePort(p.at("ports").item(i).at("nodePort"), i); err != nil || len(*p.errs) > 0 {
			return err
		}
	}
	switch {
	case !hasHealthCheck(s) || hasHealthCheck(w.old):
	case s.HealthCheckNodePort == 0:
		return w.nextPort(&s.HealthCheckNodePort)
	default:
		if reason := w.takePort(s.HealthCheckNodePort); reason != "" {
			return apierrors.NewInternalError(errors.New("healthCheckNodePort: " + reason))
		}
	}
	return nil
}

func (w *allocation) rangeOf(family corev1.IPFamily) netip.Prefix {
	if i := slices.IndexFunc(w.ranges, func(r netip.Prefix) bool { return familyOf(r.Addr().String()) == family }); i >= 0 {
		return w.ranges[i]
	}
	return netip.Prefix{}
}

func (w *allocation) clusterIP(p place, i int) error {
	s := w.s
	if i < len(s.ClusterIPs) {
		if i < len(w.old.ClusterIPs) { // It is the old one, or validation refuses it.
			return nil
		}
		ip, _ := netip.ParseAddr(s.ClusterIPs[i])
		inRange := slices.ContainsFunc(w.ranges, func(r netip.Prefix) bool { return r.Contains(ip) && ip != r.Addr() })
		if !p.invalid(!inRange, s.ClusterIPs, fmt.Sprint("provided IP is not in the valid ranges ", w.ranges, "; a ServiceCIDR adds one")) {
			p.invalid(!w.take(address{ip: s.ClusterIPs[i]}), s.ClusterIPs, "provided IP is already allocated")
		}
		return nil
	}
	prefix := w.rangeOf(s.IPFamilies[i])
	size := 1 << min(16, prefix.Addr().BitLen()-prefix.Bits())
	skipped := min(chosenIPs, size/2)
	addr, err := w.next(size-skipped-1, &w.ips, func(n int) address {
		return address{ip: netutils.AddIPOffset(netutils.BigForIP(prefix.Addr().AsSlice()), skipped+n).String()}
	})
	s.ClusterIPs = append(slices.Clip(s.ClusterIPs), addr.ip)
	s.ClusterIP = s.ClusterIPs[0]
	return err
}

func (w *allocation) nodePort(p place, i int) error {
	ports, port, creating := w.s.Ports, &w.s.Ports[i], w.old.Type == ""
	if port.NodePort == 0 && !getsNodePorts(w.s) {
		return nil
	}
	// In a new Service, the protocols of one port share a node port. An update gives each its own.
	shares := func(o corev1.ServicePort) bool { return o.Port == port.Port && o.NodePort != 0 }
	if j := slices.IndexFunc(ports, shares); creating && j >= 0 {
		if fill(&port.NodePort, ports[j].NodePort); j < i && port.NodePort == ports[j].NodePort {
			return nil
		}
	}
	switch {
	case port.NodePort == 0:
		return w.nextPort(&port.NodePort)
	case creating:
	case slices.ContainsFunc(ports[:i], func(o corev1.ServicePort) bool { return o.NodePort == port.NodePort && o.Protocol == port.Protocol }):
		return fmt.Errorf("duplicate nodePort: %d/%s", port.NodePort, port.Protocol)
	case usesNodePort(w.old.Ports, port.NodePort) || usesNodePort(ports[:i], port.NodePort):
		return nil
	}
	reason := w.takePort(port.NodePort)
	p.invalid(reason != "", port.NodePort, reason)
	return nil
}

// takePort returns why a port cannot be had, or else nothing.
func (w *allocation) takePort(number int32) string {
	switch {
	case number < firstNodePort || number > lastNodePort:
		return fmt.Sprintf("provided port is not in the valid range. The range of valid ports is %d-%d", firstNodePort, lastNodePort)
	case !w.take(address{port: number}):
		return "provided port is already allocated"
	}
	return ""
}

func (w *allocation) nextPort(into *int32) error {
	addr, err := w.next(lastNodePort-firstNodePort-chosenNodePorts+1, &w.ports, func(n int) address { return address{port: int32(firstNodePort + chosenNodePorts + n)} })
	*into = addr.port
	return err
}

// next takes the first free address of a range, going round from where the last search ended.
func (w *allocation) next(size int, tried *int, nth func(int) address) (address, error) {
	for range size {
		addr := nth(*tried % size)
		if *tried++; w.take(addr) {
			return addr, nil
		}
	}
	return address{}, apierrors.NewInternalError(errors.New("failed to allocate: range is full"))
}

func (w *allocation) take(addr address) bool {
	if w.users[addr] > 0 {
		return false
	}
	w.add(addr, 1)
	w.taken = append(w.taken, addr)
	return true
}
