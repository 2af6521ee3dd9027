# podkeeper's settings. The values shown are the defaults.
# Check a change with `podkeeper doctor`, and apply it with `systemctl restart podkeeper`, which leaves pods running.

# How long a shutdown may take. Alone, each priority is a tier and each pod gets its own grace period; if that does
# not fit, the lowest priorities are cut first. `podkeeper shutdown plan` shows the result.
#shutdownGracePeriod: 120s

# With shutdownGracePeriod: the kubelet's two tiers, of which the second, for critical pods, gets this much.
#shutdownGracePeriodCriticalPods: 20s

# Instead of both: explicit tiers.
#shutdownGracePeriodByPodPriority:
#  - {priority: 100000, shutdownGracePeriodSeconds: 60}
#  - {priority: 0, shutdownGracePeriodSeconds: 30}

#staticPodPath: /etc/podkeeper/manifests

# Whether its subfolders are read too, but for those whose name starts with a dot.
#recursiveManifests: false

# For how long a manifest must be gone before its objects are removed. `podkeeper delete` ends the wait.
#manifestRemovalDelay: 10s

#maxPods: 1000

# Processes and threads in each container; -1 for no limit. Unset, it is half of the machine's.
#podPidsLimit: 4096

# For each run of a container; the last two runs are kept.
#containerLogMaxSize: 10Mi
#containerLogMaxFiles: 5

#crashLoopBackOff:
#  maxContainerRestartPeriod: 300s

# Programs of this machine that stand in for images. A name without a tag matches every tag. None by default.
#hostImages:
#  nginx: {command: [/usr/sbin/nginx, -g, "daemon off;"]}
#  busybox: {}

# Registries that are reached by plain HTTP, or with their certificate unchecked. None by default.
#insecureRegistries: [registry.example:5000]

# On a short disk unused images are removed, but not within this time of their last use.
#imageMinimumGCAge: 2m

# Pods are evicted, lowest priority first, while less than this is free; {} turns that off.
# While this is unset, a disk that something other than the pods has filled evicts none.
#evictionHard: {memory.available: 100Mi, nodefs.available: 10%, nodefs.inodesFree: 5%}
#evictionPressureTransitionPeriod: 5m

# What pods may not request. Nothing by default.
#systemReserved: {cpu: 100m, memory: 256Mi}

# Serves /metrics without authentication. By default they are only on the socket metrics.sock in the state directory.
#metricsBindAddress: 127.0.0.1:10249

# Where the coordinator listens for kubectl and other machines. For a cluster, 0.0.0.0:7443.
#listen: 127.0.0.1:7443

# For several coordinators: the etcd that holds the cluster instead of SQLite. See high-availability.md first.
#etcd: [https://10.0.0.1:2379, https://10.0.0.2:2379, https://10.0.0.3:2379]
#etcdCAFile: /etc/etcd/ca.crt
#etcdCertFile: /etc/etcd/client.crt
#etcdKeyFile: /etc/etcd/client.key

# On each other machine: what `podkeeper token` prints on the first. Whoever reads it can join, so keep this file closed.
#join: ""

# A file system that every node has mounted, for claims of the class `shared`. None by default.
#sharedVolumeRoot: /mnt/shared/podkeeper

# The coordinator's: the silence after which a node is Unknown, and how long a node's certificate lasts unrenewed.
#nodeMonitorGracePeriod: 20s
#nodeCertificateLifetime: 8760h

# The coordinator's: how long after that a node's ReplicaSet pods are replaced.
#podEvictionTimeout: 40s

# The coordinator's: StatefulSet pods leave a node that has been silent for this long. Never by default, since they then
# also stop whenever the coordinator is down. See failures.md.
#statefulFailoverAfter: never

# The coordinator's: the addresses of pods, each node's share of them, the addresses of Services, and their domain.
#clusterCIDR: 10.244.0.0/16
#nodeCIDRMaskSize: 22
#serviceClusterIPRange: 10.96.0.0/16
#clusterDomain: cluster.local

# Where the other nodes reach this one. By default, the address that faces the coordinator.
#nodeIP: 10.0.0.2
