#include "broker/server/kafka_directory.h"

#include <fstream>

#include "base/properties.h"

namespace highwater {

Result<> refuse_kafka_directory(const std::filesystem::path& directory) {
  const std::filesystem::path path = directory / "meta.properties";
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return {};

  std::string text(4096, '\0');  // Kafka's has five short lines.
  text.resize(std::ifstream(path).read(text.data(), std::ssize(text)).gcount());
  Properties meta = parse_properties(text, path.native()).value_or(PropertiesFile()).values;
  return fail(
      "{} belongs to Apache Kafka{}, as its meta.properties shows. Highwater cannot use Kafka's "
      "files, and needs no formatting: set log.dirs to an empty directory",
      directory.native(), meta.contains("cluster.id") ? " cluster " + meta["cluster.id"] : "");
}

}  // namespace highwater
