#pragma once

// One handler for each request that is served. Each finishes its call, now or later.

#include "broker/api/services.h"
#include "proto/kafka/served.h"

namespace highwater {

// produce.cc
void handle(Services& services, Call& call, kafka::ProduceRequest request);
void handle(Services& services, Call& call, kafka::InitProducerIdRequest request);

// fetch.cc
void handle(Services& services, Call& call, kafka::FetchRequest request);

// offsets.cc
void handle(Services& services, Call& call, kafka::ListOffsetsRequest request);
void handle(Services& services, Call& call, kafka::OffsetForLeaderEpochRequest request);
void handle(Services& services, Call& call, kafka::DeleteRecordsRequest request);

// cluster.cc
void handle(Services& services, Call& call, kafka::ApiVersionsRequest request);
void handle(Services& services, Call& call, kafka::MetadataRequest request);
void handle(Services& services, Call& call, kafka::DescribeClusterRequest request);
void handle(Services& services, Call& call, kafka::FindCoordinatorRequest request);

// topics.cc
void handle(Services& services, Call& call, kafka::CreateTopicsRequest request);
void handle(Services& services, Call& call, kafka::DeleteTopicsRequest request);
void handle(Services& services, Call& call, kafka::CreatePartitionsRequest request);
void handle(Services& services, Call& call, kafka::ListPartitionReassignmentsRequest request);

// configs.cc
void handle(Services& services, Call& call, kafka::DescribeConfigsRequest request);
void handle(Services& services, Call& call, kafka::AlterConfigsRequest request);
void handle(Services& services, Call& call, kafka::IncrementalAlterConfigsRequest request);

}  // namespace highwater
