# rsyslog on each node ships the shop's logs to one collector, which prints them. Point `target` at your own server.
apiVersion: v1
kind: ConfigMap
metadata: {name: rsyslog, namespace: logs}
data:
  shipper.conf: |
    global(workDirectory="/state")
    module(load="imfile")
    input(type="imfile" file="/var/log/pods/shop_*/*/*.log" tag="pod" addMetadata="on")
    template(name="line" type="string" string="<14>1 - - - - - - %$!metadata!filename% %msg%\n")
    action(type="omfwd" target="collector" port="514" protocol="tcp" template="line"
           action.resumeRetryCount="-1" action.resumeInterval="1" action.resumeIntervalMax="5")
  collector.conf: |
    module(load="imtcp")
    input(type="imtcp" port="514")
    template(name="line" type="string" string="%msg%\n")
    action(type="omfile" file="/dev/stdout" template="line")
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: shipper, namespace: logs}
spec:
  selector:
    matchLabels: {app: shipper}
  template:
    metadata:
      labels: {app: shipper}
    spec:
      # A DaemonSet's pod stops after the others of its priority, so this one sees the database's last lines.
      priorityClassName: shop-database
      containers:
        - name: rsyslog
          image: rsyslog/rsyslog-minimal
          imagePullPolicy: IfNotPresent
          command: [rsyslogd, -n, -iNONE, -f, /settings/shipper.conf]
          securityContext: {runAsUser: 0}
          volumeMounts:
            - {name: settings, mountPath: /settings}
            - {name: logs, mountPath: /var/log/pods, readOnly: true}
            - {name: state, mountPath: /state}
      volumes:
        - {name: settings, configMap: {name: rsyslog}}
        - {name: logs, hostPath: {path: /var/log/pods, type: DirectoryOrCreate}}
        # How far it has read, so that the next pod ships no line twice.
        - {name: state, hostPath: {path: /var/log/shipper-state, type: DirectoryOrCreate}}
---
apiVersion: v1
kind: Service
metadata: {name: collector, namespace: logs}
spec:
  selector: {app: collector}
  ports: [{port: 514}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: collector, namespace: logs}
spec:
  selector:
    matchLabels: {app: collector}
  template:
    metadata:
      labels: {app: collector}
    spec:
      containers:
        - name: rsyslog
          image: rsyslog/rsyslog-minimal
          imagePullPolicy: IfNotPresent
          command: [rsyslogd, -n, -iNONE, -f, /settings/collector.conf]
          securityContext: {runAsUser: 0}
          readinessProbe:
            tcpSocket: {port: 514}
            periodSeconds: 2
          volumeMounts:
            - {name: settings, mountPath: /settings}
      volumes:
        - {name: settings, configMap: {name: rsyslog}}
