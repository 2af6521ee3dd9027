// Stand-ins for the public images that the addon and the stack name: the same programs, from Debian and conda-forge.
#pragma once

#include <fmt/core.h>

#include "tests/support/real_cluster.h"
#include "tests/support/registry.h"

namespace podkeeper::testing {

class StockImages {
 public:
  // The agents must not have started yet.
  explicit StockImages(RealCluster& cluster) : cluster_{cluster} {}

  // It trusts only this authority.
  void add_traefik(const Path& authority = "/dev/null") {
    add("traefik:v3.7", "--config.entrypoint traefik",
        fmt::format(R"(cp -L {}/clients/traefik bin; add_libraries /bin/true
          mkdir -p etc/ssl/certs; cp {} etc/ssl/certs/ca-certificates.crt)",
                    build_dir().native(), authority.native()));
    add("curlimages/curl:8.16.0", "", "cp /usr/bin/curl bin; add_libraries bin/curl");
  }

  void add_postgres() {
    const Path postgres = std::filesystem::canonical(build_dir() / "clients/postgres").parent_path().parent_path();
    add("postgres:18", "--config.env PATH=/pg/bin:/bin --config.stopsignal SIGINT",
        fmt::format(R"(mkdir pg; to=$PWD; (cd {0}
          programs=$(echo bin/{{postgres,initdb,psql,pg_amcheck,pg_dump,pg_isready,pgbench}} lib/{{amcheck,plpgsql,dict_snowball}}.so)
          cp --parents -rL $programs share/{{*.{{sample,sql,bki,txt}},extension,timezonesets,tsearch_data,zoneinfo/UTC}} $to/pg
          ldd $programs | grep -o ' /[^ ]*' | sort -u | while read -r library; do
            case $library in {0}/*) cp -L $library $to/pg/lib ;; esac
          done)
          mkdir -p .$(dirname {0}); ln -s /pg .{0}
          add_libraries pg/bin/* pg/lib/*.so; echo postgres:x:999:999::/tmp:/bin/sh >>etc/passwd)",
                    postgres.native()));
  }

  void add_servers() {
    add_postgres();
    add("nginx:1.28", "--config.cmd nginx --config.cmd -g --config.cmd 'daemon off;' --config.stopsignal SIGQUIT",
        R"(mkdir -p etc/nginx run var/{lib,log}/nginx; cp $servers/usr/sbin/nginx bin; add_libraries bin/nginx
          ln -s /dev/stdout var/log/nginx/access.log
          echo 'user app; events {} http { server { listen 80; root /usr/share/nginx/html; } }' >etc/nginx/nginx.conf)");
    add("rsyslog/rsyslog-minimal", "",
        R"(cp $servers/usr/sbin/rsyslogd bin; add_libraries bin/rsyslogd
          to=$PWD; (cd $servers; cp --parents -r usr/lib/*/rsyslog $to))");
  }

  // Gives the other nodes what the first has, without unpacking it again.
  void share_with(const Argv& nodes) {
    for (const std::string& name : nodes) {
      shell(fmt::format("mkdir -p -m 700 {1}; cp -al {0}/images {1}", cluster_.first().state().native(),
                        cluster_[name].state().native()));
    }
  }

 private:
  void add(const std::string& name, const std::string& settings, const std::string& script) {
    const std::string preamble = "servers=" + (build_dir() / "servers").native() + R"(
      add_libraries() { cp --parents -L $(ldd "$@" | grep -oP '\s\K/(lib|usr)\S*' | sort -u) .; }
      )";
    const ImageLayout layout;
    layout.build("image", settings, preamble + script);
    const TempDir folder;
    const std::string archive = folder / "image.tar";
    shell("skopeo copy -q " + layout.source("image") + " oci-archive:" + archive);
    cluster_.first().output({"image", "import", archive, "--name", name});
  }

  RealCluster& cluster_;
};

}  // namespace podkeeper::testing
