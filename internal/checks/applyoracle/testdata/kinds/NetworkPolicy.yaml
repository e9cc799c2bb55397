derived: .spec.policyTypes # Rules of a type that is not listed are ignored.
additions:
  a rule that admits all: {spec: {ingress: [{}]}}
object:
  apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: !use parts/metadata
  spec:
    podSelector: !use parts/selector
    policyTypes*: !one [[Ingress], [Egress], [Ingress, Egress]]
    +in: !one
    - {}
    - ingress: []
    - ingress: !first
      - from*: &peers !some
        - !one [{podSelector: !use parts/selector}, {namespaceSelector: !use parts/selector, podSelector*: {}}]
        - ipBlock: {cidr: 192.0.2.0/24, except*: !some [192.0.2.0/28]}
        ports*: &ports !some [{port: !one [80, http], protocol*: UDP}, {port: 1000, endPort: 2000}]
      - {}
    egress*: !some [{to*: *peers, ports*: *ports}]
