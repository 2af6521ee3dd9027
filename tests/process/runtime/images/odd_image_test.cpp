// Images that containerd takes though they bend the rules, and what a pull asks of its registry.
#include <fmt/core.h>

#include "base/base64.h"
#include "runtime/images/image.h"
#include "tests/process/image_fixture.h"
#include "tests/support/stand_in.h"

namespace podkeeper::testing {
namespace {

constexpr const char* kOciManifest = "application/vnd.oci.image.manifest.v1+json";
constexpr const char* kDockerManifest = "application/vnd.docker.distribution.manifest.v2+json";
constexpr const char* kOciIndex = "application/vnd.oci.image.index.v1+json";
constexpr const char* kOciGzip = "application/vnd.oci.image.layer.v1.tar+gzip";
constexpr const char* kDockerGzip = "application/vnd.docker.image.rootfs.diff.tar.gzip";

// Its images are put together by hand and pushed with curl, since the usual tools would correct them.
class OddImage : public ImageTest {
 protected:
  struct Recipe {
    std::string manifest_type = kOciManifest;
    std::string layer_type = kOciGzip;
    std::string compress = "gzip";
    std::string tar = "tar -c *";  // Runs among its files, and writes the layer.
    std::string listed_layer;      // Instead of the layer's real digest.
  };

  std::string here(const std::string& script) const { return shell("cd " + node->path("").native() + "; " + script); }
  std::string digest_in(const std::string& file) const { return "sha256:" + here("sha256sum " + file).substr(0, 64); }

  // Returns its descriptor. It is also kept in the OCI layout "oci".
  json::value describe(const std::string& file, const std::string& type) const {
    const std::string digest = digest_in(file);
    here(fmt::format("mkdir -p oci/blobs/sha256; cp {} oci/blobs/sha256/{}", file, digest.substr(7)));
    return {{"mediaType", type}, {"digest", digest}, {"size", file_size(node->path(file))}};
  }
  json::value push_blob(const std::string& file, const std::string& type) const {
    here(fmt::format(R"sh(place=$(curl -sf -X POST -o /dev/null -w '%header{{location}}' {}/v2/odd/blobs/uploads/)
      curl -sf -T {} "$place&digest={}")sh",
                     registry->address(), file, digest_in(file)));
    return describe(file, type);
  }
  json::value push_manifest(const std::string& tag, const json::value& manifest) const {
    const std::string type = JsonView{manifest}["mediaType"].string();
    write_text(node->path("document"), to_text(manifest));
    here(fmt::format("curl -sf -T document -H 'Content-Type: {}' {}/v2/odd/manifests/{}", type, registry->address(),
                     tag));
    return describe("document", type);
  }
  // The file /tag holds its tag.
  json::value push_image(const std::string& tag, const Recipe& recipe) const {
    here(fmt::format("rm -rf files; mkdir files; (cd files; echo {} >tag; {}) >layer.tar; {} <layer.tar >layer", tag,
                     recipe.tar, recipe.compress));
    const json::value layers(
        json::array{json::string{recipe.listed_layer.empty() ? digest_in("layer.tar") : recipe.listed_layer}});
    write_text(node->path("config"), to_text({{"os", "linux"},
                                              {"architecture", runtime::kArchitecture},
                                              {"rootfs", {{"type", "layers"}, {"diff_ids", layers}}}}));
    const char* config_type = recipe.manifest_type == kOciManifest ? "application/vnd.oci.image.config.v1+json"
                                                                   : "application/vnd.docker.container.image.v1+json";
    return push_manifest(tag, {{"schemaVersion", 2},
                               {"mediaType", recipe.manifest_type},
                               {"config", push_blob("config", config_type)},
                               {"layers", json::array(1, push_blob("layer", recipe.layer_type))}});
  }
  json::value push_index(const std::string& tag, const json::array& members) const {
    return push_manifest(tag, {{"schemaVersion", 2}, {"mediaType", kOciIndex}, {"manifests", members}});
  }
  static json::value on_platform(json::value image, std::string_view architecture, std::string_view variant) {
    image.as_object()["platform"] = {{"os", "linux"}, {"architecture", architecture}, {"variant", variant}};
    return image;
  }

  Finished pull(const std::string& tag) const {
    return node->cli({"image", "pull", registry->address() + "/odd:" + tag});
  }
  // The folder with the files of the image whose /tag is this.
  std::string unpacked(const std::string& tag) const {
    return Path{trim(here("grep -lx " + tag + " state/images/*/rootfs/tag || true"))}.parent_path();
  }
  void expect_pulled(const std::string& tag, const Recipe& recipe) const {
    push_image(tag, recipe);
    EXPECT_EQ(pull(tag).err, "") << tag;
    EXPECT_EQ(here("diff -r files " + unpacked(tag) + " 2>&1 || true"), "") << tag;
  }
};

TEST_F(OddImage, DockersLayerTypesAndOcisMayBeMixed) {
  expect_pulled("docker-in-oci", {.layer_type = kDockerGzip});
  expect_pulled("oci-in-docker", {.manifest_type = kDockerManifest});
  expect_pulled("zstd-in-docker", {kDockerManifest, "application/vnd.oci.image.layer.v1.tar+zstd", "zstd"});
}

TEST_F(OddImage, ALayersCompressionIsWhatItsBytesSay) {
  expect_pulled("plain", {.compress = "cat"});
  expect_pulled("docker-plain", {kDockerManifest, kDockerGzip, "cat"});
  expect_pulled("gzip", {.layer_type = "application/vnd.oci.image.layer.v1.tar"});
  expect_pulled("not-zstd", {.layer_type = "application/vnd.oci.image.layer.v1.tar+zstd"});
  expect_pulled("zstd", {.compress = "zstd"});
  expect_pulled("xz", {.compress = "xz"});
}

TEST_F(OddImage, ALayerMayHaveAGlobalHeaderAndSparseFiles) {
  // More regions than a header and one more block have room for, under a name that needs an entry of its own.
  const std::string holes = fmt::format(
      "for n in $(seq 30); do echo $n | dd of={} bs=64K seek=$n status=none; done; truncate -s 3M *x; ln -s tag way; ",
      std::string(120, 'x'));
  expect_pulled("global", {.tar = "tar -c --format pax --pax-option comment=commit *"});
  expect_pulled("gnu-sparse", {.tar = holes + "echo after >z; tar -cS --format gnu *"});
  expect_pulled("pax-sparse", {.tar = holes + "tar -cS --format pax --pax-option comment=commit *"});
}

TEST_F(OddImage, ALayerThatIsRewrittenIsStillChecked) {
  const std::string tar = "seq 9999 >z; tar -c --format pax --pax-option comment=commit *";
  push_image("swapped", {.tar = tar, .listed_layer = "sha256:" + std::string(64, 'a')});
  push_image("cut", {.tar = tar + " >../whole; head -c 9000 ../whole"});
  push_image("flipped", {.manifest_type = kDockerManifest, .compress = "cat", .tar = "seq 99999 >z; tar -c *"});
  shell("printf x | dd bs=1 seek=9000 conv=notrunc of=" + registry->largest_blob().native());

  EXPECT_THAT(pull("swapped").err, HasSubstr("its layers are not those that its configuration lists"));
  EXPECT_THAT(pull("cut").err, HasSubstr("a damaged tar file"));
  EXPECT_THAT(pull("flipped").err, HasSubstr("corrupted blob"));
  EXPECT_EQ(stored(), "");
}

TEST_F(OddImage, TheHostsSignaturePolicyHoldsForAMixedManifestToo) {
  push_image("mixed", {.manifest_type = kDockerManifest});
  const StandIn policy{"/etc/containers/policy.json", R"({"default": [{"type": "reject"}]})"};
  EXPECT_THAT(pull("mixed").err, HasSubstr("rejected by policy"));
}

TEST_F(OddImage, AnIndexMayHoldIndexesAndNameTheBaseVariant) {
  const json::value newer = on_platform(push_image("newer", {}), runtime::kArchitecture, "v99");
  const json::value base = on_platform(push_image("base", {}), runtime::kArchitecture, runtime::kBaseVariant);
  const json::value unfit = push_index("unfit", json::array(1, newer));
  push_index("variants", {newer, base});
  push_index("nested", {unfit, push_index("inner", json::array(1, push_image("deep", {})))});
  const json::value archived =
      push_index("outer", {unfit, push_index("inner", json::array(1, push_image("archived", {})))});
  write_text(node->path("oci/index.json"), to_text({{"schemaVersion", 2}, {"manifests", json::array(1, archived)}}));
  here("tar -C oci -cf oci.tar .");

  EXPECT_THAT(pull("unfit").err, HasSubstr(fmt::format("it is for \"linux/{}/v99\"", runtime::kArchitecture)));
  EXPECT_EQ(pull("variants").err + pull("nested").err, "");
  EXPECT_EQ(node->cli({"image", "import", node->path("oci.tar"), "--name", "archived"}).err, "");
  EXPECT_EQ(here("sort state/images/*/rootfs/tag"), "archived\nbase\ndeep\n");
}

// nginx stands in front of the registry. Like Docker Hub, it wants a token; it gives one for the login "me:word".
class RegistryQuota : public ImageTest {
 protected:
  void prepare_for_agent() override {
    ImageTest::prepare_for_agent();
    node->configure("insecureRegistries: ['127.0.0.1:5000', '127.0.0.1:8443']\n");
  }
  void run_front() const {
    run_nginx(fmt::format(R"(
      location = /token {{
        if ($http_authorization != "Basic {}") {{ return 401; }}
        return 200 '{{"token": "pass"}}';
      }}
      location /v2/ {{
        add_header WWW-Authenticate 'Bearer realm="https://127.0.0.1:8443/token",service="front"' always;
        if ($http_authorization != "Bearer pass") {{ return 401; }}
        if (-f {}) {{ return 429; }}
        proxy_pass http://127.0.0.1:5000;
      }})",
                          encode_base64("me:word"), node->path("limited").native()));
  }
  int pulls() const { return registry->count_requests("GET /v2/app/manifests/"); }
};

TEST_F(RegistryQuota, AskingWhetherATagHasMovedIsNoPull) {
  const std::string image = publish("latest");
  node->run_pod(pod_of(image, "first"));
  const int first = pulls();
  node->run_pod(pod_of(image, "second"));
  node->output({"image", "pull", image + "@" + registry->digest_of(image)});

  // The one more is digest_of()'s own.
  EXPECT_EQ(pulls(), first + 1);
  layout->build("moved");
  node->run_pod(pod_of(registry->push(layout->source("moved"), "app:latest"), "third"));
  EXPECT_EQ(inside("third", "cat /tag"), "moved\n");
}

TEST_F(RegistryQuota, NorIsItBehindATokenAndALoginThatIsRefusedIsPassedOver) {
  publish("latest");
  run_front();
  std::string stale = pull_secret("127.0.0.1:8443/app", "me:stale");
  declare("stale", stale.replace(stale.find("login"), 5, "stale"));
  declare("login", pull_secret("127.0.0.1:8443", "me:word"));
  const auto pod = [](const std::string& name) {
    return pod_of("127.0.0.1:8443/app", name).spec("imagePullSecrets", "[{name: stale}, {name: login}]");
  };
  node->run_pod(pod("first"));
  const int first = pulls();
  node->run_pod(pod("second"));
  shell("skopeo login --tls-verify=false -u me -p word --authfile /run/containers/0/auth.json 127.0.0.1:8443");
  node->output({"image", "pull", "127.0.0.1:8443/app"});
  EXPECT_EQ(pulls(), first);

  write_text(node->path("limited"), "");
  EXPECT_THAT(node->cli({"image", "pull", "127.0.0.1:8443/app"}).err, HasSubstr("has answered 429 Too Many Requests"));
}

TEST_F(RegistryQuota, AMirrorThatRefusesIsPassedOverAndTheRegistryBehindTheMirrorsIsLeftAlone) {
  publish("latest");
  run_front();
  const Registry origin{5001};
  node->configure("insecureRegistries: ['127.0.0.1:5001']\n");
  const StandIn mirrors{"/etc/containers/registries.conf", R"([[registry]]
    location = "127.0.0.1:5001"
    mirror = [{location = "127.0.0.1:8443"}, {location = "127.0.0.1:5000"}])"};

  for (int count = 0; count < 2; ++count) node->output({"image", "pull", "127.0.0.1:5001/app"});

  EXPECT_THAT(must(read_file(node->path("seen.log"))), HasSubstr("/token"));
  EXPECT_EQ(origin.count_requests("/v2/app/"), 0);
}

}  // namespace
}  // namespace podkeeper::testing
