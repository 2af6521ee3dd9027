#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

using Kubectl = KubectlTest;

TEST_F(Kubectl, AppliesDiffsEditsPatchesAndDeletes) {
  const auto web = [&](const char* variables) {
    return cluster->pod("web").with("env", variables).in_set("Deployment", 3);
  };
  EXPECT_EQ(apply(web("[{name: POD, value: p}, {name: OLD, value: x}]")), "deployment.apps/web created\n");
  kubectl("wait deploy/web --for=condition=Available");
  EXPECT_EQ(kubectl("apply -f m.yaml"), "deployment.apps/web unchanged\n");
  EXPECT_THAT(words(field("pods", ".items[*].spec.nodeName")), UnorderedElementsAre("a", "b", "c"));

  write_text(node().path("m.yaml"), web("[{name: POD, value: p}, {name: NEW, value: x}]"));
  EXPECT_THAT(attempt("diff -f m.yaml").out,
              AllOf(ContainsRegex("\n- +- name: OLD"), ContainsRegex("\n\\+ +- name: NEW")));
  EXPECT_EQ(field("deploy/web", ".metadata.generation"), "1");
  kubectl("apply -f m.yaml");
  EXPECT_EQ(field("deploy/web", ".spec.template.spec.containers[0].env[*].name"), "POD NEW");

  EXPECT_EQ(
      run(command("KUBE_EDITOR='sed -i s/revisionHistoryLimit:.10/revisionHistoryLimit:\\ 4/' kubectl edit deploy/web"))
          .err,
      "");
  kubectl(R"(patch deploy/web -p '{"spec":{"minReadySeconds":1}}')");
  kubectl(R"(patch deploy/web --type=json -p '[{"op":"replace","path":"/spec/progressDeadlineSeconds","value":50}]')");
  kubectl("label deploy/web tier=front");
  kubectl("scale deploy/web --current-replicas=3 --replicas=2");
  EXPECT_EQ(field("deploy -l 'tier in (front)'",
                  "..revisionHistoryLimit} {..minReadySeconds} {..progressDeadlineSeconds} {..spec.replicas"),
            "4 1 50 2");
  kubectl("rollout status deploy/web");
  EXPECT_THAT(kubectl("get deploy -o wide"),
              ContainsRegex("NAME +READY +UP-TO-DATE .*SELECTOR\nweb +2/2 .* host +app=web"));
  EXPECT_THAT(kubectl("events --for deploy/web"), HasSubstr("from 0 to 3"));
  EXPECT_THAT(kubectl("describe deploy,rs,pods,nodes,ns,sc,pc"),
              AllOf(HasSubstr("Started container main"), HasSubstr("HolderIdentity:  b")));

  kubectl("delete -f m.yaml --cascade=foreground");
  EXPECT_EQ(kubectl("get all -o name"), "service/kubernetes\n");
}

TEST_F(Kubectl, RollsADeploymentForwardAndBack) {
  apply(cluster->pod("web").with("ports", "[{containerPort: 80}]").in_set("Deployment", 2));
  kubectl("rollout status deploy/web");
  const std::string first = kubectl("get rs -o name");
  kubectl("set image deploy/web main=127.0.0.1:1/absent");
  await("the new pod to wait", [&] { return kubectl("get pods").find("ImagePull") != std::string::npos; });
  EXPECT_THAT(cluster->journal().events_but_starts(), IsEmpty());

  kubectl("rollout undo deploy/web");
  kubectl("rollout status deploy/web");
  EXPECT_EQ(field(std::string{trim(first)}, ".spec.replicas"), "2");
  EXPECT_THAT(cluster->journal().events_but_starts(), IsEmpty());
  kubectl("rollout restart deploy/web");
  kubectl("rollout status deploy/web");
  EXPECT_THAT(kubectl("rollout history deploy/web"), ContainsRegex("\n2 .*\n3 .*\n4 "));
  await_starts(4);
}

TEST_F(Kubectl, CreatesWithProtobufAndPodsFollowWhatItCreated) {
  kubectl("create namespace shop");
  kubectl("create priorityclass high --value=100 --description=first");
  kubectl("-n shop create configmap settings --from-literal=colour=red");
  kubectl("-n shop create secret generic login --from-literal=word=sesame");
  kubectl("-n shop create deployment idle --image=host --replicas=0 --port=80 -- sleep 1");
  apply(cluster->pod("web")
            .metadata("namespace", "shop")
            .priority_class("high")
            .spec("nodeName", "c")
            .with("envFrom", "[{secretRef: {name: login}}]")
            .with("volumeMounts", "[{name: v, mountPath: /run/settings}]")
            .spec("volumes", "[{name: v, configMap: {name: settings}}]")
            .yaml());
  kubectl("-n shop wait pod/web --for=condition=Ready");
  EXPECT_EQ(kubectl("-n shop exec web -- sh -c 'echo $word; cat /run/settings/colour'"), "sesame\nred");
  EXPECT_EQ(field("-n shop pod/web", ".spec.priority"), "100");

  kubectl(R"(-n shop patch cm settings -p '{"data":{"colour":"blue"}}')");
  await("the volume to follow", [&] { return kubectl("-n shop exec web -- cat /run/settings/colour") == "blue"; });
  kubectl("delete namespace shop");
  EXPECT_EQ(cluster->journal().count("web exit"), 1);
  await("the node to forget the Secret", [&] { return must(list_directory(node("c").state() / "assigned")).empty(); });
}

TEST_F(Kubectl, FollowsLogsAndRunsCommandsOnAJoinedNode) {
  const std::string pipe = node().path("pipe");
  shell("mkfifo " + pipe);
  apply(PodBuilder{"talker", {"sh", "-c", "seq 3; cat " + pipe + "; exec sleep 100"}}.spec("nodeName", "b").yaml());
  kubectl("wait pod/talker --for=condition=Ready");
  {
    const Process follower{command("exec kubectl logs -f talker")};
    await("the first lines", [&] { return follower.out() == "1\n2\n3\n"; });
    write_text(pipe, "later\n");
    await("the next line", [&] { return follower.out().ends_with("later\n"); });
  }
  const std::string children = "/proc/" + std::to_string(node("b").agent().pid()) + "/task/*/children";
  await("the helper to end with its reader", [&] { return words(shell("cat " + children)).size() == 1; });
  EXPECT_THAT(kubectl("logs talker --tail=1 --timestamps --since=1h"), MatchesRegex("20[0-9T:.-]+Z later\n"));
  EXPECT_EQ(node().output({"logs", "talker", "--tail", "2"}), "3\nlater\n");
  EXPECT_THAT(attempt("logs talker --previous").err, HasSubstr("previous terminated container"));

  const std::string own = join(node().command({}), " ");
  for (const std::string& client : {std::string{"kubectl"}, own}) {
    const Finished failed = run(command(client + " exec talker -- sh -c 'echo out; echo err >&2; exit 7'"));
    EXPECT_THAT(failed, FieldsAre(7, "out\n", StartsWith("err\n"))) << client;
    EXPECT_EQ(run(command("seq 1000000 | " + client + " exec -i talker -- cat | cksum")).out,
              shell("seq 1000000 | cksum"))
        << client;
    EXPECT_THAT(run(command(client + " exec talker -- no-such-program")).err, HasSubstr("no-such-program")) << client;
    EXPECT_THAT(run(command("sleep 2 | script -qec \"stty rows 11 cols 77; " + client +
                            " exec -it talker -- sh -c 'until stty size | grep 11; do :; done'\" /dev/null"))
                    .out,
                HasSubstr("11 77"))
        << client;
  }

  Process follower{command("exec kubectl logs -f talker")};
  await("the lines", [&] { return follower.out().ends_with("later\n"); });
  node("b").kill_agent();
  EXPECT_EQ(follower.wait(), 1);
}

TEST_F(Kubectl, WatchesWhileNodesAreTaintedAndDrained) {
  node("b").run_pod(node("b").pod("own"));
  apply(cluster->pod("web").in_set("ReplicaSet", 3));
  await_field("rs/web", ".status.readyReplicas", "3");
  const Process watcher{command("exec kubectl get pods -w -o wide")};
  const Process own_watcher{node().command({"get", "pods", "-w"})};
  await("the watches", [&] {
    return watcher.out().find("own-b") != std::string::npos && own_watcher.out().find("own-b") != std::string::npos;
  });

  kubectl("taint node c repair=true:NoExecute");
  kubectl("cordon a");
  EXPECT_THAT(kubectl("get nodes"), ContainsRegex("a +Ready,SchedulingDisabled"));
  kubectl("uncordon a");
  kubectl("drain b");

  await_field("pods -l app=web", ".items[*].spec.nodeName", "a a a");
  EXPECT_EQ(field("pod/own-b", ".status.phase"), "Running");
  EXPECT_THAT(attempt("delete pod own-b").err, HasSubstr("it comes from the file"));
  EXPECT_EQ(kubectl("exec own-b -- echo here"), "here\n");
  for (const Process* each : {&watcher, &own_watcher})
    await("the watch to tell", [&] { return each->out().find("Terminating") != std::string::npos; });
}

TEST_F(Kubectl, DeleteDoesNotWaitForTheNextPodOfThatName) {
  apply(cluster->pod("db", {"linger=100"}).in_set("StatefulSet", 1));
  await_starts(1);
  kubectl("delete pod db-0");
  await_starts(2);

  api::Request list{.path = "/api/v1/pods",
                    .query = {{"fieldSelector", "metadata.name=db-0"}},
                    .headers = {{"Kubectl-Command", "kubectl delete"}}};
  EXPECT_THAT(must(cluster->send(list)).body, HasSubstr("db-0"));
  list.query.emplace("resourceVersion", "0");
  EXPECT_THAT(must(cluster->send(list)).body, HasSubstr(R"("items":[])"));
}

TEST_F(Kubectl, ExplainsEveryKindAndSaysWhatIsNotSupported) {
  for (const manifests::Kind& kind : manifests::all_kinds()) {
    EXPECT_THAT(kubectl("explain --recursive " + std::string{kind.plural}),
                AllOf(ContainsRegex("KIND: +" + std::string{kind.name} + "\n"), HasSubstr("metadata\t<ObjectMeta>")));
  }
  EXPECT_THAT(kubectl("explain deploy.spec.template.spec"),
              AllOf(HasSubstr("containers\t<[]Container> -required-"), HasSubstr("nodeSelector\t<map[string]string>"),
                    HasSubstr("enum: Always, Never, OnFailure\n    The default is Always.")));
  EXPECT_THAT(kubectl("explain svc.spec.ports"), HasSubstr("targetPort\t<IntOrString>"));
  EXPECT_THAT(kubectl("explain pod.spec.volumes.nfs"), HasSubstr("does not support it: the pod will not start"));
}

TEST_F(Kubectl, IsToldWhatIsWrongAndNothingChanges) {
  apply(cluster->pod("web").in_set("ReplicaSet", 0));
  const std::string before = kubectl("get rs/web -o yaml");
  write_text(node().path("stale.yaml"), before);
  for (const auto& [line, complaint] : std::vector<std::pair<std::string, std::string>>{
           {R"(patch rs/web -p '{"spec":{"replicas":-1}}')", "spec.replicas: -1 must be at least 0"},
           {"scale rs/web --replicas=10001", "between 0 and 10000"},
           {R"(patch rs/web -p '{"spec":{"replica":1}}')", R"(spec.replica: unknown field; did you mean "replicas"?)"},
           {R"(patch rs/web -p '{"metadata":{"name":"other"}}')", "must be those in the path"},
           {R"(patch rs/web --subresource=status --type=merge -p '{"status":{"conditions":[{}]}}')",
            "status.conditions[0].type: is required"},
           {"delete --raw /apis/apps/v1/namespaces/default/replicasets/", "the name is empty"},
           {"get --raw '/api/v1/pods?fieldSelector=metadata.name!x=x'", "must compare one of"},
           {"create -f m.yaml", "(AlreadyExists)"},
           {"-n nowhere create -f m.yaml", R"(namespaces "nowhere" not found)"},
           {"get pods --field-selector spec.colour=red", "must compare one of"},
           {"get --raw /api/v1/namespaces/default/pods/x/proxy", "does not serve pods/proxy"},
           {"delete node b", "it is Ready"},
           {"delete namespace default", "it is built in"}})
    EXPECT_THAT(attempt(line).err, HasSubstr(complaint)) << line;
  kubectl("delete rs/web --dry-run=server");
  kubectl("scale rs/web --replicas=3 --dry-run=server");
  EXPECT_EQ(kubectl("get rs/web -o yaml"), before);

  kubectl("label rs/web newer=true");
  EXPECT_THAT(attempt("replace -f stale.yaml").err, HasSubstr("(Conflict)"));
  write_text(node().path("m.yaml"), cluster->pod("odd").spec("schedulerName", "other").yaml());
  EXPECT_THAT(attempt("apply -f m.yaml").err, HasSubstr("Warning: spec.schedulerName: is not supported"));
}

}  // namespace
}  // namespace podkeeper::testing
