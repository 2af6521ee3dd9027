#include "tests/cluster/coordinator/auth/team.h"

namespace podkeeper::testing {
namespace {

class AuditLog : public TeamTest {
 protected:
  std::string text(const char* file = "audit.log") {
    return read_file(node().state() / "coordinator/audit" / file).value_or("");
  }
  void await_text(const std::string& part) {
    await(part, [&] { return text().find(part) != std::string::npos; });
  }
  std::vector<json::value> events_of(const std::string& user) {
    std::vector<json::value> events;
    const std::string all = text();
    for (const std::string_view line : split(trim(all), '\n')) {
      if (json::value event = must(parse_json(line)); at_path(event, "user.username").text() == user)
        events.push_back(std::move(event));
    }
    return events;
  }
  // Each is like "create secrets default key 201".
  std::vector<std::string> deeds_of(const std::string& user) {
    std::vector<std::string> deeds;
    for (const json::value& event : events_of(user)) {
      std::string deed;
      for (const std::string_view path : words("verb objectRef.resource objectRef.subresource objectRef.namespace "
                                               "objectRef.name responseStatus.code"))
        deed += at_path(event, std::string{path}).spelling() + " ";
      deeds.push_back(join(words(deed), " "));
    }
    return deeds;
  }
};

TEST_F(AuditLog, SaysWhoChangedWhatRanWhatOrWasRefusedAndNothingOfASecret) {
  open_namespace();
  run_pod(sleeper("web"));
  issue("ada", "edit");
  for (const char* line : {"create secret generic key --from-literal word=sesame", "get secret key -o yaml",
                           R"(patch secret key -p '{"data": {"word": "not base64: sesame"}}')",
                           "exec web -- echo 'two\nlines'", "get nodes", "delete secret key"})
    as("ada", line);
  write_text(node().manifests() / "key.yaml", secret("filed", "{word: sesame}"));
  await_text("filed");
  EXPECT_EQ(status_at(stranger_at(), {.path = "/api/v1/secrets"}), 401);
  await_text("system:anonymous");

  EXPECT_THAT(deeds_of("ada"),
              ElementsAre("create secrets default key 201", StartsWith("patch secrets default key 4"),
                          "get pods exec default web 101", "list nodes 403", "delete secrets default key 200"));
  EXPECT_THAT(deeds_of("root"),
              IsSupersetOf({StartsWith("create credentials "), StartsWith("create secrets default filed")}));
  EXPECT_THAT(deeds_of("system:anonymous"), ElementsAre("list secrets 401"));
  const json::value exec = events_of("ada").at(2);
  EXPECT_THAT(at_path(exec, "requestURI").string(), HasSubstr("command=echo&command=two%0Alines"));
  EXPECT_EQ(at_path(exec, "apiVersion").text(), "audit.k8s.io/v1");
  EXPECT_EQ(at_path(exec, "sourceIPs.0").text(), "127.0.0.1");
  EXPECT_THAT(at_path(events_of("ada").at(3), "responseStatus.message").string(), HasSubstr("cannot list"));
  EXPECT_THAT(text(), Not(AnyOf(HasSubstr("sesame"), HasSubstr("c2VzYW1l"))));
}

class SmallAuditLog : public AuditLog {
 protected:
  void start_cluster() override { start("", "auditLogMaxSize: 256Ki"); }
};

TEST_F(SmallAuditLog, KeepsTheLatestWholeLinesWithinItsSize) {
  for (int number = 0; number < 1000; ++number)
    must(cluster->send({.method = "DELETE", .path = kConfigMaps + ("/m" + std::to_string(number))}));
  await_text("m999");

  EXPECT_THAT(text().size() + text("audit.log.1").size(), AllOf(Gt(128U << 10U), Le(256U << 10U)));
  EXPECT_EQ(deeds_of("root").back(), "delete configmaps default m999 404");
  EXPECT_THAT(text("audit.log.1"), AllOf(StartsWith("{"), EndsWith("}\n")));
  EXPECT_THAT(must(list_directory(node().state() / "coordinator/audit")), SizeIs(2));
}

TEST_F(AuditLog, AFloodOfRefusalsPushesNothingElseOut) {
  for (int number = 0; number < 1200; ++number) status_at(stranger_at(), {.path = "/" + std::string(4000, 'x')});
  const api::Endpoint viewer = endpoint_of(issue("ada", "view"));
  for (const char* path :
       {"/apis/authorization.k8s.io/v1/selfsubjectaccessreviews/x", "/api/v1/namespaces/default/pods/x/log"})
    EXPECT_GE(status_at(viewer, {.method = "POST", .path = path}), 404);
  node().output({"credentials", "revoke", "ada"});
  EXPECT_EQ(status_at(viewer, {.path = kConfigMaps}), 401);
  kubectl("create configmap last");
  await_text(R"("name":"last")");

  EXPECT_THAT(events_of("system:anonymous").size(), AllOf(Ge(1000U), Lt(1030U)));
  EXPECT_THAT(deeds_of("ada"), ElementsAre("list configmaps default 401"));
  EXPECT_LT(text().size(), 2U << 20U);
}

}  // namespace
}  // namespace podkeeper::testing
