#include "manifests/yaml/yaml_writer.h"
#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

class Helm : public KubectlTest, public WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    if (!path_exists(program())) GTEST_SKIP() << "needs " << GetParam() << "; see ./dev test";
    KubectlTest::SetUp();
    if (!IsSkipped()) write_chart();
  }
  void start_cluster() override { start("a"); }

  Finished try_helm(const std::string& line) { return run(command(program().native() + " -n shop " + line)); }
  void helm(const std::string& line) {
    const Finished finished = try_helm(line);
    if (finished.code != 0) throw std::runtime_error{"helm " + line + ": " + finished.err};
  }
  std::string in_shop(const std::string& object, const std::string& path) { return field("-n shop " + object, path); }

  // With no waiting, since Helm has been told to do that.
  void expect_rolled_out(const std::string& colour) {
    EXPECT_EQ(in_shop("cm/settings", ".data.colour"), colour);
    EXPECT_EQ(in_shop("deploy/web", ".status.updatedReplicas} {.status.readyReplicas"), "2 2");
    EXPECT_EQ(in_shop("sts/db", ".status.updatedReplicas} {.status.readyReplicas"), "1 1");
    EXPECT_EQ(kubectl("-n shop exec db-0 -- printenv COLOUR"), colour + "\n");
  }

 private:
  static Path program() { return build_dir() / "clients" / GetParam(); }

  static std::string without_metadata(const std::string& manifest) {
    json::value document = from_yaml(manifest);
    document.as_object().erase("metadata");
    return manifests::to_yaml(document);
  }

  void write_chart() {
    const Path chart = node().path("chart");
    must(make_directories(chart / "templates", 0755));
    write_text(chart / "Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    write_text(chart / "values.yaml", "{colour: red, probe: 'true', extra: true}");
    const auto server = [&](const std::string& name) {
      return cluster->pod(name)
          .with("env", "[{name: COLOUR, value: '{{ .Values.colour }}'}]")
          .with("readinessProbe",
                "{exec: {command: ['{{ .Values.probe }}']}, initialDelaySeconds: 1, periodSeconds: 1}");
    };
    const std::map<std::string, std::string> templates{
        {"settings", config_map("settings", "{colour: '{{ .Values.colour }}'}")},
        {"extra", "{{ if .Values.extra }}\n" + secret("extra", "{word: sesame}") + "\n{{ end }}"},
        {"service",
         "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: None, selector: {app: web}}}"},
        {"web", server("web").in_set("Deployment", 2)},
        {"db", server("db").in_set("StatefulSet", 1, with_claim("local"))},
        {"migration",
         "metadata: {name: migration, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}\n" +
             without_metadata(
                 PodBuilder{"migration", {"test", "{{ .Values.colour }}", "!=", "black"}}.in_job("{backoffLimit: 0}"))},
        {"hook", PodBuilder{"hook", {"true"}}
                     .restart("Never")
                     .metadata("annotations", "{helm.sh/hook: 'pre-install,pre-upgrade'}")
                     .yaml()}};
    // Helm takes a file that starts with a brace for JSON.
    for (const auto& [name, text] : templates)
      write_text(chart / "templates" / (name + ".yaml"), fmt::format("# {}\n{}", name, text));
  }
};

TEST_P(Helm, InstallsUpgradesRollsBackAndUninstalls) {
  helm("install shop chart --create-namespace --wait");
  expect_rolled_out("red");
  EXPECT_EQ(in_shop("pod/hook", ".status.phase"), "Succeeded");
  EXPECT_EQ(in_shop("job/migration", ".status.succeeded"), "1");
  const std::string operations = in_shop("deploy/web --show-managed-fields", ".metadata.managedFields[*].operation");
  EXPECT_EQ(has_word(operations, "Apply"), std::string_view{GetParam()} == "helm4");

  kubectl("-n shop label deploy/web added=since");
  helm("upgrade shop chart --set colour=blue,extra=false --wait");
  expect_rolled_out("blue");
  EXPECT_EQ(in_shop("deploy/web", ".metadata.labels.added"), "since");
  EXPECT_THAT(attempt("-n shop get secret extra").err, HasSubstr("(NotFound)"));

  EXPECT_NE(try_helm("upgrade shop chart --set-string colour=green,probe=false --wait --timeout 4s").code, 0);
  helm("rollback shop 1 --wait");
  expect_rolled_out("red");
  EXPECT_EQ(in_shop("secret/extra", ".data.word"), "c2VzYW1l");
  EXPECT_THAT(try_helm("history shop").out, ContainsRegex("\n3 .*failed.*\n4 .*deployed"));

  EXPECT_THAT(try_helm("upgrade shop chart --set colour=black").err, HasSubstr("pre-upgrade hooks failed"));
  expect_rolled_out("red");

  helm("uninstall shop --wait");
  EXPECT_EQ(kubectl("-n shop get deploy,sts,svc,secrets -o name"), "");
  await("the pods to go", [&] { return kubectl("-n shop get pods -l 'app in (web,db)' -o name").empty(); });
}

INSTANTIATE_TEST_SUITE_P(, Helm, Values("helm3", "helm4"), [](const auto& helm) { return helm.param; });

}  // namespace
}  // namespace podkeeper::testing
