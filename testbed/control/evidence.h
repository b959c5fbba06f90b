#pragma once

// Audits a local cluster that is running.

#include "testbed/audit/audit.h"
#include "testbed/cluster/local_cluster.h"

namespace highwater::control {

// A cluster that has just been healed is given this long to elect leaders and end transactions.
Result<audit::Report> audit_cluster(const cluster::LocalCluster& cluster,
                                    const audit::Options& options, Duration patience);

// The file has one id on each line. Spaces around it, blank lines and a byte order mark are
// ignored.
audit::IdList id_file(std::string topic, cluster::Path path);

}  // namespace highwater::control
