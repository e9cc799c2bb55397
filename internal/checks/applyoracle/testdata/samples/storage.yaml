- {apiVersion: v1, kind: PersistentVolumeClaim, spec: !use parts/full-claim}
- apiVersion: v1
  kind: PersistentVolume
  spec:
    capacity: {storage: 1Gi}
    accessModes: [ReadWriteOnce]
    claimRef: {namespace: default, name: a}
    mountOptions: [ro]
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}
    rbd: {monitors: [192.0.2.1], image: a, secretRef: {name: a}}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  provisioner: example.com/a
  parameters: {a: b}
  allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a]}]}]
- {apiVersion: storage.k8s.io/v1, kind: CSIDriver, spec: {tokenRequests: [{audience: ""}], volumeLifecycleModes: []}}
- {apiVersion: storage.k8s.io/v1, kind: CSINode, spec: {drivers: [{name: example.com, nodeID: a, allocatable: {count: 0}}]}}
- {apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, storageClassName: a, capacity: 1Gi, nodeTopology: {}}
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  spec: {attacher: example.com, nodeName: a, source: {inlineVolumeSpec: {accessModes: [ReadWriteOnce], csi: {driver: example.com, volumeHandle: a}}}}
- {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, driverName: example.com, parameters: {a: b}}
