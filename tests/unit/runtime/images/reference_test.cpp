#include "runtime/images/reference.h"

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;
using runtime::ImageReference;

TEST(ImageName, WhatIsLeftOutIsFilledIn) {
  const std::string digest = "@sha256:" + std::string(64, 'a');
  for (const auto& [written, full] :
       std::map<std::string, std::string>{{"nginx", "docker.io/library/nginx:latest"},
                                          {"nginx:5000", "docker.io/library/nginx:5000"},
                                          {"index.docker.io/nginx:1.2-A_b", "docker.io/library/nginx:1.2-A_b"},
                                          {"some/one", "docker.io/some/one:latest"},
                                          {"localhost/a", "localhost/a:latest"},
                                          {"host:5000/a/b__c:1" + digest, "host:5000/a/b__c" + digest}})
    EXPECT_EQ(must(ImageReference::parse(written)).text(), full);
}

TEST(ImageName, NoneCanPassForAFlagOrAPath) {
  for (const std::string& text :
       Argv{"", "-x", "--x.y/z", "Nginx", "a b", "a//b", "../a", "a/../b", "/a", "a/", "a:", "a:-b", "a@sha256:ab",
            "docker://a", "h:0/a", "h:x/a", "a\n", std::string(256, 'a')})
    EXPECT_FALSE(ImageReference::parse(text)) << text;
}

}  // namespace
}  // namespace podkeeper::testing
