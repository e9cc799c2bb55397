apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.shapes.example.com}
spec:
  group: shapes.example.com
  names: {kind: Pool, plural: pools}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      scale: {specReplicasPath: .spec.instances, statusReplicasPath: .status.instances}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, properties: {instances: {type: integer}}}
          spec:
            type: object
            properties:
              instances: {type: integer, default: 1}
              replicas: {type: integer}
              note: {type: string}
              limit: {type: string, nullable: true}
              values: {type: object, x-kubernetes-preserve-unknown-fields: true}
              sync:
                type: object
                properties: {heal: {type: boolean}, prune: {type: boolean}}
              backup:
                type: object
                properties: {schedule: {type: string}, keep: {type: integer, default: 7}, owner: {type: string}}
              source:
                type: object
                oneOf: [{required: [git]}, {required: [oci]}]
                properties: {git: {type: string}, oci: {type: string}}
              env: &keyed
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, required: [name], properties: {name: {type: string}, value: {type: string}}}
              users: *keyed
              rules:
                type: array
                items: {type: object, properties: {name: {type: string}, enabled: {type: boolean, default: true}}}
              allow: {type: array, default: [all], items: {type: string}}
              fixed:
                type: object
                x-kubernetes-validations: [{rule: self == oldSelf}]
                properties: {name: {type: string}, zones: {type: array, items: {type: string}}}
              monitor:
                type: object
                required: [port, selector, targets]
                properties:
                  port: {type: string}
                  scheme: {type: string, enum: [http, https]}
                  selector: {type: object, x-kubernetes-map-type: atomic, x-kubernetes-preserve-unknown-fields: true}
                  targets: {type: array, items: {type: string}}
                  headers:
                    type: array
                    items: {type: object, required: [name, value], properties: {name: {type: string}, value: {type: string}}}
