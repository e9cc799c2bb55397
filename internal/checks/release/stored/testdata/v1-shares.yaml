# A share, a paused object, and two replacements whose old children have gone, as kube-apiserver 1.34 returned them.
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2026-12-31T23:58:34Z"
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
    time: "2026-12-31T23:58:34Z"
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
    time: "2026-12-31T23:58:34Z"
  name: resting
  namespace: default
  resourceVersion: "216"
  uid: 48e725d2-b197-46f2-97d8-c6fb55d34abe
spec:
  color: paused
status:
  conditions:
  - lastTransitionTime: "2026-12-31T23:58:34Z"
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
  creationTimestamp: "2026-12-31T23:58:34Z"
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
    time: "2026-12-31T23:58:34Z"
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
    time: "2026-12-31T23:58:34Z"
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
    time: "2026-12-31T23:58:34Z"
  name: site
  namespace: default
  resourceVersion: "229"
  uid: ddf31d82-8448-42d7-8fb4-e7f9ac8ae4fc
spec:
  color: blue
status:
  conditions:
  - lastTransitionTime: "2026-12-31T23:58:34Z"
    message: |-
      waiting for the old ConfigMap default/fixed to go
      waiting for the old Secret default/fixed to go
    observedGeneration: 2
    reason: Replacing
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-31T23:58:34Z"
    message: |-
      waiting for the old ConfigMap default/fixed to go
      waiting for the old Secret default/fixed to go
    observedGeneration: 2
    reason: Replacing
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-31T23:58:34Z"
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
    shares.evenkeel.dev/007f3b60f68b6d28e27a96f329b8fde8: 278aa0b356858987
    shares.evenkeel.dev/created-e15c6683d07bf8755aa2028f54d03177: "true"
  creationTimestamp: "2026-12-31T23:58:34Z"
  labels:
    shares.evenkeel.dev/007f3b60f68b6d28e27a96f329b8fde8: 7b397579
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:color: {}
      f:metadata:
        f:annotations:
          f:shares.evenkeel.dev/007f3b60f68b6d28e27a96f329b8fde8: {}
          f:shares.evenkeel.dev/created-e15c6683d07bf8755aa2028f54d03177: {}
        f:labels:
          f:shares.evenkeel.dev/007f3b60f68b6d28e27a96f329b8fde8: {}
    manager: sharer/Widget.test.example.com/default/site
    operation: Apply
    time: "2026-12-31T23:58:34Z"
  name: shared
  namespace: default
  resourceVersion: "220"
  uid: 7eb33d42-c090-4b1e-895e-01011a4f4b85
---
apiVersion: v1
data:
  carried: eyJ1aWQiOiJmZGI4ZjczOC0zMjg0LTQ5YjctYmE3Mi02NTg5Nzg4ZGM4MGEiLCJyZXNvdXJjZVZlcnNpb24iOiIyMTgiLCJmaWVsZHMiOnsibWV0YWRhdGEiOnsibGFiZWxzIjp7InRoZWlycyI6ImtlcHQifX19LCJtYW5hZ2VkRmllbGRzIjpbeyJtYW5hZ2VyIjoic2hhcmVyIiwib3BlcmF0aW9uIjoiQXBwbHkiLCJhcGlWZXJzaW9uIjoidjEiLCJ0aW1lIjoiMjAyNi0xMi0zMVQyMzo1ODozNFoiLCJmaWVsZHNUeXBlIjoiRmllbGRzVjEiLCJmaWVsZHNWMSI6eyJmOmRhdGEiOnsiZjpjb2xvciI6e319LCJmOmltbXV0YWJsZSI6e30sImY6bWV0YWRhdGEiOnsiZjpvd25lclJlZmVyZW5jZXMiOnsiazp7XCJ1aWRcIjpcImRkZjMxZDgyLTg0NDgtNDJkNy04ZmI0LWU3ZjlhYzhhZTRmY1wifSI6e319fX19LHsibWFuYWdlciI6Imt0ZXN0Iiwib3BlcmF0aW9uIjoiVXBkYXRlIiwiYXBpVmVyc2lvbiI6InYxIiwidGltZSI6IjIwMjYtMTItMzFUMjM6NTg6MzRaIiwiZmllbGRzVHlwZSI6IkZpZWxkc1YxIiwiZmllbGRzVjEiOnsiZjptZXRhZGF0YSI6eyJmOmZpbmFsaXplcnMiOnsiLiI6e30sInY6XCJhLmIvY1wiIjp7fX0sImY6bGFiZWxzIjp7Ii4iOnt9LCJmOnRoZWlycyI6e319fX19XSwibWFuYWdlciI6InNoYXJlciJ9
kind: Secret
metadata:
  creationTimestamp: "2026-12-31T23:58:34Z"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:carried: {}
      f:type: {}
    manager: sharer
    operation: Update
    time: "2026-12-31T23:58:34Z"
  name: evenkeel-replacing-1f6d6a64306cf69296e9568e2670f1b1
  namespace: default
  resourceVersion: "226"
  uid: 64ae8938-5959-4b8e-803e-240c317e5b0c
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
          k:{"uid":"ddf31d82-8448-42d7-8fb4-e7f9ac8ae4fc"}: {}
    manager: sharer
    operation: Apply
    time: "2026-12-31T23:58:34Z"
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
    time: "2026-12-31T23:58:34Z"
  manager: sharer
  resourceVersion: "217"
  uid: 87abc0c2-df16-490a-a32c-2a24ea3e6fc0
kind: ControllerRevision
metadata:
  creationTimestamp: "2026-12-31T23:58:34Z"
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data: {}
    manager: sharer
    operation: Update
    time: "2026-12-31T23:58:34Z"
  name: evenkeel-replacing-649e4ee18d8dc9c70f9d945f6f310539
  namespace: default
  resourceVersion: "222"
  uid: 49e7b182-7440-49b1-86b1-dbe690a4f87b
revision: 0
