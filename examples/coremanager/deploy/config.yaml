leader-elect: true
logging-format: json
controllers: [node, replication, endpoints, serviceaccount]
tuning:
  # kube-controller-manager gives each of its controllers this much.
  replication: {qps: 20, burst: 30}
settings:
  node-monitor-grace-period: 50s
  node-eviction-rate: 0.1
  # To fill token Secrets, put a key that the API server knows in the Secret
  # coremanager-key, and name it here.
  # service-account-private-key-file: /etc/coremanager/key/sa.key
