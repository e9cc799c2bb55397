apiVersion: v1
kind: ServiceAccount
metadata:
  name: cdevents-controller
---
# With a list of namespaces in config.yaml, a RoleBinding to this in each is enough.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cdevents-controller
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  # To know a rollback to a revision from before the program was watching.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cdevents-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cdevents-controller}
subjects:
  - {kind: ServiceAccount, name: cdevents-controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cdevents-controller-state
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cdevents-controller]
    verbs: [get, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cdevents-controller-state
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cdevents-controller-state}
subjects:
  - {kind: ServiceAccount, name: cdevents-controller}
---
# To check who asks for metrics. A review stores nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cdevents-controller-reviews
rules:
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
  name: cdevents-controller-reviews
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cdevents-controller-reviews}
subjects:
  - {kind: ServiceAccount, name: cdevents-controller}
---
# Bind this to whoever scrapes the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cdevents-controller-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
