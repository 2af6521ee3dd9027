# Runs Debian's programs in place of the examples' images. Install nginx, redis-server and postgresql-15.
# Each example is a folder of its own:
#   export PODKEEPER_STATE_DIR=$PWD/state
#   podkeeper run --config manifests/examples/config.yaml manifests/examples/redis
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
