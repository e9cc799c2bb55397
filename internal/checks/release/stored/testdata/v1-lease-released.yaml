# The Lease that a leader of setUpOneChild released, with its note.
# Clusters hold such objects, so this file is never edited.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    evenkeel.dev/note: 1:NwL-OxrkwcC2=12 YUWkVOFmSEtE=11
  creationTimestamp: "2000-01-01T00:00:02Z"
  name: widgets
  namespace: default
  uid: 1d288365-5cba-4d72-817d-5f1c78048f45
spec:
  acquireTime: "2000-01-01T00:00:02.500000Z"
  holderIdentity: ""
  leaseDurationSeconds: 1
  leaseTransitions: 1
  renewTime: "2000-01-01T00:01:00.000000Z"
