# The ConfigMap of an installation, in version 1. Clusters hold it, so this file is never edited.
metadata:
  name: cdevents.installation
  namespace: cdevents-system
  labels: {cdevents.evenkeel.dev/instance: cdevents}
data:
  version: "1"
  since: "2026-05-04T08:00:00Z"
