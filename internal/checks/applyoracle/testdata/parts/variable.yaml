!one
- value: !one [a, b]
- +zero: {value*: ""}
- valueFrom: !one
  - fieldRef: {fieldPath: !one [metadata.name, spec.nodeName], apiVersion*: v1}
  - resourceFieldRef: {resource: limits.cpu, divisor*: 1m}
  - configMapKeyRef: {name: config, key: k, optional*: !one [true, false]}
  - secretKeyRef: {name: secret, key: k}
