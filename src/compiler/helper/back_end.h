// From clang's IR to PTX, and the way into clang's own pipeline for host code.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "compiler/helper/settings.h"

namespace llvm {
class Module;
class PassBuilder;
}  // namespace llvm

namespace softwarp::compiler {

void initialize_targets();

// `cookie` is the source location that clang gave the instruction at fault, or 0.
using ErrorReporter = std::function<void(std::uint64_t cookie, const std::string& text)>;

struct DeviceUnit {
  bool is_relocatable;
  std::string libdevice, ptx_file;
};

// Adapts, optimises and writes one file's device code.
void compile_device_module(llvm::Module& module, const Settings& settings, const DeviceUnit& unit,
                           const ErrorReporter& report);

// Link-time optimisation. Returns false after printing errors.
bool link_device_bitcode(const std::vector<std::string>& files, const Settings& settings,
                         const std::string& ptx_file);

void add_host_passes(llvm::PassBuilder& builder, const Settings& settings, bool is_relocatable);

}  // namespace softwarp::compiler
