#include "testbed/loadgen/plot.h"

#include <algorithm>
#include <cmath>

#include "testbed/loadgen/summary.h"

namespace highwater::loadgen {
namespace {

constexpr size_t kColours = 8;
constexpr double kWidth = 520;
constexpr double kHeight = 300;
constexpr double kLeft = 72;
constexpr double kRight = kWidth - 24;
constexpr double kTop = 30;
constexpr double kBottom = kHeight - 44;
constexpr double kLeastLogged = 0.001;

std::string svg_text(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     html_text(text));
}

std::string svg_line(std::string_view kind, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", kind,
                     x1, y1, x2, y2);
}

std::string svg_of(double height, std::string_view body) {
  return fmt::format("<svg viewBox=\"0 0 {} {}\" role=\"img\">{}</svg>\n", kWidth, height, body);
}

std::string tick_text(double value) {
  return value >= 1000 ? figure_text(value) : fmt::format("{:g}", value);
}

std::vector<Tick> linear_ticks(double highest) {
  const double rough = std::max(highest, 1.0) / 5;
  const double power = std::pow(10, std::floor(std::log10(rough)));
  const double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
  std::vector<Tick> ticks{{0, "0"}};
  while (ticks.size() < 2 || ticks.back().at < highest) {
    ticks.push_back({ticks.back().at + step, tick_text(ticks.back().at + step)});
  }
  return ticks;
}

// Their places are exponents.
std::vector<Tick> decade_ticks(double lowest, double highest) {
  std::vector<Tick> ticks;
  for (int exponent = static_cast<int>(std::floor(lowest));
       ticks.size() < 2 || ticks.back().at < highest; ++exponent) {
    ticks.push_back({static_cast<double>(exponent), tick_text(std::pow(10, exponent))});
  }
  return ticks;
}

double place(double value, const std::vector<Tick>& ticks, double from, double to) {
  return from + (to - from) * (value - ticks.front().at) / (ticks.back().at - ticks.front().at);
}

}  // namespace

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const bool special = std::string_view("<>&\"'").contains(letter);
    escaped += special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return escaped;
}

// When the colours run out they come again, dashed.
std::string series_class(size_t series) {
  return fmt::format("s{}{}", series % kColours, series / kColours % 2 == 1 ? " dashed" : "");
}

std::vector<Tick> logarithmic_ticks(double lowest, double highest) {
  constexpr size_t kMostLabels = 9;
  std::vector<Tick> ticks;
  for (int64_t power = 1;; power *= 10) {
    for (const int64_t factor : {1, 2, 5}) {
      const auto value = static_cast<double>(factor * power);
      if (value <= lowest) ticks.clear();
      ticks.push_back({std::log10(value), tick_text(value)});
      if (value < highest || ticks.size() < 2) continue;
      if (ticks.size() <= kMostLabels) return ticks;
      return decade_ticks(std::log10(lowest), std::log10(highest));
    }
  }
}

std::string LineChart::svg() const {
  const auto scaled = [&](double y) {
    return logarithmic ? std::log10(std::max(y, kLeastLogged)) : y;
  };
  std::vector<double> heights;
  for (const Line& line : lines) {
    for (const auto& [x, y] : line.points) heights.push_back(scaled(y));
  }
  if (heights.empty()) heights.push_back(0);
  const auto [lowest, highest] = std::ranges::minmax(heights);
  const auto y_ticks = logarithmic ? decade_ticks(lowest, highest) : linear_ticks(highest);
  const auto x_of = [&](double x) { return place(x, x_ticks, kLeft, kRight); };
  const auto y_of = [&](double y) { return place(y, y_ticks, kBottom, kTop); };

  std::string body = svg_text(0, 12, "start", y_title) +
                     svg_text((kLeft + kRight) / 2, kHeight - 4, "middle", x_title);
  for (const auto& [at, label] : y_ticks) {
    body += svg_line("grid", kLeft, y_of(at), kRight, y_of(at));
    body += svg_text(kLeft - 8, y_of(at) + 4, "end", label);
  }
  for (const auto& [at, label] : x_ticks) {
    body += svg_line("grid", x_of(at), kTop, x_of(at), kBottom);
    body += svg_text(x_of(at), kBottom + 18, "middle", label);
  }
  if (marker) {
    body += svg_line("mark dashed", x_of(marker->at), kTop, x_of(marker->at), kBottom);
    body += svg_text(x_of(marker->at), kTop - 6, "middle", marker->label);
  }
  for (const Line& line : lines) {
    std::string points;
    for (const auto& [x, y] : line.points) {
      points += fmt::format("{:.1f},{:.1f} ", x_of(x), y_of(scaled(y)));
    }
    body += fmt::format(R"(<polyline class="{}" points="{}"><title>{}</title></polyline>)",
                        series_class(line.series), points, html_text(line.name));
    for (const Dot& dot : line.dots) {
      body += fmt::format(
          R"(<circle class="s{}{}" cx="{:.1f}" cy="{:.1f}" r="4"><title>{}</title></circle>)",
          line.series % kColours, dot.hollow ? " hollow" : "", x_of(dot.x), y_of(scaled(dot.y)),
          html_text(dot.label));
    }
  }
  return svg_of(kHeight, body);
}

std::string BarChart::svg() const {
  constexpr double kRow = 46;
  constexpr double kLongest = kWidth / 2;  // The rest is for the figures.
  double highest = 1;
  for (const Bar& bar : bars) highest = std::max(highest, bar.spread.max);

  std::string body;
  for (size_t i = 0; i < bars.size(); ++i) {
    const auto& [name, spread] = bars[i];
    const double top = kRow * static_cast<double>(i);
    const auto x_of = [&](double value) { return kLongest * value / highest; };
    body += svg_text(0, top + 13, "start", name);
    body += fmt::format(R"(<rect class="{}" y="{:.1f}" width="{:.1f}" height="18"/>)",
                        series_class(i), top + 19, x_of(spread.median));
    body += svg_line("mark", x_of(spread.min), top + 28, x_of(spread.max), top + 28);
    body += svg_text(x_of(spread.max) + 8, top + 32, "start", spread_text(spread));
  }
  return svg_of(kRow * static_cast<double>(bars.size()), body);
}

}  // namespace highwater::loadgen
