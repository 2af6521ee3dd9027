// PODKEEPER_SEED=N sends another sequence.
#include <random>

#include "base/os/host.h"
#include "tests/cluster/coordinator/server/two_servers.h"

namespace podkeeper::testing {
namespace {

// Patterns for objects. A field whose name ends in _ may be left out, `one` chooses one of its values, and `some` makes
// a list of a few of them, in any order.
constexpr const char* kMetadataPattern = R"(
labels_: {a_: {one: [p, q]}, b_: {one: [p, q]}}
ownerReferences_:
  some:
  - {apiVersion: a.test/v1, kind: Owner, name: {one: [p, q]}, uid: u1}
  - {apiVersion: a.test/v1, kind: Owner, name: r, uid: u2})";

constexpr const char* kPodPattern = R"(
nodeSelector_: {one: [{disk: fast}, {disk: slow, zone: north}]}
terminationGracePeriodSeconds_: {one: [0, 5]}
tolerations_: {some: [{key: a, operator: Exists}, {key: b, operator: Exists}]}
imagePullSecrets_: {some: [{name: a}, {name: b}]}
hostAliases_: {some: [{ip: 10.0.0.1, hostnames: {some: [a, b]}}, {ip: 10.0.0.2, hostnames: [c]}]}
topologySpreadConstraints_:
  some:
  - {topologyKey: zone, whenUnsatisfiable: DoNotSchedule, maxSkew: {one: [1, 2]}}
  - {topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, maxSkew: 1, labelSelector_: {matchLabels: {a: {one: [p, q]}}}}
securityContext_: {runAsUser_: {one: [0, 1000]}, fsGroup_: 7}
volumes_: {some: [{name: v, emptyDir: {medium_: Memory}}, {name: w, configMap: {name: {one: [c, d]}}}]}
containers:
  some:
  - name: main
    image: {one: ['web:1', 'web:2']}
    args_: {some: [a, b, c]}
    env_: {some: [{name: A, value: {one: [p, q]}}, {name: B, value: r}, {name: C, value: s}, {name: D, value: t}]}
    ports_: {some: [{containerPort: 80, protocol_: TCP, name_: web}, {containerPort: 53, protocol: UDP}]}
    resources_: {limits_: {cpu_: {one: [500m, '1']}, memory: 1Gi}}
    readinessProbe_: {httpGet: {port: {one: [80, web]}}, periodSeconds_: {one: [3, 4]}}
  - {name: side, image: {one: [proxy, 'proxy:3']}, workingDir_: /tmp}
  - name: fourth
    image: 'fourth:1'
    env_: [{name: OWN, valueFrom: {fieldRef: {fieldPath: {one: [metadata.name, spec.nodeName]}}}}]
    lifecycle_: {preStop: {exec: {command: {some: [a, b]}}}}
    securityContext_: {capabilities_: {add_: [CHOWN], drop: [ALL]}, runAsNonRoot_: {one: [true, false]}}
  - {name: third, image: 'third:1'})";

constexpr const char* kKindPatterns = R"(
ConfigMap: {data_: {a_: {one: [p, q]}, b_: {one: [p, '']}}, binaryData_: {c: {one: [YQ==, Yg==]}}}
Secret: {data_: {a_: {one: [YQ==, Yg==]}, b_: Yw==}, stringData_: {c: {one: [p, q]}}}
Pod:
  spec:
    automountServiceAccountToken: false
    serviceAccount: default
    serviceAccountName: default
    initContainers: [{name: first, image: init}]
    containers: [{name: main, image: {one: ['web:1', 'web:2']}}]
Service:
  spec:
    type_: {one: [ClusterIP, NodePort]}
    selector_: {one: [{app: web}, {app: db, tier: back}]}
    publishNotReadyAddresses_: true
    ports:
      some:
      - {name: web, port: 80, targetPort_: {one: [8080, web]}}
      - {name: dns, port: 53, protocol: UDP}
      - {name: tls, port: 443, protocol_: TCP}
Deployment:
  spec:
    paused: true
    replicas_: {one: [0, 2, 3]}
    minReadySeconds_: {one: [1, 2]}
    strategy_: {rollingUpdate: {maxSurge: {one: [0, 1, 50%]}}}
    selector: {matchLabels: {app: web}}
    template: {metadata: {labels: {app: web, version_: {one: [p, q]}}}}
StatefulSet:
  spec:
    replicas: 0
    serviceName: db
    updateStrategy_: {type: RollingUpdate, rollingUpdate_: {partition: {one: [0, 1]}}}
    revisionHistoryLimit_: {one: [0, 2]}
    selector: {matchLabels: {app: db}}
    template: {metadata: {labels: {app: db}}})";

// One of each other kind that a user may write.
constexpr const char* kOtherKinds = R"(
Pod:
  spec:
    automountServiceAccountToken: false
    containers: [{name: c, image: web, resources: {limits: {cpu: '1', memory: 1Gi}}, securityContext: {runAsUser: 0}}]
PersistentVolumeClaim: {spec: {accessModes: [ReadWriteOnce], storageClassName: '', resources: {requests: {storage: 1Gi}}}}
PersistentVolume: {spec: {accessModes: [ReadWriteMany], capacity: {storage: 1Mi}, hostPath: {path: /a, type: Directory}}}
ReplicaSet:
  spec:
    replicas: 0
    selector: {matchLabels: {app: r}, matchExpressions: [{key: k, operator: DoesNotExist}]}
    template: {metadata: {labels: {app: r}}, spec: {containers: [{name: c, image: 'web:latest'}]}}
Job:
  metadata: {labels: {a: b}}
  spec:
    suspend: true
    manualSelector: true
    selector: {matchLabels: {app: j}}
    template: {metadata: {labels: {app: j}}, spec: {restartPolicy: Never, containers: [{name: c, image: web}]}}
    completionMode: Indexed
    completions: 4
    backoffLimitPerIndex: 0
    maxFailedIndexes: 2
    activeDeadlineSeconds: 5
    ttlSecondsAfterFinished: 0
    managedBy: example.com/m
    successPolicy: {rules: [{succeededIndexes: 0-2, succeededCount: 2}]}
    podFailurePolicy:
      rules:
      - {action: FailIndex, onExitCodes: {containerName: c, operator: In, values: [1, 2]}}
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: 'True'}]}
CronJob:
  spec:
    schedule: '@yearly'
    timeZone: Etc/UTC
    startingDeadlineSeconds: 0
    jobTemplate: {spec: {template: {spec: {restartPolicy: OnFailure, containers: [{name: c, image: web}]}}}}
DaemonSet:
  metadata: {annotations: {deprecated.daemonset.template.generation: '1'}}
  spec:
    minReadySeconds: 1
    selector: {matchLabels: {app: d}}
    template: {metadata: {labels: {app: d}}, spec: {nodeSelector: {of: none}, containers: [{name: c, image: web}]}}
PodDisruptionBudget: {spec: {selector: {matchLabels: {a: b}}, maxUnavailable: 0, unhealthyPodEvictionPolicy: AlwaysAllow}}
NetworkPolicy:
  spec:
    podSelector: {matchLabels: {a: b}}
    policyTypes: [Ingress, Egress]
    ingress: [{from: [{namespaceSelector: {}}, {ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]}]
    egress: [{to: [{podSelector: {}}], ports: [{port: 80, endPort: 90}, {port: dns, protocol: UDP}]}]
Namespace: {}
Role: {rules: [{verbs: [get], apiGroups: [''], resources: [pods], resourceNames: [a]}]}
ClusterRole: {rules: [{verbs: ['*'], nonResourceURLs: [/a]}]}
RoleBinding: {roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: u}, {kind: ServiceAccount, name: s}]}
ClusterRoleBinding: {roleRef: {kind: ClusterRole, name: r}, subjects: [{kind: Group, name: g}]}
ServiceAccount: {automountServiceAccountToken: false, imagePullSecrets: [{name: s}]}
PriorityClass: {value: 5}
StorageClass: {provisioner: example.com/p, allowVolumeExpansion: false}
IngressClass: {spec: {controller: example.com/c}}
Ingress: {spec: {rules: [{host: a.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: s, port: {number: 80}}}}]}}]}}
EndpointSlice: {addressType: IPv4, endpoints: [{addresses: [10.1.1.1], conditions: {ready: false}}], ports: [{name: '', port: 80}]}
Lease: {spec: {leaseTransitions: 0, renewTime: '2026-01-02T03:04:05.000000Z'}}
ControllerRevision: {revision: 1, data: {a: [1]}})";

api::Request write_request(const std::string& method, const std::string& path, const json::value& body,
                           const std::string& manager, const std::string& type = "json") {
  return {method, path, {{"fieldManager", manager}}, {{"content-type", "application/" + type}}, to_text(body)};
}

std::string path_to(const std::string& kind, const std::string& name = "") {
  return api::object_path({kind, manifests::traits_of(kind).namespaced ? "compared" : "", name});
}

json::value named(json::value object, const std::string& kind, const std::string& name) {
  object.as_object().insert({{"apiVersion", manifests::traits_of(kind).api_version}, {"kind", kind}});
  object_at(object, "metadata")["name"] = name;
  return object;
}

class Differential : public TwoServers {
 protected:
  void SetUp() override {
    TwoServers::SetUp();
    if (IsSkipped()) return;
    ask_both(write_request("POST", path_to("Namespace"), named(json::object{}, "Namespace", "compared"), "m"));
    // The real server runs without the controllers that would make these.
    for (const std::string& path : {path_to("ServiceAccount", "default"), path_to("ConfigMap", "kube-root-ca.crt")}) {
      json::value made = cluster->get(path);
      for (const char* field : {"uid", "resourceVersion"}) object_at(made, "metadata").erase(field);
      ask_real(write_request("POST", path.substr(0, path.rfind('/')), made, "podkeeper-coordinator"));
    }
  }

  void compare_other_kinds() {
    const json::value kinds = from_yaml(kOtherKinds);
    for (const auto& [name, body] : JsonView{kinds}.entries()) {
      const std::string kind{name};
      const Answers made = ask_both(write_request("POST", path_to(kind), named(body.value(), kind, "made"), "m"));
      EXPECT_EQ(made.status, 201) << kind;
      EXPECT_EQ(at_path(made.ours, "status.qosClass").text(), at_path(made.real, "status.qosClass").text());
      const json::value applied = named(body.value(), kind, "applied");
      EXPECT_EQ(ask_both(write_request("PATCH", path_to(kind, "applied"), applied, "m", "apply-patch+yaml")).status,
                201);
      expect_protobuf_to_read_as_json(path_to(kind, "made"));
    }
    // Each server makes its own of these.
    for (const auto& [kind, body] : {std::pair{"Node", "{spec: {taints: [{key: k, effect: NoSchedule}]}}"},
                                     {"Endpoints", "{subsets: [{addresses: [{ip: 10.1.1.1}], ports: [{port: 80}]}]}"},
                                     {"Event", "{involvedObject: {kind: Pod, namespace: compared}, count: 2}"}}) {
      EXPECT_EQ(ask_real(write_request("POST", path_to(kind), named(from_yaml(body), kind, "made"), "m")).status, 201);
      expect_protobuf_to_read_as_json(path_to(kind, "made"));
    }
    expect_protobuf_to_read_as_json(path_to("ReplicaSet", "made") + "/scale");
    const json::value event =
        from_yaml(R"({involvedObject: {kind: Pod, namespace: compared, name: seen}, count: 2, message: m,
      reason: R, action: A, type: Normal, source: {host: a}, reportingComponent: example.com/c, reportingInstance: i,
      eventTime: '2026-01-02T03:04:05.000000Z', firstTimestamp: '2026-01-02T03:04:05Z', lastTimestamp: '2026-01-02T03:04:06Z'})");
    EXPECT_EQ(ask_both(write_request("POST", path_to("Event"), named(event, "Event", "seen"), "m")).status, 201);
    const Answers events =
        ask_both({.path = "/apis/events.k8s.io/v1/events", .query = {{"fieldSelector", "regarding.name=seen"}}});
    EXPECT_EQ(at_path(events.ours, "items.0.note").text(), "m");
  }

  void compare_held_deletion() {
    const std::string path = path_to("ConfigMap", "held");
    const auto hold = [&](const std::string& finalizers) {
      const json::value map = named(from_yaml("{metadata: {finalizers: " + finalizers + "}}"), "ConfigMap", "held");
      return ask_both(write_request("PATCH", path, map, "m", "apply-patch+yaml")).status;
    };
    EXPECT_EQ(hold("[a.test/first]"), 201);
    EXPECT_TRUE(at_path(ask_both({"DELETE", path}).ours, "metadata.deletionTimestamp"));
    EXPECT_EQ(hold("[a.test/first, a.test/second]"), 422);
    ask_both(write_request("PATCH", path, from_yaml("{metadata: {finalizers: null}}"), "m", "merge-patch+json"));
    EXPECT_EQ(ask_both({.path = path}).status, 404);
  }

  // The second write drops externalTrafficPolicy, whose owner stays on record.
  void compare_change_of_type() {
    const json::value service = named(from_yaml("{spec: {type: NodePort, ports: [{port: 80}]}}"), "Service", "turned");
    EXPECT_EQ(ask_both(write_request("POST", path_to("Service"), service, "m")).status, 201);
    const json::value patch = from_yaml("{spec: {type: ClusterIP}}");
    EXPECT_EQ(ask_both(write_request("PATCH", path_to("Service", "turned"), patch, "n", "merge-patch+json")).status,
              200);
  }

  void compare_bad_requests() {
    const std::string maps = path_to("ConfigMap");
    const json::value plain = named(json::object{}, "ConfigMap", "plain");
    ask_both(write_request("POST", maps, plain, "m"));
    for (const char* line : {"GET ?limit=x",
                             "GET ?continue=x",
                             "GET ?timeoutSeconds=x",
                             "GET ?resourceVersionMatch=Exact",
                             "GET /absent",
                             "GET ?resourceVersion=0&resourceVersionMatch=Exact",
                             "GET ?sendInitialEvents=true",
                             "GET ?resourceVersion=1&resourceVersionMatch=Newest",
                             "GET ?fieldSelector=data.a=b",
                             "GET ?fieldSelector=metadata.name=a=b",
                             "GET ?labelSelector=a+in",
                             "DELETE /absent",
                             "GET ?watch=True&sendInitialEvents=true",
                             "GET ?watch&resourceVersionMatch=NotOlderThan",
                             "DELETE /plain?propagationPolicy=orphan",
                             "POST ?dryRun=Some",
                             "POST ?fieldValidation=Loose",
                             "POST ?",
                             "PUT /other",
                             "PATCH /plain?force=true",
                             "PATCH /absent"}) {
      api::Request request = api::json_request(std::string{words(line)[0]}, "", plain);
      if (request.method == "GET" || request.method == "DELETE") request.body.clear();
      request.set_target(maps + std::string{words(line)[1]});
      EXPECT_GE(ask_both(request).status, 400) << line;
    }
    for (const char* body : {"{metadata: {name: Not_A_Name}}", "{metadata: {name: a, namespace: other}}", "{}",
                             "{metadata: {name: a}, data: {'a b': c}}", "{metadata: {name: a, labels: {a: 'b c'}}}"})
      EXPECT_GE(ask_both(write_request("POST", maps, from_yaml(body), "m")).status, 400) << body;
    EXPECT_EQ(ask_both(write_request("PUT", maps + "/plain", json::object{}, "m")).status, 400);
    EXPECT_EQ(ask_both(write_request("PATCH", maps + "/plain", plain, "m", "json-patch+json")).status, 400);
    const json::value misnamed = from_yaml("{metadata: {name: other}, spec: {replicas: 1}}");
    EXPECT_EQ(ask_both(write_request("PUT", path_to("ReplicaSet", "made") + "/scale", misnamed, "m")).status, 400);
    json::value odd = plain;
    object_at(odd, "metadata")["resourceVersion"] = "1";
    EXPECT_EQ(ask_both(write_request("PUT", maps + "/plain", odd, "m")).status, 409);
    EXPECT_EQ(ask_both(write_request("PATCH", maps + "/plain", odd, "m", "apply-patch+yaml")).status, 409);
    EXPECT_EQ(ask_both(write_request("PATCH", maps + "/plain", plain, "", "apply-patch+yaml")).status, 422);
    EXPECT_EQ(ask_both(write_request("PATCH", maps + "/plain", plain, "m", "no-such-patch")).status, 415);
    for (const auto& [validation, status] : {std::pair{"Strict", 400}, {"Warn", 200}, {"Ignore", 200}}) {
      api::Request request =
          write_request("PUT", maps + "/plain", named(from_yaml("{dta: {}}"), "ConfigMap", "plain"), "m");
      request.query.emplace("fieldValidation", validation);
      EXPECT_EQ(ask_both(request).status, status);
    }
  }

  // Returns the real server's status.
  int take_random_step() {
    const auto kinds = JsonView{patterns_}.entries();
    const std::string kind{kinds[below(kinds.size())].first};
    const std::string name = below(4) == 0 ? "second" : "first";
    const std::string path = path_to(kind, name);
    const json::value object = random_object(kind, name);
    const std::string manager = below(2) == 0 ? "alice" : "bob";
    api::Request request = write_request("PATCH", path, object, manager, "apply-patch+yaml");
    switch (below(20)) {
      case 0: request = write_request("POST", path_to(kind), object, "maker"); break;
      case 1:
        request = write_request(exists(path) ? "PUT" : "POST", exists(path) ? path : path_to(kind), object, manager);
        break;
      case 2: request = write_request("PATCH", path, object, "merger", "merge-patch+json"); break;
      case 3: request = write_request("PATCH", path, object, manager, "strategic-merge-patch+json"); break;
      case 4: request = write_request("PATCH", path, random_json_patch(), "editor", "json-patch+json"); break;
      case 5: request = {"DELETE", path}; break;
      case 6: request = {.path = path_to(kind), .query = {{"labelSelector", below(2) == 0 ? "a=p" : "!b"}}}; break;
      case 7:
        request = {.path = path_to(kind), .query = {{"limit", "1"}, {"fieldSelector", "metadata.name!=applied"}}};
        break;
      case 8:
        // The real server records no owner for a scale if the count had none.
        if (kind == "Deployment" && has_owned_count(path))
          request = write_request("PATCH", path + "/scale", {{"spec", {{"replicas", ++last_scale_}}}}, "scaler",
                                  "merge-patch+json");
        break;
      case 9: request.query.emplace("dryRun", "All"); break;
      default:
        if (below(2) == 0) request.query.emplace("force", "true");
    }
    const int status = ask_both(request).status;
    if (status == 201 && !request.query.contains("dryRun")) expect_protobuf_to_read_as_json(path);
    return status;
  }

  const std::int64_t seed = parse_integer(environment_variable("PODKEEPER_SEED")).value_or(1);

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  bool exists(const std::string& path) { return must(cluster->send({.path = path})).status == 200; }

  bool has_owned_count(const std::string& path) {
    const json::value set = api::document_of(cluster->send({.path = path})).value_or({});
    return std::ranges::any_of(at_path(set, "metadata.managedFields").items(), [](JsonView entry) {
      return static_cast<bool>(entry["fieldsV1"]["f:spec"]["f:replicas"]);
    });
  }

  json::value drawn_from(JsonView pattern) {
    if (const auto choices = pattern["one"].items(); !choices.empty())
      return drawn_from(choices[below(choices.size())]);
    if (auto choices = pattern["some"].items(); !choices.empty()) {
      std::ranges::shuffle(choices, random_);
      json::array items;
      for (std::size_t count = 1 + below(choices.size()); count > 0; --count)
        items.push_back(drawn_from(choices[count - 1]));
      return items;
    }
    if (pattern.value().is_array()) {
      json::array items;
      for (const JsonView item : pattern.items()) items.push_back(drawn_from(item));
      return items;
    }
    if (!pattern.value().is_object()) return pattern.value();
    json::object object;
    for (const auto& [name, value] : pattern.entries()) {
      if (!name.ends_with('_') || below(2) == 0) object[split(name, '_').front()] = drawn_from(value);
    }
    return object;
  }

  json::value random_object(const std::string& kind, const std::string& name) {
    json::value object = drawn_from(patterns_.at(kind));
    object.as_object()["metadata"] = drawn_from(from_yaml(kMetadataPattern));
    if (manifests::traits_of(kind).has_replicas)
      object_at(object_at(object, "spec"), "template")["spec"] = drawn_from(pod_pattern_);
    return named(std::move(object), kind, name);
  }

  json::value random_json_patch() {
    return drawn_from(from_yaml(R"(
      some:
      - {op: add, path: /metadata/labels, value: {a: r}}
      - {op: remove, path: /metadata/labels/b})"));
  }

  std::mt19937_64 random_{static_cast<std::uint64_t>(seed)};
  int last_scale_ = 10;  // To a count that is no change, the real server answers by dropping some of its owners.
  json::value patterns_ = from_yaml(kKindPatterns);
  json::value pod_pattern_ = from_yaml(kPodPattern);
};

// It is one test, since most of its time goes on starting the real server.
TEST_F(Differential, TheSameRequestsGetTheSameAnswers) {
  compare_other_kinds();
  compare_bad_requests();
  compare_held_deletion();
  compare_change_of_type();
  std::map<int, int> statuses;
  for (int step = 0; step < 1000; ++step) {
    SCOPED_TRACE("step " + std::to_string(step) + " of seed " + std::to_string(seed));
    const auto* result = UnitTest::GetInstance()->current_test_info()->result();
    const int parts = result->total_part_count();
    ++statuses[take_random_step()];
    // The two may hold different objects from here on.
    if (result->total_part_count() > parts) return;
  }
  for (const int status : {200, 201, 404, 409}) EXPECT_GE(statuses[status], 5) << status;
}

}  // namespace
}  // namespace podkeeper::testing
