#pragma once

// One handler for each request that is served. Each finishes its call, now or later.

#include "broker/api/services.h"
#include "proto/kafka/served.h"

namespace highwater {

// produce.cc
void handle(Services& services, Call& call, kafka::ProduceRequest request);

// transactions.cc
void handle(Services& services, Call& call, kafka::InitProducerIdRequest request);
void handle(Services& services, Call& call, kafka::AddPartitionsToTxnRequest request);
void handle(Services& services, Call& call, kafka::AddOffsetsToTxnRequest request);
void handle(Services& services, Call& call, kafka::EndTxnRequest request);

// transactions_admin.cc
void handle(Services& services, Call& call, kafka::DescribeTransactionsRequest request);
void handle(Services& services, Call& call, kafka::ListTransactionsRequest request);
void handle(Services& services, Call& call, kafka::DescribeProducersRequest request);
void handle(Services& services, Call& call, kafka::WriteTxnMarkersRequest request);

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

// security.cc
void handle(Services& services, Call& call, kafka::SaslHandshakeRequest request);
void handle(Services& services, Call& call, kafka::SaslAuthenticateRequest request);
void handle(Services& services, Call& call, kafka::DescribeAclsRequest request);
void handle(Services& services, Call& call, kafka::CreateAclsRequest request);
void handle(Services& services, Call& call, kafka::DeleteAclsRequest request);

// absent_features.cc
void handle(Services& services, Call& call, kafka::CreateDelegationTokenRequest request);
void handle(Services& services, Call& call, kafka::RenewDelegationTokenRequest request);
void handle(Services& services, Call& call, kafka::ExpireDelegationTokenRequest request);
void handle(Services& services, Call& call, kafka::DescribeDelegationTokenRequest request);
void handle(Services& services, Call& call, kafka::DescribeClientQuotasRequest request);
void handle(Services& services, Call& call, kafka::AlterClientQuotasRequest request);
void handle(Services& services, Call& call, kafka::DescribeUserScramCredentialsRequest request);
void handle(Services& services, Call& call, kafka::AlterUserScramCredentialsRequest request);

// find_coordinator.cc
void handle(Services& services, Call& call, kafka::FindCoordinatorRequest request);

// groups.cc
void handle(Services& services, Call& call, kafka::JoinGroupRequest request);
void handle(Services& services, Call& call, kafka::SyncGroupRequest request);
void handle(Services& services, Call& call, kafka::HeartbeatRequest request);
void handle(Services& services, Call& call, kafka::LeaveGroupRequest request);

// groups_consumer.cc
void handle(Services& services, Call& call, kafka::ConsumerGroupHeartbeatRequest request);
void handle(Services& services, Call& call, kafka::ShareGroupHeartbeatRequest request);

// groups_offsets.cc
void handle(Services& services, Call& call, kafka::OffsetCommitRequest request);
void handle(Services& services, Call& call, kafka::TxnOffsetCommitRequest request);
void handle(Services& services, Call& call, kafka::OffsetFetchRequest request);
void handle(Services& services, Call& call, kafka::OffsetDeleteRequest request);

// groups_admin.cc
void handle(Services& services, Call& call, kafka::DescribeGroupsRequest request);
void handle(Services& services, Call& call, kafka::ConsumerGroupDescribeRequest request);
void handle(Services& services, Call& call, kafka::ListGroupsRequest request);
void handle(Services& services, Call& call, kafka::DeleteGroupsRequest request);

// topics.cc
void handle(Services& services, Call& call, kafka::CreateTopicsRequest request);
void handle(Services& services, Call& call, kafka::DeleteTopicsRequest request);
void handle(Services& services, Call& call, kafka::CreatePartitionsRequest request);

// partitions.cc
void handle(Services& services, Call& call, kafka::ElectLeadersRequest request);
void handle(Services& services, Call& call, kafka::AlterPartitionReassignmentsRequest request);
void handle(Services& services, Call& call, kafka::ListPartitionReassignmentsRequest request);

// log_dirs.cc
void handle(Services& services, Call& call, kafka::DescribeLogDirsRequest request);
void handle(Services& services, Call& call, kafka::AlterReplicaLogDirsRequest request);

// quorum.cc
void handle(Services& services, Call& call, kafka::DescribeQuorumRequest request);

// configs.cc
void handle(Services& services, Call& call, kafka::DescribeConfigsRequest request);
void handle(Services& services, Call& call, kafka::AlterConfigsRequest request);
void handle(Services& services, Call& call, kafka::IncrementalAlterConfigsRequest request);

}  // namespace highwater
