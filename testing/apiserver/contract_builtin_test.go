package apiserver_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func pod(metadata, spec string) string {
	return object("v1", "Pod", metadata, `spec: {containers: [{name: main, image: "app:1"}], `+spec+"}")
}

func job(metadata, spec string) string {
	return object("batch/v1", "Job", metadata, `spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}}, `+spec+"}")
}

func statefulSet(metadata, spec string) string {
	return object("apps/v1", "StatefulSet", metadata, "spec: {selector: {matchLabels: {app: a}}, "+podTemplate+", "+spec+"}")
}

func service(metadata, spec string) string {
	return object("v1", "Service", metadata, "spec: {"+spec+"}")
}

const endpoints = "/api/v1/namespaces/$NS/endpoints"

const fullPodSpec = `{serviceAccountName: robot,
  initContainers: [{name: init, image: "registry:5000/init"}],
  containers: [{name: main, image: "app:latest", ports: [{containerPort: 80}],
    env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],
    resources: {limits: {cpu: "0.5", memory: 1024Mi}},
    readinessProbe: {httpGet: {port: 80}}, livenessProbe: {grpc: {port: 81}}, lifecycle: {preStop: {httpGet: {port: 80}}},
    volumeMounts: [{name: a, mountPath: /a}]}],
  volumes: [{name: a}, {name: b, secret: {secretName: s}}, {name: c, configMap: {name: m}}, {name: d, hostPath: {path: /d}},
    {name: e, downwardAPI: {items: [{path: p, fieldRef: {fieldPath: metadata.name}}]}},
    {name: f, projected: {sources: [{serviceAccountToken: {path: t}}]}}]}`

func TestDefaultsAgreeWithTheRealServer(t *testing.T) {
	actual := onReal(t)
	memory := twin(t, actual, apiserver.Options{})
	const apps, selected = "/apis/apps/v1/namespaces/$NS/", "spec: {selector: {matchLabels: {app: a}}, "
	for _, test := range []struct{ path, body string }{
		{deployments, object("apps/v1", "Deployment", "name: a", selected+"template: {metadata: {labels: {app: a}}, spec: "+fullPodSpec+"}}")},
		{deployments, deployment("name: b", "strategy: {type: Recreate}")},
		{statefulSets, statefulSet("name: a", "volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]")},
		{statefulSets, statefulSet("name: b", "updateStrategy: {type: RollingUpdate}")},
		{apps + "replicasets", object("apps/v1", "ReplicaSet", "name: a", selected+podTemplate+"}")},
		{"/api/v1/namespaces/$NS/replicationcontrollers", object("v1", "ReplicationController", "name: a", "spec: {"+podTemplate+"}")},
		{endpoints, object("v1", "Endpoints", "name: a", "subsets: [{addresses: [{ip: 10.0.0.1}], ports: [{port: 80}]}]")},
		{"/apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices", object("discovery.k8s.io/v1", "EndpointSlice", "name: a",
			"addressType: IPv4, endpoints: [{addresses: [10.0.0.1]}], ports: [{port: 80}]")},
		{jobs, job("name: a", "")},
		{jobs, job("name: b, labels: {own: label}", "parallelism: 2")},
		{pods, object("v1", "Pod", "name: a", "spec: "+fullPodSpec)},
		{pods, pod("name: b", "")},
		{services, service("name: a", "ports: [{port: 80}]")},
		{services, service("name: b", "clusterIP: None, selector: {app: a}")},
		{services, service("name: c", "clusterIP: None")},
		{services, service("name: d", "type: LoadBalancer, sessionAffinity: ClientIP, ports: [{port: 80, targetPort: web}]")},
		{services, service("name: e", "type: ExternalName, externalName: example.com")},
		{secrets, object("v1", "Secret", "name: a", "data: {a: eA==}, stringData: {a: b}")},
		{"/apis/rbac.authorization.k8s.io/v1/namespaces/$NS/rolebindings", object("rbac.authorization.k8s.io/v1", "RoleBinding", "name: a",
			"roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: u}, {kind: ServiceAccount, name: s}]")},
	} {
		if diff := differences(facts("", actual.create(test.path, test.body)), facts("", memory.create(test.path, test.body))); diff != "" {
			t.Errorf("%s\n%s", test.body, diff)
		}
	}
}

func TestImmutableFieldsAreRefused(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		const newImage = `{containers: [{name: main, image: "app:2"}]}`
		c.create(deployments, deployment("name: x", ""))
		c.merge(deployments+"/x", "{spec: {selector: {matchLabels: {app: b}}, template: {metadata: {labels: {app: b}}}}}").invalid("spec.selector")
		c.merge(deployments+"/x", "{spec: {strategy: {type: Recreate}}}").invalid("spec.strategy.rollingUpdate")

		c.create(statefulSets, statefulSet("name: x", ""))
		c.merge(statefulSets+"/x", "{spec: {serviceName: other}}").invalid("spec")
		c.merge(statefulSets+"/x", "{spec: {replicas: 2, template: {spec: "+newImage+"}}}").is(200)

		c.create(jobs, job("name: x", ""))
		c.merge(jobs+"/x", "{spec: {template: {spec: "+newImage+"}}}").invalid("spec.template")
		c.merge(jobs+"/x", "{spec: {completions: 2}}").invalid("spec.completions")
		c.put(jobs+"/x", job("name: x", "")).invalid("spec.selector")
		c.merge(jobs+"/x", "{spec: {parallelism: 2, suspend: true}}").is(200)
		c.merge(jobs+"/x", "{spec: {template: {spec: {nodeSelector: {a: b}}}}}").is(200)

		c.create(pods, pod("name: x", ""))
		c.merge(pods+"/x", "{spec: {restartPolicy: Never}}").invalid("spec")
		c.merge(pods+"/x", "{spec: "+newImage+"}").is(200)

		c.create(secrets, object("v1", "Secret", "name: x", "immutable: true"))
		c.merge(secrets+"/x", "{type: other}").invalid("type")
		c.merge(secrets+"/x", "{stringData: {a: b}}").invalid("data")
		c.create(configMaps, configMap("name: x", "immutable: true"))
		c.merge(configMaps+"/x", "{data: {a: b}}").invalid("data")
		c.merge(configMaps+"/x", "{immutable: false}").invalid("immutable")
		c.merge(configMaps+"/x", "{data: {}, metadata: {labels: {a: b}}}").is(200)
	})
}

func TestADeletedServiceTakesItsEndpointsAlong(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.create(services, service("name: x", "clusterIP: None"))
		c.create(endpoints, object("v1", "Endpoints", "name: x", ""))
		c.create(endpoints, object("v1", "Endpoints", "name: other", ""))
		c.delete(services+"/x", "").is(200)
		c.get(endpoints + "/x").is(404)
		c.get(endpoints + "/other").is(200)
	})
}

func TestServiceKeepsWhatWasAllocated(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		body := service("name: s", "type: NodePort, ports: [{port: 80}]")
		s := c.create(services, body)
		if s.at(".spec.clusterIP") == c.create(services, service("name: other", "ports: [{port: 80}]")).at(".spec.clusterIP") {
			t.Error("two Services have one address")
		}
		c.put(services+"/s", body).has(".spec", s.at(".spec"))
		c.merge(services+"/s", "{spec: {clusterIP: None}}").invalid("spec.clusterIPs[0]")
		c.merge(services+"/s", "{spec: {type: ClusterIP}}").is(200).has(".spec.ports[0].nodePort", "").has(".spec.externalTrafficPolicy", "")
		c.merge(services+"/s", "{spec: {type: ExternalName, externalName: example.com}}").is(200).has(".spec.clusterIP", "")
	})
}

func TestCommonMistakesInBuiltinKindsAreRefused(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		containers := func(list string) string { return object("v1", "Pod", "name: x", "spec: {containers: ["+list+"]}") }
		c.post(deployments, object("apps/v1", "Deployment", "name: x", "spec: {"+podTemplate+"}")).invalid("spec.selector")
		c.post(deployments, object("apps/v1", "Deployment", "name: x", "spec: {selector: {matchLabels: {app: b}}, "+podTemplate+"}")).invalid("spec.template.metadata.labels")
		c.post(deployments, deployment("name: x", "replicas: -1")).invalid("spec.replicas")
		c.post(jobs, object("batch/v1", "Job", "name: x", "spec: {"+podTemplate+"}")).invalid("spec.template.spec.restartPolicy")
		c.post(jobs, job("name: x", "selector: {matchLabels: {app: a}}")).is(422)
		c.post(pods, containers("")).invalid("spec.containers")
		c.post(pods, containers("{name: a}")).invalid("spec.containers[0].image")
		c.post(pods, containers("{name: a, image: i}, {name: a, image: i}")).invalid("spec.containers[1].name")
		c.post(pods, containers("{name: a, image: i, ports: [{containerPort: 1, name: much-too-long-a-name}]}")).invalid("spec.containers[0].ports[0].name")
		c.post(pods, containers("{name: a, image: i, volumeMounts: [{name: v, mountPath: /v}]}")).invalid("spec.containers[0].volumeMounts[0].name")
		c.post(pods, containers("{name: a, image: i, resources: {requests: {cpu: 2}, limits: {cpu: 1}}}")).invalid("spec.containers[0].resources.requests")
		c.post(services, service("name: x", "")).invalid("spec.ports")
		c.post(services, service("name: a.b", "ports: [{port: 1}]")).invalid("metadata.name")
		c.post(services, service("name: x", "ports: [{port: 1}, {port: 2}]")).invalid("spec.ports[0].name")
		c.post(secrets, object("v1", "Secret", "name: x", "type: kubernetes.io/tls")).invalid("data[tls.crt]")
		c.post(configMaps, configMap("name: x", "data: {a/b: c}")).invalid("data[a/b]")
		c.post(leases, object("coordination.k8s.io/v1", "Lease", "name: x", "spec: {leaseDurationSeconds: 0}")).invalid("spec.leaseDurationSeconds")
		c.post(events, object("v1", "Event", "name: x", "involvedObject: {namespace: other}")).invalid("involvedObject.namespace")
		c.create(deployments, deployment("name: x", ""))
		c.merge(deployments+"/x/status", "{status: {availableReplicas: 1}}").fails(422, metav1.StatusReasonInvalid, "cannot be greater than status.replicas")
	})
}

func TestBothEventAPIsShowTheSameEvents(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		const newEvents = "/apis/events.k8s.io/v1/namespaces/$NS/events"
		c.create(events, object("v1", "Event", "name: old", "message: hello, involvedObject: {namespace: $NS, kind: Widget, name: a}"))
		c.create(newEvents, object("events.k8s.io/v1", "Event", "name: new", `note: world, regarding: {namespace: $NS, kind: Widget, name: b},
			eventTime: "2024-01-01T00:00:00.000000Z", type: Normal, reason: R, action: A, reportingController: a.io/c, reportingInstance: i`))
		c.get(events+"?fieldSelector=involvedObject.kind=Widget,involvedObject.name=b").has(".items[*].message", "world")
		c.get(newEvents+"?fieldSelector=regarding.name=a").has(".items[*].note", "hello")
		c.patch(events+"/new", strategicPatch, "{metadata: {labels: {a: b}}}").is(200).has(".metadata.labels.a", "b")
	})
}

func TestBothAutoscalerVersionsShowTheSameObject(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		const v1, v2 = "/apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers", "/apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers"
		c.create(v2, object("autoscaling/v2", "HorizontalPodAutoscaler", "name: h", `spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}, metrics: [
			{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 60}}},
			{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]}`))
		c.get(v1+"/h").has(".spec.targetCPUUtilizationPercentage", "50")
		c.merge(v1+"/h", "{spec: {targetCPUUtilizationPercentage: 70}}").is(200)
		c.get(v2+"/h").has(".spec.metrics[*].resource.target.averageUtilization", "60 70").has(".metadata.annotations", "")
	})
}

func TestAdminPassesReviewsAndGetsTokens(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		c.create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", object("authorization.k8s.io/v1", "SelfSubjectAccessReview", "",
			"spec: {resourceAttributes: {verb: get, resource: pods}}")).has(".status.allowed", "true")
		request := object("authentication.k8s.io/v1", "TokenRequest", "", "")
		c.post(core+"serviceaccounts/robot/token", request).is(404)
		c.create(core+"serviceaccounts", object("v1", "ServiceAccount", "name: robot", ""))
		if c.create(core+"serviceaccounts/robot/token", request).has(".spec.expirationSeconds", "3600").at(".status.token") == "" {
			t.Error("no token")
		}
	})
}
