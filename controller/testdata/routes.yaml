apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: routes.edits.example.com
spec:
  group: edits.example.com
  names: {kind: Route, plural: routes}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: &part
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: []
              properties:
                totals:
                  type: object
                  required: []
                  properties:
                    failed: {type: integer}
                    mode: {type: string, enum: [fast]}
                rules:
                  type: array
                  items: &rule
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: []
                    properties:
                      port: {type: integer}
                      weight: {type: integer}
                zones:
                  type: object
                  additionalProperties: *rule
            status: *part
