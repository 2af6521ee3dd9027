#include "tests/bench/chart.h"

#include <algorithm>

#include <fmt/core.h>

namespace podkeeper::testing {
namespace {

constexpr std::size_t kColumns = 2;
constexpr std::size_t kPanelWidth = 420;
constexpr std::size_t kLine = 20;
constexpr double kLongestBar = 200;

std::string draw_panel(const std::vector<std::string>& series, const Panel& panel) {
  std::string svg = fmt::format(R"(<text x="10" y="{}" font-weight="bold">{}</text>)", kLine + 4, panel.title);
  for (std::size_t index = 0; index < series.size(); ++index) {
    const double value = panel.values.at(index);
    const double width = std::max(kLongestBar * value / std::ranges::max(panel.values), 1.0);
    const std::size_t line = (index + 2) * kLine + 4;
    svg += fmt::format(R"(
<text x="10" y="{0}">{1}</text><rect x="130" y="{2}" width="{3:.1f}" height="13" fill="{4}"/><text x="{5:.0f}" y="{0}">{6}</text>)",
                       line, series[index], line - 11, width,
                       series[index].starts_with("podkeeper") ? "#0969da" : "#8c959f", 136 + width,
                       format_amount(value, panel.unit));
  }
  return svg;
}

}  // namespace

std::string format_amount(double value, const std::string& unit) {
  return (value < 100 ? fmt::format("{:.3g} ", value) : fmt::format("{:.0f} ", value)) + unit;
}

std::string draw_chart(const std::vector<std::string>& series, const std::vector<Panel>& panels) {
  const std::size_t height = (series.size() + 2) * kLine;
  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
)",
      kColumns * kPanelWidth, (panels.size() + kColumns - 1) / kColumns * height);
  for (std::size_t index = 0; index < panels.size(); ++index) {
    svg += fmt::format("<g transform=\"translate({} {})\">{}</g>\n", index % kColumns * kPanelWidth,
                       index / kColumns * height, draw_panel(series, panels[index]));
  }
  return svg + "</svg>\n";
}

}  // namespace podkeeper::testing
