replicas: .spec.replicas
additions: !use parts/workload-additions
object:
  apiVersion: apps/v1
  kind: StatefulSet
  metadata: !use parts/metadata
  spec:
    selector: {matchLabels: {app: a}}
    template: !use parts/template
    replicas*: !one [3, 0, 1]
    serviceName~*: headless
    podManagementPolicy~*: !one [Parallel, OrderedReady]
    volumeClaimTemplates~*: !some
    - {metadata: {name: store}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName*: ""}}
    updateStrategy*: !one
    - type: OnDelete
    - {type: RollingUpdate, rollingUpdate*: {partition*: !one [0, 2]}}
    persistentVolumeClaimRetentionPolicy*: {whenDeleted*: !one [Delete, Retain], whenScaled*: Delete}
    ordinals*: {start*: 1}
