#include "manifests/schema/schema.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

void check_access_modes(const Field& modes) {
  modes.require();
  for (const Field& mode : modes.items()) {
    if (mode.text() == "ReadWriteOncePod" && modes.JsonView::items().size() > 1)
      mode.error("cannot be given with another mode");
  }
}

void check_size(const Field& size) {
  size.require();
  if (size.text() == "0" || size.text().starts_with('-')) size.error("must be more than zero");
}

}  // namespace

void validate_claim_spec(const Field& spec) {
  spec.require();
  check_access_modes(spec["accessModes"]);
  check_size(spec["resources"]["requests"]["storage"]);
  check_label_selector(spec["selector"]);
  check_name(spec["storageClassName"], dns_subdomain_fault);
}

void validate_claim(const Field& claim) { validate_claim_spec(claim["spec"]); }

void validate_persistent_volume(const Field& volume) {
  const Field spec = volume["spec"];
  spec.require();
  check_access_modes(spec["accessModes"]);
  check_size(spec["capacity"]["storage"]);
  for (const Field& amount : spec["capacity"].children()) {
    if (amount.key() != "storage") amount.error("unknown resource; a volume's capacity is its storage");
  }
  check_name(spec["storageClassName"], dns_subdomain_fault);

  std::vector<std::string_view> sources;
  for (const FieldRule& rule : kubernetes_schema().at("PersistentVolumeSpec")) {
    if (rule.type.ends_with("Source")) sources.push_back(rule.name);
  }
  check_exactly_one(spec, sources);
  for (const char* source : {"hostPath", "local"}) check_name(spec[source]["path"], host_path_fault);
  if (spec["hostPath"]["path"].text() == "/" && spec["persistentVolumeReclaimPolicy"].text() == "Recycle") {
    spec["persistentVolumeReclaimPolicy"].error("cannot be Recycle for the host's root");
  }
  if (spec["nfs"] && !spec["nfs"]["path"].text().starts_with('/'))
    spec["nfs"]["path"].error("must be an absolute path");
  if (spec["local"] || spec["nodeAffinity"]) spec["nodeAffinity"]["required"].require();
  check_node_selector(spec["nodeAffinity"]["required"]);
}

void validate_storage_class(const Field& storage_class) {
  const Field provisioner = storage_class["provisioner"];
  provisioner.check(provisioner.text(), qualified_name_fault(lower_case(provisioner.text())));
  check_choice(storage_class["reclaimPolicy"], {"Delete", "Retain"});
}

}  // namespace podkeeper::manifests
