# What setUpFamily left on kube-apiserver 1.34: children, finalizers, field managers, conditions and Events.
# Clusters hold such objects, so this file is never edited.
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2026-12-25T17:38:16Z"
  finalizers:
  - test.example.com/cleanup
  generation: 1
  managedFields:
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec: {}
    manager: kubectl
    operation: Update
    time: "2026-12-25T17:38:16Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"test.example.com/cleanup": {}
    manager: widget
    operation: Update
    time: "2026-12-25T17:38:16Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions:
          .: {}
          k:{"type":"Degraded"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Progressing"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
        f:size: {}
    manager: widget
    operation: Update
    subresource: status
    time: "2026-12-25T17:38:16Z"
  name: failing
  namespace: shop
  uid: 87e90c86-33c8-4bb9-8edf-fb01b2f69248
spec: {}
status:
  conditions:
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: the factory is closed
    observedGeneration: 1
    reason: Retrying
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: the factory is closed
    observedGeneration: 1
    reason: Retrying
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: the factory is closed
    observedGeneration: 1
    reason: Retrying
    status: "True"
    type: Degraded
  observedGeneration: 1
  size: 0
---
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2026-12-25T17:38:16Z"
  finalizers:
  - test.example.com/cleanup
  generation: 1
  managedFields:
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec: {}
    manager: kubectl
    operation: Update
    time: "2026-12-25T17:38:16Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"test.example.com/cleanup": {}
    manager: widget
    operation: Update
    time: "2026-12-25T17:38:16Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions:
          .: {}
          k:{"type":"Degraded"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Progressing"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
        f:size: {}
    manager: widget
    operation: Update
    subresource: status
    time: "2026-12-25T17:38:16Z"
  name: invalid
  namespace: shop
  uid: 2f72d3a6-01a3-40a7-8175-2a1c928072e4
spec: {}
status:
  conditions:
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: no such color
    observedGeneration: 1
    reason: Failed
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: ""
    observedGeneration: 1
    reason: Failed
    status: "False"
    type: Progressing
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: no such color
    observedGeneration: 1
    reason: Failed
    status: "True"
    type: Degraded
  observedGeneration: 1
  size: 0
---
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2026-12-25T17:38:16Z"
  finalizers:
  - test.example.com/cleanup
  generation: 1
  managedFields:
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec: {}
    manager: kubectl
    operation: Update
    time: "2026-12-25T17:38:16Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"test.example.com/cleanup": {}
    manager: widget
    operation: Update
    time: "2026-12-25T17:38:16Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions:
          .: {}
          k:{"type":"Degraded"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Progressing"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
        f:size: {}
    manager: widget
    operation: Update
    subresource: status
    time: "2026-12-25T17:38:16Z"
  name: long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-name
  namespace: shop
  uid: 81b8aa9e-8e51-4570-b2a9-bf1cef7bd903
spec: {}
status:
  conditions:
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "False"
    type: Progressing
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "False"
    type: Degraded
  observedGeneration: 1
  size: 0
---
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2026-12-25T17:38:15Z"
  finalizers:
  - test.example.com/cleanup
  - configmaps.children.evenkeel.dev/heir.long-long-long-long-long-long-long-long-long--c6229a38f58e
  - configmaps.children.evenkeel.dev/widget
  generation: 1
  managedFields:
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:color: {}
        f:size: {}
    manager: kubectl
    operation: Update
    time: "2026-12-25T17:38:15Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          v:"configmaps.children.evenkeel.dev/heir.long-long-long-long-long-long-long-long-long--c6229a38f58e": {}
    manager: legacy-update
    operation: Update
    time: "2026-12-25T17:38:16Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"configmaps.children.evenkeel.dev/widget": {}
          v:"test.example.com/cleanup": {}
    manager: widget
    operation: Update
    time: "2026-12-25T17:38:16Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions:
          .: {}
          k:{"type":"Degraded"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Progressing"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
        f:size: {}
    manager: widget
    operation: Update
    subresource: status
    time: "2026-12-25T17:38:16Z"
  name: site
  namespace: shop
  uid: 447ecd05-fc4b-4df0-ad46-458d0411130f
spec:
  color: red
  size: 2
status:
  conditions:
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "False"
    type: Progressing
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "False"
    type: Degraded
  observedGeneration: 1
  size: 0
---
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2026-12-25T17:38:16Z"
  finalizers:
  - test.example.com/cleanup
  generation: 1
  managedFields:
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec: {}
    manager: kubectl
    operation: Update
    time: "2026-12-25T17:38:16Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"test.example.com/cleanup": {}
    manager: widget
    operation: Update
    time: "2026-12-25T17:38:16Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions:
          .: {}
          k:{"type":"Degraded"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Progressing"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
          k:{"type":"Ready"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:observedGeneration: {}
        f:size: {}
    manager: widget
    operation: Update
    subresource: status
    time: "2026-12-25T17:38:16Z"
  name: waiting
  namespace: shop
  uid: f603a0b9-98b1-4b2e-a5e6-d329939f5f1a
spec: {}
status:
  conditions:
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: the parts are on their way
    observedGeneration: 1
    reason: Delivery
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: the parts are on their way
    observedGeneration: 1
    reason: Delivery
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-25T17:38:16Z"
    message: ""
    observedGeneration: 1
    reason: Delivery
    status: "False"
    type: Degraded
  observedGeneration: 1
  size: 0
---
apiVersion: v1
data:
  k: v
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T17:38:16Z"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:k: {}
    manager: evenkeel
    operation: Update
    time: "2026-12-25T17:38:16Z"
  name: by-task
  namespace: shop
  uid: 38200b7e-2266-4b53-a771-864e3e93dd48
---
apiVersion: v1
data:
  long: here
  site: here
  theirs: stays
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T17:38:15Z"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:long: {}
    manager: widget/shop/long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-long-lon-e4e78bf6b126
    operation: Apply
    time: "2026-12-25T17:38:16Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:site: {}
    manager: widget/shop/site
    operation: Apply
    time: "2026-12-25T17:38:16Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:theirs: {}
    manager: kubectl
    operation: Update
    time: "2026-12-25T17:38:15Z"
  name: shared
  namespace: shop
  uid: 2e4628cb-a7b6-4651-826c-2946bc349b98
---
apiVersion: v1
data:
  color: red
  owner: site
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T17:38:16Z"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:color: {}
        f:owner: {}
      f:metadata:
        f:ownerReferences:
          k:{"uid":"447ecd05-fc4b-4df0-ad46-458d0411130f"}: {}
    manager: widget
    operation: Apply
    time: "2026-12-25T17:38:16Z"
  name: site-0
  namespace: shop
  ownerReferences:
  - apiVersion: test.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: Widget
    name: site
    uid: 447ecd05-fc4b-4df0-ad46-458d0411130f
  uid: a963713b-ad84-4acf-ae87-bec5d052b570
---
apiVersion: v1
data:
  color: red
  owner: site
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-25T17:38:16Z"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:color: {}
        f:owner: {}
      f:metadata:
        f:ownerReferences:
          k:{"uid":"447ecd05-fc4b-4df0-ad46-458d0411130f"}: {}
    manager: widget
    operation: Apply
    time: "2026-12-25T17:38:16Z"
  name: site-1
  namespace: shop
  ownerReferences:
  - apiVersion: test.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: Widget
    name: site
    uid: 447ecd05-fc4b-4df0-ad46-458d0411130f
  uid: 3cdb310b-c7e6-44f8-a55e-22b997b6683d
---
apiVersion: v1
data:
  color: red
  owner: site
kind: ConfigMap
metadata:
  annotations:
    evenkeel.dev/owner: Widget.test.example.com shop/site
  creationTimestamp: "2026-12-25T17:38:16Z"
  labels:
    evenkeel.dev/owner-uid: 447ecd05-fc4b-4df0-ad46-458d0411130f
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:color: {}
        f:owner: {}
      f:metadata:
        f:annotations:
          f:evenkeel.dev/owner: {}
        f:labels:
          f:evenkeel.dev/owner-uid: {}
    manager: widget
    operation: Apply
    time: "2026-12-25T17:38:16Z"
  name: site-0
  namespace: mirror
  uid: 4018a61b-3c2f-45d9-97be-a0c8f88b0a55
---
apiVersion: v1
data:
  color: red
  owner: site
kind: ConfigMap
metadata:
  annotations:
    evenkeel.dev/owner: Widget.test.example.com shop/site
  creationTimestamp: "2026-12-25T17:38:16Z"
  labels:
    evenkeel.dev/owner-uid: 447ecd05-fc4b-4df0-ad46-458d0411130f
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:color: {}
        f:owner: {}
      f:metadata:
        f:annotations:
          f:evenkeel.dev/owner: {}
        f:labels:
          f:evenkeel.dev/owner-uid: {}
    manager: widget
    operation: Apply
    time: "2026-12-25T17:38:16Z"
  name: site-1
  namespace: mirror
  uid: 362b9884-c08f-46c0-8849-1a02b3d283d3
---
apiVersion: v1
data:
  password: generated
kind: ConfigMap
metadata:
  annotations:
    evenkeel.dev/owner: Widget.test.example.com shop/site
  creationTimestamp: "2026-12-25T17:38:16Z"
  labels:
    evenkeel.dev/owner-uid: 447ecd05-fc4b-4df0-ad46-458d0411130f
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:password: {}
      f:metadata:
        f:annotations:
          .: {}
          f:evenkeel.dev/owner: {}
        f:labels:
          .: {}
          f:evenkeel.dev/owner-uid: {}
    manager: legacy-update
    operation: Update
    time: "2026-12-25T17:38:16Z"
  name: site-once
  namespace: mirror
  uid: eff495bc-0e8d-49c5-a160-5be9c4b7d7a2
---
apiVersion: v1
count: 4
eventTime: null
firstTimestamp: "2026-12-25T17:38:16Z"
involvedObject:
  apiVersion: test.example.com/v1
  kind: Widget
  name: site
  namespace: shop
  uid: 447ecd05-fc4b-4df0-ad46-458d0411130f
kind: Event
lastTimestamp: "2026-12-25T17:38:16Z"
message: Made a ConfigMap
metadata:
  creationTimestamp: "2026-12-25T17:38:16Z"
  name: site.18f48fd4fc0e6ea5
  namespace: shop
  uid: de50d717-1a92-455e-ba24-4c69b02b258a
reason: Created
reportingComponent: widget
reportingInstance: ""
source:
  component: widget
type: Normal
