replicas: .spec.replicas
additions: !use parts/workload-additions
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata: !use parts/metadata
  spec:
    selector~: {matchLabels: {app: a, fixed*: "yes"}}
    template: !use parts/template
    replicas*: !one [3, 0, 1]
    strategy*: !one
    - type: Recreate
    - {type: RollingUpdate, rollingUpdate*: {maxSurge*: !one [1, 50%], maxUnavailable*: !one [0, 1]}}
    - rollingUpdate: {maxSurge: 0, maxUnavailable*: 2}
    # The default deadline is 600, and must exceed minReadySeconds.
    +timing*: !one [{minReadySeconds: 30}, {progressDeadlineSeconds: 20}, {minReadySeconds: 700, progressDeadlineSeconds: 800}]
    revisionHistoryLimit*: !one [0, 10]
    paused*: true
    +zero: {paused*: false}
