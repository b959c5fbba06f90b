#pragma once

// A benchmark's results as one HTML page with plots. It has no script, and loads nothing.

#include "testbed/bench/results.h"

namespace highwater::bench {

std::string report_html(const Results& results);

}  // namespace highwater::bench
