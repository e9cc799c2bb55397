!some
- {apiGroups: [""], resources: !first [pods, secrets], verbs: !first [get, list], resourceNames*: !some [a]}
- {apiGroups: [apps], resources: [deployments], verbs: ["*"]}
