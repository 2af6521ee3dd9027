# A cache that runs with no privileges, and can write to its own volume alone. Its data survives a restart of the
# container and of the machine, and goes with the pod.
apiVersion: v1
kind: Secret
metadata:
  name: redis
stringData:
  password: change-this-password
---
apiVersion: v1
kind: Pod
metadata:
  name: redis
spec:
  securityContext:
    runAsNonRoot: true
    runAsUser: 6379
    runAsGroup: 6379
    fsGroup: 6379
  containers:
    - name: redis
      image: redis:7
      # The password is given on standard input, where `ps` cannot see it.
      command: [bash, -c, 'exec redis-server --appendonly yes - < <(echo "requirepass $REDISCLI_AUTH")']
      workingDir: /data
      env:
        - name: REDISCLI_AUTH
          valueFrom:
            secretKeyRef: {name: redis, key: password}
      ports:
        - {containerPort: 6379, hostPort: 6379, hostIP: 127.0.0.1}
      resources:
        requests: {cpu: 100m, memory: 64Mi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      readinessProbe:
        exec:
          command: [sh, -c, 'test "$(redis-cli ping)" = PONG']
        periodSeconds: 1
      livenessProbe:
        tcpSocket: {port: 6379}
      volumeMounts:
        - {name: data, mountPath: /data}
  volumes:
    - name: data
      emptyDir: {}
