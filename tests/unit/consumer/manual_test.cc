#include "tests/unit/client/manual.h"

#include "client/core/consumer/settings.h"

namespace highwater::client {
namespace {

TEST(ConsumerManual, ListsEverySettingAsItIs) {
  ConsumerSettings settings;
  expect_listed(CONSUMER_MANUAL, consumer_setting_table(settings));
}

}  // namespace
}  // namespace highwater::client
