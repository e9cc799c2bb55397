apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stores.store.example.com
spec:
  group: store.example.com
  names: {kind: Store, listKind: StoreList, plural: stores, singular: store}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Image, type: string, jsonPath: .spec.image}
        - {name: Replicas, type: integer, jsonPath: .spec.replicas}
        - {name: Available, type: integer, jsonPath: .status.readyReplicas}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A Store asks for a replicated database.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                # The name becomes that of a Service, which is a DNS label, and those of a
                # StatefulSet and a CronJob, whose controllers add 11 characters to it in a label.
                name: {type: string, maxLength: 52, pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$'}
            spec:
              type: object
              required: [image, storage]
              x-kubernetes-validations:
                # On the field itself, the rule would not run when the field is added or removed.
                - rule: >-
                    has(self.storageClassName) == has(oldSelf.storageClassName) &&
                    (!has(self.storageClassName) || self.storageClassName == oldSelf.storageClassName)
                  message: storageClassName cannot change, since a volume cannot move to another class
                  fieldPath: .storageClassName
              properties:
                replicas: {type: integer, format: int32, default: 1, minimum: 0, maximum: 2147483647}
                image: {type: string, pattern: '^\S+$'}
                storage:
                  description: The size of each replica's volume. It can only grow.
                  x-kubernetes-int-or-string: true
                  anyOf: [{type: integer}, {type: string}]
                  maxLength: 32
                  pattern: '^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE]|[eE][0-9]{1,2})?$'
                  x-kubernetes-validations:
                    # Rules run even if the pattern fails, and a huge exponent would keep quantity() busy for minutes.
                    - rule: string(self).matches('[eE].{3}') || quantity(string(self)).isGreaterThan(quantity('0'))
                      message: storage must be more than zero
                    - rule: string(self).matches('[eE].{3}') || !quantity(string(self)).isLessThan(quantity(string(oldSelf)))
                      message: storage cannot shrink
                storageClassName:
                  description: Leave it out for the cluster's default class. It cannot change.
                  type: string
                  maxLength: 253
                  pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$'
                backup:
                  type: object
                  properties:
                    schedule:
                      description: A CronJob's schedule. Without one, no backups are taken.
                      type: string
                      maxLength: 256
            status:
              type: object
              properties:
                readyReplicas: {type: integer, format: int32}
                currentRevision:
                  description: The StatefulSet's last revision on which all Pods were ready.
                  type: string
                passwordSecret:
                  description: The Secret with the key "password".
                  type: string
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string, maxLength: 316}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, minLength: 1, maxLength: 1024, pattern: '^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$'}
                      message: {type: string, maxLength: 32768}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64, minimum: 0}
