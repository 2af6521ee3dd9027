#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

class Listing : public KubectlTest {
 protected:
  void start_cluster() override { start("a"); }

  void make(const std::string& names) {
    for (const std::string_view name : words(names)) {
      const json::value metadata{{"name", name}, {"labels", {{"ours", "yes"}}}};
      must(api::document_of(cluster->send(api::json_request("POST", kConfigMaps, {{"metadata", metadata}}))));
    }
  }
  api::Response ask(const std::string& query, const std::string& accept = api::kJson) {
    api::Request request{.headers = {{"Accept", accept}}};
    request.set_target(kConfigMaps + ("?labelSelector=ours&" + query));
    return must(cluster->send(request));
  }
  json::value list(const std::string& query) { return must(api::document_of(ask(query))); }
  static std::string names_in(JsonView page) {
    std::vector<std::string> names;
    for (const JsonView item : page["items"].items()) names.push_back(item["metadata"]["name"].string());
    return join(names, " ");
  }
  // The events of a watch that lasts a second: "ADDED a".
  std::vector<std::string> watch(const std::string& query) {
    const std::string body = ask("watch=True&timeoutSeconds=1&" + query).body;
    std::vector<std::string> events;
    for (const std::string_view line : split(trim(body), '\n')) {
      const json::value event = parse_json(line).value_or({});
      const JsonView metadata = at_path(event, "object.metadata");
      events.push_back(at_path(event, "type").string() + " " + metadata["name"].string() +
                       metadata["annotations"]["k8s.io/initial-events-end"].string());
    }
    return events;
  }
};

TEST_F(Listing, EveryPageShowsTheRevisionOfTheFirst) {
  make("a b c d e");
  const json::value first = list("limit=2");
  const std::string version = at_path(first, "metadata.resourceVersion").string();
  const std::string token = at_path(first, "metadata.continue").string();
  EXPECT_EQ(names_in(first), "a b");
  make("bb");
  kubectl("delete cm c");

  const json::value second = list("limit=2&continue=" + token);
  EXPECT_EQ(names_in(second), "c d");
  EXPECT_EQ(at_path(second, "metadata.resourceVersion").text(), version);
  const json::value last = list("limit=2&continue=" + at_path(second, "metadata.continue").string());
  EXPECT_EQ(names_in(last), "e");
  EXPECT_FALSE(at_path(last, "metadata.continue"));
  EXPECT_EQ(kubectl("get cm -l ours --chunk-size=2 --no-headers | cut -d' ' -f1 | xargs"), "a b bb d e\n");
  EXPECT_EQ(kubectl("get events --chunk-size=1 -o name"), kubectl("get events --chunk-size=0 -o name"));
  EXPECT_EQ(ask("continue=" + token + "&resourceVersion=" + version).status, 400);
  EXPECT_EQ(ask("continue=" + token + "x").status, 400);

  cluster->kill_coordinator();
  cluster->start_coordinator();
  EXPECT_EQ(ask("limit=2&continue=" + token).status, 410);
}

TEST_F(Listing, ShowsAnExactRevisionOrALaterOne) {
  make("a b");
  const std::string version = "resourceVersion=" + at_path(list(""), "metadata.resourceVersion").string();
  make("c");
  kubectl("label cm a ours-");
  kubectl("delete cm b");
  EXPECT_EQ(names_in(list(version + "&resourceVersionMatch=Exact")), "a b");
  EXPECT_EQ(names_in(list(version + "&resourceVersionMatch=NotOlderThan")), "c");
  const api::Response future = ask(version + "000");
  EXPECT_EQ(future.status, 504);
  EXPECT_THAT(future.body, HasSubstr("ResourceVersionTooLarge"));
}

TEST_F(Listing, AWatchMarksTheEndOfItsInitialEvents) {
  make("a");
  const std::string version = "resourceVersion=" + at_path(list(""), "metadata.resourceVersion").string();
  make("b");
  const std::string streamed = "resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&sendInitialEvents=";
  EXPECT_THAT(watch(streamed + "true&" + version), ElementsAre("ADDED a", "ADDED b", "BOOKMARK true", "BOOKMARK "));
  EXPECT_THAT(watch(streamed + "false&" + version), ElementsAre("ADDED b", "BOOKMARK "));
  EXPECT_THAT(watch(streamed + "0"), ElementsAre("BOOKMARK "));
  EXPECT_THAT(watch(""), ElementsAre("ADDED a", "ADDED b"));
}

TEST_F(Listing, GivesOnlyMetadataToAClientThatAsksForThat) {
  kubectl("create cm a --from-literal=key=value");
  kubectl("label cm a ours=yes");
  const std::string as = ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,";
  const json::value page = must(
      api::document_of(ask("", "application/vnd.kubernetes.protobuf" + as + "application/json" + as + api::kJson)));
  EXPECT_EQ(at_path(page, "kind").text(), "PartialObjectMetadataList");
  EXPECT_EQ(at_path(page, "items.0.kind").text(), "PartialObjectMetadata");
  EXPECT_EQ(names_in(page), "a");
  EXPECT_FALSE(at_path(page, "items.0.data"));
}

TEST_F(Listing, DeletesNoMoreThanWasAskedFor) {
  make("a b");
  for (const char* query : {"limit=1", "dryRun=all", "labelselector=x", "fieldSelector=metadata.nam=a"})
    attempt(std::string{"delete --raw '"} + kConfigMaps + "?" + query + "'");
  EXPECT_EQ(names_in(list("")), "a b");
  kubectl(std::string{"delete --raw '"} + kConfigMaps + "?fieldSelector=metadata.name=a'");
  EXPECT_EQ(names_in(list("")), "b");
}

}  // namespace
}  // namespace podkeeper::testing
