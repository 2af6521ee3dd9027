# PostgreSQL, with its data on the host. At a power-off it stops after its clients, whose priority is lower.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: database
value: 100000
---
apiVersion: v1
kind: Secret
metadata:
  name: database
stringData:
  password: change-this-password
---
apiVersion: v1
kind: Service
metadata:
  name: database
spec:
  selector: {app: database}
  ports:
    - port: 5432
---
apiVersion: v1
kind: Pod
metadata:
  name: database
  labels: {app: database}
spec:
  priorityClassName: database
  terminationGracePeriodSeconds: 60
  initContainers:
    - name: own
      image: busybox
      command: [install, -d, -o, postgres, -g, postgres, -m, "700", /data]
      volumeMounts:
        - &data {name: data, mountPath: /data}
    # The data folder is renamed into place once it is complete, so after a power cut initdb just starts again.
    - name: initdb
      image: postgres:15
      command: [sh, -ec]
      args:
        - |
          test -d /data/cluster && exit
          rm -rf /data/new
          initdb --auth=scram-sha-256 --pwfile=/secret/password --encoding=UTF8 /data/new
          echo "host all all all scram-sha-256" >>/data/new/pg_hba.conf
          mv /data/new /data/cluster
      volumeMounts:
        - *data
        - {name: secret, mountPath: /secret}
  containers:
    - name: postgres
      image: postgres:15
      args: [postgres, -k, /tmp, -h, "*"]
      env:
        - {name: PGDATA, value: /data/cluster}
      ports:
        - containerPort: 5432
      resources:
        requests: {cpu: 250m, memory: 128Mi}
      readinessProbe:
        exec:
          command: [pg_isready, --host=127.0.0.1]
        periodSeconds: 5
        timeoutSeconds: 5
      volumeMounts:
        - *data
  volumes:
    - name: data
      hostPath: {path: /srv/example/postgresql, type: DirectoryOrCreate}
    - name: secret
      secret: {secretName: database}
