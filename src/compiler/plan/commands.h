// The command lines of the tools, from nvcc's options.
#pragma once

#include <optional>
#include <string>

#include "compiler/plan/plan.h"

namespace softwarp::compiler {

// One reading of a .cu file by clang: for a virtual architecture, or for the host.
struct ClangPass {
  Words helper_flags;  // softwarp-clang and its own options
  Words header_flags;  // clang, and all that can change the meaning of the prelude
  Words source_flags;  // the rest, without the files
};

ClangPass clang_pass(const Build& build, std::optional<arch::Target> source);

// Puts the files of --coverage where g++ would, and not into the scratch folder.
Words coverage_flags(const Build& build, const std::string& object);

// `prelude` are the flags that bring in the prelude.
Words command_of(const ClangPass& pass, const Words& prelude);

// Compiles a C or C++ file.
Words host_compiler_command(const Build& build, Language language);

// softwarp-clang, with the options by which it optimises device IR and writes PTX.
Words device_helper_command(const Build& build, arch::Target source);

// What ptxas must know, whether it runs now or in the driver.
Words ptxas_options(const Build& build, bool relocatable);
Words ptxas_command(const Build& build, arch::Target target, bool relocatable);

// `objects` has one file for each input, and then any more.
Words link_command(const Build& build, const Words& objects, const std::string& output);

}  // namespace softwarp::compiler
