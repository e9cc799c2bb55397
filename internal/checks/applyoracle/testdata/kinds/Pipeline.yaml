additions:
  a stage: {spec: {stages: [{name: theirs, script: scan}]}}
  a note: {spec: {note: theirs}}
object:
  apiVersion: oracle.example.com/v1
  kind: Pipeline
  metadata: !use parts/metadata
  +spec: !one
  - spec: &spec
      class~*: !one [fast, standard]
      source*: &source !one [{image: !one [a, b]}, {git: {repository: r, branch*: !one [dev, main]}}, {scratch: {}}]
      delivery*: !one
      - {type*: Batch, batch*: {size*: !one [0, 5]}}
      - {type: Stream, stream: {topic: !one [a, ""]}}
      - {type: Drop}
      stages*: !some
      - {name: build, +what: !one [{script: make}, {from: *source}], retries*: 0}
      - {name: test, +what: !one [{script: check}, {from: *source}]}
      +range*: !one [{min: 5}, {max: 2}, {min: 20, max: 30}]
  - spec: *spec
  - spec: *spec
  - !one [{}, {spec: {}}]
