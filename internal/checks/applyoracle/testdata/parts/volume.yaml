!one
- {} # The server makes this an emptyDir.
- emptyDir: {medium*: Memory, sizeLimit*: 1Gi}
- configMap: {name: config, defaultMode*: !one [420, 256], items*: !some [{key: k, path: p}]}
- secret: {secretName: secret, optional*: !one [true, false]}
- hostPath: {path: /data, type*: !one [Directory, ""]}
- persistentVolumeClaim: {claimName: claim, readOnly*: true}
- downwardAPI: {items: !some [{path: name, fieldRef: {fieldPath: metadata.name}}]}
- projected: {sources: !first [{serviceAccountToken: {path: token, expirationSeconds*: 7200}}, {configMap: {name: config}}]}
- ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
