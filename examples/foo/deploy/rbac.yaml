apiVersion: v1
kind: ServiceAccount
metadata:
  name: foo-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: foo-controller
rules:
  # get follows a conflict, and patch stores the finalizer.
  - apiGroups: [samplecontroller.example.com]
    resources: [foos]
    verbs: [get, list, watch, patch]
  - apiGroups: [samplecontroller.example.com]
    resources: [foos/status]
    verbs: [patch]
  # Some clusters, such as OpenShift, demand this for an owner reference that blocks deletion.
  - apiGroups: [samplecontroller.example.com]
    resources: [foos/finalizers]
    verbs: [update]
  # An apply is a patch, and needs create too if the object is new. delete is for a rename.
  - apiGroups: [apps]
    resources: [deployments]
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
  name: foo-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: foo-controller}
subjects:
  - {kind: ServiceAccount, name: foo-controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: foo-controller-leader
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [foo-controller]
    verbs: [get, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: foo-controller-leader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: foo-controller-leader}
subjects:
  - {kind: ServiceAccount, name: foo-controller}
---
# Bind this to whoever scrapes the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: foo-controller-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
# Bind this to whoever may see the names and errors of objects in all namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: foo-controller-debugger
rules:
  - nonResourceURLs: [/debug/controllers]
    verbs: [get]
