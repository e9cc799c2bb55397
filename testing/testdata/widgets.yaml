apiVersion: test.example.com/v1
kind: Widget
metadata: {name: first}
spec: {color: green}
---
apiVersion: test.example.com/v1
kind: Widget
metadata: {name: second}
spec: {color: blue}
status: {size: 0, phase: Seeded}
