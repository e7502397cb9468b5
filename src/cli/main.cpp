#include <cerrno>
#include <cstdio>
#include <system_error>

#include "cli/command.h"
#include "support/message.h"

int main(int argc, char** argv) try {
  const int status = softwarp::cli::dispatch({argv + 1, argv + argc});
  if (std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
  return status;
} catch (const softwarp::cli::Stopped& stopped) {
  return softwarp::host::end_like(stopped.end);
} catch (const std::exception& error) {
  softwarp::say(error.what());
  return softwarp::cli::kBadInput;
}
