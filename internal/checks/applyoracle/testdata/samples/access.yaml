- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  rules: [{apiGroups: [""], resources: [pods], verbs: [get], resourceNames: []}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  roleRef: {kind: Role, name: a}
  subjects: &subjects [{kind: User, name: a}, {kind: Group, name: a}, {kind: ServiceAccount, name: a, namespace: default}]
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: a}, subjects: *subjects}
- apiVersion: certificates.k8s.io/v1
  kind: CertificateSigningRequest
  spec:
    signerName: example.com/a
    usages: [client auth]
    request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlITU1ITUNBUUF3RVRFUE1BMEdBMVVFQXd3R2MyRnRjR3hsTUZrd0V3WUhLb1pJemowQ0FRWUlLb1pJemowRApBUWNEUWdBRXBqbTNRd0o3NTRzdFNEZGVKRE95ek11Y1h0d0puTWVqWXlFNVB5Snp1bmpGMU5QR0JSN3ZxTzM3CkIwMEFPVjVVS0JGRy9OaVc0cC9vVlA3eEV5VnZKNkFBTUFvR0NDcUdTTTQ5QkFNQ0Ewa0FNRVlDSVFDaC9jSkQKTTdyU0hzeDhXaDVsOThyTTlIajZhZEI4aGlaT1EzVVdBUzVnL3dJaEFKK2x3Ly9IaVo0Y05WT1dHK1BOVXlYUQpIYzVHWDZaeUg5VnRqcXNvMHI1UAotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: FlowSchema
  spec:
    priorityLevelConfiguration: {name: global-default}
    distinguisherMethod: {type: ByUser}
    rules:
    - subjects: [{kind: User, user: {name: nobody}}]
      resourceRules: [{verbs: [get], apiGroups: [""], resources: [pods], namespaces: [default]}]
      nonResourceRules: [{verbs: [get], nonResourceURLs: [/metrics]}]
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: PriorityLevelConfiguration
  spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}
