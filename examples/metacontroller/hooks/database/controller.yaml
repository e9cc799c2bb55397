apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              default: {}
              properties:
                version: {type: string, default: "17"}
                size: {type: string, default: 1Gi}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                phase: {type: string}
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  name: database
spec:
  generateSelector: true
  parentResource: {apiVersion: example.com/v1, resource: databases}
  childResources:
    # With no updateStrategy, a child is made once and then left alone.
    - {apiVersion: v1, resource: secrets}
    - {apiVersion: v1, resource: persistentvolumeclaims}
    - {apiVersion: v1, resource: services, updateStrategy: {method: InPlace}}
    - {apiVersion: apps/v1, resource: statefulsets, updateStrategy: {method: InPlace}}
  hooks:
    sync:
      webhook: {service: {name: database-hook, namespace: metacontroller}, path: /sync}
    finalize:
      webhook: {service: {name: database-hook, namespace: metacontroller}, path: /finalize}
