# Two replicas with 4 shards. One is stopping, and has not yet released its shards.
# Clusters hold such objects, so this file is never edited.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2000-01-01T00:00:02Z"
  name: widgets
  namespace: default
  uid: fe8752b8-a460-4781-afc9-1c191f083592
spec:
  acquireTime: "2000-01-01T00:01:00.000000Z"
  holderIdentity: the replicas with 4 shards
  leaseDurationSeconds: 15
  leaseTransitions: 2
  renewTime: "2000-01-01T00:02:00.000000Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    evenkeel.dev/leaving: "true"
  creationTimestamp: "2000-01-01T00:01:00Z"
  name: widgets-4-replica-22p4p56bgk
  namespace: default
  uid: e3b977e2-f896-407b-ac3f-c27c58cd3f25
spec:
  acquireTime: "2000-01-01T00:01:00.000000Z"
  holderIdentity: leaving_lxhnmvr3ewlf
  leaseDurationSeconds: 15
  leaseTransitions: 1
  renewTime: "2000-01-01T00:02:00.000000Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2000-01-01T00:00:00Z"
  name: widgets-4-replica-42hcgixgyq
  namespace: default
  uid: b7d9d60b-28f2-40d2-bcdd-a79c5022a91f
spec:
  acquireTime: "2000-01-01T00:00:00.000000Z"
  holderIdentity: old_l4gwwaakw3xt
  leaseDurationSeconds: 15
  leaseTransitions: 1
  renewTime: "2000-01-01T00:02:00.000000Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2000-01-01T00:00:05Z"
  name: widgets-leader
  namespace: default
  uid: 854aac26-d4f0-43e0-9a95-1592556341f7
spec:
  acquireTime: "2000-01-01T00:00:05.000000Z"
  holderIdentity: old_l4gwwaakw3xt_yv4kr6h4el4y
  leaseDurationSeconds: 15
  leaseTransitions: 1
  renewTime: "2000-01-01T00:01:59.000000Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2000-01-01T00:00:06Z"
  name: widgets-shard-0
  namespace: default
  uid: 68ece1de-1dc0-48cf-bb6e-53218d56cdcd
spec:
  acquireTime: "2000-01-01T00:00:06.000000Z"
  holderIdentity: old_l4gwwaakw3xt_2gmqsyqu4wat
  leaseDurationSeconds: 15
  leaseTransitions: 1
  renewTime: "2000-01-01T00:02:00.000000Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2000-01-01T00:00:06Z"
  name: widgets-shard-1
  namespace: default
  uid: 11a175e9-a44a-4c20-9226-fab241822daf
spec:
  acquireTime: "2000-01-01T00:00:06.000000Z"
  holderIdentity: old_l4gwwaakw3xt_wdnm6ksww3pu
  leaseDurationSeconds: 15
  leaseTransitions: 1
  renewTime: "2000-01-01T00:02:00.000000Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2000-01-01T00:00:06Z"
  name: widgets-shard-2
  namespace: default
  uid: 420a4e37-5c31-4337-a368-cd70b7c57548
spec:
  acquireTime: "2000-01-01T00:01:00.000000Z"
  holderIdentity: leaving_lxhnmvr3ewlf_ubtt4qzqjyxw
  leaseDurationSeconds: 15
  leaseTransitions: 2
  renewTime: "2000-01-01T00:02:00.000000Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2000-01-01T00:00:06Z"
  name: widgets-shard-3
  namespace: default
  uid: 27ead5e9-9b78-4637-a8de-5e7ffacb70b0
spec:
  acquireTime: "2000-01-01T00:01:00.000000Z"
  holderIdentity: leaving_lxhnmvr3ewlf_5g2u4sjupcs7
  leaseDurationSeconds: 15
  leaseTransitions: 2
  renewTime: "2000-01-01T00:02:00.000000Z"
