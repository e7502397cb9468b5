// softwarp-clang: the part of softwarp-nvcc that is linked with clang and LLVM. One run is one pass
// over a .cu file, or one link of device bitcode:
//
//   softwarp-clang OPTIONS -- /path/to/clang++ ARGUMENTS
//   softwarp-clang OPTIONS -linked-ptx=FILE BITCODE...
//
// OPTIONS are those below and LLVM's own.
#include <clang/Basic/DiagnosticSema.h>
#include <clang/Basic/Stack.h>
#include <clang/Driver/Compilation.h>
#include <clang/Driver/Driver.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendDiagnostic.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Options/Options.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/InitLLVM.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/TargetParser/Host.h>

#include <fstream>
#include <set>

#include "compiler/helper/back_end.h"
#include "compiler/helper/front_end.h"

namespace softwarp::compiler {
namespace {

using namespace clang;
namespace cl = llvm::cl;

using Arguments = std::vector<const char*>;

cl::ValuesClass severities() {
  return cl::values(clEnumValN(Severity::warning, "warning", ""),
                    clEnumValN(Severity::error, "error", ""));
}

// An option that writes to a field of the settings.
template <class T>
using Field = cl::opt<T, true>;

struct CommandLine {
  Settings settings;
  Field<std::string> processor{"mcpu", cl::location(settings.processor)};
  Field<std::string> features{"mattr", cl::location(settings.features)};
  Field<bool> optimizes{"optimize-device", cl::location(settings.optimizes)};
  Field<bool> contracts{"contract", cl::location(settings.contracts)};
  Field<bool> keeps_functions{"keep-functions", cl::location(settings.keeps_functions)};
  Field<std::string> bitcode_file{"bitcode-file", cl::location(settings.bitcode_file)};
  Field<bool> static_stubs{"static-template-stubs",
                           cl::location(settings.has_static_template_stubs)};
  Field<bool> protects{"protect-entities", cl::location(settings.protects_entities)};
  Field<Severity> bounds{"missing-launch-bounds", cl::location(settings.missing_launch_bounds),
                         severities()};
  Field<Severity> stream{"default-stream-launch", cl::location(settings.default_stream_launch),
                         severities()};
  cl::opt<bool> cached_prelude{"cached-prelude"};
  cl::opt<std::string> dropped_list{"dropped-list"};
  cl::opt<std::string> linked_ptx{"linked-ptx"};
  cl::list<std::string> bitcode{cl::Positional};
};

class DiagnosticPrinter final : public TextDiagnosticPrinter {
 public:
  DiagnosticPrinter(DiagnosticOptions& options, bool is_prelude_cached)
      : TextDiagnosticPrinter(llvm::errs(), options), is_prelude_cached_(is_prelude_cached) {}

  void HandleDiagnostic(DiagnosticsEngine::Level level, const Diagnostic& diagnostic) override {
    const unsigned id = diagnostic.getID();
    if (is_prelude_cached_ && level >= DiagnosticsEngine::Error &&
        (id == diag::err_fe_unable_to_load_ast_file ||
         (id >= diag::DIAG_START_SERIALIZATION && id < diag::DIAG_START_LEX))) {
      has_stale_prelude = true;
    }
    // The prelude warns of each dropped call with diagnose_if. Once is enough, and without the note
    // that shows the prelude.
    const bool is_repeated =
        id == diag::warn_diagnose_if_succeeded && !dropped.insert(argument_of(diagnostic)).second;
    if (level != DiagnosticsEngine::Note) hides_notes_ = id == diag::warn_diagnose_if_succeeded;
    if (has_stale_prelude || is_repeated || (level == DiagnosticsEngine::Note && hides_notes_))
      return;
    TextDiagnosticPrinter::HandleDiagnostic(level, diagnostic);
  }

  bool has_stale_prelude = false;
  std::set<std::string> dropped;  // the text of each such warning

 private:
  static std::string argument_of(const Diagnostic& diagnostic) {
    return diagnostic.getArgKind(0) == DiagnosticsEngine::ak_std_string ? diagnostic.getArgStdStr(0)
                                                                        : diagnostic.getArgCStr(0);
  }

  bool is_prelude_cached_, hides_notes_ = false;
};

// Leaves out the -f and -m flags that only g++ knows.
void drop_unknown_flags(Arguments& arguments) {
  unsigned missing_index = 0, missing_count = 0;
  const llvm::opt::InputArgList parsed =
      getDriverOptTable().ParseArgs(ArrayRef(arguments).drop_front(), missing_index, missing_count,
                                    llvm::opt::Visibility(options::ClangOption));
  for (const llvm::opt::Arg* unknown : parsed.filtered(options::OPT_UNKNOWN)) {
    const StringRef flag = unknown->getSpelling();
    if (!flag.starts_with("-f") && !flag.starts_with("-m")) continue;
    arguments[unknown->getIndex() + 1] = nullptr;
    if (parsed.hasArg(options::OPT_w)) continue;
    llvm::errs() << "softwarp-nvcc warning : clang compiles "
                 << parsed.getLastArgValue(options::OPT_INPUT) << ", and does so without " << flag
                 << ", which it does not know\n";
  }
  std::erase(arguments, nullptr);
}

// Has clang's driver turn its arguments into those of its front end. Null after an error.
std::shared_ptr<CompilerInvocation> invocation_of(Arguments arguments) {
  drop_unknown_flags(arguments);
  DiagnosticOptions options;
  options.Warnings = {"no-unknown-cuda-version", "no-ignored-optimization-argument"};
  TextDiagnosticPrinter printer(llvm::errs(), options);
  printer.setPrefix("softwarp-nvcc");
  DiagnosticsEngine diagnostics(DiagnosticIDs::create(), options, &printer, false);
  ProcessWarningOptions(diagnostics, options, *llvm::vfs::getRealFileSystem());
  driver::Driver driver(arguments.front(), llvm::sys::getDefaultTargetTriple(), diagnostics);
  const std::unique_ptr<driver::Compilation> compilation(driver.BuildCompilation(arguments));
  if (diagnostics.hasErrorOccurred()) return nullptr;
  if (compilation->getJobs().size() != 1) {
    llvm::errs() << "softwarp-nvcc fatal   : a flag of -Xcompiler asks for more than one step, as "
                    "-save-temps does; leave it out for .cu files\n";
    return nullptr;
  }
  auto invocation = std::make_shared<CompilerInvocation>();
  const ArrayRef<const char*> front_end = compilation->getJobs().begin()->getArguments();
  return CompilerInvocation::CreateFromArgs(*invocation, front_end.drop_front(), diagnostics,
                                            arguments.front())
             ? invocation
             : nullptr;
}

int run(const Arguments& all) {
  const auto separator = llvm::find(all, StringRef("--"));
  Arguments own(all.begin(), separator);
  std::shared_ptr<CompilerInvocation> invocation;
  if (separator != all.end() && separator + 1 != all.end()) {
    invocation = invocation_of({separator + 1, all.end()});
    if (!invocation) return 1;
    for (const std::string& flag : invocation->getFrontendOpts().LLVMArgs)
      own.push_back(flag.c_str());
  }
  initialize_targets();
  CommandLine line;
  cl::ParseCommandLineOptions(static_cast<int>(own.size()), own.data());
  if (!invocation) return link_device_bitcode(line.bitcode, line.settings, line.linked_ptx) ? 0 : 1;

  invocation->getHeaderSearchOpts().ModulesValidateSystemHeaders = true;
  DiagnosticPrinter printer(invocation->getDiagnosticOpts(), line.cached_prelude);
  CompilerInstance compiler(invocation);
  compiler.createVirtualFileSystem();
  compiler.createDiagnostics(&printer, /*ShouldOwnClient=*/false);
  const bool has_succeeded = run_front_end(compiler, line.settings);
  if (!line.dropped_list.empty() && !printer.dropped.empty()) {
    std::ofstream list(line.dropped_list, std::ios::app);
    for (const std::string& text : printer.dropped) list << text << '\n';
  }
  return printer.has_stale_prelude ? kStalePrelude : has_succeeded ? 0 : 1;
}

}  // namespace
}  // namespace softwarp::compiler

int main(int count, const char** arguments) {
  clang::noteBottomOfStack();
  const llvm::InitLLVM llvm(count, arguments);
  llvm::setBugReportMsg(
      "softwarp-nvcc has crashed. That is a fault of Softwarp's; please report it.\n");
  return softwarp::compiler::run({arguments, arguments + count});
}
