!some
- {kind: ServiceAccount, name: a, namespace: default, +zero: {apiGroup*: ""}}
- {kind: !one [User, Group], name: b, apiGroup*: rbac.authorization.k8s.io}
