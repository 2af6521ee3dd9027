#include "cli/commands/get_objects.h"

#include <set>

#include "cli/commands/removals.h"
#include "cli/output/terminal.h"
#include "manifests/yaml/yaml_writer.h"

namespace podkeeper::cli {
namespace {

// As kubectl does. They are longer than the rest of the object.
void hide_managed_fields(json::value& object) { object_at(object, "metadata").erase("managedFields"); }

class ObjectPrinter {
 public:
  ObjectPrinter(const Arguments& arguments, bool names_kinds)
      : arguments_{arguments}, names_kinds_{names_kinds}, needs_header_{!arguments.no_headers} {}

  void add(JsonView object) {
    const auto key = manifests::ObjectKey::of(object);
    if (arguments_.output == "name") return print(title_of(key) + "\n");
    if (arguments_.output == "json" || arguments_.output == "yaml") return print_document(object.value(), arguments_);
    auto columns = key.traits().columns({object, wall_now()});
    if (names_kinds_ && columns.front().name == "Name") columns.front().text = title_of(key);
    if (arguments_.all_namespaces && !key.ns.empty()) columns.insert(columns.begin(), {"Namespace", key.ns});
    std::vector<Cell> header;
    std::vector<Cell> row;
    for (const manifests::Column& column : columns) {
      if (column.is_wide && arguments_.output != "wide") continue;
      header.emplace_back(upper_case(column.name), Colour::kBold);
      row.emplace_back(column.text);
    }
    if (std::exchange(needs_header_, false)) table_.add(std::move(header));
    table_.add(std::move(row));
  }

  std::string take() { return table_.take(); }

 private:
  const Arguments& arguments_;
  bool names_kinds_;
  bool needs_header_;
  Table table_;
};

}  // namespace

void print_document(const json::value& document, const Arguments& arguments) {
  print(arguments.output == "json" ? to_pretty_text(document)
                                   : (arguments.watch ? "---\n" : "") + manifests::to_yaml(document));
}

bool has_headed_table(const Arguments& arguments) {
  return (arguments.output.empty() || arguments.output == "wide") && !arguments.no_headers;
}

void print_section(const std::string& section, bool with_table) {
  if (!section.empty()) with_table ? print("\n" + section) : print_error(section);
}

void print_none_found(const manifests::Kind& kind, const Arguments& arguments) {
  const bool in_namespace = kind.namespaced && !arguments.all_namespaces;
  print_error("No " + std::string{kind.plural} + " found" +
              (in_namespace ? " in namespace " + printable(arguments.ns) : "") + ".\n");
}

Outcome get_objects(const Arguments& arguments, const Selection& selection, json::array* list_items,
                    bool is_one_of_several) {
  CoordinatorClient coordinator{arguments.state};
  auto objects = coordinator.fetch(selection, arguments);
  if (!objects) return objects.error();
  ObjectPrinter printer{arguments, is_one_of_several};
  std::set<std::string> printed_versions;
  for (json::value& object : *objects) {
    hide_managed_fields(object);
    list_items != nullptr ? list_items->push_back(object) : printer.add(object);
    printed_versions.insert(JsonView{object}["metadata"]["resourceVersion"].string());
  }
  if (const std::string table = printer.take(); !table.empty()) print((is_one_of_several ? "\n" : "") + table);
  if (objects->empty() && list_items == nullptr && !arguments.watch && !is_one_of_several)
    print_none_found(*selection.kind, arguments);
  if (!objects->empty())
    print_section(removal_notes(local_node_status(arguments.state), selection, arguments), has_headed_table(arguments));
  if (!arguments.watch || !flush_output()) return 0;

  const auto ended = coordinator.watch_until(list_request(*selection.kind, arguments), [&](JsonView event) {
    const JsonView metadata = event["object"]["metadata"];
    const bool is_wanted = selection.names.empty() || std::ranges::count(selection.names, metadata["name"].text()) > 0;
    if (!is_wanted || !metadata["name"] || printed_versions.contains(metadata["resourceVersion"].string()))
      return false;
    json::value object = event["object"].value();
    hide_managed_fields(object);
    printer.add(object);
    print(printer.take());
    return !flush_output();
  });
  return ended ? Outcome{0} : ended.error();
}

}  // namespace podkeeper::cli
