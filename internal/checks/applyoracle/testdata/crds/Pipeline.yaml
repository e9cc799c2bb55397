apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pipelines.oracle.example.com}
spec:
  group: oracle.example.com
  names: {kind: Pipeline, plural: pipelines}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations:
            - {rule: self.min <= self.max, message: min must not exceed max}
            properties:
              class:
                type: string
                default: standard
                x-kubernetes-validations: [{rule: self == oldSelf, message: it is immutable}]
              source:
                type: object
                oneOf: [{required: [git]}, {required: [image]}, {required: [scratch]}]
                properties: &arms
                  git: {type: object, required: [repository], properties: {repository: {type: string}, branch: {type: string, default: main}}}
                  image: {type: string}
                  scratch: {type: object}
              delivery:
                type: object
                x-kubernetes-validations:
                - {rule: "self.type == 'Batch' || !has(self.batch)", message: only one type has this setting}
                - {rule: "(self.type == 'Stream') == has(self.stream)", message: stream goes with type Stream}
                properties:
                  type: {type: string, enum: [Batch, Stream, Drop], default: Batch}
                  batch: {type: object, properties: {size: {type: integer, default: 100}}}
                  stream: {type: object, required: [topic], properties: {topic: {type: string}}}
              stages:
                type: array
                maxItems: 16
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  oneOf: [{required: [script]}, {required: [from]}]
                  properties:
                    name: {type: string}
                    script: {type: string}
                    retries: {type: integer, default: 2}
                    from:
                      type: object
                      properties: *arms
                      x-kubernetes-validations:
                      - {rule: "[has(self.git), has(self.image), has(self.scratch)].exists_one(x, x)", message: give exactly one source}
              min: {type: integer, default: 1}
              max: {type: integer, default: 10}
              note: {type: string}
