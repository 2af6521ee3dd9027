#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

using Ingresses = KubectlTest;

TEST_F(Ingresses, AreStoredListedAndDeleted) {
  const std::string head = "{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: edge}, spec: ";
  apply(head + "{controller: traefik.io/ingress-controller}}");
  EXPECT_THAT([&] { apply(head + "{controller: a.test/other}}"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("spec.controller: field is immutable")));
  EXPECT_THAT(
      attempt("create ingress shop --class=edge --default-backend=home:web --rule='shop.test/cart*=cart:8080,tls=key'")
          .err,
      HasSubstr("Ingress is stored, but has no effect"));

  EXPECT_EQ(field("ing/shop", ".spec.rules[0].http.paths[0]"),
            R"({"backend":{"service":{"name":"cart","port":{"number":8080}}},"path":"/cart","pathType":"Prefix"})");
  EXPECT_EQ(field("ing/shop", ".spec.tls"), R"([{"hosts":["shop.test"],"secretName":"key"}])");
  EXPECT_EQ(field("ing/shop", ".spec.defaultBackend.service.port.name"), "web");
  EXPECT_THAT(kubectl("get ing"), ContainsRegex("shop +edge +shop.test +80, 443"));
  EXPECT_THAT(node().output({"get", "ingressclasses"}), ContainsRegex("edge +traefik.io/ingress-controller"));
  kubectl("delete ing shop");
  EXPECT_EQ(kubectl("get ing -o name"), "");
}

}  // namespace
}  // namespace podkeeper::testing
