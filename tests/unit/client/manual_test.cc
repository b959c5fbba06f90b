#include "tests/unit/client/manual.h"

#include "client/core/settings.h"

namespace highwater::client {
namespace {

TEST(ClientManual, ListsEverySettingAsItIs) {
  ProducerSettings producer;
  AdminSettings admin;
  expect_listed(CLIENT_MANUAL, connection_setting_table(producer.connection));
  expect_listed(CLIENT_MANUAL, producer_setting_table(producer));
  expect_listed(CLIENT_MANUAL, admin_setting_table(admin));
}

}  // namespace
}  // namespace highwater::client
