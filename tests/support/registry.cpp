#include "tests/support/registry.h"

#include <sys/socket.h>

#include <fmt/core.h>

#include "base/base64.h"
#include "base/text.h"
#include "tests/support/network_lab.h"

namespace podkeeper::testing {

ImageLayout::ImageLayout() { shell("umoci init --layout " + (folder_ / "layout").native()); }

void ImageLayout::build(const std::string& tag, const std::string& settings, const std::string& script) const {
  shell(fmt::format(R"(cd {0}; rm -rf root; mkdir -p root/{{bin,dev,etc,proc,sys}}; mkdir -m 1777 root/tmp
    cp {1}/servers/bin/busybox {1}/bin/puppet root/bin
    for name in $(root/bin/busybox --list); do test -e root/bin/$name || ln -s busybox root/bin/$name; done
    printf '%s\n' root:x:0:0::/root:/bin/sh app:x:1000:1001::/home/app:/bin/sh >root/etc/passwd
    printf '%s\n' root:x:0: app:x:1001: extra:x:50:app >root/etc/group
    echo {2} >root/tag
    (cd root; true; {3}
    )
    tar -C root -cf layer.tar .
    umoci new --image layout:{2}; umoci raw add-layer --image layout:{2} layer.tar; umoci config --image layout:{2} {4})",
                    folder_.path().native(), build_dir().native(), tag, script, settings));
}

void ImageLayout::build_nginx(const std::string& tag) const {
  build(
      tag, "--config.cmd nginx --config.cmd -g --config.cmd 'daemon off;' --config.stopsignal SIGQUIT",
      fmt::format(R"(mkdir -p usr/sbin etc/nginx run var/lib/nginx var/log/nginx; cp {}/servers/usr/sbin/nginx usr/sbin
    cp --parents -L $(ldd usr/sbin/nginx | grep -o '/[^ ]*') .
    ln -s /dev/stdout var/log/nginx/access.log
    echo 'user app; events {{}} http {{ server {{ listen 80; return 200 $hostname; }} }}' >etc/nginx/nginx.conf)",
                  build_dir().native()));
}

void ImageLayout::build_index(const std::string& tag, const Argv& members) const {
  constexpr const char* kName = "org.opencontainers.image.ref.name";
  constexpr const char* kType = "application/vnd.oci.image.index.v1+json";
  const Path layout = folder_ / "layout";
  json::value top = must(parse_json(must(read_file(layout / "index.json"))));
  json::array manifests;
  for (const JsonView entry : JsonView{top}["manifests"].items()) {
    const std::string name = entry["annotations"][kName].string();
    if (std::ranges::count(members, name) == 0) continue;
    const json::value config = must(parse_json(shell("skopeo inspect --config " + source(name))));
    manifests.emplace_back(entry.value()).as_object()["platform"] = {
        {"os", "linux"}, {"architecture", JsonView{config}["architecture"].text()}};
  }
  const std::string index = to_text({{"schemaVersion", 2}, {"mediaType", kType}, {"manifests", manifests}});
  write_text(folder_ / "index", index);
  const std::string digits = shell("sha256sum " + (folder_ / "index").native()).substr(0, 64);
  write_text(layout / "blobs/sha256" / digits, index);
  array_at(top.as_object(), "manifests")
      .push_back({{"mediaType", kType},
                  {"digest", "sha256:" + digits},
                  {"size", index.size()},
                  {"annotations", json::object{{kName, tag}}}});
  write_text(layout / "index.json", to_text(top));
}

Registry::Registry(int port, std::string login) : port_{port}, login_{std::move(login)} {
  std::string config = fmt::format(
      "version: 0.1\nlog: {{level: error}}\nstorage: {{filesystem: {{rootdirectory: {}}}}}\nhttp: {{addr: '{}'}}\n",
      (folder_ / "data").native(), address());
  if (!login_.empty()) {
    const std::string hash_it =
        R"(($user, $word) = split /:/, $ARGV[0], 2; print "$user:", crypt($word, '$2b$04$' . '.' x 22), "\n")";
    write_text(folder_ / "htpasswd", run({"perl", "-e", hash_it, login_}).out);
    config += fmt::format("auth: {{htpasswd: {{realm: test, path: {}}}}}\n", (folder_ / "htpasswd").native());
  }
  write_text(folder_ / "config.yaml", config);
  process_.emplace(Argv{build_dir() / "servers/usr/bin/docker-registry", "serve", folder_ / "config.yaml"});
  await("the registry", [&] { return static_cast<bool>(connect_to("127.0.0.1", port_, SOCK_STREAM)); });
}

std::string Registry::client_flags(const std::string& prefix) const {
  return fmt::format("--{0}tls-verify=false {1}", prefix,
                     login_.empty() ? "" : fmt::format("--{}creds '{}'", prefix, login_));
}

std::string Registry::push(const std::string& source, const std::string& name, const std::string& flags) const {
  shell(fmt::format("skopeo copy -q --all {} {} {} docker://{}/{}", client_flags("dest-"), flags, source, address(),
                    name));
  return address() + "/" + name;
}

std::string Registry::digest_of(const std::string& name) const {
  return "sha256:" +
         shell(fmt::format("skopeo inspect --raw {} docker://{} | sha256sum", client_flags(""), name)).substr(0, 64);
}

Path Registry::largest_blob() const {
  return trim(shell("ls -S $(find " + (folder_ / "data").native() + " -name data -type f) | sed -n 1p"));
}

int Registry::count_requests(const std::string& start) const {
  const std::string log = process_.value().out();
  return static_cast<int>(std::ranges::count_if(
      split(log, '\n'), [&](std::string_view line) { return line.find(start) != std::string::npos; }));
}

std::string pull_secret(const std::string& registry, const std::string& login) {
  json::object file;
  object_at(object_at(file, "auths"), registry)["auth"] = encode_base64(login);
  return "{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/dockerconfigjson, data: "
         "{.dockerconfigjson: " +
         encode_base64(to_text(file)) + "}}\n";
}

}  // namespace podkeeper::testing
