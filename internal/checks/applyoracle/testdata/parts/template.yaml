metadata:
  labels: {app: a, fixed: "yes", version*: !one [v1, v2]}
  annotations*: {checksum: !one [a, b]}
spec: !use parts/pod
