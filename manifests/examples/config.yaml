# Settings that serve the examples' images by Debian's programs:
#   podkeeper run --state-dir ./state --config manifests/examples/config.yaml manifests/examples/redis
hostImages:
  busybox: {}
  nginx:
    command: [/usr/sbin/nginx, -g, "daemon off;"]
    stopSignal: SIGQUIT
  redis:
    args: [redis-server]
  postgres:
    args: [postgres]
    env: {PATH: "/usr/lib/postgresql/15/bin:/usr/bin:/bin"}
    user: postgres
    # On SIGTERM, PostgreSQL waits for its clients to leave.
    stopSignal: SIGINT
