// Sends each request to podkeeper and to the real kube-apiserver, and compares the answers.
#pragma once

#include "api/kube/paths.h"
#include "api/kube/protobuf.h"
#include "tests/cluster/fixture.h"
#include "tests/support/real_etcd.h"

namespace podkeeper::testing {

// Without the nulls and the empty maps and lists, which Go writes or leaves out by the types of its own fields.
inline json::value without_empty_parts(JsonView view) {
  if (view.value().is_array()) {
    json::array items;
    for (const JsonView item : view.items()) items.push_back(without_empty_parts(item));
    return items;
  }
  if (!view.value().is_object()) return view.value();
  json::object kept;
  for (const auto& [name, child] : view.entries()) {
    json::value value = name == "fieldsV1" ? child.value() : without_empty_parts(child);
    if (!value.is_null() && value != json::object{} && value != json::array{}) kept[name] = std::move(value);
  }
  return kept;
}

// Each place where the two differ, a line each.
inline std::string differences_between(JsonView ours, JsonView real, const std::string& path = "") {
  if (ours.value() == real.value()) return "";
  std::string lines;
  if (ours.value().is_object() && real.value().is_object()) {
    std::set<std::string> names;
    for (const JsonView side : {ours, real}) {
      for (const auto& [name, value] : side.entries()) names.emplace(name);
    }
    for (const std::string& name : names)
      lines += differences_between(ours[name], real[name], (path + ".").append(name));
  } else if (ours.value().is_array() && ours.items().size() == real.items().size()) {
    for (std::size_t index = 0; index < ours.items().size(); ++index)
      lines += differences_between(ours.items()[index], real.items()[index], path + "." + std::to_string(index));
  }
  return lines.empty() ? path + ": ours " + to_text(ours.value()) + ", real " + to_text(real.value()) + "\n" : lines;
}

class TwoServers : public MachineTest {
 protected:
  struct Answers {
    int status;  // The real server's.
    json::value ours;
    json::value real;
  };

  void SetUp() override {
    if (!path_exists(build_dir() / "control-plane/kube-apiserver"))
      GTEST_SKIP() << "needs kube-apiserver 1.34; see ./dev test";
    MachineTest::SetUp();
    if (IsSkipped()) return;
    start("");
    start_real_server();
  }

  api::Response ask_real(api::Request request) {
    request.headers.emplace("Authorization", "Bearer admin");
    return must(request_at(endpoint_, request, 60s));
  }

  Answers ask_both(const api::Request& request) {
    SCOPED_TRACE(request.method + " " + request.target() + " " + std::string{request.header("content-type")} + " " +
                 request.body);
    const api::Response ours = must(cluster->send(request));
    const api::Response real = ask_real(request);
    EXPECT_EQ(ours.status, real.status) << "ours: " << ours.body << "\nreal: " << real.body;
    Answers answers{real.status, must(parse_json(ours.body)), must(parse_json(real.body))};
    if (ours.status == real.status) {
      const std::string found = differences_between(essence_of(answers.ours), essence_of(answers.real));
      EXPECT_TRUE(found.empty()) << found;
    }
    return answers;
  }

  // The real server is the encoder here: it has the same one as the clients.
  void expect_protobuf_to_read_as_json(const std::string& path) {
    const json::value plain = must(api::document_of(ask_real({.path = path})));
    const std::string bytes = ask_real({.path = path, .headers = {{"Accept", std::string{api::kProtobuf}}}}).body;
    EXPECT_EQ(differences_between(without_empty_parts(must(api::decode_protobuf(bytes))), without_empty_parts(plain)),
              "")
        << path;
  }

 private:
  void start_real_server() {
    etcd_.emplace(std::vector<std::string>{"127.0.0.1"}, Argv{}, "/dev/shm");
    const std::string in_folder = "cd " + folder_.path().native() + "; ";
    shell(in_folder + R"(openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=api -addext subjectAltName=IP:127.0.0.1 \
        -keyout key -out certificate
      echo admin,admin,1,system:masters >tokens)");
    endpoint_ = {.address = {"127.0.0.1", 16443},
                 .tls = must(api::TlsContext::for_host("127.0.0.1", must(read_file(folder_ / "certificate")), {}))};
    server_.emplace(Argv{"sh", "-c",
                         in_folder + "exec " + (build_dir() / "control-plane/kube-apiserver").native() +
                             " --etcd-servers=" + etcd_->urls() + R"( --bind-address=127.0.0.1 --secure-port=16443 \
      --advertise-address=10.0.0.9 --tls-cert-file=certificate --tls-private-key-file=key --token-auth-file=tokens \
      --service-cluster-ip-range=10.96.0.0/16 --service-account-issuer=https://kubernetes.default.svc \
      --service-account-key-file=key --service-account-signing-key-file=key --watch-cache=false \
      --disable-admission-plugins=DefaultTolerationSeconds)"});
    for (const char* path : {"/api/v1/namespaces/default", "/api/v1/namespaces/default/services/kubernetes"}) {
      const api::Request request{.path = path, .headers = {{"Authorization", "Bearer admin"}}};
      await(
          "kube-apiserver", [&] { return static_cast<bool>(api::document_of(request_at(endpoint_, request, 5s))); },
          150s);
    }
  }

  static json::value owners_in(JsonView entries) {
    json::object owners;
    for (const JsonView entry : entries.items()) {
      if (entry["manager"].text() == "podkeeper-coordinator") continue;
      owners[entry["manager"].string() + " " + entry["operation"].string() + " " + entry["subresource"].string()] =
          entry["fieldsV1"].value();
    }
    return owners;
  }

  // What is left out here is chosen by each server, or written by controllers, which the real one runs without, or is
  // in the list of differences in docs/api.md.
  static json::value essence_of(json::value answer) {
    const JsonView view = answer;
    if (view["kind"].text() == "Status") {
      if (view["status"].text() == "Success")
        return {{"kind", view["details"]["kind"].value()}, {"name", view["details"]["name"].value()}};
      if (!view["message"].text().starts_with("Apply failed")) return {{"reason", view["reason"].value()}};
      std::set<std::string> causes;
      for (const JsonView cause : view["details"]["causes"].items())
        causes.insert(cause["reason"].string() + " " + cause["field"].string() + " " + cause["message"].string());
      return {{"message", view["message"].value()}, {"causes", join(causes, "\n")}};
    }
    if (view["kind"].text().ends_with("List")) {
      json::array items;
      for (const JsonView item : view["items"].items()) items.push_back(essence_of(item.value()));
      for (json::value& item : items) {
        for (const char* field : {"kind", "apiVersion"}) item.as_object().erase(field);
      }
      return {{"kind", view["kind"].value()},
              {"items", std::move(items)},
              {"continues", !view["metadata"]["continue"].text().empty()},
              {"remaining", view["metadata"]["remainingItemCount"].value()}};
    }
    const bool has_replicas = static_cast<bool>(view["spec"]["selector"]["matchLabels"]);
    json::object& metadata = object_at(answer, "metadata");
    const json::value owners = owners_in(metadata["managedFields"]);
    metadata["managedFields"] = owners;
    for (const char* field :
         {"uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"})
      metadata.erase(field);
    if (!has_replicas) metadata.erase("generation");
    answer.as_object().erase("status");
    if (view["spec"]["clusterIP"]) {
      for (const char* field : {"clusterIP", "clusterIPs"}) object_at(answer, "spec")[field] = "chosen";
      for (json::value& port : array_at(object_at(answer, "spec"), "ports")) {
        if (port.as_object().contains("nodePort")) port.at("nodePort") = "chosen";
      }
    }
    return answer;
  }

  TempDir folder_;
  std::optional<RealEtcd> etcd_;
  std::optional<Process> server_;
  api::Endpoint endpoint_;
};

}  // namespace podkeeper::testing
