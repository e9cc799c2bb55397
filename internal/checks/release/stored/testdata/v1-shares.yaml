# A share, a paused object, and two replacements whose old children have gone, as kube-apiserver 1.34 returned them.
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2026-12-31T23:45:29Z"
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
    time: "2026-12-31T23:45:29Z"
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
    time: "2026-12-31T23:45:29Z"
  name: resting
  namespace: default
  resourceVersion: "216"
  uid: 24dd25d6-f1a2-4159-9e21-150ef19b2d36
spec:
  color: paused
status:
  conditions:
  - lastTransitionTime: "2026-12-31T23:45:29Z"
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
  creationTimestamp: "2026-12-31T23:45:28Z"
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
    time: "2026-12-31T23:45:29Z"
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
    time: "2026-12-31T23:45:29Z"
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
    time: "2026-12-31T23:45:29Z"
  name: site
  namespace: default
  resourceVersion: "229"
  uid: 461508ce-3da9-4070-bea9-70aa9143e940
spec:
  color: blue
status:
  conditions:
  - lastTransitionTime: "2026-12-31T23:45:29Z"
    message: |-
      waiting for the old ConfigMap default/fixed to go
      waiting for the old Secret default/fixed to go
    observedGeneration: 2
    reason: Replacing
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-31T23:45:29Z"
    message: |-
      waiting for the old ConfigMap default/fixed to go
      waiting for the old Secret default/fixed to go
    observedGeneration: 2
    reason: Replacing
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-31T23:45:28Z"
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
    shares.evenkeel.dev/007f3b60f68b6d28e27a96f329b8fde8: 56858987cc424a4c
    shares.evenkeel.dev/created-e15c6683d07bf8755aa2028f54d03177: "true"
  creationTimestamp: "2026-12-31T23:45:28Z"
  labels:
    shares.evenkeel.dev/007f3b60f68b6d28e27a96f329b8fde8: 6c8b4baa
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
    time: "2026-12-31T23:45:29Z"
  name: shared
  namespace: default
  resourceVersion: "220"
  uid: 40ae39db-dd98-4c5a-a9fd-d4904b208cf0
---
apiVersion: v1
data:
  carried: eyJ1aWQiOiIyMzE0ZTgyZi0xYjQzLTQ3YjctODY5Yy01MmE5NDg0ZDQ0ZTQiLCJyZXNvdXJjZVZlcnNpb24iOiIyMTgiLCJmaWVsZHMiOnsibWV0YWRhdGEiOnsibGFiZWxzIjp7InRoZWlycyI6ImtlcHQifX19LCJtYW5hZ2VkRmllbGRzIjpbeyJtYW5hZ2VyIjoic2hhcmVyIiwib3BlcmF0aW9uIjoiQXBwbHkiLCJhcGlWZXJzaW9uIjoidjEiLCJ0aW1lIjoiMjAyNi0xMi0zMVQyMzo0NToyOFoiLCJmaWVsZHNUeXBlIjoiRmllbGRzVjEiLCJmaWVsZHNWMSI6eyJmOmRhdGEiOnsiZjpjb2xvciI6e319LCJmOmltbXV0YWJsZSI6e30sImY6bWV0YWRhdGEiOnsiZjpvd25lclJlZmVyZW5jZXMiOnsiazp7XCJ1aWRcIjpcIjQ2MTUwOGNlLTNkYTktNDA3MC1iZWE5LTcwYWE5MTQzZTk0MFwifSI6e319fX19LHsibWFuYWdlciI6Imt0ZXN0Iiwib3BlcmF0aW9uIjoiVXBkYXRlIiwiYXBpVmVyc2lvbiI6InYxIiwidGltZSI6IjIwMjYtMTItMzFUMjM6NDU6MjlaIiwiZmllbGRzVHlwZSI6IkZpZWxkc1YxIiwiZmllbGRzVjEiOnsiZjptZXRhZGF0YSI6eyJmOmZpbmFsaXplcnMiOnsiLiI6e30sInY6XCJhLmIvY1wiIjp7fX0sImY6bGFiZWxzIjp7Ii4iOnt9LCJmOnRoZWlycyI6e319fX19XSwibWFuYWdlciI6InNoYXJlciJ9
kind: Secret
metadata:
  creationTimestamp: "2026-12-31T23:45:29Z"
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
    time: "2026-12-31T23:45:29Z"
  name: evenkeel-replacing-1f6d6a64306cf69296e9568e2670f1b1
  namespace: default
  resourceVersion: "226"
  uid: b5d22206-6150-4501-92e9-655334cd06cd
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
          k:{"uid":"461508ce-3da9-4070-bea9-70aa9143e940"}: {}
    manager: sharer
    operation: Apply
    time: "2026-12-31T23:45:28Z"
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
    time: "2026-12-31T23:45:29Z"
  manager: sharer
  resourceVersion: "217"
  uid: 9884a69a-0a34-47e6-8f65-874b8c423238
kind: ControllerRevision
metadata:
  creationTimestamp: "2026-12-31T23:45:29Z"
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data: {}
    manager: sharer
    operation: Update
    time: "2026-12-31T23:45:29Z"
  name: evenkeel-replacing-649e4ee18d8dc9c70f9d945f6f310539
  namespace: default
  resourceVersion: "222"
  uid: afe6e706-1ede-4d03-a8cb-4b58fc7a5898
revision: 0
