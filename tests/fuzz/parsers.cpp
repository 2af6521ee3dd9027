#include "tests/fuzz/parsers.h"

#include <stdexcept>

#include "agent/directory/catalog.h"
#include "agent/pod/pod.h"
#include "api/kube/protobuf.h"
#include "api/node/network.h"
#include "base/json_fields.h"
#include "base/os/state_file.h"
#include "manifests/schema/patch.h"
#include "manifests/values/quantity.h"
#include "manifests/values/selector.h"
#include "manifests/yaml/yaml_reader.h"
#include "manifests/yaml/yaml_writer.h"
#include "runtime/protocol/shim_protocol.h"
#include "runtime/protocol/wire.h"
#include "shutdown/report.h"
#include "tests/fuzz/api_parsers.h"
#include "tests/fuzz/stream_parsers.h"

namespace podkeeper::testing {
namespace {

void promise(bool is_kept, const char* what) {
  if (!is_kept) throw std::logic_error{what};
}

void check_manifests(std::string_view bytes) {
  const manifests::ManifestFile file = manifests::parse_manifests(bytes);
  promise(file.objects.empty() || !has_errors(file.diagnostics), "a file counts whole or not at all");
  for (const manifests::Object& object : file.objects) {
    promise(manifests::renormalize(object.document) == object.document, "the normal form stays as it is");
    manifests::Diagnostics diagnostics;
    const auto documents = manifests::read_yaml(manifests::to_yaml(object.document), diagnostics);
    promise(documents.size() == 1 && documents[0].value == object.document, "written YAML reads back the same");
  }
}

void check_quantity(std::string_view bytes) {
  const auto quantity = manifests::Quantity::parse(bytes);
  if (!quantity) return;
  promise(manifests::Quantity::parse(quantity->canonical()) == quantity, "the canonical form has the same value");
  promise(quantity->negative() || quantity->millis() >= quantity->units(), "thousandths are no fewer than units");
}

void check_selector(std::string_view bytes) {
  const auto selector = manifests::Selector::parse(bytes);
  if (!selector) return;
  const auto again = manifests::Selector::parse(selector->text());
  const json::value labels{{"app", "web"}, {"a", ""}};
  promise(again && again->text() == selector->text() && again->matches(labels) == selector->matches(labels),
          "a selector's text means the same");
}

// A document on the first line, and a patch after it.
void check_patches(std::string_view bytes) {
  const std::string_view first = bytes.substr(0, bytes.find('\n'));
  const auto target = parse_json(first);
  const auto patch = parse_json(bytes.substr(first.size()));
  if (!target || !patch) return;
  const json::value merged = manifests::merge_patch(*target, *patch);
  promise(manifests::merge_patch(merged, *patch) == merged, "a merge patch may be repeated");
  for (const auto& result :
       {manifests::strategic_patch(*target, *patch, "Pod"), manifests::json_patch(*target, *patch)}) {
    if (result && result->is_object()) manifests::check_object(*result, *manifests::find_kind("Pod"));
  }
}

void check_protobuf(std::string_view bytes) {
  const auto object = api::decode_protobuf(bytes);
  if (!object) return;
  promise(object->is_object(), "a body is an object");
  if (const manifests::Kind* kind = manifests::find_kind(JsonView{*object}["kind"].text()))
    manifests::check_object(*object, *kind);
}

template <class Message>
void check_message(std::string_view bytes) {
  Message read;
  if (!runtime::from_wire(bytes, read)) return;
  const std::string sent = runtime::to_wire(read);
  Message again;
  promise(runtime::from_wire(sent, again) && runtime::to_wire(again) == sent, "a message reads back the same");
}

void check_shim_protocol(std::string_view bytes) {
  check_message<runtime::ShimRequest>(bytes);
  check_message<runtime::ShimReport>(bytes);
  check_message<runtime::ExecResult>(bytes);
}

template <class Record>
void check_record(JsonView stored) {
  const std::string text = state_file_text(to_json(from_json<Record>(stored)));
  const auto again = parse_state_file(text, "record");
  promise(again && state_file_text(to_json(from_json<Record>(*again))) == text, "a record reads back the same");
}

void check_state_file(std::string_view bytes) {
  const auto stored = parse_state_file(bytes, "file");
  if (!stored) return;
  check_record<agent::PodRecord>(*stored);
  check_record<agent::FileRecord>(*stored);
  check_record<api::NetworkUpdate>(*stored);
  check_record<shutdown::Report>(*stored);
  if (const JsonView document = JsonView{*stored}["manifest"]["document"]; document.value().is_object())
    manifests::renormalize(document.value());
}

}  // namespace

const std::map<std::string_view, ParserCheck>& parser_checks() {
  static const std::map<std::string_view, ParserCheck> checks{{"manifests", check_manifests},
                                                              {"quantities", check_quantity},
                                                              {"selectors", check_selector},
                                                              {"patches", check_patches},
                                                              {"protobuf", check_protobuf},
                                                              {"shim", check_shim_protocol},
                                                              {"state", check_state_file},
                                                              {"spdy", check_spdy},
                                                              {"websocket", check_websocket},
                                                              {"usage", check_usage},
                                                              {"fields", check_fields},
                                                              {"account_tokens", check_account_tokens},
                                                              {"applies", check_applies},
                                                              {"continue_tokens", check_continue_tokens},
                                                              {"field_selectors", check_field_selectors}};
  return checks;
}

}  // namespace podkeeper::testing
