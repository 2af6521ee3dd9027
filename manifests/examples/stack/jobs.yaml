# The migration runs once, and again whenever it is edited. It is one transaction and may be repeated, so a node's
# shutdown can interrupt it.
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, namespace: shop}
spec:
  template:
    metadata:
      labels: {role: job}
    spec:
      restartPolicy: Never
      securityContext: {runAsUser: 999, runAsGroup: 999}
      containers:
        - name: migrate
          image: postgres:18
          command: [sh, -ec]
          args:
            - |
              until pg_isready; do sleep 1; done
              exec psql --single-transaction -v ON_ERROR_STOP=1 -f - <<'END'
              create table if not exists products (name text primary key);
              insert into products values ('teapot') on conflict do nothing;
              END
          envFrom:
            - configMapRef: {name: database}
            - secretRef: {name: database}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: dumps, namespace: shop}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: dump, namespace: shop}
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {role: job}
        spec:
          restartPolicy: Never
          securityContext: {runAsUser: 999, runAsGroup: 999}
          containers:
            # There is one dump for each day of the week, and only a whole one replaces last week's.
            - name: dump
              image: postgres:18
              command: [sh, -ec]
              args:
                - |
                  until pg_isready; do sleep 1; done
                  pg_dump --file=/dumps/partial
                  mv /dumps/partial "/dumps/$(date +%a).sql"
                  ls /dumps
              envFrom:
                - configMapRef: {name: database}
                - secretRef: {name: database}
              volumeMounts:
                - {name: dumps, mountPath: /dumps}
          volumes:
            - {name: dumps, persistentVolumeClaim: {claimName: dumps}}
