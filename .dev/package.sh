# shellcheck shell=bash disable=SC2154
# Part of ./dev: builds the packages, of this commit and of earlier releases.

# ARCH: prints the folder of a copy of Debian 12's libraries for that processor.
debian12_sysroot() {
  local link packages=(libc6-dev libstdc++-12-dev "${libraries[@]}" "${debian12_boost[@]}")
  local folder
  folder=$cache/sysroot-$1-$(sha256sum <<<"${packages[*]}" | cut -c 1-12)
  if [[ ! -e $folder ]]; then
    echo "Fetching Debian 12's libraries for $1" >&2
    mkdir -p "$cache"
    rm -rf "$folder.new"
    mkdir "$folder.new"
    as_root mmdebstrap --quiet --variant=extract --skip=check/qemu --arch="$1" --include="${packages[*]}" bookworm - |
      tar -x -C "$folder.new" --no-same-owner --exclude=./dev
    # An absolute link would lead to this machine's own library.
    while read -r link; do
      ln -sfnr "$folder.new$(readlink "$link")" "$link"
    done < <(find "$folder.new" -lname '/*')
    mv "$folder.new" "$folder"
  fi
  echo "$folder"
}

# ARCH TARGET...: builds in build/ARCH as Debian 12 on that processor would.
build_for_debian12() {
  local arch=$1 processor sysroot compiler=g++-12
  shift
  processor=$([[ $arch == arm64 ]] && echo aarch64 || echo x86_64)
  [[ $processor == "$(uname -m)" ]] || compiler+=-${processor/_/-}-linux-gnu
  install_packages "${build_tools[@]}" "$compiler" mmdebstrap
  sysroot=$(shopt -s inherit_errexit && debian12_sysroot "$arch")
  if ! grep -qsxF "CMAKE_SYSROOT:PATH=$sysroot" "build/$arch/CMakeCache.txt" || [[ ! -f build/$arch/build.ninja ]]; then
    cmake -S . -B "build/$arch" -G Ninja --fresh --log-level=WARNING --toolchain "$PWD/.dev/debian12.cmake" \
      -DCMAKE_SYSROOT:PATH="$sysroot" -DCMAKE_SYSTEM_PROCESSOR="$processor"
  fi
  cmake --build "build/$arch" --parallel "$(nproc)" --target "$@"
}

# FOLDER OUTPUT [OPTION...]: runs CPack on the build in FOLDER.
pack() {
  local folder=$1 output=$2
  shift 2
  rm -f "$output"/podkeeper[-_]*.{deb,rpm,tar.gz}
  (umask 022 && cpack --config "$folder/CPackConfig.cmake" -B "$(realpath "$output")" "$@" >"$folder/cpack.log") || {
    cat "$folder/cpack.log" >&2
    return 1
  }
}

# [--arch ARCH]. Whatever this machine is, the programs are built against Debian 12's libraries: a later glibc or
# libstdc++ would make them need its own version.
package() {
  local native arch output=build
  native=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  case $* in
  '') arch=$native ;;
  --arch[\ =]amd64 | --arch[\ =]arm64) arch=${*: -1} arch=${arch#*=} ;;
  *)
    echo "Usage: ./dev package [--arch amd64|arm64]" >&2
    return 2
    ;;
  esac
  [[ $arch == "$native" ]] || output=build/$arch
  is_debian || ask_for_packages "${build_tools[@]}" "${packaging_packages[@]}" g++-12 mmdebstrap
  install_packages "${packaging_packages[@]}"
  if [[ $host == debian12 && $arch == "$native" ]]; then
    build podkeeper
    pack build build
  else
    build_for_debian12 "$arch" podkeeper
    pack "build/$arch" "$output"
  fi
  ls "$output"/podkeeper[-_]*.{deb,rpm,tar.gz}
}

# Links each earlier release's sources at build/releases/NAME, with its programs in build/bin there. A copy without a
# release's commit skips the tests that need it.
build_releases() {
  local release commit folder lock
  [[ -e .git ]] || return 0
  install_packages git
  if [[ $(git rev-parse --is-shallow-repository) == true ]]; then git fetch --quiet --unshallow; fi
  mkdir -p build/releases
  for release in tests/releases/*; do
    commit=$(<"$release/commit")
    git cat-file -e "$commit" 2>/dev/null || continue
    folder=$cache/releases-$host/$commit
    mkdir -p "$folder"
    # Another clone may be building it.
    exec {lock}<"$folder"
    flock "$lock"
    if [[ ! -x $folder/build/bin/podkeeper ]]; then
      git archive "$commit" | tar -x -C "$folder"
      # Unoptimised, it builds sooner. And a release cannot be mended for the warnings of a later compiler.
      cmake -S "$folder" -B "$folder/build" -G Ninja --log-level=WARNING -DBUILD_TESTING=OFF -DCMAKE_BUILD_TYPE=None \
        -DCMAKE_CXX_FLAGS='-w -pipe --param=ggc-min-heapsize=524288' -DCMAKE_PROJECT_INCLUDE="$PWD/.dev/release.cmake"
      cmake --build "$folder/build" --parallel "$(nproc)" --target podkeeper
    fi
    exec {lock}<&-
    rm -rf "build/releases/${release##*/}"
    ln -s "$folder" "build/releases/${release##*/}"
  done
}

# Makes each earlier release's .deb, beside its programs. It needs the libraries of the system that built it, and only the
# Debian 12 guest has those.
package_releases() {
  local folder
  [[ $host == debian12 ]] || return 0
  build_releases
  install_packages dpkg-dev
  for folder in build/releases/*/build; do
    if [[ -d $folder ]] && ! compgen -G "$folder/podkeeper_*.deb" >/dev/null; then pack "$folder" "$folder"; fi
  done
}
