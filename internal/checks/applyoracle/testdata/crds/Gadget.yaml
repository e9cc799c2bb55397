apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.oracle.example.com}
spec:
  group: oracle.example.com
  names: {kind: Gadget, plural: gadgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.pool.size, statusReplicasPath: .status.size}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          status: {type: object, properties: {size: {type: integer}}}
          spec:
            type: object
            required: [title, enabled, allow, selector]
            properties:
              title: {type: string}
              enabled: {type: boolean}
              allow: {type: array, items: {type: string}}
              selector:
                type: object
                x-kubernetes-map-type: atomic
                properties:
                  matchLabels: {type: object, additionalProperties: {type: string}}
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties: {key: {type: string}, operator: {type: string}, values: {type: array, items: {type: string}}}
              pool: {type: object, properties: {size: {type: integer}, zone: {type: string}}}
              color: {type: string, default: grey}
              retries: {type: integer, default: 3}
              verify: {type: boolean, default: true}
              tracing: {type: object}
              cache: {type: object, properties: {seconds: {type: integer, default: 60}}}
              rules:
                type: array
                items:
                  type: object
                  required: [host]
                  properties: {host: {type: string}, strict: {type: boolean, default: true}, action: {type: string, default: Allow}, paths: {type: array, items: {type: string}, default: [/]}}
              listeners:
                type: array
                maxItems: 16
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [port, protocol]
                x-kubernetes-validations:
                - {rule: "self.all(a, self.exists_one(b, a.name == b.name))", message: names must be unique}
                items:
                  type: object
                  required: [port, name]
                  properties:
                    port: {type: integer}
                    protocol: {type: string, default: TCP}
                    name: {type: string, maxLength: 63}
                    weight: {type: integer, default: 1}
              tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
              match: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
              routes:
                type: object
                additionalProperties:
                  type: object
                  required: [host]
                  properties: {host: {type: string}, strict: {type: boolean, default: true}, action: {type: string, default: Allow}, paths: {type: array, items: {type: string}}}
              limits: {type: object, additionalProperties: {type: integer, nullable: true}}
              values: {type: object, x-kubernetes-preserve-unknown-fields: true}
              surge: {x-kubernetes-int-or-string: true}
              level: {type: string}
