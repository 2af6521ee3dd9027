# It gets its stop signal only once every lower priority is gone, and takes a moment to finish.
apiVersion: v1
kind: Pod
metadata:
  name: database
spec:
  priorityClassName: database
  terminationGracePeriodSeconds: 60
  containers:
    - name: database
      image: host
      command: [sh, -c]
      args:
        - |
          trap 'echo writing a checkpoint; sleep 1; echo all data is on disk; exit 0' INT
          echo accepting connections
          sleep infinity & wait
      lifecycle:
        stopSignal: SIGINT
