# Its preStop hook runs before it gets SIGTERM.
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  priorityClassName: frontend
  containers:
    - name: web
      image: host
      command: [sh, -c]
      args:
        - |
          trap 'echo goodbye; exit 0' TERM
          echo "$GREETING"
          sleep infinity & wait
      env:
        - {name: GREETING, value: ready for visitors}
      lifecycle:
        preStop:
          exec:
            command: [sh, -c, 'echo draining connections; sleep 1']
