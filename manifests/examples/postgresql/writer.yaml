# Adds ten rows a second, and notes the number of each row that the database has acknowledged.
apiVersion: v1
kind: Pod
metadata:
  name: writer
spec:
  initContainers:
    - name: await-database
      image: postgres:15
      command: [sh, -c, 'until psql -c "create table if not exists ledger (id serial primary key)"; do sleep 3; done']
      env: &connection
        - {name: PGHOST, value: database}
        - {name: PGUSER, value: postgres}
        - name: PGPASSWORD
          valueFrom:
            secretKeyRef: {name: database, key: password}
  containers:
    - name: writer
      image: postgres:15
      command: [bash, -c]
      args:
        - exec psql -qAt >>/notes/acknowledged <<<'insert into ledger default values returning id \watch 0.1'
      env: *connection
      securityContext: {runAsUser: 0}
      lifecycle: {stopSignal: SIGTERM}
      volumeMounts:
        - {name: notes, mountPath: /notes}
  volumes:
    - name: notes
      hostPath: {path: /srv/example/writer, type: DirectoryOrCreate}
