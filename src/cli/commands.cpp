// The list of commands. Each is defined in the file of its name.

#include "cli/command.h"

namespace softwarp::cli {

Command run_command();
Command gpus_command();

const std::vector<Command>& commands() {
  static const std::vector<Command> all = {
      run_command(),   //
      gpus_command(),  //
  };
  return all;
}

}  // namespace softwarp::cli
