additions:
  a sidecar: {spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: sidecar, image: "proxy:1"}]}}}}}}
object:
  apiVersion: batch/v1
  kind: CronJob
  metadata: !use parts/metadata
  spec:
    schedule: !one ["0 * * * *", "@daily"]
    timeZone*: Etc/UTC
    concurrencyPolicy*: !one [Forbid, Allow]
    suspend*: !one [true, false]
    successfulJobsHistoryLimit*: !one [0, 3]
    jobTemplate:
      metadata*: {labels: {app: a}}
      spec:
        +mutable: !use parts/job
        +completion: !use parts/completion
        template: {spec: {restartPolicy: Never, +rest: !use parts/pod}}
