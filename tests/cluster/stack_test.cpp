// The Traefik addon and the stack of the examples, as they are shipped, on three nodes.
#include <list>
#include <regex>

#include "tests/cluster/network_fixture.h"
#include "tests/fleet/stock_images.h"

namespace podkeeper::testing {
namespace {

class WithTraefik : public NetworkTest {
 protected:
  void SetUp() override {
    for (const char* program : {"traefik", "postgres"}) {
      if (!path_exists(build_dir() / "clients" / program)) GTEST_SKIP() << "needs " << program << "; see ./dev test";
    }
    NetworkTest::SetUp();
  }
  void TearDown() override {
    if (cluster && HasFailure())
      std::cerr << attempt(
                       "get pods -A -o wide; for space in traefik shop logs; do "
                       "kubectl -n $space logs -l '!none' --all-containers --prefix --ignore-errors --tail 15; done")
                       .out;
    NetworkTest::TearDown();
  }

  // In the first node's folder, with kubectl.
  Finished try_script(const std::string& script) { return run(command("bash -ec \"$SCRIPT\""), {"SCRIPT=" + script}); }
  std::string run_script(const std::string& script) {
    const Finished finished = try_script(script);
    if (finished.code != 0) throw std::runtime_error{script + finished.out + finished.err};
    return finished.out;
  }
  void await_script(const std::string& script, const std::string& wanted) {
    await(quote(wanted) + " from " + script, [&] { return try_script(script).out == wanted; }, 60s);
  }

  // Two clients outside the cluster: one connects for each request, and one keeps its connection.
  void start_load(const std::string& flags) {
    for (const char* style : {"--http1.1 -H 'Connection: close'", "--http2"}) {
      clients_.emplace_back(command(fmt::format(
          R"(until [ -e enough ]; do {}curl -s --rate 40/s -m 20 -o /dev/null -w '%{{http_code}} %{{errormsg}}\n' {} {}'/?[1-40]'; done; true)",
          on_host("outside"), style, flags)));
    }
    await_more_requests();
  }
  void await_more_requests() {
    for (const Process& client : clients_) {
      const std::size_t before = client.out().size();
      await("more requests", [&] { return client.out().size() > before + 200; });
    }
  }
  void expect_no_failed_request() {
    await_more_requests();
    write_text(node().path("enough"), "");
    for (Process& client : clients_) {
      client.wait();
      std::map<std::string, int> answers;
      const std::string lines = client.out();
      for (const std::string_view line : split(trim(lines), '\n')) ++answers[std::string{trim(line)}];
      EXPECT_THAT(answers, ElementsAre(Key("200")));
      std::cout << answers["200"] << " requests were answered\n";
    }
  }

 private:
  std::list<Process> clients_;
};

class Stack : public WithTraefik {
 protected:
  // Without hostImages, which would take the place of the image nginx.
  std::string settings() override { return "listen: 10.0.0.1:7443\n"; }
  void prepare_machines() override {
    StockImages images{*cluster};
    images.add_traefik();
    images.add_servers();
    images.share_with({"b", "c"});
    for (const char* name : {"a", "b", "c"}) node(name).var_log = node(name).path("var-log");
  }

  // Runs the commands under a heading of docs/stack.md. The last line of a block is repeated until its output is as
  // shown.
  void follow(const std::string& heading) {
    const std::string page = must(read_file(source_dir() / "docs/stack.md"));
    const std::size_t start = page.find("\n## " + heading);
    const std::string section = page.substr(start, page.find("\n## ", start + 1) - start);
    const std::regex block{R"(```sh\n([^`]*)```\n(\n```\n([^`]*)```)?)"};
    ASSERT_TRUE(std::regex_search(section, block)) << heading;
    for (std::sregex_iterator match{section.begin(), section.end(), block}; match != std::sregex_iterator{}; ++match) {
      std::string script = (*match)[1];
      for (const auto& [written, meant] : {std::pair<const char*, std::string>{"sudo ", ""},
                                           {"/usr/share/doc/podkeeper", source_dir() / "manifests"},
                                           {"/etc/podkeeper/", ""},
                                           {"=10m", "=50s"}})
        script = std::regex_replace(script, std::regex{written}, meant);
      const std::size_t last_line = script.rfind('\n', script.size() - 2) + 1;
      run_script((*match)[3].matched ? script.substr(0, last_line) : script);
      if ((*match)[3].matched) await_script(script.substr(last_line), (*match)[3]);
    }
  }
};

TEST_F(Stack, RunsAsTheDocsSayAndLosesNoRequestToAReleaseOrAShutdown) {
  for (const char* heading : {"Start it", "Try the policy", "Dump the database", "Read the logs"}) follow(heading);
  EXPECT_THAT(kubectl("-n shop logs job/first-dump"), EndsWith(".sql\n"));
  await_field("-n shop ingress/sites", ".status.loadBalancer.ingress[*].ip", "10.0.0.1 10.0.0.2 10.0.0.3");

  const std::string shop = "--cacert cert.pem --connect-to ::10.0.0.1 https://shop.example.com";
  start_load(shop);
  follow("Release a new version");
  await_script("curl -s " + shop, "Shop 1.1\nteapot\n");
  kubectl("-n traefik rollout restart daemonset/traefik");
  kubectl("-n traefik rollout status daemonset/traefik");

  const std::string homes = field("-n shop pods -l app=shop", ".items[*].spec.nodeName");
  const std::string leaving = has_word(homes, "b") ? "b" : "c";
  ASSERT_TRUE(has_word(homes, leaving));
  EXPECT_THAT(node(leaving).output({"shutdown", "start"}), Not(HasSubstr("had to be killed")));
  await_field("-n shop deployment/shop", ".status.readyReplicas", "2");
  expect_no_failed_request();
}

class Acme : public WithTraefik {
 protected:
  void prepare_machines() override {
    shell("cd " + files.path().native() + R"(
      openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout pebble.key -out pebble.pem \
        -subj /CN=pebble -addext subjectAltName=IP:10.0.0.9
      echo '{"pebble": {"listenAddress": "10.0.0.9:14000", "managementListenAddress": "10.0.0.9:15000",
        "certificate": "pebble.pem", "privateKey": "pebble.key", "httpPort": 80, "tlsPort": 443}}' >pebble.json)");
    const std::string start = fmt::format("cd {}; exec {}{}/servers/usr/bin/", files.path().native(),
                                          on_host("outside"), build_dir().native());
    // Every name leads to the node b.
    names.emplace(Argv{"sh", "-c",
                       start + "pebble-challtestsrv -defaultIPv4 10.0.0.2 -defaultIPv6 '' -http01 '' -https01 '' "
                               "-tlsalpn01 '' -dns01 127.0.0.1:8053 -management 127.0.0.1:8055"});
    pebble.emplace(Argv{"sh", "-c", start + "pebble -config pebble.json -dnsserver 127.0.0.1:8053"},
                   Argv{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0"});
    StockImages images{*cluster};
    images.add_traefik(files / "pebble.pem");
    images.share_with({"b", "c"});
  }

  void add_site(const std::string& name) {
    kubectl(fmt::format("create ingress {0} --rule='{0}.example.com/*=web:80'", name));
    kubectl("label ingress " + name + " podkeeper/acme=true");
    for (const char* address : {"10.0.0.1", "10.0.0.2", "10.0.0.3"})
      await_script(fmt::format("curl -s --cacert root.pem --connect-to ::{} https://{}.example.com", address, name),
                   "web-1");
  }

  std::optional<Process> names;
  std::optional<Process> pebble;
};

TEST_F(Acme, EveryNodeServesACertificateThatIsOrderedOnce) {
  run_script(fmt::format(
      "sed 's|https://acme-v02.*|https://10.0.0.9:14000/dir|; /acme.email/s/# //' {}/manifests/addons/traefik.yaml "
      ">manifests/traefik.yaml; "
      "curl -sf --retry 5 --retry-connrefused --cacert {} https://10.0.0.9:15000/roots/0 >root.pem",
      source_dir().native(), (files / "pebble.pem").native()));
  apply_all({placed(nginx_pod("web-1"), "a").yaml(), service("web")});
  add_site("first");
  EXPECT_EQ(run_script("curl -s --connect-to ::10.0.0.3 http://first.example.com"), "web-1");
  EXPECT_THAT(run_script("curl -s --connect-to ::10.0.0.3 http://other.example.com"), HasSubstr("404"));

  start_load("--cacert root.pem --connect-to ::10.0.0.1 https://first.example.com");
  kubectl("cordon " + field("-n traefik pods -l app=acme", ".items[0].spec.nodeName"));
  kubectl("-n traefik delete pod -l app=acme");
  add_site("second");
  expect_no_failed_request();
  const std::string log = pebble->out();
  EXPECT_THAT(split(log, '\n'), Contains(HasSubstr("Issued certificate")).Times(2));
  EXPECT_THAT(log, Not(HasSubstr("There are now 2 accounts")));
}

}  // namespace
}  // namespace podkeeper::testing
