apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: quorums.rules.test
spec:
  group: rules.test
  scope: Namespaced
  names: {kind: Quorum, plural: quorums}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.members, statusReplicasPath: .status.members}
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-validations:
            - {rule: "!self.metadata.name.startsWith('bad')", message: the name is bad}
            - {rule: "!has(self.metadata.generateName) || self.metadata.generateName != 'x-'", message: the prefix is bad}
            - {rule: "!has(self.status) || !has(self.status.members) || self.status.members <= self.spec.members", message: more than were asked for}
          properties:
            spec:
              type: object
              required: [members]
              properties:
                members:
                  type: integer
                  x-kubernetes-validations:
                    - {rule: self % 2 != 0, messageExpression: "self == 2 ? 'two can tie' : 'must be odd'"}
                    - {rule: self >= oldSelf, message: cannot shrink}
                term: {type: integer, format: int32}
                zone:
                  type: string
                  maxLength: 8
                  x-kubernetes-validations:
                    - {rule: "oldSelf.hasValue() || self != 'legacy'", optionalOldSelf: true, message: closed to new ones, reason: FieldValueForbidden}
                window:
                  type: object
                  properties: {from: {type: integer}, to: {type: integer}}
                  x-kubernetes-validations:
                    - {rule: self.from <= self.to, fieldPath: .to}
                peers:
                  type: array
                  maxItems: 9
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      id: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]}
                template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              default: {phase: Pending}
              properties:
                members: {type: integer}
                phase:
                  type: string
                  enum: [Pending, Done]
                  x-kubernetes-validations:
                    - {rule: "oldSelf != 'Done' || self == 'Done'", message: Done is final}
    - name: v2
      served: true
      storage: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                members: {type: integer}
                term: {type: integer, default: 7}
