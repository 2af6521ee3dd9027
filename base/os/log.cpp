#include "base/os/log.h"

#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/sinks/systemd_sink.h>
#include <spdlog/spdlog.h>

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

}  // namespace podkeeper::log
