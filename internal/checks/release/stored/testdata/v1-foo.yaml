# What the Foo example stored, as kube-apiserver returned it. Never edit this file.
apiVersion: samplecontroller.example.com/v1alpha1
kind: Foo
metadata:
  creationTimestamp: "2026-12-25T20:20:54Z"
  finalizers:
  - foos.samplecontroller.example.com/finalizer
  generation: 1
  managedFields:
  - apiVersion: samplecontroller.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:spec:
        .: {}
        f:deploymentName: {}
        f:replicas: {}
    manager: kubectl
    operation: Update
    time: "2026-12-25T20:20:54Z"
  - apiVersion: samplecontroller.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"foos.samplecontroller.example.com/finalizer": {}
    manager: foo
    operation: Update
    time: "2026-12-25T20:20:55Z"
  - apiVersion: samplecontroller.example.com/v1alpha1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        .: {}
        f:availableReplicas: {}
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
    manager: foo
    operation: Update
    subresource: status
    time: "2026-12-25T20:20:55Z"
  name: site
  namespace: shop
  uid: 344ac907-3970-43e7-b02c-61d26308e203
spec:
  deploymentName: web
  replicas: 2
status:
  availableReplicas: 0
  conditions:
  - lastTransitionTime: "2026-12-25T20:20:55Z"
    message: 0 of 2 replicas are available
    observedGeneration: 1
    reason: ScalingUp
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T20:20:55Z"
    message: 0 of 2 replicas are available
    observedGeneration: 1
    reason: ScalingUp
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-25T20:20:55Z"
    message: ""
    observedGeneration: 1
    reason: ScalingUp
    status: "False"
    type: Degraded
  observedGeneration: 1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  creationTimestamp: "2026-12-25T20:20:55Z"
  generation: 1
  labels:
    app: nginx
    controller: site
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:labels:
          f:app: {}
          f:controller: {}
        f:ownerReferences:
          k:{"uid":"344ac907-3970-43e7-b02c-61d26308e203"}: {}
      f:spec:
        f:replicas: {}
        f:selector: {}
        f:template:
          f:metadata:
            f:labels:
              f:app: {}
              f:controller: {}
          f:spec:
            f:containers:
              k:{"name":"nginx"}:
                .: {}
                f:image: {}
                f:name: {}
    manager: foo
    operation: Apply
    time: "2026-12-25T20:20:55Z"
  name: web
  namespace: shop
  ownerReferences:
  - apiVersion: samplecontroller.example.com/v1alpha1
    blockOwnerDeletion: true
    controller: true
    kind: Foo
    name: site
    uid: 344ac907-3970-43e7-b02c-61d26308e203
  uid: 4667d810-94e8-4e65-8785-9f127603eee6
spec:
  progressDeadlineSeconds: 600
  replicas: 2
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: nginx
      controller: site
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: nginx
        controller: site
    spec:
      containers:
      - image: nginx:latest
        imagePullPolicy: Always
        name: nginx
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status: {}
