apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applications.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Application, plural: applications}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string, minLength: 1}
                replicas: {type: integer, minimum: 0, default: 1}
                port: {type: integer, minimum: 1, maximum: 65535, default: 80}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                readyReplicas: {type: integer}
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  name: application
spec:
  generateSelector: true
  parentResource: {apiVersion: example.com/v1, resource: applications}
  childResources:
    - {apiVersion: apps/v1, resource: deployments, updateStrategy: {method: InPlace}}
    - {apiVersion: v1, resource: services, updateStrategy: {method: InPlace}}
  hooks:
    sync:
      webhook: {url: "http://application-hook.metacontroller/sync"}
