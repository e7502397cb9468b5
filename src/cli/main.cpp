#include <exception>

#include "cli/command.h"
#include "support/message.h"

int main(int argc, char** argv) try {
  return softwarp::cli::dispatch({argv + 1, argv + argc});
} catch (const std::exception& error) {
  softwarp::say(error.what());
  return softwarp::cli::kBadInput;
}
