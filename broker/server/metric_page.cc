#include "broker/server/metric_page.h"

#include <fmt/format.h>
#include <prometheus/text_serializer.h>

#include <limits>
#include <nlohmann/json.hpp>

namespace highwater {
namespace {

// Prometheus would refuse the whole scrape over one group whose name is not UTF-8.
std::string label_value(const std::string& bytes) {
  try {
    std::ignore = nlohmann::json(bytes).dump();
    return bytes;
  } catch (const nlohmann::json::type_error&) {
    return fmt::format("{:?}", bytes);
  }
}

}  // namespace

prometheus::ClientMetric& MetricFamily::add_series(const Labels& labels) const {
  prometheus::ClientMetric& series = family_.metric.emplace_back();
  for (const auto& [name, value] : labels) series.label.push_back({name, label_value(value)});
  return series;
}

void MetricFamily::add(double value, const Labels& labels) const {
  prometheus::ClientMetric& series = add_series(labels);
  series.gauge.value = series.counter.value = value;  // The family's type picks one.
}

void MetricFamily::add(const Histogram& histogram, const Labels& labels) const {
  auto& series = add_series(labels).histogram;
  series.sample_sum = in_seconds(histogram.sum);
  for (size_t i = 0; i < histogram.counts.size(); ++i) {
    series.sample_count += histogram.counts[i];
    series.bucket.push_back({series.sample_count, i < Histogram::kBounds.size()
                                                      ? in_seconds(Histogram::kBounds[i])
                                                      : std::numeric_limits<double>::infinity()});
  }
}

MetricFamily MetricPage::declare(std::string_view name, std::string help,
                                 prometheus::MetricType type) {
  families_.push_back({fmt::format("highwater_{}", name), std::move(help), type});
  return MetricFamily(families_.back());
}

MetricFamily MetricPage::gauge(std::string_view name, std::string help) {
  return declare(name, std::move(help), prometheus::MetricType::Gauge);
}

MetricFamily MetricPage::counter(std::string_view name, std::string help) {
  return declare(name, std::move(help), prometheus::MetricType::Counter);
}

MetricFamily MetricPage::histogram(std::string_view name, std::string help) {
  return declare(name, std::move(help), prometheus::MetricType::Histogram);
}

std::string MetricPage::text() && {
  return prometheus::TextSerializer().Serialize(
      {std::move_iterator(families_.begin()), std::move_iterator(families_.end())});
}

}  // namespace highwater
