#pragma once

// Charts as inline SVG. They take their colours from the page: a series has the class s0 to s7.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "testbed/loadgen/results.h"

namespace highwater::loadgen {

std::string html_text(std::string_view text);  // Escaped, for content or a quoted attribute.
std::string series_class(size_t series);

struct Tick {
  double at = 0;
  std::string label;
};

// For a logarithmic axis that holds both values. The places are exponents.
std::vector<Tick> logarithmic_ticks(double lowest, double highest);

struct LineChart {
  struct Dot {
    double x = 0;
    double y = 0;
    bool hollow = false;
    std::string label;
  };
  struct Line {
    size_t series = 0;
    std::string name;
    std::vector<std::pair<double, double>> points;
    std::vector<Dot> dots;
  };

  std::string x_title;
  std::string y_title;
  std::vector<Tick> x_ticks;  // The axis runs from the first to the last.
  bool logarithmic = false;
  std::vector<Line> lines;
  std::optional<Tick> marker;

  std::string svg() const;
};

struct BarChart {
  struct Bar {
    std::string name;
    Spread spread;
  };

  std::vector<Bar> bars;  // One for each series.

  std::string svg() const;
};

}  // namespace highwater::loadgen
