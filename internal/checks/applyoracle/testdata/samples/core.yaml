- {apiVersion: v1, kind: ConfigMap, data: {a: "", b: "1"}, binaryData: {c: AAE=, d: ""}}
- {apiVersion: v1, kind: Secret, data: {a: b25l, b: ""}, stringData: {c: two}}
- {apiVersion: v1, kind: ServiceAccount, secrets: [{name: a}], imagePullSecrets: [{name: a}], automountServiceAccountToken: false}
- {apiVersion: v1, kind: Namespace, spec: {finalizers: [example.com/a]}}
- apiVersion: v1
  kind: Node # Admission would add the last taint.
  spec: {podCIDRs: [192.0.2.0/24], taints: [{key: a, effect: NoSchedule}, {key: node.kubernetes.io/not-ready, effect: NoSchedule}]}
- apiVersion: v1
  kind: LimitRange
  metadata: {namespace: kube-public} # Out of the way of the other samples, as is the quota.
  spec:
    limits:
    - {type: Container, max: {cpu: "2"}, min: {cpu: 100m, memory: 1Mi}, default: {ephemeral-storage: 1Gi}}
    - {type: Pod, max: {cpu: "4"}}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {namespace: kube-public}
  spec: {hard: {pods: "10"}, scopes: [NotTerminating], scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: Exists}]}}
- {apiVersion: v1, kind: Event, involvedObject: &pod {kind: Pod, namespace: default, name: a}, reason: Tested, type: Normal, firstTimestamp: "2020-01-01T00:00:00Z"}
- apiVersion: events.k8s.io/v1
  kind: Event
  metadata: {name: !one [new-typed, new-unstructured]}
  regarding: *pod
  related: *pod
  eventTime: "2020-01-01T00:00:00.000000Z"
  reportingController: example.com/a
  reportingInstance: a
  action: Test
  reason: Tested
  type: Normal
- {apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity: "", leaseTransitions: 0, renewTime: "2020-01-01T00:00:00.000000Z"}}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 0}
- apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  handler: runc
  overhead: {podFixed: {cpu: 100m}}
  scheduling: {nodeSelector: {a: b}, tolerations: [{key: a, value: b}]}
