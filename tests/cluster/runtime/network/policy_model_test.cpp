// Seeded random network policies on three real nodes, beside a model that shares no code with podkeeper's.
// PODKEEPER_SEED=N gives another sequence.
#include <random>

#include "tests/cluster/network_fixture.h"
#include "tests/cluster/runtime/network/prober.h"

namespace podkeeper::testing {
namespace {
namespace model {

using Labels = std::map<std::string, std::string>;

// A pod, a node or the outsider.
struct End {
  std::string name;
  std::string node;
  std::string address;
  std::string ns;  // Of a pod alone.
  Labels labels;
  Labels ns_labels;
  int web_port = 0;  // The TCP port that it names "web".

  bool is_pod() const { return !ns.empty(); }
};

struct Connection {
  const End& from;
  const End& to;
  bool is_udp;
  int port;
};

// A part of a policy: its YAML, and what that means.
template <class... Arguments>
struct Part {
  std::string yaml;
  std::function<bool(const Arguments&...)> holds;
};

struct Policy {
  std::string ns;
  std::string spec;
  std::function<bool(const End&)> selects;
  std::array<bool, 2> isolates{};  // Ingress, and egress.
  std::array<std::vector<Part<End, Connection>>, 2> rules;
};

bool is_allowed(const Connection& connection, const std::vector<Policy>& policies) {
  const auto& [from, to, is_udp, port] = connection;
  if (&from == &to || (from.node == to.node && from.is_pod() != to.is_pod())) return true;
  for (const bool is_egress : {false, true}) {
    bool is_isolated = false;
    bool has_rule = false;
    for (const Policy& policy : policies) {
      if (!policy.isolates.at(is_egress) || !policy.selects(is_egress ? from : to)) continue;
      is_isolated = true;
      for (const auto& rule : policy.rules.at(is_egress)) has_rule |= rule.holds(is_egress ? to : from, connection);
    }
    if (is_isolated && !has_rule) return false;
  }
  return true;
}

class Dice {
 public:
  explicit Dice(unsigned seed) : random_{seed} {}

  std::size_t below(std::size_t count) { return random_() % count; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices.at(below(choices.size()));
  }
  // For the label "tier".
  std::string tier() { return one_of<std::string>({"x", "y", "", "none"}); }

  Policy policy(const std::vector<End>& ends) {
    Policy made{one_of<std::string>({"default", "other"})};
    const Part<Labels> subject = selector();
    made.spec = "podSelector: " + subject.yaml;
    made.selects = [ns = made.ns, subject](const End& end) { return end.ns == ns && subject.holds(end.labels); };
    for (const bool is_egress : {false, true}) {
      auto& rules = made.rules.at(is_egress);
      for (std::size_t count = below(3); count > 0; --count) rules.push_back(rule(made.ns, is_egress, ends));
      made.spec += (is_egress ? ", egress: " : ", ingress: ") + list_of(rules);
    }
    const auto types = one_of<std::string>({"", "Ingress", "Egress", "Ingress, Egress"});
    made.spec += ", policyTypes: [" + types + "]";
    made.isolates = {types != "Egress", types.ends_with("Egress") || (types.empty() && !made.rules[1].empty())};
    return made;
  }

 private:
  static std::string list_of(const auto& parts) {
    std::vector<std::string> items;
    items.reserve(parts.size());
    for (const auto& part : parts) items.push_back(part.yaml);
    return "[" + join(items, ", ") + "]";
  }

  Part<Labels> selector() {
    const auto is = [](const Labels& labels, const char* value) {
      return labels.contains("tier") && labels.at("tier") == value;
    };
    const auto where = [](const std::string& rest) {
      return "{matchExpressions: [{key: tier, operator: " + rest + "}]}";
    };
    return one_of<Part<Labels>>({
        {"{}", [](const Labels& /*labels*/) { return true; }},
        {"{matchLabels: {tier: x}}", [=](const Labels& labels) { return is(labels, "x"); }},
        {"{matchLabels: {tier: ''}}", [=](const Labels& labels) { return is(labels, ""); }},
        {where("In, values: ['', 'y']"), [=](const Labels& labels) { return is(labels, "") || is(labels, "y"); }},
        {where("NotIn, values: [x]"), [=](const Labels& labels) { return !is(labels, "x"); }},
        {where("Exists"), [](const Labels& labels) { return labels.contains("tier"); }},
        {where("DoesNotExist"), [](const Labels& labels) { return !labels.contains("tier"); }},
    });
  }

  Part<End> peer(const std::string& ns, const std::vector<End>& ends) {
    const Part<Labels> pods = selector();
    const Part<Labels> spaces = selector();
    const std::string one = one_of(ends).address;
    const auto in_space = [=](const End& end) { return end.is_pod() && spaces.holds(end.ns_labels); };
    return one_of<Part<End>>({
        {"{podSelector: " + pods.yaml + "}", [=](const End& end) { return end.ns == ns && pods.holds(end.labels); }},
        {"{namespaceSelector: " + spaces.yaml + "}", in_space},
        {"{namespaceSelector: " + spaces.yaml + ", podSelector: " + pods.yaml + "}",
         [=](const End& end) { return in_space(end) && pods.holds(end.labels); }},
        {"{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: unlisted}}}",
         [](const End& end) { return end.ns == "unlisted"; }},
        {"{ipBlock: {cidr: " + one + "/32}}", [=](const End& end) { return end.address == one; }},
        {"{ipBlock: {cidr: 0.0.0.0/0, except: [10.244.0.0/16, " + one + "/32]}}",
         [=](const End& end) { return !end.is_pod() && end.address != one; }},
        {"{ipBlock: {cidr: 10.244.9.9/16}}", [](const End& end) { return end.is_pod(); }},
        {"{ipBlock: {cidr: '::/0'}}", [](const End& /*end*/) { return false; }},
    });
  }

  Part<Connection> port() {
    return one_of<Part<Connection>>({
        {"{port: 80}", [](const Connection& made) { return !made.is_udp && made.port == 80; }},
        {"{port: 80, protocol: UDP}", [](const Connection& made) { return made.is_udp && made.port == 80; }},
        {"{port: 81, endPort: 90}", [](const Connection& made) { return !made.is_udp && made.port >= 81; }},
        {"{port: 1, endPort: 89}", [](const Connection& made) { return !made.is_udp && made.port <= 89; }},
        {"{port: web}", [](const Connection& made) { return !made.is_udp && made.port == made.to.web_port; }},
        {"{port: web, protocol: UDP}", [](const Connection& /*made*/) { return false; }},
        {"{protocol: UDP}", [](const Connection& made) { return made.is_udp; }},
    });
  }

  Part<End, Connection> rule(const std::string& ns, bool is_egress, const std::vector<End>& ends) {
    std::vector<Part<End>> peers;
    std::vector<Part<Connection>> ports;
    for (std::size_t count = below(4); count > 0; --count) peers.push_back(peer(ns, ends));
    for (std::size_t count = below(3); count > 0; --count) ports.push_back(port());
    const auto any = [](const auto& parts, const auto& value) {
      return parts.empty() || std::ranges::any_of(parts, [&](const auto& part) { return part.holds(value); });
    };
    return {fmt::format("{{{}: {}, ports: {}}}", is_egress ? "to" : "from", list_of(peers), list_of(ports)),
            [=](const End& other, const Connection& made) { return any(peers, other) && any(ports, made); }};
  }

  std::mt19937 random_;
};

}  // namespace model

using model::End;

// The parameter is nodeNetworkEncryption.
class PolicyModel : public NetworkTest, public WithParamInterface<const char*> {
 protected:
  static constexpr int kRounds = 12;
  static constexpr std::array<std::pair<bool, int>, 4> kPorts{{{false, 80}, {false, 81}, {false, 90}, {true, 80}}};

  std::string settings() override { return NetworkTest::settings() + "nodeNetworkEncryption: " + GetParam() + "\n"; }

  // The pod pN has the Service pN, whose port 1080 and node port 3008N lead to its port 80. The last pod is from a
  // node's directory, in a namespace that does not exist.
  void start_pods() {
    std::vector<std::string> objects{"{apiVersion: v1, kind: Namespace, metadata: {name: other}}"};
    for (const char* host : {"a", "b", "b", "b", "c", "c", "c"}) {
      const std::size_t number = ends.size();
      const char* ns = number == 6 ? "unlisted" : (number % 2 == 0 ? "default" : "other");
      const End& end = ends.emplace_back(
          End{.name = fmt::format("p{}", number), .node = host, .ns = ns, .web_port = number % 3 == 0 ? 80 : 81});
      const PodBuilder pod = client(end.name, host)
                                 .metadata("namespace", ns)
                                 .with("ports", fmt::format("[{{name: web, containerPort: {}}}]", end.web_port));
      if (number == 6) node(host).write(pod);
      if (number == 6) continue;
      objects.push_back(pod.yaml());
      objects.push_back(
          fmt::format("{{apiVersion: v1, kind: Service, metadata: {{name: {0}, namespace: {1}}}, spec: {{"
                      "type: NodePort, clusterIP: 10.96.1.{2}, selector: {{app: {0}}}, "
                      "ports: [{{port: 1080, targetPort: 80, nodePort: 3008{2}}}]}}}}",
                      end.name, ns, number));
    }
    cluster->apply(join(objects, "\n---\n"));
    for (End& end : ends) {
      if (end.ns == "unlisted") end.name += "-c";
      await(end.name + " to run", [&] { return node().cli({"exec", "-n", end.ns, end.name, "--", "true"}).code == 0; });
      end.address = at_path(cluster->get(path_of(end)), "status.podIP").string();
      Prober::add_pod(node(), end.name, end.ns);
    }
    for (const auto& [host, last] : {std::pair{"a", 1}, {"b", 2}, {"c", 3}, {"outside", 9}})
      ends.push_back({host, host, fmt::format("10.0.0.{}", last)});
    for (const End& end : ends) {
      for (const auto& [is_udp, port] : kPorts) prober.listen(end.name, port, is_udp ? SOCK_DGRAM : SOCK_STREAM);
    }
  }

  static std::string path_of(const End& pod) { return "/api/v1/namespaces/" + pod.ns + "/pods/" + pod.name; }
  void send(const char* method, const std::string& path, const json::value& body) {
    must(api::document_of(cluster->send(api::json_request(method, path, body))));
  }
  void set_tier(const std::string& path, const std::string& tier, model::Labels& labels) {
    labels = tier == "none" ? model::Labels{} : model::Labels{{"tier", tier}};
    send("PATCH", path, {{"metadata", {{"labels", {{"tier", tier == "none" ? json::value{} : json::value(tier)}}}}}});
  }

  void change_labels(model::Dice& dice) {
    for (const std::string ns : {"default", "other"}) {
      const std::string tier = dice.tier();
      for (End& end : ends) {
        if (end.ns == ns) set_tier("/api/v1/namespaces/" + ns, tier, end.ns_labels);
      }
    }
    change_pod_labels(dice);
  }
  void change_pod_labels(model::Dice& dice) {
    for (End& end : ends) {
      if (end.is_pod() && end.ns != "unlisted") set_tier(path_of(end), dice.tier(), end.labels);
    }
  }

  // Some are edited, some are new, and some go.
  void change_policies(model::Dice& dice) {
    const auto list_path = [](const std::string& ns) {
      return "/apis/networking.k8s.io/v1/namespaces/" + ns + "/networkpolicies";
    };
    std::set<std::string> unwanted = std::exchange(stored, {});
    policies.clear();
    for (std::size_t count = 1 + dice.below(5); count > 0; --count) {
      const model::Policy& policy = policies.emplace_back(dice.policy(ends));
      const std::string path = *stored.insert(fmt::format("{}/n{}", list_path(policy.ns), count)).first;
      const json::value document = from_yaml(fmt::format(
          "{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: n{}}}, spec: {{{}}}}}", count,
          policy.spec));
      unwanted.erase(path) > 0 ? send("PUT", path, document) : send("POST", list_path(policy.ns), document);
    }
    for (const std::string& path : unwanted) send("DELETE", path, json::object{});
  }

  std::vector<Prober::Attempt> attempts() const {
    std::vector<Prober::Attempt> all;
    const End& outsider = ends.back();
    for (const End& to : ends) {
      const auto reaches = [&](const End& from, int port = 80, bool is_udp = false) {
        return model::is_allowed({from, to, is_udp, port}, policies);
      };
      const bool has_service = to.is_pod() && to.ns != "unlisted";
      for (const End& from : ends) {
        if (&from == &outsider || (!from.is_pod() && !to.is_pod())) continue;
        for (const auto& [is_udp, port] : kPorts)
          all.push_back({from.name, to.address, port, reaches(from, port, is_udp), is_udp ? SOCK_DGRAM : SOCK_STREAM});
        if (!has_service) continue;
        all.push_back({from.name, "10.96.1." + to.name.substr(1), 1080, reaches(from)});
        // A node that passes the outsider on to another must be allowed as well.
        if (!from.is_pod())
          all.push_back({"outside", from.address, 30080 + to.name.back() - '0', reaches(outsider) && reaches(from)});
      }
    }
    return all;
  }

  std::string situation() const {
    std::string text;
    for (const End& end : ends) {
      text += fmt::format("{}/{} on {} at {}: {} in {}\n", end.ns, end.name, end.node, end.address,
                          PrintToString(end.labels), PrintToString(end.ns_labels));
    }
    for (const model::Policy& policy : policies) text += policy.ns + ": " + policy.spec + "\n";
    return text;
  }

  std::vector<End> ends;
  std::vector<model::Policy> policies;
  std::set<std::string> stored;  // The policies' paths.
  Prober prober;
};

TEST_P(PolicyModel, AgreesWithRealConnections) {
  const char* given = std::getenv("PODKEEPER_SEED");
  const unsigned seed = parse_integer(given != nullptr ? given : "").value_or(1);
  model::Dice dice{2 * seed + (std::string_view{GetParam()} == "none" ? 1 : 0)};
  start_pods();
  // Hosts differ in this, and it changes a packet's way between two pods of one node.
  shell(on_host("b") + "sysctl -qe net.bridge.bridge-nf-call-iptables=0");
  ASSERT_THAT(prober.lasting_surprises(attempts()), IsEmpty());

  std::array<int, 2> verdicts{};
  for (int round = 0; round < kRounds; ++round) {
    change_policies(dice);
    change_labels(dice);
    for (const bool has_only_new_labels : {false, true}) {
      if (has_only_new_labels) change_pod_labels(dice);
      ASSERT_THAT(prober.lasting_surprises(attempts()), IsEmpty()) << "seed " << seed << ":\n" << situation();
      for (const Prober::Attempt& attempt : attempts()) ++verdicts.at(attempt.is_allowed);
    }
  }
  EXPECT_THAT(verdicts, Each(Gt(1000)));
}

INSTANTIATE_TEST_SUITE_P(Tunnels, PolicyModel, Values("wireguard", "none"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace podkeeper::testing
