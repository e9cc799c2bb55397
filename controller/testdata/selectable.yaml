apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: samples.selectable.example.com
spec:
  group: selectable.example.com
  names: {kind: Sample, plural: samples}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      selectableFields: [{jsonPath: .spec.size}, {jsonPath: .spec.color}, {jsonPath: .spec.paused}, {jsonPath: .status.size}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer}
                color: {type: string}
                paused: {type: boolean}
            status:
              type: object
              properties:
                size: {type: integer}
