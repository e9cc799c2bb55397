+storage: !one
- containers: !first [!use parts/container, {name: helper, image: "helper:1"}]
  volumes*: !some [{name: data, +source: !use parts/volume}]
- containers: !first
  - {+rest: !use parts/container, volumeMounts: [{name: data, mountPath: !one [/data, /mnt], readOnly*: true}]}
  - {name: helper, image: "helper:1"}
  volumes: !first [{name: data, +source: !use parts/volume}, {name: spare, emptyDir: {}}]
initContainers*: !some [{name: first, image: "init:1", restartPolicy*: Always}, {name: second, image: "init:1"}]
+account*: !one
- serviceAccountName: !one [privileged, plain]
- serviceAccount: !one [privileged, plain]
- {serviceAccountName: plain, serviceAccount: plain}
automountServiceAccountToken*: !one [false, true]
+dns*: !one [{dnsPolicy: Default}, {dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1]}}, {dnsConfig: {options: !some [{name: ndots, value: "2"}]}}]
+namespaces*: !one [{hostPID: true}, {shareProcessNamespace: !one [true, false]}, {hostNetwork: true}]
nodeSelector*: {disk: !one [ssd, hdd], zone*: a}
tolerations*: !some [{key: a, operator: Exists}, {key: b, value: c, effect: NoSchedule}]
imagePullSecrets*: !some [{name: one}, {name: two}]
securityContext*: {runAsNonRoot*: !one [true, false], seccompProfile*: !use parts/seccomp, supplementalGroups*: !some [1, 2]}
terminationGracePeriodSeconds*: !one [0, 30, 60]
affinity*: !one
- nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}
- podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: !some [{topologyKey: zone, labelSelector: !use parts/selector}]}
topologySpreadConstraints*: !some
- {topologyKey: zone, maxSkew: 1, labelSelector*: !use parts/selector, +when: !one [{whenUnsatisfiable: ScheduleAnyway}, {whenUnsatisfiable: DoNotSchedule, minDomains*: 2}]}
