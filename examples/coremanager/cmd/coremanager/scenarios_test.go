package main

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
)

const rcs = "replicationcontrollers"

// aRound is time enough for either side to have looked at every Node, and to have tainted one.
const aRound = 4 * time.Second

func aNodeFailsAndRecovers(st *stage) {
	st.do(func(s *side) { s.join("failing", "sound") })
	st.expect("at first", "^Node failing", "!taints:")
	st.do(func(s *side) {
		s.create("pods", sample.Pod("default", "failing"), sample.Tolerating(sample.Pod("patient", "failing"), -1),
			sample.Tolerating(sample.Pod("hasty", "failing"), 2*time.Second), sample.Tolerating(sample.Pod("safe", "sound"), 0))
		s.alive.Delete("failing")
	})
	st.expect("silent", "^Node failing .*NoExecute key:node.kubernetes.io/unreachable.*NodeStatusUnknown",
		"^Pod hasty .*deletionTimestamp.*DeletionByTaintManager", "^Pod patient .*status:False type:Ready", "!^Pod (default|patient|safe) .*deletionTimestamp")
	st.do(func(s *side) { s.report("failing", corev1.ConditionFalse) })
	st.expect("back, and not ready", "^Node failing .*NoExecute key:node.kubernetes.io/not-ready", "!^Node .*unreachable")
	st.do(func(s *side) { s.report("failing", corev1.ConditionTrue) })
	st.expect("recovered", "!taints:")
	st.do(func(s *side) {
		s.merge("nodes", "sound", "spec: {unschedulable: true, taints: [{key: drain, effect: NoExecute}]}")
		s.merge("nodes", "failing", `status: {conditions: [{type: Ready, status: "True"}, {type: DiskPressure, status: "True"}]}`, "status")
	})
	st.expect("cordoned, drained and under pressure", "io/unschedulable", "io/disk-pressure", "^Pod safe .*deletionTimestamp")
}

func mostOfAZoneIsDown(st *stage) {
	// Nodes that have not reported count as down, and get no taint. With Nodes that
	// fail, it is a race in kube-controller-manager whether the last one does.
	mute := []string{"mute-1", "mute-2", "mute-3"}
	st.do(func(s *side) {
		s.join("up", "down")
		for _, name := range mute {
			s.create("nodes", sample.With(sample.Node(name, s.name), func(n *corev1.Node) { n.Status.Conditions = nil }))
		}
	})
	st.expectFor(aRound, "at first", "^Node mute-3", "!taints:")
	st.do(func(s *side) { s.report("down", corev1.ConditionFalse) })
	st.expectFor(aRound, "four of five down", "^Node down .*NoSchedule", "!NoExecute")
	st.do(func(s *side) {
		for _, name := range mute {
			s.delete("nodes", name)
		}
	})
	st.expect("one of two down", "^Node down .*NoExecute")
}

func everyNodeFallsSilent(st *stage) {
	st.do(func(s *side) {
		s.join("one", "two")
		s.alive.Clear()
		s.alive.Store("anchor", true)
	})
	st.expectFor(aRound, "all zones but one are lost", "^Node one .*NoExecute", "^Node two .*NoExecute")
	// The anchor is not compared: kube-controller-manager can leave the taint on the last Nodes to fail.
	st.do(func(s *side) { s.report("anchor", corev1.ConditionFalse) })
	st.expect("all are lost", "^Node one .*unreachable", "!NoExecute")
}

func aNodeIsDeleted(st *stage) {
	held := func(p *corev1.Pod) { p.Finalizers = []string{"example.com/hold"} } // It shows the Pod's last state.
	st.do(func(s *side) {
		s.join("doomed")
		s.create("pods", sample.Pod("plain", "doomed"), sample.Pod("terminating", "doomed"), sample.With(sample.Pod("held", "doomed"), held), sample.Pod("unscheduled", ""))
		s.delete("pods", "terminating")
		s.delete("nodes", "doomed")
	})
	st.expect("removed", "!^Pod (plain|terminating)", "^Pod held .*DeletionByPodGC.*phase:Failed", "^Pod unscheduled")
}

func replicasComeAndGo(st *stage) {
	st.do(func(s *side) {
		s.create("pods", sample.Pod("orphan", "anchor"), sample.With(sample.Pod("finished", "anchor"), func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }))
	})
	st.expectFor(time.Second, "Pods alone", "^Pod orphan")
	st.do(func(s *side) {
		s.create(rcs, sample.With(sample.RC(4), func(rc *corev1.ReplicationController) { rc.Spec.MinReadySeconds = 3 }))
	})
	st.expect("adopted and filled up", "^Pod orphan .*ownerReferences", "availableReplicas:1 fullyLabeledReplicas:3 observedGeneration:1 readyReplicas:1 replicas:4")
	st.do(func(s *side) { s.merge("pods", "orphan", "metadata: {labels: {app: debug}}") })
	st.expect("released and replaced", "!^Pod orphan .*ownerReferences", "fullyLabeledReplicas:4")
	st.do(func(s *side) { s.merge("pods", "orphan", "metadata: {labels: {app: web}}") })
	st.expect("adopted, at another's cost", "fullyLabeledReplicas:3 observedGeneration:1 readyReplicas:1 replicas:4")
	st.do(func(s *side) { s.merge("pods", "orphan", "status: {phase: Failed}", "status") })
	st.expect("failed and replaced", "fullyLabeledReplicas:4")
	st.do(func(s *side) { s.merge(rcs, "web", "spec: {replicas: 0}") })
	st.expect("scaled to zero", `!^Pod web-\*`, "status:{observedGeneration:2 replicas:0}")
}

func replicasGoInOrder(st *stage) {
	pod := func(name string, readyFor time.Duration, edit func(*corev1.Pod)) *corev1.Pod {
		p := sample.Pod(name, "anchor")
		p.Status.Conditions[0].LastTransitionTime = metav1.NewTime(time.Unix(time.Now().Unix(), 0).Add(-readyFor))
		return sample.With(p, edit)
	}
	st.do(func(s *side) {
		s.create("pods",
			pod("g", time.Hour, func(p *corev1.Pod) { p.Spec.NodeName = "" }),
			pod("f", time.Hour, func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending }),
			pod("e", time.Hour, sample.NotReady),
			pod("d", time.Hour, func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.PodDeletionCost: "-5"} }),
			pod("c", time.Minute, func(*corev1.Pod) {}),
			pod("b", time.Hour, func(*corev1.Pod) {}),
			pod("a", time.Minute, func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.PodDeletionCost: "5"} }))
	})
	st.expectFor(time.Second, "Pods alone", "^Pod a ")
	st.do(func(s *side) { s.create(rcs, sample.RC(6)) })
	st.expect("the unscheduled one is gone", "!^Pod g ")
	for i, next := range []string{"f", "e", "d", "c", "b"} {
		st.do(func(s *side) { s.merge(rcs, "web", fmt.Sprintf("spec: {replicas: %d}", 5-i)) })
		st.expect(next+" is next", "^Pod "+next+" .*deletionTimestamp")
	}
}

func podsAreRefused(st *stage) {
	enforce := func(level string) {
		st.do(func(s *side) {
			s.merge("namespaces", s.name, "metadata: {labels: {pod-security.kubernetes.io/enforce: "+level+"}}")
		})
	}
	enforce("restricted")
	st.expectFor(time.Second, "empty", "!.") // Admission reads the label from a cache.
	st.do(func(s *side) { s.create(rcs, sample.RC(3)) })
	st.expect("refused", "reason:FailedCreate status:True type:ReplicaFailure", "!^Pod")
	enforce("privileged")
	st.expect("admitted", "fullyLabeledReplicas:3", "!ReplicaFailure")
}

func servicesFollowPods(st *stage) {
	service := func(name string, edit func(*corev1.ServiceSpec)) *corev1.Service {
		s := sample.Service(name)
		edit(&s.Spec)
		return s
	}
	st.do(func(s *side) {
		s.create("services", sample.Service("web"),
			service("ports", func(s *corev1.ServiceSpec) {
				s.Ports = append(s.Ports, corev1.ServicePort{Name: "dns", Port: 53, Protocol: corev1.ProtocolUDP, TargetPort: intstr.FromInt32(5353), AppProtocol: new("dns")})
			}),
			service("peers", func(s *corev1.ServiceSpec) {
				s.ClusterIP, s.Ports, s.PublishNotReadyAddresses = corev1.ClusterIPNone, nil, true
			}),
			service("near", func(s *corev1.ServiceSpec) {
				s.TrafficDistribution = new(corev1.ServiceTrafficDistributionPreferSameNode)
			}),
			service("manual", func(s *corev1.ServiceSpec) { s.Selector = nil }),
			service("alias", func(s *corev1.ServiceSpec) { s.Type, s.ExternalName = corev1.ServiceTypeExternalName, "example.com" }))
	})
	st.expect("no Pods", "^Endpoints near", "^EndpointSlice near", "!^[a-zA-Z]+ (manual|alias)")
	st.do(func(s *side) {
		s.create("pods", sample.Pod("plain", "anchor", "10.1.0.1"), sample.Pod("no-ip", "anchor"),
			sample.With(sample.Pod("unready", "anchor", "10.1.0.2"), sample.NotReady),
			sample.With(sample.Pod("named", "anchor", "10.1.0.3", "fd00::3"), func(p *corev1.Pod) { p.Spec.Hostname, p.Spec.Subdomain = "zero", "peers" }),
			sample.With(sample.Pod("other-port", "anchor", "10.1.0.4"), func(p *corev1.Pod) { p.Spec.Containers[0].Ports[0].ContainerPort = 9090 }),
			sample.With(sample.Pod("no-port", "anchor", "10.1.0.5"), func(p *corev1.Pod) { p.Spec.Containers[0].Ports = nil }))
	})
	st.expect("Pods of each sort", "^Endpoints web .*notReadyAddresses", "^EndpointSlice web.*port:9090", "^EndpointSlice peers.*hostname:zero", "forNodes", "name:no-port")
	st.do(func(s *side) {
		s.delete("pods", "plain")
		s.merge("pods", "other-port", "status: {phase: Succeeded}", "status")
		s.merge("pods", "no-port", "metadata: {labels: {app: other}}")
		s.merge("pods", "unready", `status: {conditions: [{type: Ready, status: "True"}]}`, "status")
	})
	st.expect("Pods that end", "^EndpointSlice web.*ready:false serving:true terminating:true", "^Endpoints peers .*name:plain", "!port:9090", "!name:no-port", "!notReadyAddresses")
	st.do(func(s *side) {
		s.merge("services", "web", "{metadata: {labels: {team: null, tier: front}}, spec: {ports: [{name: web, port: 80, targetPort: 81}]}}")
		s.merge("services", "ports", "spec: {selector: {app: nobody}}")
		s.merge("services", "near", "spec: {selector: null}")
		s.delete("endpoints", "peers")
	})
	st.expect("Services that change", "^EndpointSlice web.*tier:front.*port:81", "!^[a-zA-Z]+ ports.*10.1.0", "^Endpoints near .*10.1.0", "^Endpoints peers")
}

func accountsGetTokens(st *stage) {
	st.expect("a new namespace", "^ServiceAccount default")
	st.do(func(s *side) {
		s.delete("serviceaccounts", "default")
		s.create("serviceaccounts", sample.Account("robot"))
		s.create("secrets", sample.TokenSecret("token", "robot"), sample.TokenSecret("stray", "nobody"),
			sample.With(sample.TokenSecret("stale", "robot"), func(s *corev1.Secret) { s.Annotations[corev1.ServiceAccountUIDKey] = "another" }),
			sample.With(sample.TokenSecret("opaque", "robot"), func(s *corev1.Secret) { s.Type = corev1.SecretTypeOpaque }))
	})
	st.expect("filled", "^ServiceAccount default", "ca.crt:this cluster's.*bearer:system:serviceaccount:tokens:robot", "!^Secret (stray|stale)")
	st.do(func(s *side) { s.delete("serviceaccounts", "robot") })
	st.expect("removed with the account", "!^Secret token", "^Secret opaque")
	st.do(func(s *side) {
		s.delete("namespaces", s.name)
		s.delete("serviceaccounts", "default")
	})
	st.expectFor(time.Second, "a namespace that is going", "!^ServiceAccount")
}
