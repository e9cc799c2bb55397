# Four replicas that all work, instead of a leader and a standby.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../deploy
replicas:
  - {name: foo-controller, count: 4}
patches:
  - target: {kind: Deployment, name: foo-controller}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --shards=16}
  # Each replica has a Lease with a random name, which resourceNames cannot cover.
  - target: {kind: Role, name: foo-controller-leader}
    patch: |
      - op: replace
        path: /rules/0
        value:
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, list, watch, create, update, patch, delete]
