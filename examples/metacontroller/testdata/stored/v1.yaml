# What the host left in the middle of a rollout, less managedFields, under storedHooks and admission
# that rewrites a value. Clusters hold such objects, so this file is never edited.
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  annotations:
    metacontroller.evenkeel.dev/children-form: lists
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  name: lists
  uid: 8bcdf90b-f1d5-41ed-9bdb-7abbbbba8e06
spec:
  childResources:
  - apiVersion: v1
    resource: secrets
  generateSelector: true
  hooks:
    sync:
      webhook:
        url: http://hook.test/lists
  parentResource:
    apiVersion: test.example.com/v1
    resource: fleets
status:
  conditions:
  - lastTransitionTime: "2000-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "True"
    type: Ready
  - lastTransitionTime: "2000-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "False"
    type: Progressing
  - lastTransitionTime: "2000-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "False"
    type: Degraded
  observedGeneration: 1
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  name: test
  uid: efaf7fa4-c775-4406-9ea9-45c702de43cf
spec:
  childResources:
  - apiVersion: test.example.com/v1
    resource: parts
    updateStrategy:
      method: RollingRecreate
      statusChecks:
        conditions:
        - reason: Up
          status: "True"
          type: Ready
  - apiVersion: v1
    resource: configmaps
    updateStrategy:
      method: InPlace
  generateSelector: true
  hooks:
    finalize:
      webhook:
        url: http://hook.test/finalize
    sync:
      webhook:
        url: http://hook.test/sync
  parentResource:
    apiVersion: test.example.com/v1
    resource: things
    revisionHistory:
      fieldPaths:
      - spec.version
status:
  conditions:
  - lastTransitionTime: "2000-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "True"
    type: Ready
  - lastTransitionTime: "2000-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "False"
    type: Progressing
  - lastTransitionTime: "2000-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "False"
    type: Degraded
  observedGeneration: 1
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata:
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  name: test
  uid: ac52ce79-9da3-46fb-9d14-1de4a275e5a6
spec:
  attachments:
  - apiVersion: v1
    resource: configmaps
    updateStrategy:
      method: RollingInPlace
  hooks:
    finalize:
      webhook:
        url: http://hook.test/finalize
    sync:
      webhook:
        url: http://hook.test/decorate
  resources:
  - apiVersion: test.example.com/v1
    resource: things
status:
  conditions:
  - lastTransitionTime: "2000-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "True"
    type: Ready
  - lastTransitionTime: "2000-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "False"
    type: Progressing
  - lastTransitionTime: "2000-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: Reconciled
    status: "False"
    type: Degraded
  observedGeneration: 1
---
apiVersion: test.example.com/v1
kind: Fleet
metadata:
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  name: f
  uid: 456d6f70-ca16-448b-90e1-7e17d9733de0
spec: {}
status:
  observedGeneration: 1
---
apiVersion: test.example.com/v1
kind: Thing
metadata:
  creationTimestamp: "2000-01-01T00:00:00Z"
  finalizers:
  - metacontroller.io/decoratorcontroller-test
  - metacontroller.io/compositecontroller-test
  generation: 2
  name: a
  namespace: default
  uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
spec:
  size: 3
  version: new
status:
  conditions:
  - message: Part p2 has no condition Ready
    reason: RolloutWaiting
    status: "False"
    type: Updated
  observedGeneration: 2
---
apiVersion: metacontroller.k8s.io/v1alpha1
children:
- apiGroup: test.example.com
  kind: Part
  names:
  - p2
kind: ControllerRevision
metadata:
  annotations:
    metacontroller.evenkeel.dev/field-paths: spec.version
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  labels:
    controller-uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
    metacontroller.k8s.io/apiGroup: test.example.com
    metacontroller.k8s.io/resource: things
  name: things.test.example.com-537ba58894fce4b26e49af8427611e83ef828de4
  namespace: default
  ownerReferences:
  - apiVersion: test.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: Thing
    name: a
    uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
  uid: f44f54cf-2561-4919-8fe8-90f7f2e52761
parentPatch:
  spec:
    version: new
---
apiVersion: metacontroller.k8s.io/v1alpha1
children:
- apiGroup: test.example.com
  kind: Part
  names:
  - p0
  - p1
kind: ControllerRevision
metadata:
  annotations:
    metacontroller.evenkeel.dev/field-paths: spec.version
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 2
  labels:
    controller-uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
    metacontroller.k8s.io/apiGroup: test.example.com
    metacontroller.k8s.io/resource: things
  name: things.test.example.com-e8f9ef2ed99a80736fa7a97d44c95598c7214939
  namespace: default
  ownerReferences:
  - apiVersion: test.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: Thing
    name: a
    uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
  uid: 13699abb-458b-4396-afde-890ba8cd9e9f
parentPatch: {}
---
apiVersion: test.example.com/v1
kind: Part
metadata:
  annotations:
    metacontroller.evenkeel.dev/fields: '{"apiVersion":0,"kind":0,"metadata":{"labels":{"controller-uid":0},"name":0,"namespace":0},"spec":{}}'
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  labels:
    controller-uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
  name: p0
  namespace: default
  ownerReferences:
  - apiVersion: test.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: Thing
    name: a
    uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
  uid: 04bf247b-746c-4e06-a30e-5de23c7d3cf4
spec: {}
status:
  conditions:
  - reason: Up
    status: "True"
    type: Ready
  observedGeneration: 1
---
apiVersion: test.example.com/v1
kind: Part
metadata:
  annotations:
    metacontroller.evenkeel.dev/fields: '{"apiVersion":0,"kind":0,"metadata":{"labels":{"controller-uid":0},"name":0,"namespace":0},"spec":{}}'
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  labels:
    controller-uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
  name: p1
  namespace: default
  ownerReferences:
  - apiVersion: test.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: Thing
    name: a
    uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
  uid: 5c06dfb2-7372-4bb4-bdef-af34622586fd
spec: {}
status:
  conditions:
  - reason: Up
    status: "True"
    type: Ready
  observedGeneration: 1
---
apiVersion: test.example.com/v1
kind: Part
metadata:
  annotations:
    metacontroller.evenkeel.dev/fields: '{"apiVersion":0,"kind":0,"metadata":{"labels":{"controller-uid":0},"name":0,"namespace":0},"spec":{"version":0}}'
  creationTimestamp: "2000-01-01T00:00:00Z"
  generation: 1
  labels:
    controller-uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
  name: p2
  namespace: default
  ownerReferences:
  - apiVersion: test.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: Thing
    name: a
    uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
  uid: afbace5a-9c6a-4966-afc2-609f1a9e987d
spec:
  version: new
---
apiVersion: v1
data:
  k: V
kind: ConfigMap
metadata:
  annotations:
    metacontroller.evenkeel.dev/fields: '{"apiVersion":0,"data":{"k":0},"kind":0,"metadata":{"annotations":{"metacontroller.k8s.io/decorator-controller":0},"name":0,"namespace":0}}'
    metacontroller.k8s.io/decorator-controller: test
  creationTimestamp: "2000-01-01T00:00:00Z"
  name: attached
  namespace: default
  ownerReferences:
  - apiVersion: test.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: Thing
    name: a
    uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
  uid: 0be35086-ba23-4e47-89db-34d99043ca42
---
apiVersion: v1
data:
  k: V
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx0
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx1
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx2
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx3
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx4
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx5
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx6
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx7
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx8
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx9
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx10
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx11
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx12
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx13
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx14
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx15
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx16
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx17
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx18
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx19
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx20
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx21
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx22
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx23
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx24
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx25
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx26
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx27
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx28
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx29
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx30
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx31
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx32
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx33
  : v
  ? xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx34
  : v
kind: ConfigMap
metadata:
  annotations:
    metacontroller.evenkeel.dev/fields: H4sIAAAAAAAA/+TaT6qDMBCA8bvM2ge+Sf96kO6nmkUwRlELBcndS1J6is9VssjiI8r8Fh5iS3j4dQtzkq5tZLDdpDtkrLs37GmR1f/MauhlQ29bmdmOmX1iZp+Z2Rdm9pWZfWNm35HZzLGtTJsq06YKfcmZNlWmTZVpU2XaVJk2VaZNlWlT5vxyTJs6pk0d06YO+m0zbcqsZoKc6XEmx5kaLxjPjYwhDbV/8rv9fuuI9vRxK6t+Tvs6x+jXv1cYvkeSTb4eKYttsb7scv4EAAD//1mKcuolIgAA
  creationTimestamp: "2000-01-01T00:00:00Z"
  labels:
    controller-uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
  name: large
  namespace: default
  ownerReferences:
  - apiVersion: test.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: Thing
    name: a
    uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
  uid: 566e81b2-0546-4fb4-8a4e-26b58329f71a
---
apiVersion: v1
data:
  extra: v
  k: QUIET
kind: ConfigMap
metadata:
  annotations:
    metacontroller.evenkeel.dev/fields: '{"apiVersion":0,"data":{"extra":0,"k":0},"kind":0,"metadata":{"labels":{"controller-uid":0},"name":0,"namespace":0}}'
    metacontroller.evenkeel.dev/rewrites: e24ad7659fb6a317
  creationTimestamp: "2000-01-01T00:00:00Z"
  labels:
    controller-uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
  name: small
  namespace: default
  ownerReferences:
  - apiVersion: test.example.com/v1
    blockOwnerDeletion: true
    controller: true
    kind: Thing
    name: a
    uid: 0aa590ea-9b6c-4a14-8a91-716f26defdfe
  uid: df0a884c-1fad-4ade-b6b1-c1c1a07d671d
