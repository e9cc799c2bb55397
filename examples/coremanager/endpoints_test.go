package coremanager_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager"
	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

type (
	endpointsObject = corev1.Endpoints //nolint:staticcheck // deprecated, and under test
	endpoints       = *endpointsObject
)

// withNode starts the program, and returns the name of a Node that is this test's alone.
func withNode(env *ktest.Env, edits ...func(*coremanager.Settings)) string {
	start(env, edits...)
	return ktest.Create(env, sample.Node(env.Namespace(), "east")).Name
}

// wantEndpoints checks both forms. Each is written as in "[8080] a b(unready); [9090] c".
func wantEndpoints(t testing.TB, env *ktest.Env, wantSubsets, wantSlices string) {
	t.Helper()
	var subsets, slices []string
	for _, s := range ktest.Get[endpoints](env, "web").Subsets {
		var ports []int32
		var pods []string
		for _, p := range s.Ports {
			ports = append(ports, p.Port)
		}
		for _, a := range s.Addresses {
			pods = append(pods, " "+a.TargetRef.Name)
		}
		for _, a := range s.NotReadyAddresses {
			pods = append(pods, " "+a.TargetRef.Name+"(unready)")
		}
		subsets = append(subsets, fmt.Sprint(ports)+sorted(pods, ""))
	}
	for _, s := range ktest.List[*discoveryv1.EndpointSlice](env) {
		var ports []int32
		var pods []string
		for _, p := range s.Ports {
			ports = append(ports, *p.Port)
		}
		for _, e := range s.Endpoints {
			c := e.Conditions
			pods = append(pods, " "+e.TargetRef.Name+map[[3]bool]string{
				{false, false, false}: "(unready)", {false, true, true}: "(draining)", {false, false, true}: "(ending)",
				{true, false, false}: "(published)", {true, true, true}: "(published, draining)",
				{false, true, false}: "(?)", {true, false, true}: "(?)",
			}[[3]bool{*c.Ready, *c.Serving, *c.Terminating}])
		}
		slices = append(slices, fmt.Sprint(ports)+sorted(pods, ""))
	}
	equal(t, "Endpoints", sorted(subsets, "; "), wantSubsets)
	equal(t, "EndpointSlices", sorted(slices, "; "), wantSlices)
}

func endpointsFollowAPod(t testing.TB, env *ktest.Env) {
	node := withNode(env)
	ktest.Create(env, sample.Service("web"))
	ktest.Create(env, sample.With(sample.Pod("a", node), sample.NotReady))
	wantEndpoints(t, env, "", "[]")
	ktest.EditStatus(env, "a", func(p *corev1.Pod) { p.Status.PodIP, p.Status.PodIPs = "10.1.0.1", []corev1.PodIP{{IP: "10.1.0.1"}} })
	wantEndpoints(t, env, "[8080] a(unready)", "[8080] a(unready)")
	ktest.EditStatus(env, "a", sample.Ready)
	wantEndpoints(t, env, "[8080] a", "[8080] a")
	ktest.Delete[*corev1.Pod](env, "a")
	wantEndpoints(t, env, "", "[8080] a(draining)")
	ktest.EditStatus(env, "a", sample.NotReady)
	wantEndpoints(t, env, "", "[8080] a(ending)")
	ktest.EditStatus(env, "a", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })
	wantEndpoints(t, env, "", "[]")
	ktest.Delete[*corev1.Service](env, "web")
	equal(t, "objects left", len(ktest.List[endpoints](env))+len(ktest.List[*discoveryv1.EndpointSlice](env)), 0)
}

func TestEndpointsFollowAPodThroughItsLife(t *testing.T) { onBoth(t, "endpoints", endpointsFollowAPod) }

func TestANamedPortHasItsOwnNumberInEachPod(t *testing.T) {
	onBoth(t, "endpoints", func(t testing.TB, env *ktest.Env) {
		node := withNode(env)
		ktest.Create(env, sample.Pod("old", node, "10.1.0.1"))
		ktest.Create(env, sample.With(sample.Pod("sidecar", node, "10.1.0.2"), func(p *corev1.Pod) {
			p.Spec.InitContainers = []corev1.Container{{
				Name: "proxy", Image: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 9090}},
			}}
			p.Spec.Containers[0].Ports = nil
		}))
		ktest.Create(env, sample.With(sample.Pod("udp", node, "10.1.0.3"), func(p *corev1.Pod) { p.Spec.Containers[0].Ports[0].Protocol = corev1.ProtocolUDP }))
		ktest.Create(env, sample.Service("web"))
		wantEndpoints(t, env, "[8080] old; [9090] sidecar", "[8080] old; [9090] sidecar; [] udp")
		ktest.Edit(env, "web", func(s *corev1.Service) {
			s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: "admin", Port: 81, TargetPort: intstr.FromInt32(7000)})
		})
		wantEndpoints(t, env, "[7000] old sidecar udp; [8080] old; [9090] sidecar", "[7000] udp; [8080 7000] old; [9090 7000] sidecar")
		ktest.Edit(env, "sidecar", func(p *corev1.Pod) { p.Labels["app"] = "other" })
		ktest.Edit(env, "udp", func(p *corev1.Pod) { p.Labels["app"] = "other" })
		wantEndpoints(t, env, "[8080 7000] old", "[8080 7000] old")
	})
}

func TestAHeadlessServiceCanPublishEveryPodByName(t *testing.T) {
	onBoth(t, "endpoints", func(t testing.TB, env *ktest.Env) {
		node := withNode(env)
		ktest.Create(env, sample.With(sample.Pod("a", node, "10.1.0.1"), func(p *corev1.Pod) { p.Spec.Hostname, p.Spec.Subdomain = "zero", "web" }))
		ktest.Create(env, sample.With(sample.Pod("b", "lost-node", "10.1.0.2"), sample.NotReady))
		ktest.Delete[*corev1.Pod](env, "a")
		ktest.Create(env, sample.With(sample.Service("web"), func(s *corev1.Service) {
			s.Spec.ClusterIP, s.Spec.Ports, s.Spec.PublishNotReadyAddresses = corev1.ClusterIPNone, nil, true
		}))
		wantEndpoints(t, env, "[] a b", "[] a(published, draining) b(published)")
		e, slice := ktest.Get[endpoints](env, "web"), ktest.List[*discoveryv1.EndpointSlice](env)[0]
		equal(t, "hostnames", e.Subsets[0].Addresses[0].Hostname+" "+*slice.Endpoints[0].Hostname, "zero zero")
		equal(t, "labeled as headless", metav1.HasLabel(e.ObjectMeta, corev1.IsHeadlessService) && metav1.HasLabel(slice.ObjectMeta, corev1.IsHeadlessService), true)
	})
}

func TestAServiceWithNoSelectorIsLeftToItsUser(t *testing.T) {
	onBoth(t, "endpoints", func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, sample.Pod("a", withNode(env), "10.1.0.1"))
		ktest.Create(env, &endpointsObject{ObjectMeta: metav1.ObjectMeta{Name: "manual"}})
		ktest.Create(env, sample.With(sample.Service("manual"), func(s *corev1.Service) { s.Spec.Selector = nil }))
		ktest.Create(env, sample.With(sample.Service("alias"), func(s *corev1.Service) {
			s.Spec.Type, s.Spec.ExternalName = corev1.ServiceTypeExternalName, "example.com"
		}))
		equal(t, "writes", fmt.Sprint(env.Writes()), "[]")
	})
}

func TestDamagedEndpointsAreRepaired(t *testing.T) {
	onBoth(t, "endpoints", func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, sample.Pod("a", withNode(env), "10.1.0.1"))
		ktest.Create(env, sample.Service("web"))
		slice := ktest.List[*discoveryv1.EndpointSlice](env)[0].Name
		e := ktest.Edit(env, "web", func(e endpoints) { e.Subsets, e.Labels = nil, map[string]string{"stray": "label"} })
		ktest.Edit(env, slice, func(s *discoveryv1.EndpointSlice) { s.Endpoints[0].TargetRef, s.Ports[0].Port = nil, new(int32(1)) })
		wantEndpoints(t, env, "[8080] a", "[8080] a")
		equal(t, "labels", fmt.Sprint(e.Labels), "map[endpoints.kubernetes.io/managed-by:endpoint-controller team:shop]")
		ktest.Delete[endpoints](env, "web")
		ktest.Delete[*discoveryv1.EndpointSlice](env, slice)
		wantEndpoints(t, env, "[8080] a", "[8080] a")
		env.ClearHistory()
		env.Restart()
		equal(t, "writes after a restart", fmt.Sprint(env.Writes()), "[]")
	})
}

func TestEndpointsThatOutliveTheirServiceAreDeleted(t *testing.T) {
	inMemory(t, "endpoints", func(t testing.TB, env *ktest.Env) {
		start(env)
		defer env.HoldWatch("services")()
		ktest.Create(env, sample.Service("unheard-of"))
		ours := map[string]string{"endpoints.kubernetes.io/managed-by": "endpoint-controller"}
		for name, labels := range map[string]map[string]string{"leftover": ours, "unheard-of": ours, "a-users": nil} {
			ktest.Create(env, &endpointsObject{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
			equal(t, name+" exists", ktest.Exists[endpoints](env, name), name != "leftover")
		}
	})
}

func TestSlicesFollowTheirPodsNodes(t *testing.T) {
	inMemory(t, "endpoints", func(t testing.TB, env *ktest.Env) {
		start(env)
		ktest.Create(env, sample.Pod("a", "late", "10.1.0.1"))
		ktest.Create(env, sample.With(sample.Service("web"), func(s *corev1.Service) { s.Spec.TrafficDistribution = new("PreferSameNode") }))
		wantEndpoints(t, env, "[8080] a", "[]")
		ktest.Create(env, sample.Node("late", "east"))
		ktest.Edit(env, "late", func(n *corev1.Node) { n.Labels[corev1.LabelTopologyZone] = "west" })
		e := ktest.List[*discoveryv1.EndpointSlice](env)[0].Endpoints[0]
		equal(t, "zone and hints", fmt.Sprint(*e.Zone, e.Hints.ForZones, e.Hints.ForNodes), "west[{west}] [{late}]")
	})
}

func TestADualStackServiceHasSlicesOfEachFamily(t *testing.T) {
	inMemory(t, "endpoints", func(t testing.TB, env *ktest.Env) {
		node := withNode(env)
		ktest.Create(env, sample.Pod("both", node, "10.1.0.1", "fd00:0::1"))
		ktest.Create(env, sample.Pod("four", node, "10.1.0.2"))
		ktest.Create(env, &networkingv1.ServiceCIDR{ObjectMeta: metav1.ObjectMeta{Name: "six"}, Spec: networkingv1.ServiceCIDRSpec{CIDRs: []string{"fd01::/112"}}})
		ktest.Create(env, sample.With(sample.Service("web"), func(s *corev1.Service) {
			s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
			s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol, corev1.IPv4Protocol}
		}))
		wantEndpoints(t, env, "[8080] both", "[8080] both; [8080] both four")
		equal(t, "address", ktest.Get[endpoints](env, "web").Subsets[0].Addresses[0].IP, "fd00::1")
		ktest.Edit(env, "web", func(s *corev1.Service) { s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack) })
		wantEndpoints(t, env, "[8080] both", "[8080] both")
	})
}

func TestAChangeToOnePodWritesOneSlice(t *testing.T) {
	inMemory(t, "endpoints", func(t testing.TB, env *ktest.Env) {
		node := withNode(env, func(s *coremanager.Settings) { s.MaxEndpointsPerSlice = 2 })
		for i, name := range strings.Fields("a b c d e") {
			ktest.Create(env, sample.Pod(name, node, fmt.Sprint("10.1.0.", i+1)))
		}
		ktest.Create(env, sample.Service("web"))
		env.ClearHistory()
		ktest.Edit(env, "a", func(p *corev1.Pod) { p.Labels = nil })
		wantEndpoints(t, env, "[8080] b c d e", "[8080] b; [8080] c d; [8080] e")
		equal(t, "writes, with that of the Endpoints", len(env.Writes()), 2)
		env.ClearHistory()
		ktest.EditStatus(env, "b", func(p *corev1.Pod) { p.Status.Message = "no news" })
		equal(t, "passes for a change that moves no endpoint", len(env.Passes()), 0)
	})
}
