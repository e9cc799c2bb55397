# The Lease of a leader.
# Clusters hold such objects, so this file is never edited.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2000-01-01T00:00:02Z"
  name: widgets
  namespace: default
  uid: 1d288365-5cba-4d72-817d-5f1c78048f45
spec:
  acquireTime: "2000-01-01T00:00:02.500000Z"
  holderIdentity: old_oqlu2hhbasur
  leaseDurationSeconds: 15
  leaseTransitions: 1
  renewTime: "2000-01-01T00:00:58.500000Z"
