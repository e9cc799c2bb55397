apiVersion: test.example.com/v1
kind: Sprocket
metadata: {name: a}
