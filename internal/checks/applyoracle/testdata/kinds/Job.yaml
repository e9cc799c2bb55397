allocated: ^\.spec\.selector|controller-uid$|job-name$
object:
  apiVersion: batch/v1
  kind: Job
  metadata: !use parts/metadata
  spec:
    +mutable: !use parts/job
    +completion~: !use parts/completion
    template~:
      metadata*: {labels: {app: a}}
      spec:
        restartPolicy: Never
        containers: [{name: app, image: !one ["app:1", "app:latest"], args*: !some [--a], env*: !some [{name: A, +value: !use parts/variable}]}]
        serviceAccountName*: privileged
        nodeSelector*: {disk: ssd}
