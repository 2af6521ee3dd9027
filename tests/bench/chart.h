#pragma once

#include <string>
#include <vector>

namespace podkeeper::testing {

struct Panel {
  std::string title;
  std::string unit;
  std::vector<double> values;  // One for each series.
};

// "0.45 ms", "1250 ms"
std::string format_amount(double value, const std::string& unit);
// SVG, with bars on a linear scale for each panel.
std::string draw_chart(const std::vector<std::string>& series, const std::vector<Panel>& panels);

}  // namespace podkeeper::testing
