- apiVersion: apps/v1
  kind: Deployment
  spec: &workload
    selector: {matchLabels: {app: a}}
    template: &template {metadata: {labels: {app: a}}, spec: !use parts/full-pod}
- {apiVersion: apps/v1, kind: DaemonSet, spec: *workload}
- {apiVersion: apps/v1, kind: ReplicaSet, spec: *workload}
- apiVersion: apps/v1
  kind: StatefulSet
  spec: {+rest: *workload, volumeClaimTemplates: [{metadata: {name: store}, spec: !use parts/full-claim}]}
- {apiVersion: apps/v1, kind: ControllerRevision, revision: 0, data: {spec: {a: null, b: [], c: false}}}
- {apiVersion: v1, kind: ReplicationController, spec: {selector: {app: a}, template: *template}}
- {apiVersion: v1, kind: PodTemplate, template: *template}
- {apiVersion: v1, kind: Pod, spec: !use parts/full-pod}
- apiVersion: batch/v1
  kind: Job
  spec: &job
    completions: 2
    completionMode: Indexed
    successPolicy: {rules: [{succeededIndexes: "0"}]}
    podFailurePolicy:
      rules:
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
      - {action: FailJob, onExitCodes: {operator: In, values: [1]}}
    template: {spec: {+rest: !use parts/full-pod, restartPolicy: Never}}
- {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}
- apiVersion: autoscaling/v1
  kind: HorizontalPodAutoscaler
  metadata: {name: !one [v1-typed, v1-unstructured]}
  spec: {scaleTargetRef: &target {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3, targetCPUUtilizationPercentage: 50}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  spec:
    scaleTargetRef: *target
    maxReplicas: 3
    metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
    - {type: Object, object: {describedObject: *target, metric: {name: a}, target: {type: AverageValue, averageValue: "1"}}}
    - {type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: AverageValue, averageValue: 100m}}}
    behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 60}]}, scaleDown: {}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {selector: {}, maxUnavailable: 0}}
