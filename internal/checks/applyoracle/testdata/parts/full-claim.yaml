accessModes: [ReadWriteOnce]
resources: {requests: {storage: 1Gi}}
selector: {matchLabels: {a: b}}
dataSource: {kind: PersistentVolumeClaim, name: origin}
