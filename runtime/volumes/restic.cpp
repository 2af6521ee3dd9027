#include "runtime/volumes/restic.h"

#include <fcntl.h>

#include <fmt/core.h>

#include "base/text.h"
#include "base/time.h"
#include "runtime/volumes/copiers.h"

namespace podkeeper::runtime {
namespace {

// restic itself tries an unreachable server for a quarter of an hour.
constexpr Duration kOpenTimeout = 1min;
constexpr std::size_t kLargestEnvironmentFile = 64U << 10U;
constexpr std::size_t kShortIdLength = 8;

std::string restic_error(std::string_view errors) {
  const std::size_t fatal = errors.rfind("Fatal: ");
  const std::string_view line =
      split(trim(errors.substr(fatal == std::string_view::npos ? 0 : fatal + 7)), '\n').front();
  return "restic: " + std::string{line};
}

Supervisor time_limit() {
  return [until = monotonic_now() + kOpenTimeout]() -> Result<void> {
    return monotonic_now() < until ? Result<void>{} : Error{"the repository does not answer", ErrorKind::kTimedOut};
  };
}

Result<json::value> last_document_of(const Tool& tool) {
  const auto output = run_tool(tool);
  if (!output) return output.error();
  const std::string_view last = split(trim(*output), '\n').back();
  auto document = parse_json(last.substr(std::min(last.find_first_of("{["), last.size())));
  return document ? std::move(document) : Error{"restic has printed " + quote(last) + ", which is not JSON"};
}

Result<std::string> save(Tool tool, const std::vector<std::string>& tags) {
  for (const std::string& tag : tags) tool.argv.push_back("--tag=" + tag);
  const auto summary = last_document_of(tool);
  if (!summary) return summary.error();
  const std::string_view id = JsonView{*summary}["snapshot_id"].text().substr(0, kShortIdLength);
  return id.empty() ? Result<std::string>{Error{"restic has named no snapshot"}} : std::string{id};
}

}  // namespace

Result<std::vector<std::string>> parse_environment_file(std::string_view text, const std::string& name) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<std::string> variables;
  int number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    line = trim(line);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (words(line).front() == "export") line = trim(line.substr(6));
    const std::size_t equals = line.find('=');
    const std::string_view key = trim(line.substr(0, equals));
    const auto is_in_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    // The line is not quoted, since it may be a secret.
    const Error malformed{fmt::format("{}:{}: this line must be NAME=VALUE, in UTF-8", name, number)};
    if (equals == std::string_view::npos || key.empty() || !std::ranges::all_of(key, is_in_name) ||
        line.find('\0') != std::string_view::npos)
      return malformed;
    std::string_view value = trim(line.substr(equals + 1));
    if (value.starts_with('"') || value.starts_with('\'')) {
      const std::size_t end = value.find(value.front(), 1);
      const std::string_view rest = end == std::string_view::npos ? "?" : trim(value.substr(end + 1));
      if (!rest.empty() && !rest.starts_with('#')) return malformed;
      value = value.substr(1, end - 1);
    } else {
      value = trim(value.substr(0, value.find(" #")));
    }
    variables.push_back(fmt::format("{}={}", key, value));
  }
  return variables;
}

Result<Repository> Repository::open(const Access& access, bool may_create) {
  if (const auto installed = require_tool("restic"); !installed) return installed.error();
  const auto text =
      access.environment_file.empty() ? std::string{} : read_file(access.environment_file, kLargestEnvironmentFile);
  auto environment = text ? parse_environment_file(*text, access.environment_file) : text.error();
  if (!environment) return environment.error();
  // A file that was written for restic by hand may name another repository, and must not decide where the cluster's key
  // goes.
  std::erase_if(*environment, [](const std::string& variable) {
    return variable.starts_with("RESTIC_REPOSITORY") || variable.starts_with("RESTIC_PASSWORD");
  });
  environment->insert(environment->begin(),
                      {"RESTIC_REPOSITORY=" + access.location, "RESTIC_PASSWORD_FILE=" + access.password_file.native(),
                       "RESTIC_CACHE_DIR=" + access.cache.native(), "RESTIC_PROGRESS_FPS=0.1"});
  if (const auto made = make_directories(access.cache); !made) return made.error();
  const Repository repository{std::move(*environment)};
  const auto ask = [&](std::vector<std::string> words) {
    Tool tool = repository.command(std::move(words));
    tool.supervise = time_limit();
    return run_tool(tool);
  };
  const Path seen = access.cache / ("seen-" + short_hash(access.location));
  // This also removes the lock of a restic that was killed, which could keep others out.
  if (const auto opened = ask({"unlock"}); !opened) {
    if (!may_create || path_exists(seen) || opened.error().is(ErrorKind::kTimedOut)) return opened.error();
    // Another node may have made it a moment ago.
    if (const auto made = ask({"init"}); !made && !ask({"unlock"}))
      return made.error().message.find("already") == std::string::npos ? made.error() : opened.error();
  }
  if (const auto noted = write_file(seen, "", O_CREAT); !noted) return noted.error();
  return repository;
}

Tool Repository::command(std::vector<std::string> words) const {
  words.insert(words.begin(), "restic");
  return {.argv = std::move(words), .environment = environment_, .kept_open = kept_open, .extract_error = restic_error};
}

// Every file is read: the folder is a new copy, whose inodes may by chance be those of an earlier one.
Result<std::string> Repository::back_up(const Path& folder, const std::vector<std::string>& tags) const {
  Tool tool = command({"backup", "--json", "--force", "."});
  tool.working_dir = folder;
  return save(std::move(tool), tags);
}

Result<std::string> Repository::back_up_text(const std::string& name, std::string text,
                                             const std::vector<std::string>& tags) const {
  Tool tool = command({"backup", "--json", "--stdin", "--stdin-filename=" + name});
  tool.input = std::move(text);
  return save(std::move(tool), tags);
}

Result<std::vector<Repository::Snapshot>> Repository::snapshots() const {
  const auto list = last_document_of(command({"snapshots", "--json", "--no-lock"}));
  if (!list) return list.error();
  std::vector<Snapshot> found;
  for (const JsonView each : JsonView{*list}.items()) {
    const WallTime time = parse_rfc3339(each["time"].text()).value_or(WallTime{});
    found.push_back({each["short_id"].string(), format_rfc3339_nano(time), each["tags"].strings()});
  }
  std::ranges::stable_sort(found, {}, &Snapshot::time);
  return found;
}

Result<TreeSize> Repository::size_of(const std::string& id) const {
  const auto stats = last_document_of(command({"stats", "--json", id}));
  if (!stats) return stats.error();
  return TreeSize{JsonView{*stats}["total_size"].integer().value_or(0),
                  JsonView{*stats}["total_file_count"].integer().value_or(0)};
}

Result<void> Repository::restore(const std::string& id, const std::string& entry, const Path& folder,
                                 const Supervisor& supervise) const {
  Tool tool = command({"restore", id, "--include=/" + entry, "--target=" + folder.native()});
  tool.supervise = supervise;
  const auto restored = run_tool(tool);
  return restored ? Result<void>{} : restored.error();
}

Result<void> Repository::forget(const std::string& tag, const std::vector<std::string>& keep_flags) const {
  Tool tool = command({"forget", "--quiet", "--prune", "--tag=" + tag, "--group-by=tags"});
  std::ranges::copy(keep_flags, std::back_inserter(tool.argv));
  const auto forgotten = run_tool(tool);
  return forgotten ? Result<void>{} : forgotten.error();
}

}  // namespace podkeeper::runtime
