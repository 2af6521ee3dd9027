// What the packages hold, and what they need of a system. No guest is booted.
#include <cstring>
#include <map>

#include "base/text.h"
#include "tests/guest/fixture.h"

namespace podkeeper::testing {
namespace {

// All that the programs may need at run time, with the package that the .deb must depend on for it.
const std::map<std::string, std::string> kSharedLibraries{{"ld-linux-aarch64.so.1", "libc6 (>= 2.34)"},
                                                          {"ld-linux-x86-64.so.2", "libc6 (>= 2.34)"},
                                                          {"libc.so.6", "libc6 (>= 2.34)"},
                                                          {"libm.so.6", "libc6 (>= 2.34)"},
                                                          {"libgcc_s.so.1", "libgcc-s1"},
                                                          {"libsystemd.so.0", "libsystemd0 (>= 249)"},
                                                          {"libcrypto.so.3", "libssl3 (>= 3.0.0)"},
                                                          {"libssl.so.3", "libssl3 (>= 3.0.0)"},
                                                          {"libsqlite3.so.0", "libsqlite3-0"},
                                                          {"libmnl.so.0", "libmnl0"}};

// The latest of each family of symbol versions that both RHEL 9 and Ubuntu 22.04 have.
const std::map<std::string, std::string> kLatestVersions{
    {"GLIBC", "2.34"}, {"GCC", "11.0"}, {"LIBSYSTEMD", "249"}, {"OPENSSL", "3.0.0"}, {"LIBMNL", "1.2"}};

bool is_everywhere(const std::string& symbol_version) {
  const auto cut = symbol_version.rfind('_');
  const auto latest = kLatestVersions.find(symbol_version.substr(0, cut));
  return latest != kLatestVersions.end() && ::strverscmp(symbol_version.c_str() + cut + 1, latest->second.c_str()) <= 0;
}

TEST(SymbolVersions, AreComparedAsNumbers) {
  for (const char* version : {"GLIBC_2.4", "GLIBC_2.34", "GCC_7.0.0"}) EXPECT_TRUE(is_everywhere(version)) << version;
  for (const char* version : {"GLIBC_2.36", "GLIBC_ABI_DT_RELR", "GLIBC_PRIVATE", "GLIBCXX_3.4.30", "OPENSSL_3.2.0"})
    EXPECT_FALSE(is_everywhere(version)) << version;
}

// The parameter is the folder of the packages, below the build's.
class PackageContents : public ::testing::TestWithParam<std::string> {
 protected:
  PackageContents() {
    inside(R"(mkdir rpm tarball; dpkg-deb -x $packages/podkeeper_*.deb deb
      rpm2archive - <$(echo $packages/podkeeper-*.rpm) | tar -xz -C rpm
      tar -xf $packages/podkeeper-*.tar.gz -C tarball --strip-components=1)");
  }

  // Returns the lines that the script prints, where the packages are unpacked.
  std::vector<std::string> inside(const std::string& script) const {
    const std::string text =
        shell("cd " + folder_.path().native() + "; packages=" + (build_dir() / GetParam()).native() + "; " + script);
    std::vector<std::string> lines;
    for (const std::string_view line : split(text, '\n')) {
      if (!line.empty()) lines.emplace_back(line);
    }
    return lines;
  }

 private:
  TempDir folder_;
};

TEST_P(PackageContents, TheProgramsNeedOnlyWhatEveryDistributionHas) {
  const std::string depends = inside("dpkg-deb -f $packages/podkeeper_*.deb Depends").at(0);
  const std::string programs = " deb/usr/bin/* deb/usr/libexec/podkeeper/* | ";
  const auto libraries = inside("readelf -Wd" + programs + R"(sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | sort -u)");
  const auto versions = inside("readelf -WV" + programs + R"(sed -n 's/.* Name: \([^ ]*\) .*/\1/p' | sort -u)");

  ASSERT_THAT(libraries, ::testing::Contains("libsqlite3.so.0"));
  ASSERT_THAT(versions, ::testing::Contains("GLIBC_2.34"));
  for (const std::string& library : libraries) {
    ASSERT_TRUE(kSharedLibraries.contains(library)) << library;
    EXPECT_THAT(depends, HasSubstr(kSharedLibraries.at(library)));
  }
  for (const std::string& version : versions) EXPECT_TRUE(is_everywhere(version)) << version;
}

TEST_P(PackageContents, TheRpmRequiresThoseLibrariesAndNoOther) {
  auto required = inside("rpm -qpR $packages/podkeeper-*.rpm | sed 's/(.*//' | sort -u");
  ASSERT_THAT(required, ::testing::Contains("libsqlite3.so.0"));
  std::erase_if(required, [](const std::string& name) { return kSharedLibraries.contains(name); });
  EXPECT_THAT(required, ::testing::UnorderedElementsAre("/bin/sh", "config", "nftables", "rpmlib", "rtld", "systemd"));
}

TEST_P(PackageContents, AllThreeHoldTheSameProgramsAndTheirNotices) {
  for (const std::string prefix : {"deb/usr", "rpm/usr", "tarball/usr/local"}) {
    SCOPED_TRACE(prefix);
    inside("for folder in bin libexec; do diff -r deb/usr/$folder " + prefix + "/$folder; done");
    inside("cd " + prefix + "/share; gzip -t man/man1/podkeeper.1.gz; ls bash-completion/*/podkeeper zsh/*/_podkeeper");
    EXPECT_THAT(inside("cd " + prefix + "/share/doc/podkeeper/notices; grep -lis copyright * | LC_ALL=C sort -f"),
                ElementsAre("Abseil", "Boost", "CLI11", "fmt", "GCC", "glibc", "ldns", "protozero", "README", "spdlog",
                            "utfcpp", "yaml-cpp", "zlib"));
    inside("grep -q 'LESSER GENERAL PUBLIC' " + prefix + "/share/doc/podkeeper/notices/common-licenses/LGPL-2.1");
  }
}

INSTANTIATE_TEST_SUITE_P(Native, PackageContents, ::testing::Values("."), [](const auto&) { return "here"; });
INSTANTIATE_TEST_SUITE_P(Arm, PackageContents, ::testing::Values("arm64"), [](const auto&) { return "arm64"; });

}  // namespace
}  // namespace podkeeper::testing
