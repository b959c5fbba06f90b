#pragma once

// The requests that the broker serves. Dispatch, ApiVersions and the codec's tests all follow from
// this one list.

#include <type_traits>

#include "proto/kafka/messages/absent_features.h"
#include "proto/kafka/messages/cluster.h"
#include "proto/kafka/messages/configs.h"
#include "proto/kafka/messages/consumer_groups.h"
#include "proto/kafka/messages/fetch.h"
#include "proto/kafka/messages/groups.h"
#include "proto/kafka/messages/groups_admin.h"
#include "proto/kafka/messages/groups_offsets.h"
#include "proto/kafka/messages/log_dirs.h"
#include "proto/kafka/messages/offsets.h"
#include "proto/kafka/messages/partitions.h"
#include "proto/kafka/messages/produce.h"
#include "proto/kafka/messages/quorum.h"
#include "proto/kafka/messages/security.h"
#include "proto/kafka/messages/share_groups.h"
#include "proto/kafka/messages/topics.h"
#include "proto/kafka/messages/transactions.h"

namespace highwater::kafka {

// A visitor looks like `[&]<class Request>(std::type_identity<Request>) { ... }`.
template <class... Requests>
struct RequestList {
  static void for_each(auto&& visitor) { (visitor(std::type_identity<Requests>{}), ...); }

  // Visits the request with this key. False if there is none.
  static bool visit(int16_t api_key, auto&& visitor) {
    return ((Requests::kApi.key == api_key && (visitor(std::type_identity<Requests>{}), true)) ||
            ...);
  }

  // For the answer to ApiVersions.
  static std::vector<ApiVersionsResponse::Range> advertised() {
    return {{Requests::kApi.key, Requests::kApi.oldest_advertised, Requests::kApi.newest}...};
  }
};

using ServedRequests = RequestList<
    ProduceRequest, FetchRequest, ListOffsetsRequest, MetadataRequest, FindCoordinatorRequest,
    ApiVersionsRequest, CreateTopicsRequest, DeleteTopicsRequest, DeleteRecordsRequest,
    InitProducerIdRequest, OffsetForLeaderEpochRequest, DescribeConfigsRequest, AlterConfigsRequest,
    CreatePartitionsRequest, IncrementalAlterConfigsRequest, ElectLeadersRequest,
    AlterPartitionReassignmentsRequest, ListPartitionReassignmentsRequest, DescribeLogDirsRequest,
    AlterReplicaLogDirsRequest, DescribeQuorumRequest, DescribeClusterRequest,
    AddPartitionsToTxnRequest, AddOffsetsToTxnRequest, EndTxnRequest, WriteTxnMarkersRequest,
    DescribeProducersRequest, DescribeTransactionsRequest, ListTransactionsRequest,
    ConsumerGroupHeartbeatRequest, ConsumerGroupDescribeRequest, ShareGroupHeartbeatRequest,
    JoinGroupRequest, SyncGroupRequest, HeartbeatRequest, LeaveGroupRequest, OffsetCommitRequest,
    TxnOffsetCommitRequest, OffsetFetchRequest, OffsetDeleteRequest, DescribeGroupsRequest,
    ListGroupsRequest, DeleteGroupsRequest, SaslHandshakeRequest, SaslAuthenticateRequest,
    DescribeAclsRequest, CreateAclsRequest, DeleteAclsRequest, CreateDelegationTokenRequest,
    RenewDelegationTokenRequest, ExpireDelegationTokenRequest, DescribeDelegationTokenRequest,
    DescribeClientQuotasRequest, AlterClientQuotasRequest, DescribeUserScramCredentialsRequest,
    AlterUserScramCredentialsRequest>;

}  // namespace highwater::kafka
