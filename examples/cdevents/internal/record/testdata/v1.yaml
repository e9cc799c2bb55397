# A record in version 1, with every field. Clusters hold such records, so this file is never edited.
metadata:
  name: cdevents.shop-books.85a1b91de109f534
  namespace: cdevents-system
  labels: {cdevents.evenkeel.dev/instance: cdevents}
data:
  version: "1"
  state: '{"service":{"namespace":"shop","kind":"Deployment","name":"books"},"names":{"subject":"shop/books","environment":"shop","data":{"team":"a"}},"told":true,"deployment":{"uid":"u","replicas":2,"running":{"id":"a1","revision":1,"template":"t1","artifact":"pkg:oci/a","time":"2026-05-04T09:00:00Z","told":true},"pending":{"id":"a3","revision":3,"template":"t3","artifact":"pkg:oci/b","time":"2026-05-04T09:30:00Z"},"completed":["t1"],"abandoned":["t2"]},"podIncident":{"subject":"shop/books/oom/1","source":"/s","service":"shop/books","environment":"shop","artifact":"pkg:oci/b","trouble":"oom","severity":"critical","time":"2026-05-04T09:31:00Z"},"rolloutIncident":{"subject":"shop/books/rolloutFailed/2","source":"/s","service":"shop/books","environment":"shop","artifact":"pkg:oci/b","trouble":"rolloutFailed","severity":"error","time":"2026-05-04T09:40:00Z"},"incidents":3,"accounted":"2026-05-04T09:10:00Z"}'
  event.0000000001: '{"id":"e1","source":"/s","type":"incident.detected","time":"2026-05-04T09:31:00Z","subject":"shop/books/oom/1","environment":"shop","artifact":"pkg:oci/b","service":"shop/books","description":"Out of memory","data":{"exitCode":137}}'
