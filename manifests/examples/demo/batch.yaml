# No priority, so it stops first. It ignores SIGTERM, and is killed when its grace period ends.
apiVersion: v1
kind: Pod
metadata:
  name: batch
spec:
  terminationGracePeriodSeconds: 2
  containers:
    - name: batch
      image: host
      command: [sh, -c]
      args:
        - |
          trap 'echo "not now, I am busy"' TERM
          while true; do echo crunching; sleep 10 & wait; done
