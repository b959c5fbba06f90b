#pragma once

// The options and the output that `audit` and `chaos` share.

#include "cli/command.h"
#include "testbed/audit/audit.h"
#include "testbed/cluster/document.h"

namespace highwater::cli {

class AuditOptions {
 public:
  std::vector<Option> options();
  Result<audit::Options> parse() const;

  // Prints the report and writes its files. Returns the exit status.
  int publish(const audit::Report& report, const Document& more = Document::object()) const;

  bool json = false;

 private:
  std::string id_;
  std::string guarantee_;
  std::vector<std::string> sent_;
  std::vector<std::string> expect_;
  std::vector<std::string> processed_;
  std::vector<std::string> fail_on_;
  std::vector<std::string> allow_;
  std::string junit_;
};

}  // namespace highwater::cli
