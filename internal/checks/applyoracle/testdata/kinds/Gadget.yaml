replicas: .spec.pool.size
additions:
  a listener: {spec: {listeners: [{name: metrics, port: 9100, protocol: TCP}]}}
  a tag: {spec: {tags: [theirs]}}
  a value: {spec: {values: {theirs: {deep: true}}}}
object:
  apiVersion: oracle.example.com/v1
  kind: Gadget
  metadata: !use parts/metadata
  spec:
    title: !one [a, ""]
    enabled: !one [true, false]
    allow: !some [a, b]
    selector: !use parts/selector
    pool*: {size*: !one [3, 0], zone*: a}
    color*: !one [red, grey]
    retries*: 5
    +zero: {retries*: 0}
    verify*: !one [false, true]
    tracing*: {}
    cache*: {seconds*: !one [0, 60]}
    rules*: !some [&rule {host: !one [a, ""], action*: !one [Deny, Allow], paths*: !some [/a], +zero: {strict*: false}}, {host: b}]
    listeners*: !some
    - {name: http, port: !one [80, 8080], protocol*: TCP, weight*: !one [0, 5]}
    - {name: dns, port: 53, protocol: !one [UDP, TCP]}
    tags*: !some [a, b]
    match*: {app: !one [a, b], tier*: web}
    routes*: {main: *rule, spare*: {host: b}}
    limits*: {cpu: !one [1, null, 0], memory*: 2}
    values*:
      a*: !one [1, text, false, null, 1.5, [], [1, {b: null}], {}, {b: 1, c*: ""}]
      d*: {e: {f: !one [1, 2]}}
    surge*: !one [0, 1, 10%]
    level*: !one [level-0, level-2]
