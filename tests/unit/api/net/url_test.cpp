#include "api/net/url.h"

#include <random>

#include <gmock/gmock.h>

#include "api/http/http.h"
#include "api/net/etcd_settings.h"

namespace podkeeper::testing {
namespace {

TEST(Url, ATargetMayHaveWhatClientsLeaveUnescaped) {
  api::Request request;
  request.set_target("//a+b%20[c]/100%?q=x+[0]|%2B%zz=é&flag&q=#2");
  EXPECT_EQ(request.path, "//a+b [c]/100%");
  EXPECT_EQ(request.query, (api::Headers{{"q", "x [0]|+%zz=é"}, {"q", "#2"}, {"flag", ""}}));
  EXPECT_EQ(api::escape_target("/a b/é|[%41%?x=\"{}\"#end"), "/a%20b/%C3%A9|[%41%?x=\"{}\"");
}

TEST(Url, IsTakenApart) {
  const api::Url url = api::parse_url("HTTPS://[::1]:8443/a[0]?b=c d#e").value();
  EXPECT_EQ(url.scheme + " " + url.host + " " + url.target, "https ::1 /a%5B0%5D?b=c%20d");
  EXPECT_EQ(url.port, 8443);
  EXPECT_EQ(api::parse_url("next?to=http://[::1]/").value().host, "");

  api::EtcdSettings etcd;
  EXPECT_TRUE(etcd.add_member("https://[::1]/") && etcd.add_member("http://a:1"));
  EXPECT_EQ(etcd.members.at(0).authority() + " " + etcd.members.at(1).authority(), "[::1]:2379 a:1");
  for (const char* bad : {"a:1", "http://", "http://a:", "http://a:70000", "http://a/b", "http://u@a", "http://a,b"})
    EXPECT_FALSE(etcd.add_member(bad)) << bad;
}

TEST(Url, AnyTargetSurvivesBeingWrittenAndReadAgain) {
  const std::vector<std::string> parts{"/", "//", "?", "&", "=", "%",    "+",    "4", "a",
                                       "[", "]",  ":", "@", "#", "\xff", {'\0'}, "-"};
  std::mt19937 random{1};
  for (int trial = 0; trial < 20000; ++trial) {
    std::string target;
    while (random() % 10 != 0) target += parts[random() % parts.size()];
    api::parse_url(target);
    api::Request first;
    first.set_target(target);
    api::Request second;
    second.set_target(first.target());
    ASSERT_EQ(std::tie(first.path, first.query), std::tie(second.path, second.query)) << target;
  }
}

}  // namespace
}  // namespace podkeeper::testing
