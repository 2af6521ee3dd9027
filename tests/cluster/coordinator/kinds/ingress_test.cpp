#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

using Ingresses = KubectlTest;

TEST_F(Ingresses, AreStoredListedAndDeleted) {
  const std::string head = "{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: edge}, spec: ";
  apply(head + "{controller: traefik.io/ingress-controller}}");
  EXPECT_THAT([&] { apply(head + "{controller: a.test/other}}"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("spec.controller: field is immutable")));
  kubectl("create ingress shop --class=edge --default-backend=home:web --rule='shop.test/cart*=cart:8080,tls=key'");

  EXPECT_EQ(field("ing/shop", ".spec.rules[0].http.paths[0]"),
            R"({"backend":{"service":{"name":"cart","port":{"number":8080}}},"path":"/cart","pathType":"Prefix"})");
  EXPECT_EQ(field("ing/shop", ".spec.tls"), R"([{"hosts":["shop.test"],"secretName":"key"}])");
  EXPECT_EQ(field("ing/shop", ".spec.defaultBackend.service.port.name"), "web");
  EXPECT_THAT(kubectl("get ing"), ContainsRegex("shop +edge +shop.test +80, 443"));
  EXPECT_THAT(node().output({"get", "ingressclasses"}), ContainsRegex("edge +traefik.io/ingress-controller"));
  kubectl("delete ing shop");
  EXPECT_EQ(kubectl("get ing -o name"), "");
}

TEST_F(Ingresses, GetTheDefaultClassOrSayThatNothingServesThem) {
  kubectl("create ingress early --default-backend=home:web");
  await("the event", [&] { return kubectl("describe ing/early").find("traefik.yaml") != std::string::npos; });
  apply(R"({apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: a.test/edge},
            metadata: {name: edge, annotations: {ingressclass.kubernetes.io/is-default-class: 'true'}}})");
  kubectl("create ingress late --default-backend=home:web");
  EXPECT_EQ(field("ing", ".items[*].spec.ingressClassName"), "edge");
}

}  // namespace
}  // namespace podkeeper::testing
