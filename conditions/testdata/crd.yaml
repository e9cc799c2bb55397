# The conditions have the schema that controller-gen derives from metav1.Condition.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reports.example.com
spec:
  group: example.com
  scope: Cluster
  names: {kind: Report, plural: reports}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            conditions:
              type: array
              x-kubernetes-list-type: map
              x-kubernetes-list-map-keys: [type]
              items:
                type: object
                required: [lastTransitionTime, message, reason, status, type]
                properties:
                  lastTransitionTime: {type: string, format: date-time}
                  message: {type: string, maxLength: 32768}
                  observedGeneration: {type: integer, format: int64, minimum: 0}
                  reason:
                    type: string
                    minLength: 1
                    maxLength: 1024
                    pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                  status: {type: string, enum: ["True", "False", Unknown]}
                  type:
                    type: string
                    maxLength: 316
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
