# podkeeper's settings. The values shown are the defaults, or examples where a comment gives another default.
# Check a change with `podkeeper doctor`, and apply it with `systemctl restart podkeeper`, which leaves pods running.

# How long a shutdown may take. Pods stop one priority at a time, lowest first, each with its own grace period. If
# time is short, the lowest priorities get less. `podkeeper shutdown plan` shows the result.
#shutdownGracePeriod: 120s

# Stop pods in two groups instead, as the kubelet does, and reserve this much of shutdownGracePeriod for the
# critical pods. Unset by default.
#shutdownGracePeriodCriticalPods: 20s

# Instead of the two settings above: a period for each range of priorities. Unset by default.
#shutdownGracePeriodByPodPriority:
#  - {priority: 100000, shutdownGracePeriodSeconds: 60}
#  - {priority: 0, shutdownGracePeriodSeconds: 30}

# The manifest directory.
#staticPodPath: /etc/podkeeper/manifests

# Whether its subfolders are read too, except those whose name starts with a dot.
#recursiveManifests: false

# How long a manifest must be gone before its objects are removed. `podkeeper delete` skips the wait.
#manifestRemovalDelay: 10s

# The most pods on this node. Further pods wait.
#maxPods: 1000

# The most processes and threads in each container; -1 for no limit. By default, half of the machine's limit.
#podPidsLimit: 4096

# The size and number of log files for each run of a container. The last two runs are kept.
#containerLogMaxSize: 10Mi
#containerLogMaxFiles: 5

# Where log shippers find the containers' logs, with links in /var/log/containers; or none.
#podLogsDir: /var/log/pods

# The longest wait before a crashed container is restarted.
#crashLoopBackOff:
#  maxContainerRestartPeriod: 300s

# Host programs to run in place of images. A name without a tag matches every tag. None by default.
#hostImages:
#  nginx: {command: [/usr/sbin/nginx, -g, "daemon off;"]}
#  busybox: {}

# Registries to reach by plain HTTP, or without checking their certificate. None by default.
#insecureRegistries: [registry.example:5000]

# Under disk pressure, unused images are removed, but not within this time of their last use.
#imageMinimumGCAge: 2m

# Pods are evicted, lowest priority first, while less than this is free; {} turns that off.
# While this is unset, no pod is evicted if something other than the pods has filled the disk.
#evictionHard: {memory.available: 100Mi, nodefs.available: 10%, nodefs.inodesFree: 5%}

# How long the pressure must be gone before evicted pods restart.
#evictionPressureTransitionPeriod: 5m

# Resources that pods may not request. None by default.
#systemReserved: {cpu: 100m, memory: 256Mi}

# Serves /metrics without authentication. By default, metrics are only on the socket metrics.sock in the state directory.
#metricsBindAddress: 127.0.0.1:10249

# Where the coordinator listens for kubectl and other machines. For a cluster, 0.0.0.0:7443.
#listen: 127.0.0.1:7443

# For several coordinators: the etcd that stores the cluster instead of SQLite. None by default.
# Read high-availability.md first.
#etcd: [https://10.0.0.1:2379, https://10.0.0.2:2379, https://10.0.0.3:2379]
#etcdCAFile: /etc/etcd/ca.crt
#etcdCertFile: /etc/etcd/client.crt
#etcdKeyFile: /etc/etcd/client.key

# To join a cluster: the output of `podkeeper token` on the coordinator's machine.
# Anyone who reads the token can join, so keep this file unreadable to other users.
#join: ""

# A file system that every node has mounted, for claims of the class `shared`. None by default.
#sharedVolumeRoot: /mnt/shared/podkeeper

# How `podkeeper reboot` reboots this node. By default, through logind.
#rebootCommand: [/usr/bin/systemctl, kexec]

# The restic repository for this node's volumes, its password, and variables for restic. None by default.
#backupRepository: s3:https://example.com/volumes
#backupPasswordFile: /etc/podkeeper/restic.key
#backupEnvironmentFile: /etc/podkeeper/restic.env

# On the coordinator: the repository for the cluster's objects, with a password that no other node has. None by default.
#clusterBackupRepository: s3:https://example.com/cluster
#clusterBackupPasswordFile: /etc/podkeeper/cluster.key

# On the coordinator: when everything is backed up, which is never by default; and which of those snapshots are kept.
#backupSchedule: "0 2 * * *"
#backupKeep: {daily: 7, weekly: 4}

# On the coordinator: when the nodes that have /run/reboot-required are rebooted, one at a time. Never by default.
#rebootWindow: "Sat,Sun 03:00-05:00"

# On the coordinator: a node that sends no report for this long is Unknown.
#nodeMonitorGracePeriod: 20s

# On the coordinator: the most that the audit log may take of the disk. 0 turns it off.
#auditLogMaxSize: 50Mi

# On the coordinator: how long a node's certificate is valid without renewal.
#nodeCertificateLifetime: 8760h

# On the coordinator: how long a node is Unknown before its ReplicaSet pods are replaced.
#podEvictionTimeout: 40s

# On the coordinator: StatefulSet pods move from a node that has sent no report for this long. Never by default,
# because they then also stop whenever the coordinator is down. See failures.md.
#statefulFailoverAfter: never

# On the coordinator: the pods' address range, the size of each node's part, the Services' range, and the DNS domain.
#clusterCIDR: 10.244.0.0/16
#nodeCIDRMaskSize: 22
#serviceClusterIPRange: 10.96.0.0/16
#clusterDomain: cluster.local

# On the coordinator: how pods' traffic crosses between nodes. With `none` it goes in the clear, by VXLAN.
#nodeNetworkEncryption: wireguard

# Where the other nodes reach this one. By default, the address from which it reaches the coordinator.
#nodeIP: 10.0.0.2
