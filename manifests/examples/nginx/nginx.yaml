# Serves a page on the host's port 8080. Edit the page below, and it changes without a restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: site
data:
  index.html: |
    <h1>Hello from podkeeper</h1>
  nginx.conf: |
    user www-data;
    pid /run/nginx.pid;
    error_log stderr;
    events {}
    http {
      access_log /dev/stdout;
      server {
        listen 8080;
        root /usr/share/nginx/html;
      }
    }
---
apiVersion: v1
kind: Pod
metadata:
  name: nginx
spec:
  containers:
    - name: nginx
      image: nginx:1.21
      ports:
        - {name: http, containerPort: 8080, hostPort: 8080}
      readinessProbe:
        httpGet: {port: http}
        periodSeconds: 1
      livenessProbe:
        httpGet: {port: http}
      volumeMounts:
        - {name: settings, mountPath: /etc/nginx/nginx.conf, subPath: nginx.conf}
        - {name: pages, mountPath: /usr/share/nginx/html}
  volumes:
    - name: settings
      configMap: {name: site}
    - name: pages
      configMap:
        name: site
        items:
          - {key: index.html, path: index.html}
