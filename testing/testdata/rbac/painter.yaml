apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: painter}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [test.example.com]
    resources: [widgets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: painter}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, patch, delete]
