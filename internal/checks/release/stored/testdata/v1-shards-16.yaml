# What setUpOneChild left with the layout 16, under the Lease "widgets".
# Clusters hold such objects, so this file is never edited.
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  labels:
    widgets.shards.evenkeel.dev/object: 0-of-16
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
  uid: 1a369098-2dc0-42d3-8f27-f9dcf8ad2110
spec: {}
---
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  labels:
    widgets.shards.evenkeel.dev/object: 7-of-16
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
  uid: e0096dde-23d8-4eff-a90f-1a995669ed1d
spec: {}
---
apiVersion: test.example.com/v1
kind: Widget
metadata:
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  labels:
    widgets.shards.evenkeel.dev/object: 6-of-16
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
  uid: 184f7350-add1-4dfc-b065-da6119561f93
spec: {}
---
apiVersion: v1
data:
  k: v
kind: ConfigMap
metadata:
  creationTimestamp: "2000-01-01T00:00:06Z"
  labels:
    widgets.shards.evenkeel.dev/owner: 0-of-16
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
          k:{"uid":"1a369098-2dc0-42d3-8f27-f9dcf8ad2110"}: {}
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
    uid: 1a369098-2dc0-42d3-8f27-f9dcf8ad2110
  uid: fa1316c2-8470-43a5-8fd2-d23c26b446ee
---
apiVersion: v1
data:
  k: v
kind: ConfigMap
metadata:
  creationTimestamp: "2000-01-01T00:00:06Z"
  labels:
    widgets.shards.evenkeel.dev/owner: 7-of-16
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
          k:{"uid":"e0096dde-23d8-4eff-a90f-1a995669ed1d"}: {}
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
    uid: e0096dde-23d8-4eff-a90f-1a995669ed1d
  uid: c7d02b4e-cd7d-4278-8fde-5f438a14b136
---
apiVersion: v1
data:
  k: v
kind: ConfigMap
metadata:
  creationTimestamp: "2000-01-01T00:00:06Z"
  labels:
    widgets.shards.evenkeel.dev/owner: 6-of-16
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
          k:{"uid":"184f7350-add1-4dfc-b065-da6119561f93"}: {}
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
    uid: 184f7350-add1-4dfc-b065-da6119561f93
  uid: 47371860-630c-443b-a616-a3e975ce2275
