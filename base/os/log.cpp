#include "base/os/log.h"

#include <sys/uio.h>

#include <vector>

#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/sinks/systemd_sink.h>
#include <spdlog/spdlog.h>
#include <systemd/sd-journal.h>

#include "base/text.h"

namespace podkeeper::log {
namespace {

using Sink = std::function<void(bool, const std::string&)>;

class FunctionSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit FunctionSink(Sink sink) : sink_{std::move(sink)} {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    sink_(message.level >= spdlog::level::warn, {message.payload.data(), message.payload.size()});
  }
  void flush_() override {}

  Sink sink_;
};

// spdlog's sink for the journal takes no further fields.
bool is_open_to_journal() {
  return dynamic_cast<spdlog::sinks::systemd_sink_mt*>(spdlog::default_logger_raw()->sinks().front().get()) != nullptr;
}

void use(spdlog::sink_ptr sink) {
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("podkeeper", std::move(sink)));
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %-7l %v");
}

}  // namespace

void open(Target target) {
  if (target == Target::kJournal) return use(std::make_shared<spdlog::sinks::systemd_sink_mt>());
  use(std::make_shared<spdlog::sinks::stderr_sink_mt>());
}

void open(Sink sink) { use(std::make_shared<FunctionSink>(std::move(sink))); }

void info(std::string_view message) { spdlog::default_logger_raw()->log(spdlog::level::info, printable(message)); }

void warn(std::string_view message) { spdlog::default_logger_raw()->log(spdlog::level::warn, printable(message)); }

void write(bool is_warning, std::string_view message, std::initializer_list<Field> fields) {
  if (!is_open_to_journal()) return is_warning ? warn(message) : info(message);
  std::vector<std::string> lines{"MESSAGE=" + printable(message), "SYSLOG_IDENTIFIER=podkeeper",
                                 "PRIORITY=" + std::to_string(is_warning ? LOG_WARNING : LOG_INFO)};
  for (const Field& field : fields) lines.push_back(std::string{field.name} + "=" + printable(field.value));
  std::vector<iovec> parts;
  parts.reserve(lines.size());
  for (std::string& line : lines) parts.push_back({line.data(), line.size()});
  ::sd_journal_sendv(parts.data(), static_cast<int>(parts.size()));
}

}  // namespace podkeeper::log
