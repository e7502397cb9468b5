#include "compiler/helper/back_end.h"

#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/passes/ir/passes.h"
#include "compiler/passes/ir/unrolling.h"

namespace softwarp::compiler {
namespace {

using namespace llvm;

// Makes a pass of a function over a module.
struct Adaptation : PassInfoMixin<Adaptation> {
  std::function<void(Module&)> adapt;

  PreservedAnalyses run(Module& module, ModuleAnalysisManager&) const {
    adapt(module);
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

void add(ModulePassManager& passes, std::function<void(Module&)> adapt) {
  passes.addPass(Adaptation{.adapt = std::move(adapt)});
}

struct Handler final : DiagnosticHandler {
  ErrorReporter report;

  explicit Handler(ErrorReporter reporter) : report(std::move(reporter)) {}

  bool handleDiagnostics(const DiagnosticInfo& info) override {
    // nvcc says nothing of a loop that it leaves rolled.
    if (info.getKind() == DK_OptimizationFailure) return true;
    if (info.getSeverity() != DS_Error) return false;
    if (const auto* call = dyn_cast<DiagnosticInfoDontCall>(&info)) {
      report(call->getLocCookie(), call->getNote().str());
      return true;
    }
    std::string text;
    raw_string_ostream stream(text);
    if (const auto* assembly = dyn_cast<DiagnosticInfoInlineAsm>(&info)) {
      stream << assembly->getMsgStr();
      report(assembly->getLocCookie(), text);
    } else {
      DiagnosticPrinterRawOStream printer(stream);
      info.print(printer);
      report(0, StringRef(text).rtrim().str());
    }
    return true;
  }
};

bool has_errors(const Module& module) { return module.getContext().getDiagHandlerPtr()->HasErrors; }

std::unique_ptr<TargetMachine> machine_for(const Module& module, const Settings& settings) {
  TargetOptions options;
  options.AllowFPOpFusion = settings.contracts ? FPOpFusion::Fast : FPOpFusion::Standard;
  options.MCOptions.MCUseDwarfDirectory = MCTargetOptions::DisableDwarfDirectory;
  // Comments would name the source files, and ptxas refuses text that is not ASCII.
  options.MCOptions.AsmVerbose = false;
  std::string error;
  const Target* target = TargetRegistry::lookupTarget(module.getTargetTriple(), error);
  if (target == nullptr) reportFatalUsageError(StringRef(error));
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      module.getTargetTriple(), settings.processor, settings.features, options, std::nullopt,
      std::nullopt, settings.optimizes ? CodeGenOptLevel::Aggressive : CodeGenOptLevel::None));
}

// LLVM escapes a quote in the name of a source file with a backslash, and ptxas takes only octal.
void write_ptx(raw_ostream& file, StringRef ptx) {
  for (StringRef line : split(ptx.rtrim('\n'), '\n')) {
    const bool names_file = line.starts_with("\t.file");
    for (size_t at = 0; names_file && (at = line.find('\\')) != StringRef::npos;) {
      file << line.take_front(at + 1) << (line[at + 1] == '"' ? "042" : line.substr(at + 1, 1));
      line = line.drop_front(at + 2);
    }
    file << line << '\n';
  }
}

void write_file(Module& module, const std::string& path, function_ref<void(raw_ostream&)> write) {
  std::error_code error;
  raw_fd_ostream file(path, error);
  if (!error) {
    write(file);
    file.flush();
    error = file.error();
    file.clear_error();
  }
  if (error) module.getContext().emitError("cannot write " + path + ": " + error.message());
}

// Runs `passes` and the optimiser, and writes the PTX.
void finish(Module& module, ModulePassManager passes, const Settings& settings,
            const std::string& ptx_file) {
  const std::unique_ptr<TargetMachine> machine = machine_for(module, settings);
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(machine.get());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.registerLateLoopOptimizationsEPCallback(
      [](LoopPassManager& steps, OptimizationLevel) { steps.addPass(KeepWideLoops()); });
  passes.addPass(VerifierPass());
  cantFail(builder.parsePassPipeline(passes, settings.optimizes ? "default<O3>" : "default<O0>"));
  // By now the operands are constants.
  add(passes, inline_string_operands);
  add(passes, name_callers_of_headers);
  cantFail(builder.parsePassPipeline(passes, "globaldce"));
  passes.run(module, modules);
  if (has_errors(module)) return;
  if (!settings.bitcode_file.empty()) {
    write_file(module, settings.bitcode_file,
               [&](raw_ostream& file) { WriteBitcodeToFile(module, file); });
  }

  SmallString<0> ptx;
  {
    raw_svector_ostream stream(ptx);
    legacy::PassManager writer;
    writer.add(new TargetLibraryInfoWrapperPass(module.getTargetTriple()));
    machine->addPassesToEmitFile(writer, stream, nullptr, CodeGenFileType::AssemblyFile);
    writer.run(module);
  }
  if (!has_errors(module))
    write_file(module, ptx_file, [&](raw_ostream& file) { write_ptx(file, ptx); });
}

}  // namespace

void initialize_targets() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  InitializeNativeTarget();
  InitializeNativeTargetAsmPrinter();
  InitializeNativeTargetAsmParser();
}

void compile_device_module(Module& module, const Settings& settings, const DeviceUnit& unit,
                           const ErrorReporter& report) {
  module.getContext().setDiagnosticHandler(std::make_unique<Handler>(report), true);
  ModulePassManager passes;
  add(passes, apply_annotations);
  add(passes, drop_host_references);
  add(passes, merge_renamed_statics);
  add(passes, mark_managed_variables);
  add(passes, hold_objects_in_references);
  add(passes, align_dynamic_shared);
  add(passes, define_missing_virtuals);
  add(passes, adapt_device_launches);
  add(passes, relax_classic_atomics);
  add(passes, share_restricted_pointers);
  add(passes, [&](Module& adapted) { call_libdevice(adapted, unit.libdevice); });
  if (!unit.is_relocatable && !settings.keeps_functions) add(passes, internalize_functions);
  finish(module, std::move(passes), settings, unit.ptx_file);
}

bool link_device_bitcode(const std::vector<std::string>& files, const Settings& settings,
                         const std::string& ptx_file) {
  const auto report = [](uint64_t, const std::string& text) {
    errs() << "softwarp-nvcc fatal   : " << text << '\n';
  };
  LLVMContext context;
  context.setDiagnosticHandler(std::make_unique<Handler>(report), true);
  Module linked("linked", context);
  for (const std::string& file : files) {
    SMDiagnostic error;
    std::unique_ptr<Module> module = parseIRFile(file, error, context);
    if (!module) report(0, "cannot read the device code of an object: " + error.getMessage().str());
    if (!module || Linker::linkModules(linked, std::move(module))) return false;
  }
  finish(linked, ModulePassManager(), settings, ptx_file);
  return !has_errors(linked);
}

void add_host_passes(PassBuilder& builder, const Settings& settings, bool is_relocatable) {
  builder.registerPipelineStartEPCallback([=](ModulePassManager& passes, OptimizationLevel) {
    add(passes, name_stubs_as_kernels);
    add(passes, register_first);
    add(passes, [=](Module& module) { register_references(module, is_relocatable); });
    if (settings.has_static_template_stubs && !is_relocatable)
      add(passes, internalize_template_stubs);
    if (settings.protects_entities) add(passes, protect_device_entities);
    add(passes, redirect_managed_variables);
    passes.addPass(VerifierPass());
  });
}

}  // namespace softwarp::compiler
