#include "support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

namespace softwarp {
namespace {

constexpr int kNotStarted = 127;

std::string_view variable_name(std::string_view entry) { return entry.substr(0, entry.find('=')); }

std::vector<char*> child_environment(const std::vector<std::string>& changes) {
  std::vector<char*> entries;
  for (char** entry = environ; *entry; ++entry) {
    const auto names_it = [&](const std::string& change) {
      return variable_name(change) == variable_name(*entry);
    };
    if (std::ranges::none_of(changes, names_it)) entries.push_back(*entry);
  }
  for (const std::string& change : changes)
    if (change.find('=') != std::string::npos) entries.push_back(const_cast<char*>(change.c_str()));
  entries.push_back(nullptr);
  return entries;
}

// Returns an errno value. With `output` not negative, the child writes to that descriptor.
int spawn(pid_t& child, const std::vector<std::string>& command, const ProcessOptions& options,
          int output) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (output >= 0) {
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  }
  // Worker threads block signals, which the child must not inherit.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t no_signals;
  sigemptyset(&no_signals);
  posix_spawnattr_setsigmask(&attributes, &no_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  const int error = posix_spawnp(&child, arguments[0], &actions, &attributes, arguments.data(),
                                 child_environment(options.environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

std::string read_to_end(int descriptor) {
  std::string text;
  char buffer[4096];
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, buffer, sizeof buffer));
    if (count <= 0) return text;
    text.append(buffer, count);
  }
}

bool is_executable_file(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

}  // namespace

ProcessResult run_process(const std::vector<std::string>& command, const ProcessOptions& options) {
  const auto not_started = [&](int error) {
    return ProcessResult{kNotStarted, "cannot run " + command[0] + ": " + std::strerror(error)};
  };
  int ends[2] = {-1, -1};
  const bool capture = options.output == Output::capture;
  if (capture && pipe2(ends, O_CLOEXEC) != 0) return not_started(errno);

  pid_t child = 0;
  const int error = spawn(child, command, options, ends[1]);
  if (options.on_start != nullptr && error == 0) options.on_start(child);
  ProcessResult result;
  if (capture) {
    close(ends[1]);
    result.output = read_to_end(ends[0]);
    close(ends[0]);
  }
  if (error != 0) return not_started(error);

  // If the host program reaps all children itself, the status is lost and reads as 0.
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  result.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return result;
}

std::optional<std::string> find_program(std::string_view name) {
  if (name.find('/') != std::string_view::npos) {
    std::string path(name);
    return is_executable_file(path) ? std::optional(path) : std::nullopt;
  }
  const char* variable = std::getenv("PATH");
  const std::string_view folders = variable ? variable : "/usr/bin:/bin";
  for (std::size_t start = 0; start <= folders.size();) {
    const std::size_t end = std::min(folders.find(':', start), folders.size());
    std::string path(end == start ? "." : folders.substr(start, end - start));
    path.append("/").append(name);
    if (is_executable_file(path)) return path;
    start = end + 1;
  }
  return std::nullopt;
}

std::string quote_command(const std::vector<std::string>& command) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
  std::string line;
  for (const std::string& word : command) {
    if (!line.empty()) line += ' ';
    if (!word.empty() && word.find_first_not_of(kPlain) == std::string::npos) {
      line += word;
      continue;
    }
    line += '\'';
    for (const char c : word) line += c == '\'' ? std::string("'\\''") : std::string(1, c);
    line += '\'';
  }
  return line;
}

}  // namespace softwarp
