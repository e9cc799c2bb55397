a sidecar: {spec: {template: {spec: {containers: [{name: sidecar, image: "proxy:1"}]}}}}
a sidecar with a volume:
  spec:
    template:
      spec:
        containers: [{name: agent, image: "agent:1", volumeMounts: [{name: agent, mountPath: /agent}]}]
        volumes: [{name: agent, secret: {secretName: agent}}]
a restart annotation: {spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: today}}}}}
a variable: {spec: {template: {spec: {containers: [{name: app, env: [{name: INJECTED, value: "yes"}]}]}}}}
