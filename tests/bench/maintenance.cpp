// Moving a database's volume, and a roll with nothing to move.

#include <sys/socket.h>

#include "tests/bench/bench.h"
#include "tests/fleet/stand_in_machines.h"
#include "tests/fleet/stock_images.h"
#include "tests/support/network_lab.h"

namespace podkeeper::testing {
namespace {

constexpr int kMoveSamples = 3;

constexpr const char* kBenchDatabase = R"yaml(
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {selector: {app: db}, clusterIP: 10.96.0.50, ports: [{port: 5432}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999}
      containers:
        - name: postgres
          image: postgres:18
          command: [sh, -ec]
          args:
            - |
              test -d /data/pg || { initdb /data/pg; echo host all all all trust >>/data/pg/pg_hba.conf; }
              exec postgres -D /data/pg -k /tmp -h '*' -c log_line_prefix='%n ' -c max_wal_size=80MB 2>>/data/log
          # It waits for the server, so that no part of a probe's period counts as the move's.
          readinessProbe:
            exec: {command: [sh, -c, "until pg_isready -h 127.0.0.1; do sleep 0.02; done"]}
            timeoutSeconds: 60
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 8Gi}}}
)yaml";

double seconds_of(const std::function<void()>& work) {
  const Instant began = monotonic_now();
  work();
  return in_seconds(monotonic_now() - began);
}

// A PostgreSQL of 1 GiB under pgbench, which goes back and forth between the nodes b and c.
class LoadedDatabase {
 public:
  LoadedDatabase() {
    lay_out_hosts(cluster_);
    StockImages images{cluster_};
    images.add_postgres();
    images.share_with({"b", "c"});
    cluster_.start_coordinator();
    for (const char* name : {"b", "c"}) cluster_.start_node(name);
    cluster_.apply(kBenchDatabase);
    cluster_.first().await_ready("db-0");
    const std::string pgbench = "PGUSER=postgres PGDATABASE=postgres " + on_host("b") +
                                std::filesystem::canonical(build_dir() / "clients/postgres").parent_path().native() +
                                "/pgbench -h 10.96.0.50 ";
    run_on_host("b", [] {
      await("the Service", [] { return static_cast<bool>(connect_to("10.96.0.50", 5432, SOCK_STREAM)); });
    });
    run_long(pgbench + "-iq -s 64");
    load_.emplace(Argv{"sh", "-c", "while :; do " + pgbench + "-nC -R 50 -T 10 >/dev/null 2>&1 || sleep 0.1; done"});
    write_text(floor_ / "rsyncd.conf", "reverse lookup = no\n[copy]\npath = " + floor_.path().native() +
                                           "\nread only = no\nuid = 0\ngid = 0\n");
    daemon_.emplace(Argv{"rsync", "--daemon", "--no-detach", "--config", floor_ / "rsyncd.conf"});
    await("rsync", [] { return static_cast<bool>(connect_to("10.0.0.1", 873, SOCK_STREAM)); });
  }

  struct Times {
    double first_pass = 0;
    double last_pass = 0;
    double whole = 0;
    double pause = 0;
  };

  // The pod is restarted where it is between the passes, so that the second finds what a stop has written.
  Times copy_by_hand() {
    const auto pass = [this] {
      run_long(on_host(home()) + "rsync -aHAXS --inplace --delete " + folder().native() +
               "/ 10.0.0.1::copy/data/ || test $? = 24");
    };
    settle();
    Times times{.first_pass = seconds_of(pass)};
    cluster_.first().output({"delete", "pod", "db-0"});
    cluster_.first().await_ready("db-0");
    times.pause = last_pause();
    times.last_pass = seconds_of(pass);
    times.whole = times.first_pass + times.last_pass;
    must(remove_tree(floor_ / "data"));
    return times;
  }

  Times move() {
    settle();
    const Argv command = cluster_.first().command({"volume", "move", "data-db-0", "--to", home() == "b" ? "c" : "b"});
    Times times{.whole = seconds_of([&] { run_long(join(command, " ")); })};
    times.pause = last_pause();
    cluster_.first().await_output({"volume", "list"}, ".moved-");
    run_long(join(cluster_.first().command({"volume", "prune", "--yes"}), " "));
    return times;
  }

  void add_files_that_never_change() {
    run_long("cd " + folder().native() + "; mkdir archive; head -c 4G /dev/urandom | split -a 3 -b 1M - archive/");
  }

 private:
  static void run_long(const std::string& script) {
    Process process{{"sh", "-ec", script}};
    if (process.wait(10min) != 0) throw std::runtime_error{script + "\n" + process.out() + process.err()};
  }
  static void settle() {
    run_long(std::string{"sync -f "} + kOnDisk);
    rest(3s);
  }
  std::string home() { return cluster_.first().field("db-0", "spec.nodeName"); }
  Path folder() {
    const json::value claim = cluster_.first().document({"get", "pvc", "data-db-0"});
    return cluster_[home()].state() / "volumes" / at_path(claim, "spec.volumeName").string();
  }
  // By the server's own log.
  double last_pause() {
    const auto time_of = [this](const std::string& words) {
      return std::stod(shell("grep '" + words + "' " + (folder() / "log").native() + " | tail -n 1"));
    };
    return time_of("ready to accept connections") - time_of("received fast shutdown request");
  }

  RealCluster cluster_{"listen: 10.0.0.1:7443\n", kOnDisk};
  TempDir floor_{kOnDisk};
  std::optional<Process> load_;
  std::optional<Process> daemon_;
};

double median_of(const std::vector<LoadedDatabase::Times>& samples, double LoadedDatabase::Times::* part) {
  std::vector<double> values;
  values.reserve(samples.size());
  for (const LoadedDatabase::Times& sample : samples) values.push_back(sample.*part);
  return median(values);
}

}  // namespace

Figures measure_move() {
  using Times = LoadedDatabase::Times;
  LoadedDatabase database;
  std::vector<Times> by_hand;
  std::vector<Times> ours;
  std::vector<Times> larger;
  for (int sample = 0; sample < kMoveSamples; ++sample) {
    by_hand.push_back(database.copy_by_hand());
    ours.push_back(database.move());
  }
  database.add_files_that_never_change();
  std::generate_n(std::back_inserter(larger), kMoveSamples, [&] { return database.move(); });

  const double passes = median_of(by_hand, &Times::whole);
  const double restart = median_of(by_hand, &Times::pause);
  const double last_pass = median_of(by_hand, &Times::last_pass);
  const double pause = median_of(ours, &Times::pause);
  return {{"moving 1 GiB under pgbench", median_of(ours, &Times::whole), "s", passes, "two rsync passes", 1.5 * passes},
          {"its pause", pause, "s", restart + last_pass, "a restart and one pass", restart + 1.5 * last_pass},
          {"its pause with 4 GiB more", median_of(larger, &Times::pause), "s", pause, "without them", pause + 1}};
}

Figures measure_roll() {
  const Argv nodes{"a", "b", "c"};
  StandInMachines machines;
  RealCluster cluster{machines.setting(), kOnDisk};
  machines.take(cluster, nodes);
  cluster.start_coordinator();
  for (const std::string& name : nodes) cluster.start_node(name);
  cluster.apply(cluster.pod("web").in_set("Deployment", 6));
  cluster.first().await_output({"status"}, "6/6");

  const double whole = seconds_of([&] {
    Process command{cluster.first().command({"reboot", "--all"})};
    if (const Finished rolled = machines.serve(command); rolled.code != 0) throw std::runtime_error{rolled.err};
  });
  const double boots = in_seconds(machines.time_in_reboots());
  return {{"a roll, for each node", whole / 3, "s", boots / 3, "its shutdown and boot", boots / 3 + 2}};
}

}  // namespace podkeeper::testing
