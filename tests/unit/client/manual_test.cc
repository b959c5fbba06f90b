// The manual's settings are the program's. After a change, paste in the rows that this test prints.

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "client/core/settings.h"

namespace highwater::client {
namespace {

TEST(ClientManual, ListsEverySettingAsItIs) {
  std::stringstream manual;
  manual << std::ifstream(CLIENT_MANUAL).rdbuf();
  ProducerSettings producer;
  AdminSettings admin;

  for (const SettingTable& table : {connection_setting_table(producer.connection),
                                    producer_setting_table(producer), admin_setting_table(admin)}) {
    std::string rows;
    for (const Setting& setting : table) {
      const std::string& initial = setting.value.text;
      rows += fmt::format("| `{}` | {} | {} |\n", setting.name,
                          initial.empty() ? "" : "`" + initial + "`", setting.doc);
    }
    EXPECT_TRUE(manual.str().contains(rows)) << "docs/client.md should have these rows:\n" << rows;
  }
}

}  // namespace
}  // namespace highwater::client
