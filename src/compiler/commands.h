// The command lines of the tools, from nvcc's options.
#pragma once

#include <optional>
#include <string>

#include "compiler/plan.h"

namespace softwarp::compiler {

// One reading of a .cu file by clang: for a virtual architecture, or for the host.
struct ClangPass {
  Words header_flags;  // clang, and all that can change the meaning of the prelude
  Words source_flags;  // the rest, without the files
};

ClangPass clang_pass(const Build& build, std::optional<arch::Target> source);

// Puts the files of --coverage beside the object file, and not beside the IR.
Words coverage_flags(const Build& build, const std::string& object);

// Makes an object file from host IR.
Words host_backend_command(const Build& build);

// Compiles a C or C++ file.
Words host_compiler_command(const Build& build, Language language);

// Optimises device IR, and writes it as PTX.
Words optimizer_command(const Build& build, arch::Target source);
Words ptx_writer_command(const Build& build, arch::Target source);

// What ptxas must know, whether it runs now or in the driver.
Words ptxas_options(const Build& build, bool relocatable);
Words ptxas_command(const Build& build, arch::Target target, bool relocatable);

Words link_command(const Build& build, const Words& inputs, const std::string& output);

}  // namespace softwarp::compiler
