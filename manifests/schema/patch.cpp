#include "manifests/schema/patch.h"

#include "manifests/schema/schema.h"
#include "manifests/yaml/yaml_reader.h"

namespace podkeeper::manifests {
namespace {

// Merging takes time by the square of a list's length, and each operation may shift a whole list.
constexpr std::size_t kLongestList = 5000;

FieldRule rule_of(std::string_view type, std::string_view name) {
  const FieldRule* rule = find_rule(type, name);
  return rule == nullptr ? FieldRule{} : *rule;
}

std::string identity(JsonView item, const FieldRule& rule) {
  return (rule.merge_key.empty() ? item : item[rule.merge_key]).spelling();
}

// Sorts the items that `order` names as it lists them. Any other item stays ahead of those that it was ahead of.
json::array arranged(const json::array& merged, JsonView before, JsonView order, const FieldRule& rule) {
  const auto places = [&](JsonView list) {
    std::map<std::string, std::size_t> found;
    for (const JsonView item : list.items()) found.emplace(identity(item, rule), found.size());
    return found;
  };
  const auto wanted = places(order);
  const auto earlier = places(before);
  std::multimap<std::size_t, JsonView> named;
  std::vector<JsonView> others;
  for (const JsonView item : merged) {
    const auto place = wanted.find(identity(item, rule));
    if (place == wanted.end()) {
      others.push_back(item);
    } else {
      named.emplace(place->second, item);
    }
  }
  json::array result;
  auto other = others.begin();
  for (const auto& [place, item] : named) {
    const auto was = earlier.find(identity(item, rule));
    for (; was != earlier.end() && other != others.end(); ++other) {
      if (const auto its = earlier.find(identity(*other, rule)); its != earlier.end() && its->second > was->second)
        break;
      result.push_back(other->value());
    }
    result.push_back(item.value());
  }
  for (; other != others.end(); ++other) result.push_back(other->value());
  return result;
}

Result<json::value> merge_list(JsonView before, JsonView patch, JsonView order, const FieldRule& rule) {
  if (patch.items().size() > kLongestList) return Error{std::string{rule.name} + " has more than 5000 items"};
  json::array merged;
  // A new list is taken as it is, so that it may have the port 53 for both TCP and UDP.
  const bool is_new = !before.value().is_array() || patch.item_with("$patch", "replace");
  if (!is_new) merged = before.value().get_array();
  for (const JsonView item : patch.items()) {
    if (item["$patch"].text() == "replace" && item.entries().size() == 1) continue;
    if (!rule.merge_key.empty() && !item[rule.merge_key])
      return Error{"an item of " + std::string{rule.name} + " lacks its merge key " + std::string{rule.merge_key}};
    const auto is_same = [&, id = identity(item, rule)](JsonView old) { return identity(old, rule) == id; };
    if (item["$patch"].text() == "delete") {
      merged.erase(std::remove_if(merged.begin(), merged.end(), is_same), merged.end());
      continue;
    }
    auto* const found = is_new ? merged.end() : std::find_if(merged.begin(), merged.end(), is_same);
    json::value& place = found == merged.end() ? merged.emplace_back(nullptr) : *found;
    auto patched = strategic_patch(place, item, item_type(rule.type).value_or(rule.type));
    if (!patched) return patched;
    place = std::move(*patched);
  }
  return json::value(is_new && !order ? std::move(merged) : arranged(merged, before, order ? order : patch, rule));
}

Result<void> follow_directive(json::object& target, std::string_view key, JsonView patch, std::string_view type) {
  const std::string_view name = key.substr(key.find('/') + 1);
  json::array* list = target.contains(name) ? target[name].if_array() : nullptr;
  const auto listed = patch[key].strings();
  if (key == "$retainKeys") {
    json::object retained;
    for (const std::string& kept : listed) {
      if (target.contains(kept)) retained[kept] = target[kept];
    }
    target = std::move(retained);
  } else if (key.starts_with("$deleteFromPrimitiveList/")) {
    const auto is_listed = [&](JsonView item) { return std::ranges::count(listed, item.text()) > 0; };
    if (list != nullptr) list->erase(std::remove_if(list->begin(), list->end(), is_listed), list->end());
  } else if (key.starts_with("$setElementOrder/")) {
    if (list != nullptr && !patch[name]) *list = arranged(*list, target[name], patch[key], rule_of(type, name));
  } else if (key != "$patch" || (patch[key].text() != "replace" && patch[key].text() != "merge")) {
    return Error{"unknown patch directive " + quote(key) +
                 (key == "$patch" ? ": " + quote(patch[key].spelling()) : "")};
  }
  return {};
}

std::string unescaped(std::string_view token) {
  std::string text;
  for (std::size_t index = 0; index < token.size(); ++index)
    text += token[index] != '~' || index + 1 == token.size() ? token[index] : (token[++index] == '1' ? '/' : '~');
  return text;
}

std::size_t depth_of(JsonView value) {
  std::size_t deepest = 0;
  for (const JsonView item : value.items()) deepest = std::max(deepest, depth_of(item));
  for (const auto& [key, child] : value.entries()) deepest = std::max(deepest, depth_of(child));
  return deepest + 1;
}

Result<json::value> find_at(const json::value& root, std::string_view path) {
  boost::system::error_code error;
  const json::value* found = root.find_pointer(path, error);
  if (found == nullptr) return Error{"there is nothing at " + quote(path)};
  return *found;
}

// Takes away what is at the path, or puts `added` there, or both.
Result<void> edit_at(json::value& root, std::string_view path, bool removes, const json::value* added) {
  if (const auto found = removes ? find_at(root, path) : json::value{}; !found) return found.error();
  if (added != nullptr && std::ranges::count(path, '/') + depth_of(*added) > kDeepestNesting)
    return Error{"the result would be nested too deeply"};
  if (path.empty()) {
    root = added != nullptr ? *added : json::value{};
    return {};
  }
  boost::system::error_code error;
  json::value* parent = root.find_pointer(path.substr(0, path.rfind('/')), error);
  const std::string last = unescaped(path.substr(path.rfind('/') + 1));
  if (parent != nullptr && parent->is_object()) {
    if (added != nullptr) {
      parent->get_object()[last] = *added;
    } else {
      parent->get_object().erase(last);
    }
    return {};
  }
  json::array* list = parent != nullptr ? parent->if_array() : nullptr;
  const auto index = last == "-" && list != nullptr ? std::ssize(*list) : parse_integer(last).value_or(-1);
  if (list == nullptr || index < 0 || index > std::ssize(*list)) return Error{"there is no place " + quote(path)};
  if (removes) list->erase(list->begin() + index);
  if (added != nullptr) list->insert(list->begin() + index, *added);
  return {};
}

Result<void> operate(json::value& root, JsonView operation, std::size_t& copied) {
  const std::string_view verb = operation["op"].text();
  const std::string_view path = operation["path"].text();
  const json::value& value = operation["value"].value();
  if (!operation["path"].value().is_string()) return Error{"an operation lacks its path"};
  if ((verb == "add" || verb == "replace" || verb == "test") && !operation.value().get_object().contains("value"))
    return Error{"the operation " + std::string{verb} + " lacks its value"};
  if ((verb == "move" || verb == "copy") && !operation["from"])
    return Error{"the operation " + std::string{verb} + " lacks its from"};
  if (verb == "add" || verb == "replace") return edit_at(root, path, verb == "replace", &value);
  if (verb == "remove") return edit_at(root, path, true, nullptr);
  if (verb == "test") {
    if (find_at(root, path).value_or({}) == value) return {};
    return Error{"the test of " + quote(path) + " failed"};
  }
  if (verb != "move" && verb != "copy") return Error{"unknown operation " + quote(verb)};
  const auto source = find_at(root, operation["from"].text());
  if (!source) return source.error();
  copied += to_text(*source).size();
  if (copied > kLargestFile) return Error{"the patch copies more than 4 MiB"};
  if (auto removed = verb == "move" ? edit_at(root, operation["from"].text(), true, nullptr) : Result<void>{}; !removed)
    return removed;
  return edit_at(root, path, false, &*source);
}

}  // namespace

json::value merge_patch(json::value target, JsonView patch) {
  if (!patch.value().is_object()) return patch.value();
  json::object& object = target.is_object() ? target.get_object() : target.emplace_object();
  for (const auto& [key, value] : patch.entries()) {
    if (value) {
      object[key] = merge_patch(std::move(object[key]), value);
    } else {
      object.erase(key);
    }
  }
  return target;
}

Result<json::value> strategic_patch(json::value target, JsonView patch, std::string_view type) {
  if (!patch.value().is_object()) return patch.value();
  if (!target.is_object() || patch["$patch"].text() == "replace") target.emplace_object();
  json::object& object = target.get_object();
  for (const auto& [key, value] : patch.entries()) {
    const FieldRule rule = rule_of(type, key);
    if (key.starts_with('$')) {
      if (const auto followed = follow_directive(object, key, patch, type); !followed) return followed.error();
    } else if (!value || value["$patch"].text() == "delete") {
      object.erase(key);
    } else {
      auto patched = rule.merged && value.value().is_array()
                         ? merge_list(object[key], value, patch["$setElementOrder/" + std::string{key}], rule)
                         : strategic_patch(std::move(object[key]), value, rule.type);
      if (!patched) return patched;
      object[key] = std::move(*patched);
    }
  }
  return target;
}

Result<json::value> json_patch(json::value target, JsonView operations) {
  if (!operations.value().is_array()) return Error{"a JSON patch must be a list of operations"};
  if (operations.items().size() > kLongestList) return Error{"the patch has more than 5000 operations"};
  std::size_t copied = 0;
  for (const JsonView operation : operations.items()) {
    if (const auto done = operate(target, operation, copied); !done) return done.error();
  }
  return target;
}

}  // namespace podkeeper::manifests
