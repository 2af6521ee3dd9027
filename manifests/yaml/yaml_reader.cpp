#include "manifests/yaml/yaml_reader.h"

#include <cmath>
#include <map>
#include <sstream>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "manifests/yaml/secrecy.h"
#include "manifests/yaml/yaml_scalar.h"
#include "manifests/yaml/yaml_text.h"

namespace podkeeper::manifests {
namespace {

constexpr std::size_t kCostOfValue = 32;
constexpr std::size_t kMostDuplicateWarnings = 20;

// yaml-cpp's only way to stop early is an exception.
[[noreturn]] void refuse(int line, const std::string& message) {
  YAML::Mark mark;
  mark.line = line - 1;
  throw YAML::ParserException{mark, message};
}

struct Part {
  json::value value;
  int line = 0;
  std::vector<SourceMap> children;
  std::size_t cost = kCostOfValue;
  int height = 0;
  bool is_merge_key = false;
};

// yaml-cpp decodes the escapes \_ and \N to one byte each, where UTF-8 needs two.
std::string with_repaired_escapes(std::string_view text) {
  return repair_utf8(text, [](char byte) { return std::string{'\xc2', byte}; });
}

class DocumentBuilder final : public YAML::EventHandler {
 public:
  DocumentBuilder(bool input_is_utf8, Diagnostics& diagnostics)
      : input_is_utf8_{input_is_utf8}, diagnostics_{diagnostics} {}

  std::vector<Document> take_documents() { return std::move(documents_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // A stray comma is never consumed, and would start empty documents without end.
    if (std::exchange(document_start_, mark.pos) == mark.pos) refuse(mark.line + 1, "unexpected character");
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({.line = mark.line + 1}, anchor); }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const int line = mark.line + 1;
    if (!input_is_utf8_ && !is_valid_utf8(text)) refuse(line, "this text is not UTF-8; save the file as UTF-8");
    if (tag.ends_with(":binary")) refuse(line, "!!binary is not supported; write the text itself");
    const bool plain = tag == "?" || tag.ends_with(":int") || tag.ends_with(":float") || tag.ends_with(":bool") ||
                       tag.ends_with(":null");
    Part part{.line = line, .cost = kCostOfValue + text.size(), .is_merge_key = plain && text == "<<"};
    part.value = plain ? resolve_plain_scalar(text) : json::string{with_repaired_escapes(text)};
    if (part.value.is_double() && std::isinf(part.value.get_double())) refuse(line, text + " is not a usable number");
    add(std::move(part), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const int line = mark.line + 1;
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse(line, "this alias is inside its own anchor");
    alias_cost_ += found->second.cost;
    if (alias_cost_ > kLargestAliasExpansion) refuse(line, "aliases expand to more than the limit of 4 MiB");
    if (std::ssize(open_) + found->second.height > kDeepestNesting) refuse(line, nesting_limit_message());
    Part copy = found->second;
    copy.line = line;
    add(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor).emplace_array();
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor).emplace_object();
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Part part;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::optional<Part> key;
    std::map<std::string, int> written_keys;  // With their lines. A key that came by a merge may be overridden.
  };

  json::value& open(const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (std::ssize(open_) >= kDeepestNesting) refuse(mark.line + 1, nesting_limit_message());
    open_.push_back({.part = {.line = mark.line + 1}, .anchor = anchor});
    return open_.back().part.value;
  }

  void close() {
    Collection closed = std::move(open_.back());
    open_.pop_back();
    add(std::move(closed.part), closed.anchor);
  }

  void add(Part part, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = {.value = part.value, .cost = part.cost, .height = part.height};
    if (open_.empty()) {
      if (!part.value.is_null())
        documents_.push_back({std::move(part.value), {"", part.line, std::move(part.children)}});
      return;
    }
    Collection& parent = open_.back();
    parent.part.cost += part.cost;
    parent.part.height = std::max(parent.part.height, part.height + 1);
    if (parent.part.value.is_array()) {
      parent.part.value.get_array().push_back(std::move(part.value));
      parent.part.children.push_back({"", part.line, std::move(part.children)});
    } else if (!parent.key) {
      parent.key = std::move(part);
    } else {
      const Part key = std::move(*parent.key);
      parent.key.reset();
      key.is_merge_key ? merge(parent, key.line, part.value) : set(parent, key, std::move(part));
    }
  }

  void set(Collection& map, const Part& key, Part value) {
    if (key.value.is_structured() || key.value.is_null())
      refuse(key.line, "a key must be text; put a value that starts with { or [ in quotes");
    const std::string name = key.value.is_string() ? JsonView{key.value}.string() : to_text(key.value);
    if (const int earlier = std::exchange(map.written_keys[name], key.line); earlier != 0) {
      // One with no value may be a value itself.
      const bool is_safe = !value.value.is_null() && !has_join_token(name);
      const std::string both = (is_safe ? quote(key_without_value(name)) : "a key") + " is given twice, on lines " +
                               std::to_string(earlier) + " and " + std::to_string(key.line);
      if (open_.size() == 1 && name == "kind") refuse(key.line, both + "; put a line of --- between two objects");
      if (diagnostics_.size() < kMostDuplicateWarnings)
        diagnostics_.push_back({Severity::kWarning, key.line, "", both + "; the last one counts"});
    }
    map.part.value.get_object().insert_or_assign(name, std::move(value.value));
    map.part.children.push_back({name, key.line, std::move(value.children)});
  }

  static void merge(Collection& map, int line, JsonView from) {
    std::vector<JsonView> sources = from.value().is_array() ? from.items() : std::vector{from};
    // Within one merge the first source wins.
    std::ranges::reverse(sources);
    for (const JsonView source : sources) {
      if (!source.value().is_object()) refuse(line, "<< merges a map, or a list of maps");
      for (const auto& [name, value] : source.entries()) {
        map.part.value.get_object().insert_or_assign(name, value.value());
        map.part.children.push_back({std::string{name}, line, {}});
      }
    }
  }

  bool input_is_utf8_;
  Diagnostics& diagnostics_;
  std::vector<Document> documents_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Part> anchors_;
  std::size_t alias_cost_ = 0;
  int document_start_ = -1;
};

Diagnostic explain(const YAML::Exception& error, std::string_view text) {
  const auto lines = split(text, '\n');
  // The last two are our end marker and what follows it.
  const int line = std::clamp(error.mark.line + 1, 1, std::max(static_cast<int>(lines.size()) - 2, 1));
  for (int near = line; near >= std::max(line - 1, 1); --near) {
    const std::string_view content = lines[near - 1];
    if (content.find('\t') < content.find_first_not_of(" \t") && !trim(content).empty() &&
        !trim(text).starts_with('{')) {
      return {.line = near, .message = "a tab indents this line, and YAML allows only spaces"};
    }
    // Both come with text that was copied from a web page.
    if (content.starts_with("```")) return {.line = near, .message = "this is a Markdown fence; remove the line"};
    if (content.find("\u00a0") != std::string_view::npos)
      return {.line = near, .message = "this line has a no-break space (U+00A0); use an ordinary one"};
  }
  namespace messages = YAML::ErrorMsg;
  // After a colon, yaml-cpp quotes the input.
  std::string message = error.msg.substr(0, error.msg.find(": "));
  if (message == messages::DOC_IN_SCALAR || message == messages::EOF_IN_SCALAR) {
    message = "a quote that was opened on this line or above is never closed";
  } else if (message == messages::MAP_VALUE) {
    message = "unexpected ':'; check this line's indentation, or put the value in quotes";
  } else if (message == messages::END_OF_MAP || message == messages::END_OF_SEQ) {
    message = "this line does not continue what is above it; check its indentation";
  } else if (message == messages::END_OF_MAP_FLOW || message == messages::END_OF_SEQ_FLOW) {
    message = "a { or [ that was opened on this line or above lacks a comma or is never closed";
  }
  return {.line = line, .message = std::move(message)};
}

}  // namespace

std::vector<Document> read_yaml(std::string_view bytes, Diagnostics& diagnostics) {
  const auto text = prepare_yaml_text(bytes, diagnostics);
  if (!text) return {};
  DocumentBuilder builder{is_valid_utf8(*text), diagnostics};
  try {
    std::istringstream stream{*text};
    YAML::Parser parser{stream};
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    diagnostics.push_back(explain(error, *text));
  }
  return builder.take_documents();
}

}  // namespace podkeeper::manifests
