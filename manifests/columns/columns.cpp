#include "manifests/columns/columns.h"

#include <fmt/core.h>

#include "base/text.h"
#include "manifests/values/selector.h"

namespace podkeeper::manifests {

std::string or_none(const std::string& text) { return text.empty() ? "<none>" : text; }

std::string count_of(JsonView number) { return std::to_string(number.integer().value_or(0)); }

std::string field_of_each(JsonView list, std::string_view field) {
  std::vector<std::string> texts;
  for (const JsonView item : list.items()) texts.push_back(item[field].spelling());
  return join(texts, ",");
}

std::string access_modes(JsonView modes) {
  std::vector<std::string> initials;
  for (std::string mode : modes.strings()) {
    std::erase_if(mode, [](char letter) { return std::islower(static_cast<unsigned char>(letter)) != 0; });
    std::ranges::replace(mode, 'M', 'X');
    initials.push_back(std::move(mode));
  }
  return join(initials, ",");
}

std::string age_of(JsonView time, WallTime now) { return format_age(now - parse_rfc3339(time.text()).value_or(now)); }

std::vector<std::string> endpoint_places(JsonView object) {
  std::vector<std::string> all;
  for (const JsonView endpoint : object["endpoints"].items()) all.push_back(join(endpoint["addresses"].strings(), ","));
  for (const JsonView subset : object["subsets"].items()) {
    for (const JsonView address : subset["addresses"].items()) {
      if (subset["ports"].items().empty()) all.push_back(address["ip"].string());
      for (const JsonView port : subset["ports"].items())
        all.push_back(fmt::format("{}:{}", address["ip"].text(), count_of(port["port"])));
    }
  }
  return all;
}

Column Row::age() const { return {"Age", age_of(object["metadata"]["creationTimestamp"], now)}; }

Column Row::phase() const {
  return {"Status", object["metadata"]["deletionTimestamp"] ? "Terminating" : status["phase"].string()};
}

Column Row::of_containers(std::string_view title, std::string_view field) const {
  return {title, field_of_each(spec["template"]["spec"]["containers"], field), true};
}

Column Row::selector() const { return {"Selector", Selector::of(spec["selector"]).text(), true}; }

Column Row::endpoints() const {
  constexpr std::size_t kShown = 3;
  std::vector<std::string> all = endpoint_places(object);
  const std::string more = all.size() > kShown ? fmt::format(" + {} more...", all.size() - kShown) : "";
  all.resize(std::min(all.size(), kShown));
  return {"Endpoints", or_none(join(all, ",") + more)};
}

Columns name_and_age(const Row& row) { return {row.name(), row.age()}; }

}  // namespace podkeeper::manifests
