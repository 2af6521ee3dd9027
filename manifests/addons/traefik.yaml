# Serves Ingresses on ports 80 and 443 of every node. Copy this file into the coordinator's manifest directory.
# docs/ingress.md explains it.
apiVersion: v1
kind: Namespace
metadata: {name: traefik}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: traefik
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
spec: {controller: traefik.io/ingress-controller}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: traefik, namespace: traefik}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: traefik}
rules:
  - {apiGroups: [""], resources: [nodes, secrets, services], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses, ingresses], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: traefik}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: traefik}
subjects:
  - {kind: ServiceAccount, name: traefik, namespace: traefik}
  - {kind: ServiceAccount, name: acme, namespace: traefik}
---
apiVersion: v1
kind: Service
metadata: {name: traefik, namespace: traefik}
spec:
  type: LoadBalancer
  # Each node's own Traefik takes its connections, and so sees the clients' addresses.
  externalTrafficPolicy: Local
  selector: {app: traefik}
  ports:
    - {name: web, port: 80, targetPort: web}
    - {name: websecure, port: 443, targetPort: websecure}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: traefik, namespace: traefik}
spec:
  selector:
    matchLabels: {app: traefik}
  updateStrategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app: traefik}
    spec:
      serviceAccountName: traefik
      securityContext:
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: traefik
          image: traefik:v3.7
          args:
            - --global.checknewversion=false
            - --entrypoints.web.address=:80
            - --entrypoints.web.asdefault=true
            - --entrypoints.websecure.address=:443
            - --entrypoints.websecure.asdefault=true
            - --entrypoints.websecure.http.tls=true
            - --entrypoints.websecure.transport.lifecycle.gracetimeout=25s
            - --entrypoints.web.transport.lifecycle.gracetimeout=25s
            - --entrypoints.started.address=:8081
            - --ping=true
            # To send all HTTP to HTTPS:
            # - --entrypoints.web.http.redirections.entrypoint.to=websecure
            - --providers.file.directory=/acme
            - --providers.kubernetesingress.strictprefixmatching=true
            - --providers.kubernetesingress.ingressendpoint.publishedservice=traefik/traefik
            # Each request gets a new connection to its Service's address. The node's rules then choose the pod, and they
            # drop a pod before it is signalled. Traefik's own list of pods, or a connection that it kept, would lag.
            - --providers.kubernetesingress.nativelbbydefault=true
            - --serverstransport.maxidleconnsperhost=-1
          ports:
            - {name: web, containerPort: 80}
            - {name: websecure, containerPort: 443}
            - {name: ping, containerPort: 8080}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          # This port answers only through the Ingress "started", so no client reaches a Traefik that has no routes yet.
          startupProbe:
            httpGet: {port: 8081, path: /ping}
            periodSeconds: 1
            failureThreshold: 600
          readinessProbe:
            httpGet: {port: ping, path: /ping}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: acme, mountPath: /acme, readOnly: true}
      volumes:
        - name: acme
          secret:
            secretName: acme
            optional: true
            items: [{key: certificates.yaml, path: certificates.yaml}]
---
apiVersion: v1
kind: Service
metadata: {name: started, namespace: traefik}
spec:
  publishNotReadyAddresses: true
  internalTrafficPolicy: Local
  selector: {app: traefik}
  ports: [{port: 8080}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: started
  namespace: traefik
  annotations: {traefik.ingress.kubernetes.io/router.entrypoints: started}
spec:
  ingressClassName: traefik
  rules:
    - http:
        paths:
          - {path: /ping, pathType: Exact, backend: {service: {name: started, port: {number: 8080}}}}

# The rest is for ACME, and may be removed if all your certificates are in Secrets. Only one Traefik can talk to an
# authority, so a separate one does, for each Ingress that has the label podkeeper/acme=true. It keeps its account and the
# certificates in the Secret "acme", from which every node's Traefik serves them.
---
apiVersion: v1
kind: Secret
metadata: {name: acme, namespace: traefik}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: acme, namespace: traefik}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: acme, namespace: traefik}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [acme], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: acme, namespace: traefik}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: acme}
subjects: [{kind: ServiceAccount, name: acme, namespace: traefik}]
---
apiVersion: v1
kind: Service
metadata: {name: acme, namespace: traefik}
spec:
  publishNotReadyAddresses: true
  selector: {app: acme}
  ports: [{port: 80}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: acme
  namespace: traefik
  annotations: {traefik.ingress.kubernetes.io/router.priority: "1000000"}
spec:
  ingressClassName: traefik
  rules:
    - http:
        paths:
          - {path: /.well-known/acme-challenge, pathType: Prefix, backend: {service: {name: acme, port: {number: 80}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: acme, namespace: traefik}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: acme}
  template:
    metadata:
      labels: {app: acme}
    spec:
      serviceAccountName: acme
      securityContext: {runAsUser: 65534, runAsGroup: 65534, seccompProfile: {type: RuntimeDefault}}
      initContainers:
        # It restores the account and the certificates, and then stores each change to them.
        - name: keeper
          image: curlimages/curl:8.16.0
          restartPolicy: Always
          workingDir: /data
          command: [sh, -uc]
          args:
            - |
              umask 077
              if [ ! -e acme.json ]; then
                if [ -e /stored/acme.json ]; then cat /stored/acme.json; fi >stored.json && cp stored.json acme.json || exit
              fi
              store() {
                # Traefik rewrites the file in place, so a copy that lacks the last brace is only a part of it.
                cp acme.json new.json && ! cmp -s new.json stored.json && [ "$(tail -n 1 new.json)" = "}" ] || return
                { echo 'tls:'; echo '  certificates:'
                  sed -n 's/^ *"certificate": "\(.*\)".*/  - certFile: !!binary \1/p
                          s/^ *"key": "\(.*\)".*/    keyFile: !!binary \1/p' new.json
                } >certificates.yaml
                grep -q certFile certificates.yaml || : >certificates.yaml
                printf '{"data": {"acme.json": "%s", "certificates.yaml": "%s"}}' \
                  "$(base64 -w 0 new.json)" "$(base64 -w 0 certificates.yaml)" >patch.json
                account=/var/run/secrets/kubernetes.io/serviceaccount
                echo "Authorization: Bearer $(cat $account/token)" |
                  curl -fsS -m 10 -o /dev/null --cacert $account/ca.crt -H @- -X PATCH --data-binary @patch.json \
                    -H 'Content-Type: application/merge-patch+json' \
                    "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/traefik/secrets/acme" &&
                  mv new.json stored.json && echo 'Stored the certificates'
              }
              trap 'store; exit 0' TERM
              while :; do store; sleep 2 & wait; done
          # A challenge that is tried before Traefik serves would fail.
          startupProbe:
            exec: {command: [sh, -c, 'test -e /data/acme.json && curl -s -m 3 -o /dev/null http://traefik']}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 600
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: stored, mountPath: /stored}
      containers:
        - name: traefik
          image: traefik:v3.7
          args:
            - --global.checknewversion=false
            - --entrypoints.web.address=:80
            - --entrypoints.websecure.address=127.0.0.1:443
            - --entrypoints.websecure.asdefault=true
            - --entrypoints.websecure.http.tls.certresolver=acme
            - --providers.kubernetesingress.labelselector=podkeeper/acme=true
            - --providers.kubernetesingress.allowemptyservices=true
            - --certificatesresolvers.acme.acme.caserver=https://acme-v02.api.letsencrypt.org/directory
            # Without an address, Traefik opens a new account after each restart.
            # - --certificatesresolvers.acme.acme.email=you@example.com
            - --certificatesresolvers.acme.acme.httpchallenge.entrypoint=web
            - --certificatesresolvers.acme.acme.keytype=EC256
            - --certificatesresolvers.acme.acme.storage=/data/acme.json
          securityContext: *restricted
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, emptyDir: {medium: Memory}}
        - {name: stored, secret: {secretName: acme}}
