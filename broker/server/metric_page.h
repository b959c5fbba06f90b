#pragma once

// The answer to one scrape, as it is put together.

#include <prometheus/metric_family.h>

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "base/histogram.h"

namespace highwater {

// The series that share a name. Label values may be any bytes.
class MetricFamily {
 public:
  using Labels = std::vector<std::pair<std::string, std::string>>;

  explicit MetricFamily(prometheus::MetricFamily& family) : family_(family) {}

  void add(double value, const Labels& labels = {}) const;
  void add(const Histogram& histogram, const Labels& labels = {}) const;

 private:
  prometheus::ClientMetric& add_series(const Labels& labels) const;

  prometheus::MetricFamily& family_;
};

class MetricPage {
 public:
  // Each name gets the prefix "highwater_".
  MetricFamily gauge(std::string_view name, std::string help);
  MetricFamily counter(std::string_view name, std::string help);
  MetricFamily histogram(std::string_view name, std::string help);

  std::string text() &&;

 private:
  MetricFamily declare(std::string_view name, std::string help, prometheus::MetricType type);

  std::deque<prometheus::MetricFamily> families_;
};

inline double in_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace highwater
