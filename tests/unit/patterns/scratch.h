#pragma once

// A directory that ends with its test.

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "base/check.h"

namespace highwater::client {

struct Scratch {
  Scratch() {
    std::string name = testing::TempDir() + "highwater-patterns-XXXXXX";
    CHECK(::mkdtemp(name.data()) != nullptr);
    path = name;
  }
  ~Scratch() { std::filesystem::remove_all(path); }

  std::filesystem::path path;
};

}  // namespace highwater::client
