#include "cli/command.h"
#include "cli/launch.h"

namespace softwarp::cli {

Command run_command() {
  return {.name = "run",
          .summary = "Run a program, or compile and run FILE.cu, on a virtual GPU",
          .operands = Operands::program,
          .operand_name = kProgramOperands,
          .options = launch_options(),
          .examples = {"softwarp run ./a.out", "softwarp run --gpu t4 kernel.cu",
                       "softwarp run train.py", "softwarp run --gpus 2 -- ctest -j4",
                       "softwarp run --compile-flags '-rdc=true -DN=64' kernel.cu"},
          .run = [](const Arguments& arguments) -> int { become_program(arguments); }};
}

}  // namespace softwarp::cli
