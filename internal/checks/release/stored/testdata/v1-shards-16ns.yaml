# What setUpOneChild left with the layout 16ns, under the Lease "widgets".
# Clusters hold such objects, so this file is never edited.
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  labels:
    widgets.shards.evenkeel.dev/object: 5-of-16ns
  managedFields:
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec: {}
    manager: kubectl
    operation: Update
    time: "2000-01-01T00:00:00Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:widgets.shards.evenkeel.dev/object: {}
    manager: widget
    operation: Update
    time: "2000-01-01T00:00:06Z"
  name: a
  namespace: shop
  uid: 63315cd7-de35-4ce6-bd3f-f57fb55010a5
spec: {}
---
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  labels:
    widgets.shards.evenkeel.dev/object: 5-of-16ns
  managedFields:
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec: {}
    manager: kubectl
    operation: Update
    time: "2000-01-01T00:00:00Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:widgets.shards.evenkeel.dev/object: {}
    manager: widget
    operation: Update
    time: "2000-01-01T00:00:06Z"
  name: site
  namespace: shop
  uid: 182f7c7e-7e72-4c60-93d3-3dcdd9d55157
spec: {}
---
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  labels:
    widgets.shards.evenkeel.dev/object: 0-of-16ns
  managedFields:
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec: {}
    manager: kubectl
    operation: Update
    time: "2000-01-01T00:00:00Z"
  - apiVersion: test.example.com/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          .: {}
          f:widgets.shards.evenkeel.dev/object: {}
    manager: widget
    operation: Update
    time: "2000-01-01T00:00:06Z"
  name: site
  namespace: billing
  uid: 939bcfec-5053-40b7-af9d-2604d2ae12dc
spec: {}
---
apiVersion: v1
data:
  k: v
kind: ConfigMap
metadata:
  creationTimestamp: "2000-01-01T00:00:06Z"
  labels:
    widgets.shards.evenkeel.dev/owner: 5-of-16ns
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:k: {}
      f:metadata:
        f:labels:
          f:widgets.shards.evenkeel.dev/owner: {}
        f:ownerReferences:
          k:{"uid":"63315cd7-de35-4ce6-bd3f-f57fb55010a5"}: {}
    manager: widget
    operation: Apply
    time: "2000-01-01T00:00:06Z"
  name: a-child
  namespace: shop
  ownerReferences:
  - apiVersion: test.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: Widget
    name: a
    uid: 63315cd7-de35-4ce6-bd3f-f57fb55010a5
  uid: 2d4a5761-d8f2-4140-866f-7e006219056e
---
apiVersion: v1
data:
  k: v
kind: ConfigMap
metadata:
  creationTimestamp: "2000-01-01T00:00:06Z"
  labels:
    widgets.shards.evenkeel.dev/owner: 5-of-16ns
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:k: {}
      f:metadata:
        f:labels:
          f:widgets.shards.evenkeel.dev/owner: {}
        f:ownerReferences:
          k:{"uid":"182f7c7e-7e72-4c60-93d3-3dcdd9d55157"}: {}
    manager: widget
    operation: Apply
    time: "2000-01-01T00:00:06Z"
  name: site-child
  namespace: shop
  ownerReferences:
  - apiVersion: test.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: Widget
    name: site
    uid: 182f7c7e-7e72-4c60-93d3-3dcdd9d55157
  uid: 7ac94a73-d734-49d1-9bc7-59edda3c423a
---
apiVersion: v1
data:
  k: v
kind: ConfigMap
metadata:
  creationTimestamp: "2000-01-01T00:00:06Z"
  labels:
    widgets.shards.evenkeel.dev/owner: 0-of-16ns
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:k: {}
      f:metadata:
        f:labels:
          f:widgets.shards.evenkeel.dev/owner: {}
        f:ownerReferences:
          k:{"uid":"939bcfec-5053-40b7-af9d-2604d2ae12dc"}: {}
    manager: widget
    operation: Apply
    time: "2000-01-01T00:00:06Z"
  name: site-child
  namespace: billing
  ownerReferences:
  - apiVersion: test.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: Widget
    name: site
    uid: 939bcfec-5053-40b7-af9d-2604d2ae12dc
  uid: c740d55c-2a41-45f9-97a3-a023716673f2
