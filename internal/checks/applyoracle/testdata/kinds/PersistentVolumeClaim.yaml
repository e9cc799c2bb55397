additions:
  a bound volume: {spec: {volumeName: bound}}
object:
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: !use parts/metadata
  spec~:
    accessModes: !first [ReadWriteOnce, ReadOnlyMany]
    resources: {requests: {storage: !one [1Gi, 2Gi]}}
    storageClassName*: !one [fast, ""]
    volumeMode*: !one [Block, Filesystem]
    selector*: !use parts/selector
    +source*: !one
    - dataSource: {kind: PersistentVolumeClaim, name: origin}
    - dataSourceRef: {kind: PersistentVolumeClaim, name: origin}
