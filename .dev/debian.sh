# shellcheck shell=bash disable=SC2034
# Part of ./dev: the Debian packages that its commands need, and how it gets them.

# Such as debian12, or ubuntu24.04.
# shellcheck disable=SC1091
host=$(. /etc/os-release && echo "$ID${VERSION_ID:-}")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/podkeeper

build_tools=(g++ cmake ninja-build ccache mold pkg-config)
libraries=(libabsl-dev libcli11-dev libfmt-dev libspdlog-dev libssl-dev libsystemd-dev libyaml-cpp-dev libldns-dev libmnl-dev
  libprotozero-dev libsqlite3-dev libutfcpp-dev zlib1g-dev libgmock-dev libgtest-dev)
# Debian 12's default Boost is too old.
debian12_boost=(libboost1.81-dev libboost-filesystem1.81-dev libboost-json1.81-dev libboost-url1.81-dev)
packaging_packages=(file rpm)
live_packages=(bind9-dnsutils crun curl dbus-bin dbus-daemon dnsmasq-base e2fsprogs git iproute2 iptables libatomic1
  libestr0 libfastjson4 libjemalloc2 liblua5.3-0 liblua5.4-0 liblzf1 libopentracing-c-wrapper0 nftables openssl procps restic rsync skopeo sqlite3 tcpdump tmux tzdata umoci vim wireguard-go wireguard-tools
  xfsprogs xz-utils zsh zstd)
server_packages=(busybox-static docker-registry etcd-server haproxy nginx nginx-common pebble redis-server redis-tools rsyslog)
guest_packages=(cpio e2fsprogs kmod mmdebstrap qemu-system-x86 xz-utils)
lint_packages=(clang-format-19 clang-tidy-19 git jq shellcheck)
if [[ $host == debian12 ]]; then
  libraries_here=("${libraries[@]}" "${debian12_boost[@]}")
  server_packages+=(prometheus)
else
  libraries_here=("${libraries[@]}" "${debian12_boost[@]/1.81/}")
  server_packages+=(promtool)
fi

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# PACKAGE...: elsewhere than on Debian, the user installs them, and says so.
ask_for_packages() {
  [[ -z ${PODKEEPER_HAVE_PACKAGES:-} ]] || return 0
  fold -s -w 100 >&2 <<END
./dev installs packages only on Debian 12 and 13, and this is $host. It needs these, as Debian 13 names them:

$(printf '%s\n' "$@" | sort -u | xargs)

Install what your distribution has in their place, with GCC 12 and Boost 1.81 or later, and with the static archives of \
Abseil, Boost, yaml-cpp, ldns, zlib, glibc and libstdc++. Then run the command again with PODKEEPER_HAVE_PACKAGES=1 set.
END
  exit 1
}

is_debian() { [[ $host == debian1[23] ]]; }

install_packages() {
  local package missing=()
  if ! is_debian; then
    ask_for_packages "$@"
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# The tests need a server's program, and not the service that its package would start on this machine.
unpack_packages() {
  local package folder=$cache/servers-$host
  mkdir -p "$folder/usr/bin"
  # Debian 13 has in /usr/bin what Debian 12 has in /bin.
  ln -sfn usr/bin "$folder/bin"
  for package in "$@"; do
    [[ ! -e $folder/$package.done ]] || continue
    as_root apt-get update -qq
    (cd "$folder" && apt-get download -qq -o APT::Sandbox::User=root "$package")
    dpkg-deb --fsys-tarfile "$folder/$package"_*.deb | tar -x -C "$folder" --keep-directory-symlink
    rm "$folder/$package"_*.deb
    touch "$folder/$package.done"
  done
  ln -sfn "$folder" build/servers
}

install_servers() {
  install_packages "${live_packages[@]}"
  unpack_packages "${server_packages[@]}"
}
