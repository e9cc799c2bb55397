# A share, a paused object, and two replacements whose old children have gone, as kube-apiserver 1.34 returned them.
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2026-12-31T23:00:59Z"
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
    time: "2026-12-31T23:00:59Z"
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
    time: "2026-12-31T23:00:59Z"
  name: resting
  namespace: default
  resourceVersion: "216"
  uid: 36cd2965-7130-4ded-a65e-992eaf6070c5
spec:
  color: paused
status:
  conditions:
  - lastTransitionTime: "2026-12-31T23:00:59Z"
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
  creationTimestamp: "2026-12-31T23:00:59Z"
  finalizers:
  - configmaps.shares.evenkeel.dev/sharer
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
    manager: evenkeel.dev/replacing/ConfigMap/sharer
    operation: Apply
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          v:"evenkeel.dev/replacing/default/fixed": {}
    manager: evenkeel.dev/replacing/Secret/sharer
    operation: Apply
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"configmaps.shares.evenkeel.dev/sharer": {}
    manager: sharer
    operation: Update
    time: "2026-12-31T23:00:59Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:color: {}
    manager: ktest
    operation: Update
    time: "2026-12-31T23:01:00Z"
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
    time: "2026-12-31T23:01:00Z"
  name: site
  namespace: default
  resourceVersion: "229"
  uid: 17eae436-fd41-44cf-992d-8df1cec45c83
spec:
  color: blue
status:
  conditions:
  - lastTransitionTime: "2026-12-31T23:01:00Z"
    message: |-
      waiting for the old ConfigMap default/fixed to go
      waiting for the old Secret default/fixed to go
    observedGeneration: 2
    reason: Replacing
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-31T23:01:00Z"
    message: |-
      waiting for the old ConfigMap default/fixed to go
      waiting for the old Secret default/fixed to go
    observedGeneration: 2
    reason: Replacing
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-31T23:00:59Z"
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
  creationTimestamp: "2026-12-31T23:00:59Z"
  labels:
    shares.evenkeel.dev/4857241c0df8f75a66e2b202b263596b: "true"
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
          f:shares.evenkeel.dev/4857241c0df8f75a66e2b202b263596b: {}
    manager: sharer/default/site
    operation: Apply
    time: "2026-12-31T23:01:00Z"
  name: shared
  namespace: default
  resourceVersion: "220"
  uid: 1d0219e7-817f-4172-8bfb-254560742934
---
apiVersion: v1
data:
  carried: eyJ1aWQiOiI1NjI2NjRjNS0zYjEyLTRhNjctODgyOS0zZTZjYmRkMGYyYzQiLCJyZXNvdXJjZVZlcnNpb24iOiIyMTgiLCJmaWVsZHMiOnsibWV0YWRhdGEiOnsibGFiZWxzIjp7InRoZWlycyI6ImtlcHQifX19LCJtYW5hZ2VkRmllbGRzIjpbeyJtYW5hZ2VyIjoic2hhcmVyIiwib3BlcmF0aW9uIjoiQXBwbHkiLCJhcGlWZXJzaW9uIjoidjEiLCJ0aW1lIjoiMjAyNi0xMi0zMVQyMzowMDo1OVoiLCJmaWVsZHNUeXBlIjoiRmllbGRzVjEiLCJmaWVsZHNWMSI6eyJmOmRhdGEiOnsiZjpjb2xvciI6e319LCJmOmltbXV0YWJsZSI6e30sImY6bWV0YWRhdGEiOnsiZjpvd25lclJlZmVyZW5jZXMiOnsiazp7XCJ1aWRcIjpcIjE3ZWFlNDM2LWZkNDEtNDRjZi05OTJkLThkZjFjZWM0NWM4M1wifSI6e319fX19LHsibWFuYWdlciI6Imt0ZXN0Iiwib3BlcmF0aW9uIjoiVXBkYXRlIiwiYXBpVmVyc2lvbiI6InYxIiwidGltZSI6IjIwMjYtMTItMzFUMjM6MDA6NTlaIiwiZmllbGRzVHlwZSI6IkZpZWxkc1YxIiwiZmllbGRzVjEiOnsiZjptZXRhZGF0YSI6eyJmOmZpbmFsaXplcnMiOnsiLiI6e30sInY6XCJhLmIvY1wiIjp7fX0sImY6bGFiZWxzIjp7Ii4iOnt9LCJmOnRoZWlycyI6e319fX19XX0=
kind: Secret
metadata:
  creationTimestamp: "2026-12-31T23:01:00Z"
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
          k:{"uid":"17eae436-fd41-44cf-992d-8df1cec45c83"}: {}
      f:type: {}
    manager: sharer
    operation: Update
    time: "2026-12-31T23:01:00Z"
  name: evenkeel-replacing-1f6d6a64306cf69296e9568e2670f1b1
  namespace: default
  ownerReferences:
  - apiVersion: test.example.com/v1
    kind: Widget
    name: site
    uid: 17eae436-fd41-44cf-992d-8df1cec45c83
  resourceVersion: "226"
  uid: 82898e0a-2f4c-408e-8ed8-866afddfc3ba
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
          k:{"uid":"17eae436-fd41-44cf-992d-8df1cec45c83"}: {}
    manager: sharer
    operation: Apply
    time: "2026-12-31T23:00:59Z"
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
    time: "2026-12-31T23:00:59Z"
  resourceVersion: "217"
  uid: c1f70fb1-43dc-4d9a-998b-75e59fcd94c8
kind: ControllerRevision
metadata:
  creationTimestamp: "2026-12-31T23:01:00Z"
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data: {}
      f:metadata:
        f:ownerReferences:
          .: {}
          k:{"uid":"17eae436-fd41-44cf-992d-8df1cec45c83"}: {}
    manager: sharer
    operation: Update
    time: "2026-12-31T23:01:00Z"
  name: evenkeel-replacing-649e4ee18d8dc9c70f9d945f6f310539
  namespace: default
  ownerReferences:
  - apiVersion: test.example.com/v1
    kind: Widget
    name: site
    uid: 17eae436-fd41-44cf-992d-8df1cec45c83
  resourceVersion: "222"
  uid: c0302a0e-e3fa-473c-8cea-139fd79ebccf
revision: 0
