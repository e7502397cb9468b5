#include "compiler/options/option_table.h"

#include "compiler/error.h"

namespace softwarp::compiler {
namespace {

using Value = const std::string&;
using enum Takes;
using O = Options;

template <Phase phase>
void stop_at(O& o, Value) {
  o.phase = phase;
}
template <bool O::* field>
void on(O& o, Value) {
  o.*field = true;
}
template <std::string O::* field>
void set(O& o, Value v) {
  o.*field = v;
}
template <Words O::* field>
void add(O& o, Value v) {
  (o.*field).push_back(v);
}

void list_dependencies(O& o, const char* kind) {
  o.phase = Phase::dependencies;
  o.dependency_kind = kind;
}

void compile_only(O& o, bool relocatable) {
  o.phase = Phase::compile;
  o.relocatable = relocatable;
}

void add_library(O& o, Value v) {
  o.libraries.push_back(v);
  o.add_linker_word("-l" + v);
}

void add_linker_flag(O& o, Value v) {
  o.add_linker_word("-Xlinker");
  o.add_linker_word(v);
}

void refuse_stack_protector(O&, Value v) {
  if (v == "true")
    throw Error(
        "--device-stack-protector=true is not supported; softwarp check finds such overruns");
}

constexpr std::string_view kBoolean = "true|false";

// clang-format off
const Option kOptions[] = {
  {"compile", "c", nothing, stop_at<Phase::compile>, "Make object files"},
  {"device-c", "dc", nothing, [](O& o, Value) { compile_only(o, true); }, "-c with -rdc=true"},
  {"device-w", "dw", nothing, [](O& o, Value) { compile_only(o, false); }, "-c with -rdc=false"},
  {"device-link", "dlink", nothing, stop_at<Phase::device_link>, "Link relocatable device code into an object file"},
  {"link", "link", nothing, stop_at<Phase::link>, "Make a program (the default)"},
  {"lib", "lib", nothing, stop_at<Phase::library>, "Make a static library"},
  {"run", "run", nothing, stop_at<Phase::run>, "Make a program and run it"},
  {"ptx", "ptx", nothing, stop_at<Phase::ptx>, "Make PTX"},
  {"cubin", "cubin", nothing, stop_at<Phase::cubin>, "Make a cubin"},
  {"ltoir", "ltoir", nothing, stop_at<Phase::lto_ir>, "Make the LLVM bitcode of an lto_XY image"},
  {"fatbin", "fatbin", nothing, stop_at<Phase::fatbin>, "Make a fatbin"},
  {"preprocess", "E", nothing, stop_at<Phase::preprocess>, "Preprocess"},
  {"generate-dependencies", "M", nothing, [](O& o, Value) { list_dependencies(o, "-M"); }, "List the headers, for make"},
  {"generate-nonsystem-dependencies", "MM", nothing, [](O& o, Value) { list_dependencies(o, "-MM"); }, "The same without system headers"},
  {"generate-dependencies-with-compile", "MD", nothing, [](O& o, Value) { o.dependency_kind = "-MD"; }, "-M while compiling"},
  {"generate-nonsystem-dependencies-with-compile", "MMD", nothing, [](O& o, Value) { o.dependency_kind = "-MMD"; }, "-MM while compiling"},
  {"dependency-output", "MF", value, set<&O::dependency_file>, "Where that list goes"},
  {"dependency-target-name", "MT", value, set<&O::dependency_target>, "The target of its rule"},
  {"generate-dependency-targets", "MP", nothing, on<&O::phony_dependencies>, "Add an empty rule for each header"},
  {"output-file", "o", value, set<&O::output>, "The file to make"},
  {"output-directory", "odir", value, set<&O::output_directory>, "The folder for it"},
  {"x", "x", value, set<&O::language>, "The language of the sources", "c|c++|cu"},

  {"gpu-architecture", "arch", value, set<&O::architecture>, "sm_XY, compute_XY, lto_XY, native, all or all-major"},
  {"gpu-code", "code", list, add<&O::codes>, "The images to make from a virtual -arch"},
  {"generate-code", "gencode", value, add<&O::gencodes>, "arch=compute_XY,code=[sm_XY,...]"},
  {"relocatable-device-code", "rdc", value, [](O& o, Value v) { o.relocatable = v == "true"; }, "Separate compilation", kBoolean},
  {"dlink-time-opt", "dlto", nothing, on<&O::link_time_optimization>, "Optimise device code across files"},
  {"lto", "lto", nothing, on<&O::link_time_optimization>},
  {"no-device-link", "nodlink", nothing, on<&O::no_device_link>, "Skip the device link"},
  {"keep-device-functions", "keep-device-functions", nothing, on<&O::keeps_device_functions>, "Keep the device functions that no kernel calls"},
  {"static-global-template-stub", "static-global-template-stub", value, set<&O::static_template_stubs>, "Each file launches its own instances of kernel templates", kBoolean},
  {"device-entity-has-hidden-visibility", "device-entity-has-hidden-visibility", value, set<&O::hidden_entities>, "A shared library uses its own kernels and device variables", kBoolean},
  {"optimization-info", "opt-info", list, on<&O::shows_inlining>, "Show what is inlined", "inline"},
  {"device-stack-protector", "device-stack-protector", value, refuse_stack_protector, {}, kBoolean},
  {"maxrregcount", "maxrregcount", value, set<&O::max_registers>, "The most registers for a thread"},
  {"use_fast_math", "use_fast_math", nothing, on<&O::fast_math>, "Approximate functions, and the fast side of the next four"},
  {"ftz", "ftz", value, set<&O::flush_denormals>, "Flush f32 denormals", kBoolean},
  {"prec-div", "prec-div", value, set<&O::precise_division>, "Round f32 division exactly", kBoolean},
  {"prec-sqrt", "prec-sqrt", value, set<&O::precise_square_root>, "Round f32 square roots exactly", kBoolean},
  {"fmad", "fmad", value, set<&O::fused_multiply_add>, "Fuse multiplications and additions", kBoolean},
  {"device-debug", "G", nothing, on<&O::device_debug>, "Device debug information, without optimisation"},
  {"dopt", "dopt", value, set<&O::device_optimization>, "Optimise in spite of -G", "on"},
  {"generate-line-info", "lineinfo", nothing, on<&O::line_info>, "Source lines in device code"},
  {"compress-mode", "compress-mode", value, set<&O::compression>, "How images are packed", "default|size|speed|balance|none"},
  {"no-compress", "no-compress", nothing, [](O& o, Value) { o.compression = "none"; }, "--compress-mode=none"},

  {"define-macro", "D", list, [](O& o, Value v) { o.macros.push_back("-D" + v); }, "Define a macro"},
  {"undefine-macro", "U", list, [](O& o, Value v) { o.macros.push_back("-U" + v); }, "Remove a macro"},
  {"include-path", "I", list, add<&O::include_paths>, "A folder of headers"},
  {"system-include", "isystem", list, add<&O::system_include_paths>, "A folder of system headers"},
  {"pre-include", "include", list, add<&O::forced_includes>, "A header to read first"},
  {"std", "std", value, set<&O::standard>, "The C++ dialect", "c++11|c++14|c++17|c++20|c++23"},
  {"optimize", "O", value, set<&O::optimization>, "The host's optimisation level", "0|1|2|3|4|5|s|z|g|fast"},
  {"debug", "g", nothing, on<&O::host_debug>, "Host debug information"},
  {"profile", "pg", nothing, [](O& o, Value) { o.host_flags.emplace_back("-pg"); }},
  {"default-stream", "default-stream", value, set<&O::default_stream>, "What stream 0 means", "legacy|null|per-thread"},
  {"extended-lambda", "extended-lambda", nothing, on<&O::extended_lambda>, "Device lambdas, which are always allowed"},
  {"expt-extended-lambda", "expt-extended-lambda", nothing, on<&O::extended_lambda>},
  {"expt-relaxed-constexpr", "expt-relaxed-constexpr", nothing, on<&O::relaxed_constexpr>, "constexpr functions on both sides, as they always are"},
  {"ftemplate-depth", "ftemplate-depth", value, [](O& o, Value v) { o.host_flags.push_back("-ftemplate-depth=" + v); }},
  {"ftemplate-backtrace-limit", "ftemplate-backtrace-limit", value, [](O& o, Value v) { o.host_flags.push_back("-ftemplate-backtrace-limit=" + v); }},
  {"no-exceptions", "noeh", nothing, [](O& o, Value) { o.host_flags.emplace_back("-fno-exceptions"); }},

  {"library", "l", list, add_library, "A library to link"},
  {"library-path", "L", list, add<&O::library_paths>, "A folder of libraries"},
  {"shared", "shared", nothing, on<&O::shared>, "Make a shared library"},
  {"relocatable-link", "r", nothing, on<&O::partial_link>, "Link into one object file"},
  {"cudart", "cudart", value, set<&O::runtime>, "The CUDA runtime to link", "static|shared|none"},
  {"cudadevrt", "cudadevrt", value, set<&O::device_runtime>, "The device runtime to link", "static|none"},
  {"compiler-bindir", "ccbin", value, set<&O::host_compiler>, "The compiler for C and C++ files and for linking"},
  {"libdevice-directory", "ldir", value, set<&O::libdevice_directory>, "The folder of libdevice.10.bc"},
  {"target-directory", "target-dir", value, nullptr, {}, "x86_64-linux"},
  {"archiver-binary", "arbin", value, set<&O::archiver>, "The archiver for -lib"},
  {"compiler-options", "Xcompiler", words, add<&O::host_flags>, "Flags for the host compiler"},
  {"linker-options", "Xlinker", words, add_linker_flag, "Flags for the linker"},
  {"ptxas-options", "Xptxas", words, add<&O::ptxas_flags>, "Flags for ptxas"},
  {"nvlink-options", "Xnvlink", words, add<&O::nvlink_flags>, "Flags for nvlink"},
  {"fatbin-options", "Xfatbin", words, add<&O::fatbin_flags>, "-compress-all, -compress=false or -compress-mode=MODE"},
  {"archive-options", "Xarchive", words, add<&O::archiver_flags>, "Flags for the archiver"},
  {"run-args", "run-args", words, add<&O::run_arguments>, "Arguments for -run"},
  {"resource-usage", "res-usage", nothing, [](O& o, Value) { o.ptxas_flags.emplace_back("-v"); }, "Show each kernel's registers and memory"},
  {"entries", "e", list, [](O& o, Value v) { append(o.ptxas_flags, {"-e", v}); }},

  {"disable-warnings", "w", nothing, on<&O::no_warnings>, "No warnings"},
  {"Werror", "Werror", list, add<&O::errors>, "Make a kind of warning an error",
   "all-warnings|cross-execution-space-call|reorder|default-stream-launch|missing-launch-bounds|ext-lambda-captures-this|deprecated-declarations"},
  {"Wreorder", "Wreorder", nothing, [](O& o, Value) { o.host_flags.emplace_back("-Wreorder"); }},
  {"Wdefault-stream-launch", "Wdefault-stream-launch", nothing, [](O& o, Value) { o.warnings.emplace_back("default-stream-launch"); }, "Warn of a launch that names no stream"},
  {"Wmissing-launch-bounds", "Wmissing-launch-bounds", nothing, [](O& o, Value) { o.warnings.emplace_back("missing-launch-bounds"); }, "Warn of a kernel without __launch_bounds__"},
  {"Wext-lambda-captures-this", "Wext-lambda-captures-this", nothing, [](O& o, Value) { o.warnings.emplace_back("ext-lambda-captures-this"); }, "Warn of a device lambda that captures this"},
  {"Wno-deprecated-declarations", "Wno-deprecated-declarations", nothing, [](O& o, Value) { o.host_flags.emplace_back("-Wno-deprecated-declarations"); }},
  {"Wno-deprecated-gpu-targets", "Wno-deprecated-gpu-targets", nothing, on<&O::no_target_warnings>, "No warning about targets that ptxas lacks"},
  {"keep", "keep", nothing, on<&O::keep>, "Keep the intermediate files"},
  {"save-temps", "save-temps", nothing, on<&O::keep>},
  {"keep-dir", "keep-dir", value, set<&O::keep_directory>, "Where to keep them"},
  {"time", "time", value, set<&O::time_file>, "Add the time of each step to a CSV file"},
  {"list-dropped", "list-dropped", value, set<&O::dropped_list>, "Add to a file what the sources use that CUDA has dropped. Not nvcc's"},
  {"dryrun", "dryrun", nothing, on<&O::dry_run>, "List the steps and run none"},
  {"verbose", "v", nothing, on<&O::verbose>, "List the steps as they run"},
  {"list-gpu-code", "code-ls", nothing, on<&O::list_real>, "List the real targets"},
  {"list-gpu-arch", "arch-ls", nothing, on<&O::list_virtual>, "List the virtual targets"},
  {"version", "V", nothing, on<&O::version>, "Show the version"},
  {"help", "h", nothing, on<&O::help>, "Show this text"},

  // The parser itself acts on these.
  {"options-file", "optf", list, nullptr, "Read more options from a file"},
  {"forward-unknown-to-host-compiler", "forward-unknown-to-host-compiler", nothing, nullptr, "Give unknown options to the host compiler"},
  {"forward-unknown-to-host-linker", "forward-unknown-to-host-linker", nothing, nullptr},
  {"forward-unknown-opts", "forward-unknown-opts", nothing, nullptr},

  // These tune NVIDIA's own front end, its messages or its speed, and change no result.
  {"machine", "m", value, nullptr, {}, "64"},
  {"m64", "m64", nothing, nullptr},
  {"threads", "t", value, nullptr},
  {"split-compile", "split-compile", value, nullptr},
  {"split-compile-extended", "split-compile-extended", value, nullptr},
  {"jobserver", "jobserver", nothing, nullptr},
  {"Ofast-compile", "Ofc", value, nullptr},
  {"cudafe-options", "Xcudafe", words, nullptr},
  {"cicc-options", "Xcicc", words, nullptr},
  {"diag-suppress", "diag-suppress", list, nullptr},
  {"diag-warn", "diag-warn", list, nullptr},
  {"diag-error", "diag-error", list, [](O&, Value v) { warn("--diag-error " + v + " has no effect: clang's messages have no such numbers; use -Xcompiler -Werror=NAME"); }},
  {"display-error-number", "err-no", nothing, nullptr},
  {"no-display-error-number", "no-err-no", nothing, nullptr},
  {"brief-diagnostics", "brief-diag", value, nullptr, {}, kBoolean},
  {"allow-unsupported-compiler", "allow-unsupported-compiler", nothing, nullptr},
  {"use-local-env", "use-local-env", nothing, nullptr},
  {"objdir-as-tempdir", "objtemp", nothing, nullptr},
  {"source-in-ptx", "src-in-ptx", nothing, [](O&, Value) { warn("--source-in-ptx has no effect: the PTX names the lines, but does not show them"); }},
  {"dont-use-profile", "noprof", nothing, nullptr},
  {"restrict", "restrict", nothing, nullptr},
  {"extra-device-vectorization", "extra-device-vectorization", nothing, nullptr},
  {"jump-table-density", "jtd", value, nullptr},
  {"gen-opt-lto", "gen-opt-lto", nothing, nullptr},
  {"frandom-seed", "frandom-seed", value, nullptr},
  {"no-host-device-initializer-list", "nohdinitlist", nothing, nullptr},
  {"no-host-device-move-forward", "nohdmoveforward", nothing, nullptr},

  // nvcc too takes these on Linux and does nothing.
  {"force-cl-env-setup", "force-cl-env-setup", nothing, nullptr},
  {"input-drive-prefix", "idp", value, nullptr},
  {"dependency-drive-prefix", "ddp", value, nullptr},
  {"drive-prefix", "dp", value, nullptr},
  {"no-align-double", "-no-align-double", nothing, nullptr},
};

const Refusal kRefusals[] = {
  {"cuda", "cuda", "clang compiles the host side itself, so use -c"},
  {"optix-ir", "optix-ir", "OptiX takes PTX too, so use -ptx"},
  {"fdevice-syntax-only", "fdevice-syntax-only", "use -ptx -o /dev/null"},
  {"fdevice-time-trace", "fdevice-time-trace", "--time FILE gives the time of each step"},
  {"clean-targets", "clean", "remove the files yourself"},
  {"extensible-whole-program", "ewp", "use -rdc=true"},
  {"relocatable-ptx", "reloc-ptx", "Softwarp finds the PTX of linked objects without it"},
  {"host-linker-script", "hls", "give the linker a script with -Xlinker -T"},
  {"augment-host-linker-script", "aug-hls", "give the linker a script with -Xlinker -T"},
  {"sanitize", "sanitize", "softwarp check needs no instrumented build"},
  {"compile-as-tools-patch", "astoolspatch", "it needs nvcc"},
  {"qpp-config", "qpp-config", "it is for QNX"},
};
// clang-format on

}  // namespace

std::span<const Refusal> refused_options() { return kRefusals; }
std::span<const Option> option_table() { return kOptions; }

}  // namespace softwarp::compiler
