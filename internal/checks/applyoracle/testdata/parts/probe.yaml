+handler: !one
- exec: {command: !first [check, now]}
- httpGet: {port: !one [8080, http], path*: /healthz, scheme*: !one [HTTP, HTTPS], httpHeaders*: !some [{name: X-A, value: !one [a, ""]}]}
- tcpSocket: {port: 8080}
- grpc: {port: 9090, service*: !one [health, ""]}
periodSeconds*: !one [10, 5]
