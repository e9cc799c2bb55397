# A share, a paused object, and two replacements whose old children have gone, as kube-apiserver 1.34 returned them.
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2026-12-31T23:28:29Z"
  generation: 1
  managedFields:
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:color: {}
    manager: ktest
    operation: Update
    time: "2026-12-31T23:28:29Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:conditions:
          .: {}
          k:{"type":"Paused"}:
            .: {}
            f:lastTransitionTime: {}
            f:message: {}
            f:observedGeneration: {}
            f:reason: {}
            f:status: {}
            f:type: {}
        f:size: {}
    manager: sharer
    operation: Update
    subresource: status
    time: "2026-12-31T23:28:29Z"
  name: resting
  namespace: default
  resourceVersion: "210"
  uid: ff12ac78-5d50-4e26-9d06-1e1b0b08eebe
spec:
  color: paused
status:
  conditions:
  - lastTransitionTime: "2026-12-31T23:28:29Z"
    message: its color says so
    observedGeneration: 1
    reason: ReconciliationPaused
    status: "True"
    type: Paused
  size: 0
---
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2026-12-31T23:28:29Z"
  finalizers:
  - configmaps.shares.evenkeel.dev/sharer
  - configmaps.replacing.evenkeel.dev/sharer
  - secrets.replacing.evenkeel.dev/sharer
  generation: 2
  managedFields:
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          v:"evenkeel.dev/orphaning": {}
          v:"orphan": {}
    manager: evenkeel.dev/orphaning
    operation: Apply
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          v:"evenkeel.dev/replacing/default/fixed": {}
    manager: evenkeel.dev/replacing/configmaps/sharer
    operation: Apply
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          v:"evenkeel.dev/replacing/default/fixed": {}
    manager: evenkeel.dev/replacing/secrets/sharer
    operation: Apply
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:color: {}
    manager: ktest
    operation: Update
    time: "2026-12-31T23:28:29Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"configmaps.replacing.evenkeel.dev/sharer": {}
          v:"configmaps.shares.evenkeel.dev/sharer": {}
          v:"secrets.replacing.evenkeel.dev/sharer": {}
    manager: sharer
    operation: Update
    time: "2026-12-31T23:28:29Z"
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
    manager: sharer
    operation: Update
    subresource: status
    time: "2026-12-31T23:28:30Z"
  name: site
  namespace: default
  resourceVersion: "229"
  uid: 666d0d55-3b8d-4dc8-989f-9189b11f2a47
spec:
  color: blue
status:
  conditions:
  - lastTransitionTime: "2026-12-31T23:28:29Z"
    message: |-
      waiting for the old ConfigMap default/fixed to go
      waiting for the old Secret default/fixed to go
    observedGeneration: 2
    reason: Replacing
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-31T23:28:29Z"
    message: |-
      waiting for the old ConfigMap default/fixed to go
      waiting for the old Secret default/fixed to go
    observedGeneration: 2
    reason: Replacing
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-31T23:28:29Z"
    message: ""
    observedGeneration: 2
    reason: Replacing
    status: "False"
    type: Degraded
  observedGeneration: 2
  size: 0
---
apiVersion: v1
data:
  color: blue
kind: ConfigMap
metadata:
  annotations:
    shares.evenkeel.dev/created-e15c6683d07bf8755aa2028f54d03177: "true"
  creationTimestamp: "2026-12-31T23:28:29Z"
  labels:
    shares.evenkeel.dev/007f3b60f68b6d28e27a96f329b8fde8: "true"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:color: {}
      f:metadata:
        f:annotations:
          f:shares.evenkeel.dev/created-e15c6683d07bf8755aa2028f54d03177: {}
        f:labels:
          f:shares.evenkeel.dev/007f3b60f68b6d28e27a96f329b8fde8: {}
    manager: sharer/Widget.test.example.com/default/site
    operation: Apply
    time: "2026-12-31T23:28:29Z"
  name: shared
  namespace: default
  resourceVersion: "220"
  uid: 79587fac-0e1f-4513-beb2-0eec5e0f666e
---
apiVersion: v1
data:
  carried: eyJ1aWQiOiIxZjgxZjVjNy01OGU1LTRjNDItYTA4Ny1kMDg0MGFlODExMmEiLCJyZXNvdXJjZVZlcnNpb24iOiIyMTgiLCJmaWVsZHMiOnsibWV0YWRhdGEiOnsibGFiZWxzIjp7InRoZWlycyI6ImtlcHQifX19LCJtYW5hZ2VkRmllbGRzIjpbeyJtYW5hZ2VyIjoic2hhcmVyIiwib3BlcmF0aW9uIjoiQXBwbHkiLCJhcGlWZXJzaW9uIjoidjEiLCJ0aW1lIjoiMjAyNi0xMi0zMVQyMzoyODoyOVoiLCJmaWVsZHNUeXBlIjoiRmllbGRzVjEiLCJmaWVsZHNWMSI6eyJmOmRhdGEiOnsiZjpjb2xvciI6e319LCJmOmltbXV0YWJsZSI6e30sImY6bWV0YWRhdGEiOnsiZjpvd25lclJlZmVyZW5jZXMiOnsiazp7XCJ1aWRcIjpcIjY2NmQwZDU1LTNiOGQtNGRjOC05ODlmLTkxODliMTFmMmE0N1wifSI6e319fX19LHsibWFuYWdlciI6Imt0ZXN0Iiwib3BlcmF0aW9uIjoiVXBkYXRlIiwiYXBpVmVyc2lvbiI6InYxIiwidGltZSI6IjIwMjYtMTItMzFUMjM6Mjg6MjlaIiwiZmllbGRzVHlwZSI6IkZpZWxkc1YxIiwiZmllbGRzVjEiOnsiZjptZXRhZGF0YSI6eyJmOmZpbmFsaXplcnMiOnsiLiI6e30sInY6XCJhLmIvY1wiIjp7fX0sImY6bGFiZWxzIjp7Ii4iOnt9LCJmOnRoZWlycyI6e319fX19XSwibWFuYWdlciI6InNoYXJlciJ9
kind: Secret
metadata:
  creationTimestamp: "2026-12-31T23:28:29Z"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:carried: {}
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"666d0d55-3b8d-4dc8-989f-9189b11f2a47"}: {}
      f:type: {}
    manager: sharer
    operation: Update
    time: "2026-12-31T23:28:29Z"
  name: evenkeel-replacing-1f6d6a64306cf69296e9568e2670f1b1
  namespace: default
  ownerReferences:
  - apiVersion: test.example.com/v1
    kind: Widget
    name: site
    uid: 666d0d55-3b8d-4dc8-989f-9189b11f2a47
  resourceVersion: "226"
  uid: 93e26176-868a-408c-8ea5-03141712d9fa
type: Opaque
---
apiVersion: apps/v1
data:
  fields:
    metadata:
      labels:
        theirs: kept
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:color: {}
      f:immutable: {}
      f:metadata:
        f:ownerReferences:
          k:{"uid":"666d0d55-3b8d-4dc8-989f-9189b11f2a47"}: {}
    manager: sharer
    operation: Apply
    time: "2026-12-31T23:28:29Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"a.b/c": {}
        f:labels:
          .: {}
          f:theirs: {}
    manager: ktest
    operation: Update
    time: "2026-12-31T23:28:29Z"
  manager: sharer
  resourceVersion: "217"
  uid: b849253e-ccf8-4cee-8207-7a48bb7998ce
kind: ControllerRevision
metadata:
  creationTimestamp: "2026-12-31T23:28:29Z"
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data: {}
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"666d0d55-3b8d-4dc8-989f-9189b11f2a47"}: {}
    manager: sharer
    operation: Update
    time: "2026-12-31T23:28:29Z"
  name: evenkeel-replacing-649e4ee18d8dc9c70f9d945f6f310539
  namespace: default
  ownerReferences:
  - apiVersion: test.example.com/v1
    kind: Widget
    name: site
    uid: 666d0d55-3b8d-4dc8-989f-9189b11f2a47
  resourceVersion: "222"
  uid: fdeab03a-d163-420f-86a2-fe10669dacb2
revision: 0
