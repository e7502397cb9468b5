#include "engine/jit/compiler/backend.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Support.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <cstdlib>
#include <vector>

#include "engine/jit/helper.h"
#include "support/host/cpu.h"

namespace softwarp::engine::jit {
namespace {

// The code is already vectorised, so of LLVM's usual pipeline little would pay for its time.
constexpr const char* kPasses =
    "function(mem2reg,early-cse,sccp,simplifycfg,instcombine<no-verify-fixpoint>,reassociate,"
    "loop-mssa(licm),loop(indvars),early-cse,instcombine<no-verify-fixpoint>,adce,simplifycfg)";
constexpr const char* kPassesForLargeKernels =
    "function(mem2reg,early-cse,instsimplify,adce,simplifycfg)";
constexpr size_t kLargeKernel = 700;

}  // namespace

// The process ends after one kernel, so nothing of LLVM's is freed.
Cpu choose_cpu() {
  if (const char* name = std::getenv(kCpuVariable); name && *name)
    return {name, "", std::string_view(name) == "x86-64-v4"};
  return {LLVMGetHostCPUName(), LLVMGetHostCPUFeatures(), host::has_avx512()};
}

std::string generate_object(LLVMModuleRef module, const Cpu& cpu, size_t instruction_count,
                            const std::string& dump_prefix) {
  std::vector<const char*> options{
      "softwarp-jit",
      // Sinking would move all the arithmetic of an unrolled loop behind all its checked loads.
      "-instcombine-code-sinking=false", "-disable-machine-sink",
      // Every address in the loop over warps would get a counter, far more than there are
      // registers.
      "-disable-lsr",
      // A warp's value takes several registers. This order ends one slice before it starts the
      // next.
      "-pre-RA-sched=list-burr", "-disable-post-ra"};
  // It would hoist all the vector constants of a kernel before its loop over warps.
  if (instruction_count > kLargeKernel) options.push_back("-disable-machine-licm");
  LLVMParseCommandLineOptions(static_cast<int>(options.size()), options.data(), "");
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  const char* triple = LLVMGetTarget(module);
  char* error = nullptr;
  LLVMTargetRef target = nullptr;
  if (LLVMGetTargetFromTriple(triple, &target, &error) ||
      LLVMVerifyModule(module, LLVMReturnStatusAction, &error))
    throw std::runtime_error(error);
  LLVMTargetMachineRef machine =
      LLVMCreateTargetMachine(target, triple, cpu.name.c_str(), cpu.features.c_str(),
                              LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
  if (LLVMErrorRef failure =
          LLVMRunPasses(module, instruction_count > kLargeKernel ? kPassesForLargeKernels : kPasses,
                        machine, LLVMCreatePassBuilderOptions()))
    throw std::runtime_error(LLVMGetErrorMessage(failure));
  if (!dump_prefix.empty()) {
    LLVMPrintModuleToFile(module, (dump_prefix + ".ll").c_str(), &error);
    LLVMTargetMachineEmitToFile(machine, LLVMCloneModule(module), (dump_prefix + ".s").c_str(),
                                LLVMAssemblyFile, &error);
  }
  LLVMMemoryBufferRef object = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &error, &object))
    throw std::runtime_error(error);
  return {LLVMGetBufferStart(object), LLVMGetBufferSize(object)};
}

}  // namespace softwarp::engine::jit
