# What setUpKeeper stores on Kubernetes 1.34: the witness of orphaning, and a condition that the reconciler keeps.
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2026-12-31T12:12:14Z"
  finalizers:
  - configmaps.children.evenkeel.dev/widget
  generation: 1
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
      f:spec: {}
    manager: kubectl
    operation: Update
    time: "2026-12-31T12:12:14Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"configmaps.children.evenkeel.dev/widget": {}
    manager: widget
    operation: Update
    time: "2026-12-31T12:12:14Z"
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
    manager: widget/conditions.evenkeel.dev/Ready
    operation: Update
    subresource: status
    time: "2026-12-31T12:12:14Z"
  name: kept
  namespace: shop
  resourceVersion: "217"
  uid: 8d9c9d52-d4cf-45c5-a686-5bbdbb54e159
spec: {}
status:
  conditions:
  - lastTransitionTime: "2026-12-31T12:12:14Z"
    message: ""
    observedGeneration: 1
    reason: Paused
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-31T12:12:14Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "False"
    type: Progressing
  - lastTransitionTime: "2026-12-31T12:12:14Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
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
  annotations:
    evenkeel.dev/owner: Widget.test.example.com shop/kept
  creationTimestamp: "2026-12-31T12:12:14Z"
  labels:
    evenkeel.dev/owner-uid: 8d9c9d52-d4cf-45c5-a686-5bbdbb54e159
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:k: {}
      f:metadata:
        f:annotations:
          f:evenkeel.dev/owner: {}
        f:labels:
          f:evenkeel.dev/owner-uid: {}
    manager: widget
    operation: Apply
    time: "2026-12-31T12:12:14Z"
  name: kept
  namespace: mirror
  resourceVersion: "216"
  uid: c100e0cb-0ec1-4d84-8790-50530a52c805
