apiVersion: v1
kind: ServiceAccount
metadata:
  name: store-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: store-controller
rules:
  - apiGroups: [store.example.com]
    resources: [stores]
    verbs: [get, list, watch, patch]
  - apiGroups: [store.example.com]
    resources: [stores/status]
    verbs: [patch]
  # Some clusters, such as OpenShift, demand this for an owner reference that blocks deletion.
  - apiGroups: [store.example.com]
    resources: [stores/finalizers]
    verbs: [update]
  # An apply is a patch, and needs create too if the object is new.
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch]
  # delete is for turning backups off.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch, create, patch, delete]
  # delete is for the replacement that more storage needs.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  # During a replacement, one of these holds what others have added to the StatefulSet.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, create, delete]
  # The controller cannot change or delete a password, and cannot delete a volume.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # These two check who asks for metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: store-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: store-controller}
subjects:
  - {kind: ServiceAccount, name: store-controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: store-controller-leader
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [store-controller]
    verbs: [get, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: store-controller-leader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: store-controller-leader}
subjects:
  - {kind: ServiceAccount, name: store-controller}
---
# Bind this to whoever scrapes the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: store-controller-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
# Bind this to whoever may see the names and errors of objects in all namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: store-controller-debugger
rules:
  - nonResourceURLs: [/debug/controllers]
    verbs: [get]
