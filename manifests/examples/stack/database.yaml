# PostgreSQL, which only the sites and the jobs can reach. docs/stack.md walks through this folder.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: shop-database}
value: 100000
---
apiVersion: v1
kind: ConfigMap
metadata: {name: database, namespace: shop}
data: {PGHOST: database, PGUSER: postgres, PGCONNECT_TIMEOUT: "2"}
---
apiVersion: v1
kind: Service
metadata: {name: database, namespace: shop}
spec:
  selector: {app: database}
  ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: database, namespace: shop}
spec:
  podSelector:
    matchLabels: {app: database}
  ingress:
    - from:
        - podSelector:
            matchExpressions: [{key: role, operator: In, values: [site, job]}]
      ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: database, namespace: shop}
spec:
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
    spec:
      priorityClassName: shop-database
      terminationGracePeriodSeconds: 60
      securityContext: {runAsUser: 999, runAsGroup: 999}
      initContainers:
        # The data folder is renamed into place once it is complete, so after a power cut initdb just starts again.
        - name: initdb
          image: postgres:18
          command: [sh, -ec]
          args:
            - |
              test -d /data/cluster && exit
              rm -rf /data/new
              initdb --auth=scram-sha-256 --pwfile=/secret/PGPASSWORD --encoding=UTF8 /data/new
              echo "host all all all scram-sha-256" >>/data/new/pg_hba.conf
              mv /data/new /data/cluster
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secret, mountPath: /secret}
      containers:
        - name: postgres
          image: postgres:18
          command: [postgres, -D, /data/cluster, -k, /tmp, -h, "*"]
          resources:
            requests: {cpu: 250m, memory: 128Mi}
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1]
            periodSeconds: 2
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: secret, secret: {secretName: database}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
