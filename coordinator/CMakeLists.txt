podkeeper_library(coordinator
  addresses.cpp admission.cpp affinity.cpp apply.cpp authority.cpp backup.cpp bound_pods.cpp briefing.cpp calls.cpp
  cluster.cpp control_loop.cpp coordinator.cpp deployment.cpp discovery.cpp election.cpp etcd.cpp etcd_database.cpp
  filter.cpp garbage.cpp immutability.cpp leader.cpp network_briefing.cpp node_feeds.cpp node_health.cpp
  node_reports.cpp nodes.cpp open_api.cpp plan.cpp pod_sets.cpp refusal.cpp registry.cpp relays.cpp replica_set.cpp
  rest_api.cpp scheduler.cpp services.cpp sqlite_database.cpp stateful_failover.cpp stateful_set.cpp store.cpp
  volumes.cpp watches.cpp withdrawals.cpp)
target_link_libraries(podkeeper_coordinator PUBLIC podkeeper_api fmt::fmt PRIVATE SQLite::SQLite3)
