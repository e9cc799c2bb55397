object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: !use parts/metadata
  +rules: !one [{rules: !use parts/rules}, {rules: !use parts/rules}, {}]
