// The cluster's names, through the C library's resolver and dig.
#include "tests/cluster/network_fixture.h"

namespace podkeeper::testing {
namespace {

constexpr const char* kHostsSettings = "nameserver 127.0.0.53\nsearch corp.example\n";

// The hosts have an /etc of the test's own, and a has a name server on its loopback.
class Names : public NetworkTest {
 protected:
  void start_cluster() override {
    shell(
        "mkdir /run/etc /run/etc.work; mount -t overlay overlay /etc -o "
        "lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc.work;"
        "rm -f /etc/resolv.conf");
    write_text("/etc/resolv.conf", kHostsSettings);
    NetworkTest::start_cluster();
    upstream.emplace(Argv{"dnsmasq", "-d", "-R", "-h", "-z", "-a", "127.0.0.53", "--local=/example/",
                          "--host-record=wiki.corp.example,192.0.2.7"});
    await("the host's name server", [] { return run({"getent", "hosts", "wiki"}).code == 0; });
  }

  static std::string look_up(const std::string& name) {
    return "getent ahostsv4 " + name + " | cut -d' ' -f1 | sort -u";
  }
  static std::string dig(const std::string& question) {
    return shell("dig @10.244.0.1 +noall +answer +authority " + question);
  }

  std::optional<Process> upstream;
};

TEST_F(Names, ServicesAndOtherNamesAreFoundInEveryFormByBothKindsOfPod) {
  kubectl("create namespace far");
  apply_all({service("web", "ports: [{name: http, port: 80}]"),
             "{apiVersion: v1, kind: Service, metadata: {name: wiki, namespace: far}, spec: {type: ExternalName, "
             "externalName: wiki.corp.example}}",
             client("own", "a").yaml(), client("host", "a", "host").yaml()});
  await_ready("pods --all");
  const std::string address = address_of("web");

  for (const char* pod : {"own", "host"}) {
    for (const char* name : {"web", "WEB.default", "web.default.svc", "web.default.svc.cluster.local"})
      EXPECT_EQ(inside(pod, look_up(name)), address) << name;
    for (const char* name : {"wiki", "wiki.corp.example", "wiki.far"})
      EXPECT_EQ(inside(pod, look_up(name)), "192.0.2.7") << name;
    EXPECT_EQ(inside(pod, look_up("absent")), "");
    EXPECT_EQ(inside(pod, "echo $WEB_SERVICE_HOST $WEB_SERVICE_PORT_HTTP $WEB_PORT"),
              fmt::format("{0} 80 tcp://{0}:80", address));
  }
  EXPECT_THAT(dig("+tcp wiki.corp.example"), HasSubstr("192.0.2.7"));
  EXPECT_THAT(dig("+tcp SRV _http._tcp.web.default.svc.cluster.local"), HasSubstr("80 web.default.svc.cluster.local."));
  EXPECT_THAT(dig("-x " + address), HasSubstr("web.default.svc.cluster.local."));
  EXPECT_EQ(must(read_file("/etc/resolv.conf")), kHostsSettings);
}

TEST_F(Names, AHostPodGetsThemWhileItRunsAndKeepsThemWhenTheHostReplacesItsFile) {
  apply(client("host", "a", "host").yaml());
  await_ready("pod/host");
  EXPECT_EQ(inside("host", "cat /etc/resolv.conf"), trim(kHostsSettings));

  apply(service("web"));
  await_inside("host", look_up("web"), address_of("web"));
  shell("cp /etc/resolv.conf /etc/resolv.new; mv /etc/resolv.new /etc/resolv.conf");
  await_inside("host", look_up("web"), address_of("web"));

  kubectl("delete service web");
  await_inside("host", "cat /etc/resolv.conf", std::string{trim(kHostsSettings)});
}

TEST_F(Names, AMemberThatWasAskedForTooEarlyIsFoundOnceItIsThere) {
  apply_all({service("web", "clusterIP: None"), client("asker", "a").yaml()});
  await_ready("pod/asker");
  EXPECT_EQ(inside("asker", look_up("web-1.web")), "");
  // Both the record's life and the limit for the lack of one.
  EXPECT_THAT(dig("web-1.web.default.svc.cluster.local"), ContainsRegex("cluster.local.\t+1\tIN\tSOA.* 1\n"));

  apply(nginx_pod("web").in_set("StatefulSet", 2, "{serviceName: web}"));
  kubectl("rollout status statefulset/web");

  await_inside("asker", "curl -s web-1.web", "web-1");
  EXPECT_EQ(words(inside("asker", look_up("web"))).size(), 2);
  EXPECT_EQ(inside("web-1", "hostname; hostname -f"), "web-1\nweb-1.web.default.svc.cluster.local");
}

TEST_F(Names, RedisReplicasFollowTheFirstByNameAndFindItAgainOnAnotherNode) {
  const PodBuilder redis = PodBuilder{"redis",
                                      {"sh", "-c",
                                       "test $HOSTNAME = redis-0 || set -- --replicaof redis-0.redis 6379\n"
                                       "exec redis-server --dir /run/data --protected-mode no --appendonly yes "
                                       "--repl-diskless-sync-delay 0 \"$@\""}}
                               .with("image", "redis")
                               .with("readinessProbe", "{tcpSocket: {port: 6379}, periodSeconds: 1}")
                               .with("volumeMounts", "[{name: data, mountPath: /run/data}]");
  apply_all({service("redis", "clusterIP: None, ports: [{port: 6379}]"),
             redis.in_set("StatefulSet", 3, with_claim("shared", "serviceName: redis"))});
  kubectl("rollout status statefulset/redis");
  inside("redis-0", "redis-cli set before 1");
  for (const char* pod : {"redis-1", "redis-2"}) await_inside(pod, "redis-cli get before", "1");
  const std::string home = field("pod/redis-0", ".spec.nodeName");

  node(home).output({"shutdown", "start"});
  await_inside("redis-0", "redis-cli set after 2", "OK");

  EXPECT_NE(field("pod/redis-0", ".spec.nodeName"), home);
  for (const char* pod : {"redis-0", "redis-1", "redis-2"}) await_inside(pod, "redis-cli mget before after", "1\n2");
}

}  // namespace
}  // namespace podkeeper::testing
