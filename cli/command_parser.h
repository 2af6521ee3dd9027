// Parses a command line, reports a mistake in it, and runs the command. main.cpp declares the commands.
// It is all in a header, since each file that includes CLI11 takes long to compile.
#pragma once

#include <CLI/CLI.hpp>

#include "agent/settings/settings.h"
#include "base/os/host.h"
#include "cli/clients/agent_client.h"
#include "cli/commands/commands.h"
#include "cli/output/terminal.h"
#include "cli/version.h"
#include "manifests/yaml/secrecy.h"

namespace podkeeper::cli {

inline constexpr int kUsageError = 2;
inline constexpr std::string_view kKubectlOnly =
    "annotate attach cordon cp create drain edit label patch rollout set taint uncordon wait";

// Shows a value by its type name alone, without CLI11's notes on counts and checks.
class PlainHelp : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    const std::string type = option->get_type_name();
    return option->get_positional() || option->get_expected_max() == 0 ? "" : " " + type.substr(0, type.find(':'));
  }

  std::string make_option_usage(const CLI::Option* option) const override {
    if (!option->get_option_text().empty()) return option->get_option_text();
    return CLI::Formatter::make_option_usage(option);
  }
};

inline CLI::Option* option(CLI::App& command, const char* names, const char* type, auto& value, const char* help) {
  return command.add_option(names, value, help)->type_name(type);
}

inline std::string with_root_hint(const Error& error) {
  constexpr std::string_view kHint = "; run this as root";
  const bool needs_it = error.is_errno(EACCES) && ::geteuid() != 0 && !error.message.ends_with(kHint);
  return error.message + std::string{needs_it ? kHint : ""};
}

class CommandParser {
 public:
  int run(int argc, char** argv) {
    // The words after -- bypass CLI11, which would split one like [a,b].
    char** const end = argv + argc;
    char** const dashes = std::find(argv, end, std::string_view{"--"});
    const bool has_command = std::find(argv, dashes, std::string_view{"exec"}) != dashes && dashes != end;
    try {
      app_.parse(has_command ? static_cast<int>(dashes - argv) : argc, argv);
      if (has_command) arguments_.operands.insert(arguments_.operands.end(), dashes + 1, end);
    } catch (const CLI::Success& help) {
      return app_.exit(help);
    } catch (const CLI::ExtrasError& error) {
      return usage_error(unknown_word_message(error));
    } catch (const CLI::ParseError& error) {
      return usage_error(error.what());
    }
    if (chosen_ == nullptr) {
      print_error(app_.help());
      return kUsageError;
    }
    std::error_code ignored;
    if (!state_dir_.empty()) arguments_.state.root = weakly_canonical(std::filesystem::absolute(state_dir_), ignored);
    if (arguments_.state.root.empty()) arguments_.state.root = state_dir_;
    const Outcome outcome = state_dir_.empty() ? Error{"--state-dir is empty"} : chosen_(arguments_);
    if (!outcome) print_failure(with_root_hint(outcome.error()));
    return flush_output() ? outcome.value_or(1) : 1;
  }

 protected:
  using Command = Outcome (*)(const Arguments&);

  CommandParser() {
    app_.formatter(std::make_shared<PlainHelp>());
    app_.set_version_flag("--version", kVersion, "Print the release and the commit");
    app_.footer("Run podkeeper COMMAND --help for flags, their [defaults] and an example.");
    add_common_flags(app_);
  }

  CLI::App& add(CLI::App& parent, const char* name, Command command, const char* summary, const std::string& example) {
    CLI::App& added = *parent.add_subcommand(name, summary);
    added.footer("Example:\n  podkeeper " + example);
    if (command != nullptr) added.callback([this, command] { chosen_ = command; });
    add_common_flags(added);
    return added;
  }

  CLI::App app_{"Runs Kubernetes pods as Linux processes, and stops them by priority at shutdown.", "podkeeper"};
  Arguments arguments_{.config = agent::kDefaultSettingsFile};

 private:
  int usage_error(const std::string& message) const {
    std::string words = "podkeeper";
    for (const CLI::App* place = &app_; !place->get_subcommands().empty();) {
      place = place->get_subcommands().front();
      words += " " + place->get_name();
    }
    print_failure(manifests::without_join_tokens(message) + "\nRun " + words + " --help for usage.");
    return kUsageError;
  }

  std::string unknown_word_message(const CLI::ExtrasError& error) const {
    const CLI::App* place = app_.get_subcommands().empty() ? &app_ : app_.get_subcommands().front();
    const auto words = place->remaining();
    std::vector<std::string_view> names;
    for (const CLI::App* command : place->get_subcommands(nullptr)) names.push_back(command->get_name());
    if (names.empty() || words.empty() || words.front().starts_with('-')) return error.what();
    const bool in_kubectl = place == &app_ && has_word(kKubectlOnly, words.front());
    return "unknown command " + quote(words.front()) +
           (in_kubectl ? "; kubectl has it; get access with `podkeeper kubeconfig`" : suggestion(words.front(), names));
  }

  void add_common_flags(CLI::App& command) {
    option(command, "--state-dir", "DIR", state_dir_,
           "Where state and logs are kept [$PODKEEPER_STATE_DIR, /var/lib/podkeeper]");
    option(command, "--config", "FILE", arguments_.config, "The settings file [/etc/podkeeper/config.yaml]");
  }

  std::string state_dir_ = environment_variable("PODKEEPER_STATE_DIR").empty()
                               ? kDefaultStateDir
                               : environment_variable("PODKEEPER_STATE_DIR");
  Command chosen_ = nullptr;
};

}  // namespace podkeeper::cli
