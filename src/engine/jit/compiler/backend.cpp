#include "engine/jit/compiler/backend.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Support.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <cstdlib>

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
  // Sinking would move all the arithmetic of an unrolled loop behind all its checked loads, and
  // hoisting all the vector constants of a kernel before its loop over warps. Strength reduction
  // would give every address in that loop a counter of its own, far more than there are registers.
  const char* const options[] = {"softwarp-jit", "-instcombine-code-sinking=false",
                                 "-disable-machine-sink", "-disable-lsr", "-disable-machine-licm"};
  LLVMParseCommandLineOptions(instruction_count > kLargeKernel ? 5 : 4, options, "");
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
