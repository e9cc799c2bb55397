# Every volume source, handler and reference, with none of their defaults given.
containers:
- name: app
  image: app
  command: [run]
  ports: [{containerPort: 80}]
  envFrom: [{configMapRef: {name: a}}, {secretRef: {name: a}}]
  env:
  - {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  - {name: B, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
  - {name: C, valueFrom: {configMapKeyRef: {name: a, key: k}}}
  - {name: D, valueFrom: {secretKeyRef: {name: a, key: k}}}
  resources: {limits: {cpu: 500m, memory: 1Gi}, claims: [{name: device}]}
  resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]
  livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: A, value: ""}]}}
  readinessProbe: {grpc: {port: 81}}
  startupProbe: {tcpSocket: {port: 80}}
  lifecycle: {postStart: {httpGet: {port: 80}}, preStop: {sleep: {seconds: 1}}}
  securityContext: {capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
  volumeMounts: [{name: plain, mountPath: /plain}]
initContainers: [{name: init, image: "init:1", restartPolicy: Always, ports: [{containerPort: 82}]}]
resourceClaims: [{name: device, resourceClaimName: device}]
serviceAccountName: account
imagePullSecrets: [{name: a}]
nodeSelector: {a: b}
hostAliases: [{ip: 192.0.2.1, hostnames: [a]}]
dnsConfig: {searches: [example.com], options: [{name: rotate}]}
readinessGates: [{conditionType: example.com/ready}]
schedulingGates: [{name: example.com/gate}]
securityContext: {sysctls: [{name: kernel.shm_rmid_forced, value: "0"}]}
tolerations: # Admission would add the last two to a Pod.
- {key: a, value: b}
- {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
- {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}
    preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: zone, labelSelector: {}, namespaceSelector: {}}}]
volumes:
- {name: plain}
- {name: empty, emptyDir: {}}
- {name: host, hostPath: {path: /a}}
- {name: secret, secret: {secretName: a, items: [{key: k, path: p}]}}
- {name: config, configMap: {name: a, items: [{key: k, path: p}]}}
- name: downward
  downwardAPI: &downward
    items:
    - {path: a, fieldRef: {fieldPath: metadata.name}}
    - {path: b, resourceFieldRef: {containerName: app, resource: limits.cpu}}
- name: projected
  projected: {sources: [{serviceAccountToken: {path: token}}, {downwardAPI: *downward}, {secret: {name: a}}, {configMap: {name: a}}]}
- {name: ephemeral, ephemeral: {volumeClaimTemplate: {spec: !use parts/full-claim}}}
- {name: csi, csi: {driver: example.com, nodePublishSecretRef: {name: a}}}
- {name: iscsi, iscsi: {targetPortal: "192.0.2.1:3260", iqn: "iqn.2001-04.com.example:a", lun: 0}}
- {name: rbd, rbd: {monitors: [192.0.2.1], image: a}}
- {name: azure, azureDisk: {diskName: a, diskURI: "https://example.com/a.vhd"}}
- {name: scaleio, scaleIO: {gateway: a, system: a, volumeName: a, secretRef: {name: a}}}
