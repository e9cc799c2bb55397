apiVersion: v1
kind: Namespace
metadata:
  name: metacontroller
  labels:
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: metacontroller
  namespace: metacontroller
---
# What the host needs for itself.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: metacontroller-host
rules:
  - apiGroups: [metacontroller.k8s.io]
    resources: [compositecontrollers, decoratorcontrollers]
    verbs: [get, list, watch]
  - apiGroups: [metacontroller.k8s.io]
    resources: [compositecontrollers/status, decoratorcontrollers/status]
    verbs: [patch]
  - apiGroups: [metacontroller.k8s.io]
    resources: [controllerrevisions]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [metacontroller]
    verbs: [get, watch, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: metacontroller-host
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: metacontroller-host}
subjects:
  - {kind: ServiceAccount, name: metacontroller, namespace: metacontroller}
---
# What the controllers need, which can be anything. Narrow it to the kinds that yours name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: metacontroller
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: metacontroller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: metacontroller}
subjects:
  - {kind: ServiceAccount, name: metacontroller, namespace: metacontroller}
