apiVersion: v1
kind: ServiceAccount
metadata:
  name: mirror-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mirror-controller
rules:
  # get follows a conflict, and patch stores the finalizer.
  - apiGroups: [mirror.example.com]
    resources: [mirrors]
    verbs: [get, list, watch, patch]
  - apiGroups: [mirror.example.com]
    resources: [mirrors/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # An apply is a patch, and needs create too if the object is new. delete is for a copy with no key left.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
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
  name: mirror-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mirror-controller}
subjects:
  - {kind: ServiceAccount, name: mirror-controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mirror-controller-leader
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [mirror-controller]
    verbs: [get, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mirror-controller-leader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: mirror-controller-leader}
subjects:
  - {kind: ServiceAccount, name: mirror-controller}
---
# Bind this to whoever scrapes the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mirror-controller-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
# Bind this to whoever may see the names and errors of objects in all namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mirror-controller-debugger
rules:
  - nonResourceURLs: [/debug/controllers]
    verbs: [get]
