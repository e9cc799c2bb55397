# Every value here is the default, except for the sink. docs/cdevents.md explains them.
sink: "-"                  # or a collector's URL
namespace: []              # those to watch; none for all
settings:
  source: /cdevents-controller   # name the cluster here, as in https://east.example.com/cdevents
  specVersion: 0.5.1       # or 0.4.1
  instance: cdevents
  announceExisting: false
  headers:
    # Authorization: Bearer ${SINK_TOKEN}
  selectors:
    deployments: ""        # as for kubectl, such as "team=shop,tier!=test"
    pods: ""
  rules:
    deployed: true
    upgraded: true
    rolledback: true
    removed: true
    rolloutStarted: false
    scaled: false
    rolloutFailed: true
    crashLoop: true
    oom: true
    imagePull: true
    restarts: true
  severities:              # info, warning, error or critical
    rolloutFailed: error
    crashLoop: critical
    oom: critical
    imagePull: error
    restarts: warning
  thresholds:
    restarts: 5
    stableFor: 1m
  templates:
    subject: ""            # such as '{{index .Labels "app.kubernetes.io/name"}}'
    environment: ""        # such as 'east/{{.Namespace}}'
    customData:
      # team: '{{.Labels.team}}'
  delivery:
    timeout: 10s
    maxPending: 200
    dropRefusedAfter: 1h
