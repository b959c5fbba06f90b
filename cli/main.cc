// Parses the command line and runs one command. Only this file and config_file.cc include CLI11,
// which is slow to compile.

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <csignal>
#include <span>

#include "base/duration_text.h"
#include "base/os/tls.h"
#include "base/strings.h"
#include "cli/command.h"
#include "cli/config_file.h"
#include "config/security.h"

namespace highwater::cli {
namespace {

void store_option(const Option& /*option*/, bool& flag, const Arguments& /*words*/) { flag = true; }

void store_option(const Option& /*option*/, Arguments& list, const Arguments& words) {
  list = words;
}

void store_option(const Option& option, std::string& text, const Arguments& words) {
  if (words.back().empty()) throw CLI::ValidationError(option.name, "must not be empty");
  text = words.back();
}

void store_option(const Option& option, std::optional<Duration>& duration, const Arguments& words) {
  const auto parsed = parse_duration(words.back());
  if (!parsed) throw CLI::ValidationError(option.name, parsed.error().message);
  if (*parsed <= Duration::zero()) throw CLI::ValidationError(option.name, "must be positive");
  duration = *parsed;
}

template <class Integer>
void store_option(const Option& option, std::optional<Integer>& number, const Arguments& words) {
  const int64_t max = std::min<int64_t>(option.max, std::numeric_limits<Integer>::max());
  const auto parsed = parse_integer(words.back());
  if (!parsed || *parsed < option.min || *parsed > max) {
    throw CLI::ValidationError(option.name, fmt::format("expected an integer from {} to {}, not {}",
                                                        option.min, max, in_quotes(words.back())));
  }
  number = static_cast<Integer>(*parsed);
}

void store_option(const Option& option, const Arguments& words) {
  std::visit([&](auto* target) { store_option(option, *target, words); }, option.target);
}

CLI::Option* add_option(CLI::App& parser, const Option& option) {
  const CLI::callback_t store = [option](const Arguments& words) {
    store_option(option, words);
    return true;
  };
  CLI::Option* added = parser.add_option(option.name, store, option.help);
  added->type_name(option.value_name)->required(!option.name.starts_with('-'))->take_all();
  if (std::holds_alternative<bool*>(option.target)) added->expected(0)->disable_flag_override();
  return added;
}

Result<> store_config(const std::string& path, const CLI::App& parser,
                      const std::vector<Option>& options) {
  const auto entries = read_config(path, options);
  TRY(entries);
  for (const ConfigEntry& entry : *entries) {
    try {
      if (parser.count(entry.option->name) == 0) store_option(*entry.option, entry.values);
    } catch (const CLI::ValidationError& error) {
      return fail("{}: {}", entry.origin, error.what());
    }
  }
  return {};
}

using CommandOfParser = std::map<const CLI::App*, Command*>;

void add_command(CLI::App& parent, Command& command, CommandOfParser& commands,
                 std::string& config_path) {
  const Command::Usage usage = command.usage();
  CLI::App& parser = *parent.add_subcommand(usage.name, usage.summary);
  commands[&parser] = &command;
  for (const Option& option : usage.options) add_option(parser, option);
  if (usage.takes_config)
    add_option(parser, config_option(config_path))
        ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  for (Command* subcommand : usage.subcommands)
    add_command(parser, *subcommand, commands, config_path);
  if (!usage.examples.empty()) {
    parser.footer(fmt::format("{}{}Examples:\n  {}", usage.notes, usage.notes.empty() ? "" : "\n",
                              fmt::join(usage.examples, "\n  ")));
  }
  parser.allow_extras(usage.other_words != nullptr);
}

int run_command_line(const Arguments& command_line) {
  Arguments words(command_line.begin() + 1, command_line.end());
  // What follows "--" is another program's, so the parser must not look at it.
  const auto dashes = std::ranges::find(words, "--");
  const bool has_dashes = dashes != words.end();
  const Arguments trailing(has_dashes ? dashes + 1 : dashes, words.end());
  words.erase(dashes, words.end());

  CLI::App program("A small Kafka-compatible broker, to learn from and to break.", "highwater");
  program.set_version_flag("--version", "highwater " HIGHWATER_VERSION);
  program.require_subcommand(0, 1);
  const auto root = root_command();
  CommandOfParser commands;
  std::string config_path;
  for (Command* command : root->usage().subcommands)
    add_command(program, *command, commands, config_path);

  try {
    program.parse(Arguments(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return program.exit(request);  // Prints the help or the version.
  } catch (const CLI::ParseError& error) {
    return complain(kWrongUsage, fmt::format("{} (see --help)", error.what()));
  }
  if (program.get_subcommands().empty()) {
    std::fputs(program.help().c_str(), stderr);
    return kWrongUsage;
  }

  const CLI::App* chosen = &program;
  while (!chosen->get_subcommands().empty()) chosen = chosen->get_subcommands().front();
  Command& command = *commands.at(chosen);
  if (!config_path.empty()) {
    const auto stored = store_config(config_path, *chosen, command.usage().options);
    if (!stored) return complain(kWrongUsage, stored.error().message);
  }
  if (Arguments* others = command.usage().other_words) *others = chosen->remaining();
  if (Arguments* all = command.usage().command_line) *all = command_line;
  if (has_dashes) {
    const Command::Usage usage = command.usage();
    if (usage.trailing == nullptr) {
      return complain(kWrongUsage, fmt::format("{} takes no command after --", usage.name));
    }
    if (trailing.empty()) return complain(kWrongUsage, "a command must follow --");
    *usage.trailing = trailing;
  }
  const int status = command.run();
  if (status == kSuccess && std::ferror(stdout) != 0) {
    return complain(kFailure, "cannot write to standard output");
  }
  return status;
}

// Every user of the machine can read a process's arguments, and a cluster may run for days.
void overwrite_passwords(std::span<char*> arguments) {
  std::string_view option;
  for (char* argument : arguments) {
    const std::string_view word = argument;
    if (word == "--") return;
    size_t value = 0;
    if (word.starts_with("--") && word.contains('=')) {
      value = word.find('=') + 1;
      option = word.substr(0, value - 1);
    }
    const size_t end = word.find(option == "--user" ? ':' : '=', value);
    const bool is_secret =
        option == "--user" ||
        (option == "--set" && is_secret_setting(trimmed(word.substr(value, end - value))));
    if (is_secret && end != std::string_view::npos)
      std::fill(argument + end + 1, argument + word.size(), '*');
    option = word;
  }
}

// By default each large batch is mapped, faulted in and unmapped again, in a client as in a node.
void keep_freed_memory() {
  ::mallopt(M_MMAP_THRESHOLD, 16 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 16 << 20);
}

// The number of a closed standard stream would go to one of our own files. Output to it must still
// fail, or `consume` would commit what nobody got.
void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0)
      ::open("/dev/null", stream == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

// gRPC opens descriptors as it is loaded, so `main` would be too late.
[[gnu::used,
  gnu::section(".preinit_array")]] void (*const kBeforeLibraries)() = reserve_standard_streams;

}  // namespace
}  // namespace highwater::cli

int main(int count, char** arguments) {
  std::signal(SIGCHLD, SIG_DFL);  // If a parent left it ignored, children would be reaped unseen.
  highwater::cli::keep_freed_memory();
  highwater::os::ignore_openssl_config();
  const highwater::cli::Arguments command_line(arguments, arguments + count);
  highwater::cli::overwrite_passwords({arguments, arguments + count});
  return highwater::cli::run_command_line(command_line);
}
