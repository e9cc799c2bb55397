- apiVersion: v1
  kind: Service
  spec: {type: LoadBalancer, selector: {app: a}, ports: [{port: 80}], sessionAffinity: ClientIP, ipFamilies: [IPv4], loadBalancerSourceRanges: [192.0.2.0/24]}
- apiVersion: v1
  kind: Endpoints
  subsets:
  - addresses: [{ip: 192.0.2.2, targetRef: {kind: Pod, name: a}}, {ip: 192.0.2.1}]
    notReadyAddresses: [{ip: 192.0.2.3}]
    ports: [{port: 80}]
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  addressType: IPv4
  endpoints: [{addresses: [192.0.2.1]}, {addresses: [192.0.2.2], conditions: {ready: false}, hints: {forZones: [{name: a}]}}]
  ports: [{port: 80}]
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  spec:
    defaultBackend: {resource: {kind: Bucket, name: a}}
    tls: [{hosts: [example.com]}]
    rules: [{host: example.com, http: {paths: [{pathType: ImplementationSpecific, backend: {service: {name: a, port: {number: 80}}}}]}}]
- {apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/a, parameters: {kind: Settings, name: a}}}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  spec:
    podSelector: {}
    ingress: [{}, {ports: [{port: 80}, {}], from: [{podSelector: {}}, {ipBlock: {cidr: 192.0.2.0/24}}]}]
    egress: [{ports: [{port: 1000, endPort: 2000}], to: []}]
- apiVersion: networking.k8s.io/v1
  kind: IPAddress
  metadata: {name: !one [192.0.2.1, 192.0.2.2]}
  spec: {parentRef: {resource: services, namespace: default, name: a}}
- {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, spec: {cidrs: [!one [10.97.0.0/24, 10.98.0.0/24]]}}
