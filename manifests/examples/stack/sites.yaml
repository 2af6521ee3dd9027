# Two sites. Each renders a page from the database every few seconds, and serves on while the database is away.
apiVersion: v1
kind: ConfigMap
metadata: {name: render, namespace: shop}
data:
  render.sh: |
    trap exit TERM
    echo "$1" >/pages/new && mv /pages/new /pages/index.html
    while :; do
      { echo "$1"; psql -At -c "$2"; } >/pages/new && mv /pages/new /pages/index.html
      sleep 2 & wait
    done
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, namespace: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop, role: site}
    spec:
      initContainers:
        - name: render
          image: postgres:18
          restartPolicy: Always
          command: [sh, /script/render.sh, "Shop 1.0", "select name from products"]
          envFrom:
            - configMapRef: {name: database}
            - secretRef: {name: database}
          volumeMounts:
            - {name: script, mountPath: /script}
            - {name: pages, mountPath: /pages}
      containers:
        - name: nginx
          image: nginx:1.28
          ports: [{name: http, containerPort: 80}]
          readinessProbe:
            httpGet: {port: http}
            periodSeconds: 1
            timeoutSeconds: 5
          volumeMounts:
            - {name: pages, mountPath: /usr/share/nginx/html}
      volumes:
        - {name: script, configMap: {name: render}}
        - {name: pages, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: shop, namespace: shop}
spec:
  selector: {app: shop}
  ports: [{name: http, port: 80}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop, namespace: shop}
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: stock, namespace: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: stock}
  template:
    metadata:
      labels: {app: stock, role: site}
    spec:
      initContainers:
        - name: render
          image: postgres:18
          restartPolicy: Always
          command: [sh, /script/render.sh, "Stock", "select count(*) from products"]
          envFrom:
            - configMapRef: {name: database}
            - secretRef: {name: database}
          volumeMounts:
            - {name: script, mountPath: /script}
            - {name: pages, mountPath: /pages}
      containers:
        - name: nginx
          image: nginx:1.28
          ports: [{name: http, containerPort: 80}]
          readinessProbe:
            httpGet: {port: http}
            periodSeconds: 1
            timeoutSeconds: 5
          volumeMounts:
            - {name: pages, mountPath: /usr/share/nginx/html}
      volumes:
        - {name: script, configMap: {name: render}}
        - {name: pages, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: stock, namespace: shop}
spec:
  selector: {app: stock}
  ports: [{name: http, port: 80}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: stock, namespace: shop}
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: stock}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: sites
  namespace: shop
  annotations: {traefik.ingress.kubernetes.io/router.entrypoints: websecure}
spec:
  ingressClassName: traefik
  tls:
    - {hosts: [shop.example.com, stock.example.com], secretName: sites}
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: shop, port: {name: http}}}}
    - host: stock.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: stock, port: {name: http}}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: sites, namespace: shop}
spec:
  podSelector:
    matchLabels: {role: site}
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: traefik}
      ports: [{port: http}]
