allocated: deprecated.daemonset.template.generation
additions: !use parts/workload-additions
object:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: !use parts/metadata
  spec:
    selector: {matchLabels: {app: a}}
    template: !use parts/template
    updateStrategy*: !one
    - type: OnDelete
    - type*: RollingUpdate
      rollingUpdate: !one [{maxUnavailable: !one [2, 10%]}, {maxSurge: 1, maxUnavailable: 0}]
    minReadySeconds*: 5
