# Valid objects, which the agreement test mutates. The samples of a kind are next to each other.
setup:
- {apiVersion: v1, kind: Namespace, metadata: {name: samples}}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: growing}, provisioner: example.org/disk, allowVolumeExpansion: true}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000, preemptionPolicy: Never}
- apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  metadata: {name: sandbox}
  handler: sandbox
  overhead: {podFixed: {cpu: 10m}}
  scheduling: {nodeSelector: {sandbox: "true"}, tolerations: [{key: sandbox, operator: Exists}]}

parts:
- &then "2024-01-01T00:00:00Z"
- &later "2024-01-02T00:00:00Z"
- &selector {matchLabels: {app: a}}
- &expressions {matchLabels: {app: a}, matchExpressions: [{key: tier, operator: In, values: [web]}]}
- &labelled {labels: {app: a, tier: web}, annotations: {note: text}}
- &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
- &plain {containers: [{name: main, image: "app:1"}]}
- &once {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}
- &usual
  serviceAccountName: robot
  containers:
  - name: main
    image: registry.example.org:5000/app
    ports: [{name: http, containerPort: 80}]
    env: [{name: A, value: a}, {name: B, valueFrom: {secretKeyRef: {name: s, key: k}}}]
    resources: {limits: {memory: 1Gi}, requests: {cpu: 100m, memory: 1Gi}}
    readinessProbe: {httpGet: {port: http}}
    volumeMounts: [{name: config, mountPath: /config}]
  volumes: [{name: config, configMap: {name: c}}]
- &rich
  serviceAccountName: robot
  terminationGracePeriodSeconds: 20
  imagePullSecrets: [{name: pull}]
  securityContext: {runAsUser: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
  initContainers:
  - {name: init, image: "init:latest", command: [sh]}
  - {name: sidecar, image: "proxy:1", restartPolicy: Always, startupProbe: {tcpSocket: {port: 81}}}
  containers:
  - name: main
    image: "app:1"
    ports: [{name: http, containerPort: 80, hostPort: 8080}, {name: dns, containerPort: 53, protocol: UDP}]
    env:
    - {name: A, value: a}
    - {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
    - {name: D, valueFrom: {configMapKeyRef: {name: c, key: k}}}
    envFrom: [{prefix: P_, configMapRef: {name: c}}, {secretRef: {name: s}}]
    resources: {limits: {cpu: "1", memory: 1Gi}, requests: {cpu: 500m}}
    resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]
    livenessProbe: {grpc: {port: 82}, terminationGracePeriodSeconds: 5}
    readinessProbe: {httpGet: {port: http, path: /ready, httpHeaders: [{name: Accept, value: text}]}}
    lifecycle: {postStart: {exec: {command: [sh]}}, preStop: {sleep: {seconds: 5}}}
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    volumeMounts: [{name: scratch, mountPath: /tmp, subPath: a}, {name: secret, mountPath: /secret, readOnly: true}]
  volumes:
  - {name: scratch, emptyDir: {sizeLimit: 1Gi}}
  - {name: secret, secret: {secretName: s, items: [{key: k, path: p, mode: 256}]}}

samples:
- object:
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: rich
      labels: {app: a}
      annotations: {note: text}
      finalizers: [example.org/hold]
      ownerReferences: [{apiVersion: example.org/v1, kind: Owner, name: o, uid: o, controller: true}]
    spec:
      replicas: 3
      minReadySeconds: 5
      selector: *expressions
      strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
      template: {metadata: *labelled, spec: *rich}
    status:
      {observedGeneration: 1, replicas: 3, updatedReplicas: 3, readyReplicas: 2, availableReplicas: 1, collisionCount: 1,
       conditions: [{type: Available, status: "True", reason: R, lastUpdateTime: *then}]}
- object:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: recreate}
    spec: {selector: *selector, strategy: {type: Recreate}, template: {metadata: *labelled, spec: *plain}}

- object:
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: rich}
    spec:
      replicas: 3
      serviceName: peers
      ordinals: {start: 1}
      selector: *expressions
      updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
      persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
      volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}]
      template:
        metadata: *labelled
        spec:
          containers: [{name: main, image: "app:1", volumeMounts: [{name: data, mountPath: /data}, {name: config, mountPath: /config}]}]
          volumes: [{name: config, configMap: {name: c}}]
    status: {replicas: 3, currentReplicas: 3, updatedReplicas: 1, readyReplicas: 2, availableReplicas: 1, currentRevision: r, collisionCount: 1}
- object:
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: on-delete}
    spec: {selector: *selector, podManagementPolicy: Parallel, updateStrategy: {type: OnDelete}, template: {metadata: *labelled, spec: *usual}}

- object:
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: rich}
    spec:
      selector: *expressions
      updateStrategy: {rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}
      template: {metadata: *labelled, spec: *usual}
    status: {currentNumberScheduled: 2, desiredNumberScheduled: 3, numberMisscheduled: 0, numberReady: 1, collisionCount: 1}
- object:
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: on-host}
    spec:
      selector: *selector
      updateStrategy: {type: OnDelete}
      template:
        metadata: *labelled
        spec:
          hostNetwork: true
          hostPID: true
          containers:
          - name: main
            image: "app:1"
            ports: [{containerPort: 80}]
            securityContext: {privileged: true}
            volumeMounts: [{name: host, mountPath: /host, mountPropagation: Bidirectional}]
          volumes: [{name: host, hostPath: {path: /var, type: Directory}}]

- object:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: indexed}
    spec:
      completionMode: Indexed
      completions: 6
      parallelism: 2
      backoffLimitPerIndex: 1
      maxFailedIndexes: 3
      managedBy: example.org/runner
      podFailurePolicy:
        rules:
        - {action: FailIndex, onExitCodes: {containerName: main, operator: In, values: [1, 42]}}
        - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
      successPolicy: {rules: [{succeededIndexes: "0,2-3", succeededCount: 1}]}
      template: {spec: *once}
    status: {startTime: *then, active: 2, ready: 1, succeeded: 1, failed: 1, completedIndexes: "1", failedIndexes: "4-5", uncountedTerminatedPods: {succeeded: [a], failed: [b]}}
- object:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: suspended, labels: {own: label}}
    spec: {suspend: true, manualSelector: true, selector: *selector, template: {metadata: *labelled, spec: {<<: *usual, restartPolicy: OnFailure}}}
- writes: [status]
  object:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: complete}
    spec: {template: {spec: *once}}
    status: {startTime: *then, completionTime: *later, succeeded: 1, conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}
- writes: [status]
  object:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: failed}
    spec: {template: {spec: *once}}
    status: {startTime: *then, failed: 1, conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]}

- object:
    apiVersion: batch/v1
    kind: CronJob
    metadata: {name: rich}
    spec:
      schedule: "*/5 1-3 * JAN,feb mon"
      timeZone: Etc/UTC
      concurrencyPolicy: Forbid
      startingDeadlineSeconds: 60
      jobTemplate:
        metadata: *labelled
        spec:
          backoffLimit: 2
          podFailurePolicy: {rules: [{action: Count, onPodConditions: [{type: DisruptionTarget}]}]}
          template: {spec: {<<: *usual, restartPolicy: Never}}
    status: {lastScheduleTime: *then, active: [{kind: Job, name: j}]}

- object:
    apiVersion: v1
    kind: Pod
    metadata: {name: rich, labels: {app: a}}
    spec: *rich
- writes: [update, status]
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: running, annotations: {controller.kubernetes.io/pod-deletion-cost: "5"}}
    spec:
      nodeName: node
      restartPolicy: OnFailure
      activeDeadlineSeconds: 100
      resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]
      initContainers: [{name: init, image: "init:1"}]
      containers: [{name: main, image: "app:1"}, {name: done, image: "app:1"}]
    status:
      phase: Running
      observedGeneration: 1
      hostIP: 192.0.2.1
      hostIPs: [{ip: 192.0.2.1}]
      podIP: 192.0.2.2
      podIPs: [{ip: 192.0.2.2}, {ip: "2001:db8::2"}]
      conditions: [{type: Ready, status: "True", observedGeneration: 1}]
      resourceClaimStatuses: [{name: gpu, resourceClaimName: gpu-1}]
      initContainerStatuses: [{name: init, state: {terminated: {exitCode: 0}}}]
      containerStatuses:
      - {name: main, ready: true, state: {running: {startedAt: *then}}, user: {linux: {uid: 1, gid: 1}}}
      - {name: done, state: {terminated: {exitCode: 0}}}
- object:
    apiVersion: v1
    kind: Pod
    metadata: {name: scheduling, labels: {app: a, hash: h}}
    spec:
      <<: *plain
      priorityClassName: urgent
      runtimeClassName: sandbox
      schedulingGates: [{name: example.org/gate}]
      nodeSelector: {disk: fast}
      tolerations: [{key: a, value: b, effect: NoExecute, tolerationSeconds: 5}]
      topologySpreadConstraints: [{maxSkew: 1, minDomains: 2, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: *selector, matchLabelKeys: [hash]}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}], matchFields: [{key: metadata.name, operator: NotIn, values: [node]}]}]
          preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: gpu, operator: Exists}]}}]
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: *selector, namespaces: [a], matchLabelKeys: [hash]}]
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: {topologyKey: host, labelSelector: *selector, mismatchLabelKeys: [hash]}}]
- writes: [create]
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: volumes}
    spec:
      serviceAccountName: robot
      containers: [{name: main, image: "app:1", volumeDevices: [{name: claim, devicePath: /dev/a}]}]
      volumes:
      - {name: claim, persistentVolumeClaim: {claimName: c}}
      - {name: ephemeral, ephemeral: {volumeClaimTemplate: {metadata: {labels: {a: b}}, spec: *claim}}}
      - {name: csi, csi: {driver: example.org, nodePublishSecretRef: {name: s}}}
      - {name: nfs, nfs: {server: nfs, path: /a}}
      - name: downward
        downwardAPI: {items: [{path: a, fieldRef: {fieldPath: "metadata.labels['a']"}}, {path: b, resourceFieldRef: {containerName: main, resource: limits.memory}}]}
      - name: projected
        projected:
          sources:
          - serviceAccountToken: {path: token}
          - secret: {name: s, items: [{key: k, path: a}]}
          - configMap: {name: c, items: [{key: k, path: other}]}
          - downwardAPI: {items: [{path: c, fieldRef: {fieldPath: metadata.uid}}]}
- writes: [create]
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: old-volumes}
    spec:
      <<: *plain
      volumes:
      - {name: a, gitRepo: {repository: r}}
      - {name: b, gcePersistentDisk: {pdName: d}}
      - {name: c, awsElasticBlockStore: {volumeID: v}}
      - {name: d, iscsi: {targetPortal: portal, iqn: "iqn.2001-04.org.example:disk", lun: 1}}
      - {name: e, glusterfs: {endpoints: e, path: p}}
      - {name: f, flocker: {datasetName: d}}
      - {name: g, rbd: {monitors: [m], image: i}}
      - {name: h, cinder: {volumeID: v}}
      - {name: i, cephfs: {monitors: [m]}}
      - {name: j, quobyte: {registry: "r:1", volume: v}}
      - {name: k, fc: {targetWWNs: [w], lun: 1}}
      - {name: l, flexVolume: {driver: d}}
      - {name: m, azureFile: {secretName: s, shareName: s}}
      - {name: o, vsphereVolume: {volumePath: p}}
      - {name: p, photonPersistentDisk: {pdID: p}}
      - {name: q, portworxVolume: {volumeID: v}}
      - {name: r, azureDisk: {diskName: d, diskURI: "https://disk.example.org"}}
      - {name: s, storageos: {volumeName: v}}
      - {name: t, scaleIO: {gateway: g, system: s, volumeName: v, secretRef: {name: s}}}
- writes: [create]
  object:
    apiVersion: v1
    kind: Pod
    metadata:
      name: linux
      annotations: {container.apparmor.security.beta.kubernetes.io/main: localhost/a, seccomp.security.alpha.kubernetes.io/pod: localhost/s}
    spec:
      os: {name: linux}
      hostUsers: false
      shareProcessNamespace: true
      dnsPolicy: None
      dnsConfig: {nameservers: [192.0.2.1], searches: [example.org], options: [{name: ndots, value: "2"}]}
      hostAliases: [{ip: 192.0.2.1, hostnames: [a]}]
      readinessGates: [{conditionType: example.org/ready}]
      resourceClaims: [{name: gpu, resourceClaimName: gpu}]
      resources: {limits: {cpu: "2", memory: 2Gi}}
      securityContext:
        sysctls: [{name: net.core.somaxconn, value: "1"}, {name: kernel.shmmax, value: "1"}]
        seccompProfile: {type: Localhost, localhostProfile: s}
      containers:
      - name: main
        image: "app:1"
        securityContext: {procMount: Unmasked, appArmorProfile: {type: Localhost, localhostProfile: a}}
        resources: {limits: {cpu: "1", hugepages-2Mi: 4Mi, example.org/gpu: "1"}, requests: {example.org/gpu: "1"}, claims: [{name: gpu, request: one}]}
- writes: [create]
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: windows}
    spec:
      os: {name: windows}
      hostNetwork: true
      securityContext: {windowsOptions: {hostProcess: true, runAsUserName: 'domain\user'}}
      containers: [{name: main, image: "app:1", ports: [{containerPort: 80}], securityContext: {windowsOptions: {gmsaCredentialSpecName: g}}}]

- object:
    apiVersion: v1
    kind: Service
    metadata: {name: cluster-ip}
    spec:
      selector: {app: a}
      clusterIP: 10.96.0.50
      externalIPs: [192.0.2.1]
      sessionAffinity: ClientIP
      trafficDistribution: PreferClose
      ports: [{name: http, port: 80, targetPort: http, appProtocol: http}, {name: dns, port: 53, protocol: UDP}]
    status: {conditions: [{type: Ready, status: "True", reason: R, message: m, lastTransitionTime: *then}]}
- object:
    apiVersion: v1
    kind: Service
    metadata: {name: node-port}
    spec: {type: NodePort, ports: [{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}, {name: http, port: 80, nodePort: 30010}]}
- object:
    apiVersion: v1
    kind: Service
    metadata: {name: balancer}
    spec:
      type: LoadBalancer
      externalTrafficPolicy: Local
      loadBalancerClass: example.org/balancer
      loadBalancerSourceRanges: [192.0.2.0/24]
      ipFamilyPolicy: PreferDualStack
      ports: [{port: 80}]
    status: {loadBalancer: {ingress: [{ip: 192.0.2.1, ports: [{port: 80, protocol: TCP}]}, {hostname: example.org}]}}
- object: {apiVersion: v1, kind: Service, metadata: {name: plain-balancer}, spec: {type: LoadBalancer, externalName: example.org, ports: [{port: 80}]}}
- object: {apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None, selector: {app: a}}}
- object: {apiVersion: v1, kind: Service, metadata: {name: bare}, spec: {clusterIP: None, externalName: example.org, ports: [{port: 80}]}}
- object: {apiVersion: v1, kind: Service, metadata: {name: external}, spec: {type: ExternalName, externalName: example.org, ports: [{port: 80}]}}

- object:
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: rich, annotations: {kubernetes.io/ingress.class: edge}}
    spec:
      ingressClassName: edge
      defaultBackend: {resource: {apiGroup: example.org, kind: Bucket, name: b}}
      tls: [{hosts: [example.org, "*.example.org"], secretName: tls}]
      rules:
      - host: "*.example.org"
        http:
          paths:
          - {path: /a, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}
          - {pathType: ImplementationSpecific, backend: {service: {name: b, port: {name: http}}}}
    status: {loadBalancer: {ingress: [{ip: 192.0.2.1, hostname: example.org, ports: [{port: 80, protocol: TCP}]}]}}

- object:
    apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: rich}
    spec:
      podSelector: *expressions
      ingress: [{from: [{podSelector: *selector, namespaceSelector: {}}], ports: [{port: http}]}]
      egress: [{to: [{ipBlock: {cidr: 192.0.2.0/24, except: [192.0.2.0/28]}}], ports: [{port: 80, endPort: 90, protocol: UDP}]}]
- object: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny-all}, spec: {podSelector: {}}}

- object:
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: available}
    spec: {minAvailable: 1, selector: *expressions, unhealthyPodEvictionPolicy: AlwaysAllow}
    status:
      {observedGeneration: 1, disruptionsAllowed: 1, currentHealthy: 2, desiredHealthy: 1, expectedPods: 2, disruptedPods: {a: *then},
       conditions: [{type: DisruptionAllowed, status: "True", reason: SufficientPods, message: m, lastTransitionTime: *then}]}
- object: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: unavailable}, spec: {maxUnavailable: 10%, selector: {}}}

- object:
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: rich}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}
      minReplicas: 2
      maxReplicas: 5
      metrics:
      - {type: ContainerResource, containerResource: {name: memory, container: main, target: {type: AverageValue, averageValue: 1Gi}}}
      - {type: Pods, pods: {metric: {name: m, selector: *selector}, target: {type: AverageValue, averageValue: "1"}}}
      - {type: Object, object: {metric: {name: m}, describedObject: {apiVersion: v1, kind: Service, name: s}, target: {type: Value, value: "1"}}}
      - {type: External, external: {metric: {name: m}, target: {type: Value, value: "1"}}}
      - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
      behavior: {scaleDown: {stabilizationWindowSeconds: 60, selectPolicy: Min, policies: [{type: Pods, value: 1, periodSeconds: 60}]}}
    status:
      currentReplicas: 2
      desiredReplicas: 3
      currentMetrics: [{type: Resource, resource: {name: cpu, current: {averageUtilization: 70, averageValue: 70m}}}]
      conditions: [{type: AbleToScale, status: "True"}]
- object:
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: plain}
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}, maxReplicas: 5}

- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: "example:reader"}
    rules: [{apiGroups: [""], resources: [pods, pods/log], resourceNames: [a], verbs: [get, list]}]
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: "example:reader"}
    aggregationRule: {clusterRoleSelectors: [*expressions]}
    rules: [{apiGroups: [""], resources: [pods], verbs: [get]}, {nonResourceURLs: [/metrics], verbs: [get]}]
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: "example:reader"}
    roleRef: {kind: Role, name: r}
    subjects: [{kind: ServiceAccount, name: robot}, {kind: User, name: u}, {kind: Group, name: g}]
- object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: "example:reader"}
    roleRef: {kind: ClusterRole, name: r}
    subjects: [{kind: ServiceAccount, name: robot, namespace: samples}, {kind: User, name: u}]

- object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}, secrets: [{name: s}], imagePullSecrets: [{name: pull}], automountServiceAccountToken: false}

- object: {apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {a: b}, binaryData: {other: eA==}}
- object: {apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, immutable: true, data: {a: b}, binaryData: {c: eA==}}

- object: {apiVersion: v1, kind: Secret, metadata: {name: frozen}, immutable: true, data: {a: eA==}, stringData: {b: c}}
- object: {apiVersion: v1, kind: Secret, metadata: {name: tls}, type: kubernetes.io/tls, stringData: {tls.crt: a, tls.key: b}}
- object: {apiVersion: v1, kind: Secret, metadata: {name: pull}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}
- object: {apiVersion: v1, kind: Secret, metadata: {name: ssh}, type: kubernetes.io/ssh-auth, stringData: {ssh-privatekey: a, username: u}}

- object:
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: bound}
    spec:
      accessModes: [ReadWriteOnce, ReadOnlyMany]
      resources: {requests: {storage: 2Gi}}
      storageClassName: growing
      volumeAttributesClassName: fast
      volumeName: v
      selector: *selector
      dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: s}
    status:
      phase: Bound
      capacity: {storage: 1Gi}
      allocatedResources: {storage: 2Gi}
      allocatedResourceStatuses: {storage: NodeResizePending}
      currentVolumeAttributesClassName: fast
      conditions: [{type: Resizing, status: "True"}]
- object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: pending}, spec: *claim}
- object:
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: populated, annotations: {volume.beta.kubernetes.io/storage-class: other}}
    spec: {<<: *claim, dataSourceRef: {apiGroup: example.org, kind: Source, name: s}}

# Their rules match no resource that exists, so no webhook is ever called.
- object:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata: {name: rich}
    webhooks: &webhooks
    - name: a.example.org
      admissionReviewVersions: [v1, v2]
      sideEffects: None
      clientConfig: {service: {namespace: samples, name: s, path: /a}, caBundle: eA==}
      namespaceSelector: *expressions
      matchConditions: [{name: named, expression: "has(object.metadata.name)"}]
      rules: [{operations: [CREATE, UPDATE], apiGroups: [absent.example.org], apiVersions: [v1], resources: [things, things/status]}]
    - name: b.example.org
      admissionReviewVersions: [v1]
      sideEffects: NoneOnDryRun
      failurePolicy: Ignore
      timeoutSeconds: 5
      clientConfig: {url: "https://webhook.invalid/b"}
      rules: [{operations: ["*"], apiGroups: [absent.example.org], apiVersions: ["*"], resources: ["*", "*/scale"], scope: Namespaced}]
- object: {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: rich}, webhooks: *webhooks}
