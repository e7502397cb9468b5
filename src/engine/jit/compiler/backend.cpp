#include "engine/jit/compiler/backend.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Support.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "engine/jit/compiler/quick/quick.h"
#include "engine/jit/compiler/scheduler.h"
#include "engine/jit/helper.h"
#include "support/host/cpu.h"

namespace softwarp::engine::jit {
namespace {

// The code is already vectorised, so of LLVM's usual pipeline little would pay for its time.
constexpr const char* kPasses =
    "mem2reg,early-cse,sccp,simplifycfg,instcombine<no-verify-fixpoint>,reassociate,"
    "loop-mssa(licm),loop(indvars),early-cse,instcombine<no-verify-fixpoint>,adce,simplifycfg";
constexpr const char* kFewPasses = "mem2reg,early-cse,instsimplify,adce,simplifycfg";
// A kernel that runs a lane at a time is ordinary scalar code.
constexpr const char* kScalarPasses =
    ",loop-vectorize,early-cse,instcombine<no-verify-fixpoint>,adce,simplifycfg,sink";
constexpr const char* kQuickPasses =
    "function(mem2reg,early-cse,simplifycfg,loop-mssa(licm),adce,lower-switch)";
// Each part of a long kernel has many ways in, so little could be moved out of its loops.
constexpr const char* kQuickestPasses = "function(mem2reg,early-cse,lower-switch)";
constexpr size_t kMostLoads = 64;

LLVMTargetMachineRef make_machine(const char* triple, const Cpu& cpu) {
  const std::vector<const char*> options{
      "softwarp-jit",
      // Sinking would move all the arithmetic of an unrolled loop behind all its checked loads.
      "-instcombine-code-sinking=false", register_scheduler(), "-disable-post-ra"};
  LLVMParseCommandLineOptions(static_cast<int>(options.size()), options.data(), "");
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  char* error = nullptr;
  LLVMTargetRef target = nullptr;
  if (LLVMGetTargetFromTriple(triple, &target, &error)) throw std::runtime_error(error);
  return LLVMCreateTargetMachine(target, triple, cpu.name.c_str(), cpu.features.c_str(),
                                 LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
}

// Instruction selection takes time with the square of a block's loads. An empty `asm goto` ends a
// block for good, where LLVM would take a jump out again.
void cut_long_blocks(llvm::Function& function) {
  std::vector<llvm::Instruction*> cuts;
  for (llvm::BasicBlock& block : function) {
    size_t loads = 0;
    for (llvm::Instruction& in : block)
      if (llvm::isa<llvm::LoadInst>(in) && in.getType()->isVectorTy() && ++loads % kMostLoads == 0)
        cuts.push_back(&in);
  }
  auto* type = llvm::FunctionType::get(llvm::Type::getVoidTy(function.getContext()), false);
  for (llvm::Instruction* first : cuts) {
    llvm::BasicBlock* before = first->getParent();
    llvm::BasicBlock* after = before->splitBasicBlock(first);
    before->getTerminator()->eraseFromParent();
    llvm::CallBrInst::Create(type, llvm::InlineAsm::get(type, "", "", true), after, {}, {}, "",
                             before);
  }
}

void optimize(LLVMModuleRef module, LLVMTargetMachineRef machine) {
  static LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    if (LLVMIsDeclaration(function)) continue;
    const llvm::Function& own = *llvm::unwrap<llvm::Function>(function);
    std::string passes = own.hasFnAttribute(kRunsOnce) ? kFewPasses : kPasses;
    if (own.hasFnAttribute(kIsScalar)) passes += kScalarPasses;
    if (LLVMErrorRef failure = LLVMRunPassesOnFunction(function, passes.c_str(), machine, options))
      throw std::runtime_error(LLVMGetErrorMessage(failure));
    cut_long_blocks(*llvm::unwrap<llvm::Function>(function));
    gather_prefetches(*llvm::unwrap<llvm::Function>(function));
  }
}

}  // namespace

Cpu choose_cpu() {
  if (const char* name = std::getenv(kCpuVariable); name && *name) {
    if (llvm::X86::parseArchX86(name, true) == llvm::X86::CK_None)
      throw std::runtime_error(std::string(kCpuVariable) + " names no CPU that LLVM knows");
    llvm::SmallVector<llvm::StringRef> features;
    llvm::X86::getFeaturesForCPU(name, features);
    return {name, "", llvm::is_contained(features, "avx512vl")};
  }
  static const Cpu kHost{LLVMGetHostCPUName(), LLVMGetHostCPUFeatures(), host::has_avx512()};
  return kHost;
}

Object generate_optimized(LLVMModuleRef module, const Cpu& cpu, bool is_large,
                          const std::string& dump_prefix) {
  static LLVMTargetMachineRef machine = make_machine(LLVMGetTarget(module), cpu);
  const auto set = [](const char* option, bool is_on) {
    llvm::cl::getRegisteredOptions()[option]->addOccurrence(0, "", is_on ? "true" : "false");
  };
  const bool is_scalar = std::ranges::any_of(*llvm::unwrap(module), [](const llvm::Function& own) {
    return own.hasFnAttribute(kIsScalar);
  });
  // It would hoist all the vector constants of a kernel before its loop over warps.
  set("disable-machine-licm", is_large);
  // Every address in a loop over warps would get a counter, far more than there are registers.
  set("disable-lsr", !is_scalar);
  set("disable-machine-sink", !is_scalar);
  char* error = nullptr;
  if (LLVMVerifyModule(module, LLVMReturnStatusAction, &error)) throw std::runtime_error(error);
  LLVMDisposeMessage(error);
  optimize(module, machine);
  set("enable-misched", !has_long_chain(*llvm::unwrap(module)));
  if (!dump_prefix.empty()) {
    LLVMPrintModuleToFile(module, (dump_prefix + ".ll").c_str(), &error);
    LLVMTargetMachineEmitToFile(machine, LLVMCloneModule(module), (dump_prefix + ".s").c_str(),
                                LLVMAssemblyFile, &error);
  }
  LLVMMemoryBufferRef object = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &error, &object))
    throw std::runtime_error(error);
  Object read = read_object({LLVMGetBufferStart(object), LLVMGetBufferSize(object)});
  LLVMDisposeMemoryBuffer(object);
  return read;
}

Object generate_quickly(LLVMModuleRef module, bool is_long, const std::string& dump_prefix) {
  static LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  if (LLVMErrorRef failure =
          LLVMRunPasses(module, is_long ? kQuickestPasses : kQuickPasses, nullptr, options))
    throw std::runtime_error(LLVMGetErrorMessage(failure));
  Object object;
  for (llvm::Function& function : *llvm::unwrap(module)) {
    if (function.isDeclaration()) continue;
    quick::expand_operations(function);
    quick::allocate_and_encode(quick::select_instructions(function), function.getName().str(),
                               object);
  }
  if (!dump_prefix.empty()) {
    char* error = nullptr;
    LLVMPrintModuleToFile(module, (dump_prefix + ".quick.ll").c_str(), &error);
    std::ofstream(dump_prefix + ".quick.bin") << object.bytes;
  }
  return object;
}

}  // namespace softwarp::engine::jit
