name: app
image: !one ["app:1", "app:2", "app:latest"]
imagePullPolicy*: !one [Always, IfNotPresent, Never]
args*: !some [--a, --b]
env*: !some
- {name: A, +value: !use parts/variable}
- {name: B, +value: !use parts/variable}
- !one [{name: C, value: c}, {name: C, value: c}, {name: B, value: repeated}]
+zero: {tty*: false}
envFrom*: !some [!one [{configMapRef: {name: config}}, {secretRef: {name: secret}}]]
ports*: !some
- {containerPort: !one [8080, 8081], name*: http, protocol*: TCP}
- {containerPort: 53, name: dns, protocol: !one [UDP, TCP]}
resources*: !one
- {requests: {cpu: 100m, memory*: 64Mi}}
- {limits: {cpu: !one [50m, 500m]}}
- {requests: {cpu: "1"}, limits: {cpu: "2"}}
livenessProbe*: !use parts/probe
lifecycle*: {preStop: !one [{exec: {command: [stop]}}, {httpGet: {port: 8080}}, {sleep: {seconds: !one [5, 0]}}]}
securityContext*:
  +privilege: !one [{}, {privileged: true}, {allowPrivilegeEscalation: false}]
  runAsUser*: !one [0, 1000]
  capabilities*: {drop: !some [ALL]}
