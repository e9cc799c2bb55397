apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: repeats.twice.example.com}
spec:
  group: twice.example.com
  names: {kind: Repeat, plural: repeats}
  scope: Cluster
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
