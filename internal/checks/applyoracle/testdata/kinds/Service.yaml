allocated: \.(clusterIPs?|nodePort|healthCheckNodePort)$
additions:
  a port: {spec: {ports: [{name: metrics, port: 9100, protocol: TCP}]}}
object:
  apiVersion: v1
  kind: Service
  metadata: !use parts/metadata
  spec:
    +type: !one
    - +rest: &proxied
        selector*: {app: !one [a, b], tier*: web}
        internalTrafficPolicy*: !one [Local, Cluster]
        ipFamilyPolicy*: !one [SingleStack, PreferDualStack]
        +affinity*: !one
        - sessionAffinity: None
        - {sessionAffinity: ClientIP, sessionAffinityConfig*: {clientIP: {timeoutSeconds: 60}}}
      type*: ClusterIP
      +address~: !one [{}, {}, {clusterIP: None}]
    - {+rest: *proxied, externalIPs: [192.0.2.1], externalTrafficPolicy*: Local}
    - {+rest: *proxied, type: NodePort, externalTrafficPolicy*: !one [Local, Cluster]}
    - +rest: *proxied
      type: LoadBalancer
      externalTrafficPolicy*: !one [Local, Cluster]
      allocateLoadBalancerNodePorts*: !one [false, true]
      loadBalancerSourceRanges*: !some [192.0.2.0/24]
      loadBalancerClass~*: example.com/class
    - {type: ExternalName, externalName: !one [a.example.com, b.example.com]}
    ports: !one
    - [{port: !one [80, 8080], targetPort*: !one [8080, http]}]
    - !first
      - {name: !one [http, web], port: !one [80, 8080], targetPort*: !one [8080, http], protocol*: TCP, appProtocol*: http}
      - {name: dns, port: 53, protocol: !one [UDP, TCP]}
    publishNotReadyAddresses*: true
    +zero: {publishNotReadyAddresses*: false}
