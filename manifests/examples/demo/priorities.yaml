apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: frontend
value: 1000
description: Stops after batch work, and before the data that it needs.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: database
value: 100000
description: Starts first and stops last.
