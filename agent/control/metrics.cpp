#include "agent/control/metrics.h"

#include <fmt/core.h>

#include "agent/lifecycle/pod_status.h"
#include "runtime/process/cgroup.h"

namespace podkeeper::agent {
namespace {

constexpr std::size_t kMostWaiting = 64;

double seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

// Gathers samples in any order, and writes each family in one piece. Label values are Kubernetes names or words of
// ours, so none needs escaping.
class Exposition {
 public:
  void gauge(std::string_view name, std::string_view help, auto value, std::string_view labels = "") {
    sample(name, "gauge", help) += line(name, labels, value);
  }

  void counter(std::string_view name, std::string_view help, auto value, std::string_view labels = "") {
    sample(name, "counter", help) += line(name, labels, value);
  }

  void histogram(const std::string& name, std::string_view help, const Histogram& samples) {
    std::string& text = sample(name, "histogram", help);
    for (std::size_t index = 0; index < Histogram::kBounds.size(); ++index) {
      text += line(name + "_bucket", fmt::format(R"(le="{}")", seconds(Histogram::kBounds.at(index))),
                   samples.up_to.at(index));
    }
    text += line(name + "_bucket", R"(le="+Inf")", samples.count);
    text += line(name + "_sum", "", seconds(samples.sum));
    text += line(name + "_count", "", samples.count);
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, family] : families_) all += family;
    return all;
  }

 private:
  static std::string line(std::string_view name, std::string_view labels, auto value) {
    return labels.empty() ? fmt::format("podkeeper_{} {}\n", name, +value)
                          : fmt::format("podkeeper_{}{{{}}} {}\n", name, labels, +value);
  }

  std::string& sample(std::string_view name, std::string_view type, std::string_view help) {
    std::string& family = families_[std::string{name}];
    if (family.empty()) family = fmt::format("# HELP podkeeper_{0} {1}\n# TYPE podkeeper_{0} {2}\n", name, help, type);
    return family;
  }

  std::map<std::string, std::string> families_;
};

struct Container {
  std::string labels;
  Path cgroup;
};

// Returns the containers that are running.
std::vector<Container> add_pods(Exposition& out, const Node& node) {
  std::vector<Container> running;
  std::map<std::string, int> phases{{"Failed", 0}, {"Pending", 0}, {"Running", 0}, {"Succeeded", 0}};
  for (const auto& [key, pod] : node.pods().visible()) {
    const std::string phase = pod_phase(*pod);
    ++phases[phase];
    const std::string labels = fmt::format(R"(namespace="{}",pod="{}")", key.ns, key.name);
    out.gauge("pod_phase", "1 for the phase that the pod is in.", 1, fmt::format(R"({},phase="{}")", labels, phase));
    out.gauge("pod_ready", "Whether the pod is ready.", is_ready(*pod), labels);
    for (std::size_t index = 0; index < pod->container_count(); ++index) {
      const ContainerState& container = pod->container(index);
      const std::string own = fmt::format(R"({},container="{}")", labels, pod->spec.containers[index].name);
      out.counter("container_restarts_total", "Restarts of the container.",
                  container.current ? container.current->run : 0, own);
      if (const auto wait = waiting_reason(*pod, index); wait && !pod->finished()) {
        out.gauge("container_waiting", "1 for the reason why the container is not running.", 1,
                  fmt::format(R"({},reason="{}")", own, wait->reason));
      }
      if (container.running() && !pod->record().cgroups.empty())
        running.push_back({own, pod->record().cgroups.at(index)});
    }
  }
  for (const auto& [phase, count] : phases)
    out.gauge("pods", "Pods in each phase.", count, fmt::format(R"(phase="{}")", phase));
  return running;
}

void add_node(Exposition& out, const Node& node, const NodeStatus& status) {
  out.histogram("pod_start_duration_seconds", "From a pod's admission until all its containers have started.",
                node.timings().starts);
  out.histogram("pod_stop_duration_seconds", "From the beginning of a pod's stop until its last process is gone.",
                node.timings().stops);
  out.counter("evictions_total", "Pods evicted.", node.evictor().evictions());
  constexpr const char* kPressureHelp = "Whether the node is short of the resource.";
  out.gauge("node_pressure", kPressureHelp, status.memory_pressure, R"(resource="memory")");
  out.gauge("node_pressure", kPressureHelp, status.disk_pressure, R"(resource="disk")");
  out.gauge("files_in_error", "Manifest and settings files that have an error.", status.files_in_error());
  out.gauge("shutdown_lock_held", "Whether a power-off would wait for the pods.", status.lock.held);
  out.gauge("shutdown_budget_seconds", "The time that a shutdown may take.", seconds(status.budget));
  out.gauge("shutting_down", "Whether the node is shutting down, or has been shut down.", status.shutting_down);
}

void add_last_shutdown(Exposition& out, const shutdown::Report& report) {
  int killed = 0;
  for (const shutdown::Member& member : report.plan.members()) killed += member.was_killed();
  out.gauge("last_shutdown_start_time_seconds", "When the last shutdown began, since the epoch.",
            seconds(report.began_wall.time_since_epoch()));
  out.gauge("last_shutdown_finished", "Whether it stopped every pod.", report.ended.has_value());
  out.gauge("last_shutdown_killed_pods", "Pods that it had to kill.", killed);
  if (report.ended)
    out.gauge("last_shutdown_duration_seconds", "How long it took.", seconds(*report.ended - report.began));
}

void add_usage(Exposition& out, const Container& container) {
  const auto cgroup = runtime::Cgroup::open(container.cgroup);
  if (!cgroup) return;
  out.counter("container_cpu_usage_seconds_total", "Processor time used by the container's current run.",
              seconds(cgroup->cpu_time()), container.labels);
  out.gauge("container_memory_working_set_bytes", "Memory in use by the container.", cgroup->working_set(),
            container.labels);
}

}  // namespace

void Metrics::serve(UniqueFd listener) {
  const auto handle = [this](const api::Request& request, const std::shared_ptr<api::Exchange>& exchange) {
    if (request.method != "GET" && request.method != "HEAD")
      return exchange->respond({.status = 405, .body = "only GET\n"});
    if (request.path != "/metrics") return exchange->respond({.status = 404, .body = "only /metrics is served\n"});
    if (waiting_.size() == kMostWaiting)
      return exchange->respond({.status = 503, .body = "too many scrapes at once\n"});
    waiting_.push_back(exchange);
    if (waiting_.size() == 1) scrape();
  };
  servers_.emplace_back(loop_, std::move(listener), api::HttpServer::Options{.most_connections = 16}, handle);
}

void Metrics::scrape() {
  Exposition out;
  std::vector<Container> running = add_pods(out, sources_.node);
  add_node(out, sources_.node, sources_.status());
  if (const shutdown::Report* report = sources_.last_shutdown()) add_last_shutdown(out, *report);
  reader_.run(
      [out = std::move(out), running = std::move(running)]() mutable {
        for (const Container& container : running) add_usage(out, container);
        return api::Response{.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = out.text()};
      },
      [this](const api::Response& page) {
        for (const auto& exchange : std::exchange(waiting_, {})) exchange->respond(page);
      });
}

}  // namespace podkeeper::agent
