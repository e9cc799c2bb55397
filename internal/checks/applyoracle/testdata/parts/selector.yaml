!one
- {}
- matchLabels: {app: !one [a, b], tier*: web}
- matchExpressions: [{key: app, operator: In, values: !first [a, b]}]
- {matchLabels: {app: a}, matchExpressions: !some [{key: tier, operator: Exists}]}
