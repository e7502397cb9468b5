#include "compiler/plan/commands.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace softwarp::compiler {
namespace {

using arch::Suffix;
using arch::Target;

// Code that nvcc takes, at most with a warning.
const Words kLeniency{
    "-Wno-c++11-narrowing", "-Wno-register", "-Wno-unknown-pragmas", "-Wno-unknown-attributes",
    "-Wno-unknown-warning-option", "-Wno-reserved-user-defined-literal", "-Wno-invalid-constexpr",
    "-Wno-missing-template-arg-list-after-template-kw", "-Wno-vla-cxx-extension",
    "-Wno-ignored-optimization-argument", "-Wno-pass-failed", "-Wno-cuda-compat", "-Wno-switch",
    "-Wno-shift-op-parentheses", "-Wno-implicit-const-int-float-conversion",
    "-Wno-deprecated-literal-operator", "-Wno-error=return-mismatch", "-Wno-error=non-pod-varargs",
    "-Wno-error=user-defined-warnings",
    // The host's pass does not instantiate the device code that needs it.
    "-Wno-unneeded-internal-declaration"};

// Device code relies on nvcc to do these as written: shuffling a value that only one lane has set,
// reading memory as another type, a missing return, and an allocation that is never used.
const Words kKeepAsWritten{"-Xclang", "-no-enable-noundef-analysis", "-fno-strict-aliasing",
                           "-fno-strict-return", "-fno-builtin-malloc"};

// nvcc unrolls far more than LLVM does: an array stays in registers only if its loops are gone. But
// under #pragma unroll it stops between 4,096 and 6,000 turns of a load and a multiply-add, and
// unrolls such a loop at most 32 times.
const Words kUnrolling{"-unroll-threshold=1000", "-pragma-unroll-threshold=32768",
                       "-unroll-max-count=32"};

bool counts_lines(const Options& options) {
  return has(options.host_flags, "--coverage") || has(options.host_flags, "-fprofile-arcs");
}

// The four parts of --use_fast_math.
struct Precision {
  bool flush_denormals, exact_division, exact_square_root, contract;

  explicit Precision(const Options& o)
      : flush_denormals(chosen(o.flush_denormals, o.fast_math)),
        exact_division(chosen(o.precise_division, !o.fast_math)),
        exact_square_root(chosen(o.precise_square_root, !o.fast_math)),
        contract(chosen(o.fused_multiply_add, true)) {}

  static bool chosen(const std::string& word, bool otherwise) {
    return word.empty() ? otherwise : word == "true";
  }
};

Words version_macros(const Build& build) {
  const Toolchain& tools = build.tools;
  Words flags{"-D__NVCC__",
              "-D__SOFTWARP_NVCC__",
              fmt::format("-D__CUDACC_VER_MAJOR__={}", tools.cuda.major),
              fmt::format("-D__CUDACC_VER_MINOR__={}", tools.cuda.minor),
              fmt::format("-D__CUDACC_VER_BUILD__={}", tools.cuda_build),
              "-U__CUDA_ARCH_LIST__",
              "-D__CUDA_ARCH_LIST__=" + build.targets.architecture_list()};
  if (build.options.default_stream == "per-thread")
    flags.emplace_back("-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1");
  return flags;
}

Words user_include_flags(const Options& options) {
  Words flags;
  for (const std::string& path : options.include_paths) flags.push_back("-I" + path);
  for (const std::string& path : options.system_include_paths) append(flags, {"-isystem", path});
  for (const std::string& path : options.forced_includes) append(flags, {"-include", path});
  return flags;
}

Words host_level_flags(const Options& options) {
  Words flags;
  if (!options.optimization.empty()) {
    const bool is_above_3 = options.optimization == "4" || options.optimization == "5";
    flags.push_back(is_above_3 ? "-O3" : "-O" + options.optimization);
  }
  if (options.host_debug || options.device_debug) flags.emplace_back("-g");
  return flags;
}

Words warning_flags(const Options& options) {
  Words flags;
  if (has(options.errors, "all-warnings")) flags.emplace_back("-Werror");
  for (const std::string kind : {"reorder", "deprecated-declarations"}) {
    if (has(options.errors, kind)) flags.push_back("-Werror=" + kind);
  }
  if (options.no_warnings) flags.emplace_back("-w");
  return flags;
}

// "error", "warning", or empty, for one of nvcc's kinds of warning that are off by default.
std::string severity_of(const Options& options, std::string_view kind) {
  if (has(options.errors, kind)) return "error";
  if (!has(options.warnings, kind) || options.no_warnings) return "";
  return has(options.errors, "all-warnings") ? "error" : "warning";
}

// Would the system's or the toolkit's headers test this macro?
bool reaches_headers(std::string_view flag) {
  const std::string_view name = flag.substr(2);
  return name.starts_with('_') || name.starts_with("CUDA") || name.starts_with("NDEBUG") ||
         name.starts_with("NV");
}

// Flags that are meant for g++, and for host code only.
bool suits_clang(std::string_view flag, bool is_device) {
  const auto starts = [&](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return flag.starts_with(prefix); });
  };
  if (starts({"-flto", "-fno-gnu-unique", "-fno-fat-lto", "-ffat-lto", "-fconcepts", "-fcoroutines",
              "-fdiagnostics-format", "-fdiagnostics-urls"}))
    return false;
  return !is_device ||
         !starts({"-O", "-g", "-pg", "--coverage", "-fprofile", "-ftest-coverage", "-fsanitize",
                  "-fstack-", "-fopenmp", "-ffast-math", "-ffp-", "-fcf-protection", "-fvisibility",
                  "-funsafe-math", "-ffinite-math"});
}

void add_host_flags(const Build& build, bool is_device, ClangPass& pass) {
  Words* last = &pass.source_flags;  // the value of a flag goes where the flag went
  for (const std::string& flag : build.options.host_flags) {
    if (!suits_clang(flag, is_device)) continue;
    if (flag.starts_with('-')) {
      const bool is_macro = flag.starts_with("-D") || flag.starts_with("-U");
      const bool is_local = flag.starts_with("-W") || flag.starts_with("-fdiagnostics-") ||
                            flag.starts_with("-I") || flag.starts_with("-M") ||
                            flag.starts_with("-include") || (is_macro && !reaches_headers(flag));
      last = is_local ? &pass.source_flags : &pass.header_flags;
    }
    last->push_back(flag);
  }
}

std::string ptx_feature(const Build& build, Target source) {
  const arch::Version version = build.tools.ptx_version(source);
  return fmt::format("+ptx{}{}", version.major, version.minor);
}

Words device_flags(const Build& build, Target source) {
  const Options& options = build.options;
  const Precision precision(options);
  // Clang has no family targets. They matter only to the macros and to the PTX writer.
  const Target known{source.capability,
                     source.suffix == Suffix::family ? Suffix::none : source.suffix};
  Words flags{"--cuda-device-only", "--cuda-gpu-arch=" + known.real_name(),
              "--cuda-feature=" + ptx_feature(build, source),
              build.optimizes_device() ? "-O3" : "-O0",
              precision.contract ? "-ffp-contract=fast" : "-ffp-contract=off"};
  append(flags, kKeepAsWritten);
  if (source.suffix == Suffix::specific) {
    flags.push_back(fmt::format("-D__CUDA_ARCH_SPECIFIC__={}0", source.capability));
  }
  if (source.suffix != Suffix::none) {
    flags.push_back(fmt::format("-D__CUDA_ARCH_FAMILY_SPECIFIC__={}0", source.capability));
  }
  if (!options.libdevice_directory.empty())
    append(flags, {"-Xclang", "-mlink-builtin-bitcode", "-Xclang", build.tools.libdevice});
  if (precision.flush_denormals) flags.emplace_back("-fgpu-flush-denormals-to-zero");
  if (options.fast_math) flags.emplace_back("-fgpu-approx-transcendentals");
  if (options.device_debug) {
    append(flags, {"-g", "--cuda-noopt-device-debug"});
  } else if (options.line_info) {
    flags.emplace_back("-gline-directives-only");
  }
  return flags;
}

Words host_helper_command(const Build& build) {
  // CUDA 13 turned both on.
  const auto is_on = [&](const std::string& word) {
    return Precision::chosen(word, build.tools.cuda.major >= 13);
  };
  Words command{build.tools.helper};
  if (is_on(build.options.static_template_stubs)) command.emplace_back("-static-template-stubs");
  if (is_on(build.options.hidden_entities)) command.emplace_back("-protect-entities");
  return command;
}

}  // namespace

ClangPass clang_pass(const Build& build, std::optional<Target> source) {
  const auto& [options, tools, targets, scratch] = build;
  ClangPass pass{source ? device_helper_command(build, *source) : host_helper_command(build)};
  if (!options.dropped_list.empty())
    pass.helper_flags.push_back("-dropped-list=" + build.writable(options.dropped_list));
  for (const std::string_view kind : {"missing-launch-bounds", "default-stream-launch"}) {
    if (const std::string severity = severity_of(options, kind); !severity.empty())
      pass.helper_flags.push_back(fmt::format("-{}={}", kind, severity));
  }
  Words& flags = pass.header_flags;
  flags = {tools.llvm("clang++"),
           "-x",
           "cuda",
           "--cuda-path=" + tools.cuda_root,
           "-nocudainc",
           "--no-cuda-version-check",
           "-Wno-unknown-cuda-version",
           "--no-offload-new-driver",
           "-Qunused-arguments",
           "-std=" + (options.standard.empty() ? "gnu++17" : options.standard),
           "-I" + tools.prelude_directory + "/shadow",
           "-idirafter",
           tools.prelude_directory + "/fallback"};
  if (!tools.gcc_directory.empty()) flags.push_back("--gcc-install-dir=" + tools.gcc_directory);
  append(flags, tools.include_flags());
  append(flags, kLeniency);
  append(flags, version_macros(build));
  if (build.is_relocatable()) append(flags, {"-fgpu-rdc", "-D__CUDACC_RDC__"});
  if (options.device_debug) flags.emplace_back("-D__CUDACC_DEBUG__");
  if (source) {
    append(flags, device_flags(build, *source));
  } else {
    append(flags, {"--cuda-host-only", "--cuda-gpu-arch=sm_90"});
    append(flags, host_level_flags(options));
  }

  if (options.extended_lambda) pass.source_flags.emplace_back("-D__CUDACC_EXTENDED_LAMBDA__");
  if (options.relaxed_constexpr) pass.source_flags.emplace_back("-D__CUDACC_RELAXED_CONSTEXPR__");
  for (const std::string& macro : options.macros) {
    (reaches_headers(macro) ? flags : pass.source_flags).push_back(macro);
  }
  append(pass.source_flags, user_include_flags(options));
  add_host_flags(build, source.has_value(), pass);
  append(pass.source_flags, warning_flags(options));
  if (const std::string severity = severity_of(options, "ext-lambda-captures-this");
      !severity.empty())
    pass.source_flags.emplace_back(severity == "error" ? "-Werror=gpu-maybe-wrong-side"
                                                       : "-Wgpu-maybe-wrong-side");
  return pass;
}

Words command_of(const ClangPass& pass, const Words& prelude) {
  Words command = pass.helper_flags;
  for (const Words& flags : {Words{"--"}, pass.header_flags, prelude, pass.source_flags})
    append(command, flags);
  return command;
}

Words coverage_flags(const Build& build, const std::string& object) {
  if (!counts_lines(build.options)) return {};
  std::filesystem::path base = object;
  if (build.options.phase != Phase::compile) base = base.filename();
  const std::string stem = std::filesystem::absolute(base).replace_extension();
  return {"-Xclang", "-coverage-notes-file=" + stem + ".gcno", "-Xclang",
          "-coverage-data-file=" + stem + ".gcda"};
}

Words host_compiler_command(const Build& build, Language language) {
  const Options& options = build.options;
  Words command{build.tools.host_compiler, "-x", language == Language::c ? "c" : "c++"};
  if (language != Language::c && !options.standard.empty())
    command.push_back("-std=" + options.standard);
  for (const Words& flags : {version_macros(build), options.macros, user_include_flags(options),
                             build.tools.include_flags(), host_level_flags(options),
                             options.host_flags, warning_flags(options)}) {
    append(command, flags);
  }
  return command;
}

Words device_helper_command(const Build& build, Target source) {
  const Options& options = build.options;
  const Precision precision(options);
  const int division = precision.exact_division ? 2 : options.fast_math ? 0 : 1;
  Words command{build.tools.helper,
                "-mcpu=" + source.real_name(),
                "-mattr=" + ptx_feature(build, source),
                fmt::format("-nvvm-reflect-add=__CUDA_PREC_SQRT={:d}", precision.exact_square_root),
                fmt::format("-nvvm-reflect-add=__CUDA_PREC_DIV={:d}", precision.exact_division),
                fmt::format("-nvptx-prec-sqrtf32={:d}", precision.exact_square_root),
                fmt::format("-nvptx-prec-divf32={}", division),
                "-enable-memcpyopt-without-libcalls"};
  append(command, kUnrolling);
  if (!precision.contract) append(command, {"-contract=false", "-nvptx-fma-level=0"});
  if (!build.optimizes_device()) command.emplace_back("-optimize-device=false");
  if (options.keeps_device_functions) command.emplace_back("-keep-functions");
  if (options.shows_inlining) command.emplace_back("-pass-remarks=inline");
  return command;
}

Words ptxas_options(const Build& build, bool relocatable) {
  const Options& options = build.options;
  Words flags;
  if (!Precision(options).contract) append(flags, {"--fmad", "false"});
  if (!options.max_registers.empty()) flags.push_back("-maxrregcount=" + options.max_registers);
  if (!build.optimizes_device()) {
    append(flags, {"-g", "--dont-merge-basicblocks", "--return-at-end"});
  } else if (options.line_info) {
    flags.emplace_back("--generate-line-info");
  }
  if (relocatable) flags.emplace_back("--compile-only");
  append(flags, options.ptxas_flags);
  return flags;
}

Words ptxas_command(const Build& build, Target target, bool relocatable) {
  Words command{build.tools.ptxas, "-arch=" + target.real_name()};
  append(command, ptxas_options(build, relocatable));
  if (build.options.no_warnings) command.emplace_back("-w");
  return command;
}

Words link_command(const Build& build, const Words& objects, const std::string& output) {
  const Options& options = build.options;
  Words command{build.tools.host_compiler, "-o", output};
  if (options.shared) command.emplace_back("-shared");
  if (options.partial_link) append(command, {"-r", "-nostdlib"});
  append(command, options.host_flags);
  for (const std::string& path : options.library_paths) command.push_back("-L" + path);
  if (!options.partial_link) command.emplace_back("-Wl,--start-group");
  const auto first_extra = objects.begin() + std::ssize(options.inputs);
  command.insert(command.end(), first_extra, objects.end());
  auto next = objects.begin();
  for (const auto& [inputs_before, word] : options.linker_words) {
    while (next < objects.begin() + static_cast<long>(inputs_before)) command.push_back(*next++);
    // A partial link leaves the libraries to the final one.
    if (!options.partial_link || !word.starts_with("-l") || command.back() == "-Xlinker")
      command.push_back(word);
  }
  command.insert(command.end(), next, first_extra);
  if (options.partial_link) return command;
  // Clang's host code calls LLVM's OpenMP runtime, which serves g++'s code too.
  if (has(options.host_flags, "-fopenmp") || has(options.libraries, "gomp")) {
    command.emplace_back("-l:libomp.so.5");
  }
  // It counts for gcov through LLVM's runtime too.
  const std::string counters =
      build.tools.llvm("../lib/clang/22/lib/linux/libclang_rt.profile-x86_64.a");
  const bool counts = counts_lines(options) || has(options.libraries, "gcov");
  if (counts && std::filesystem::exists(counters)) command.push_back(counters);
  append(command, build.tools.library_flags());
  if (options.device_runtime != "none") command.emplace_back("-lcudadevrt");
  if (options.runtime == "shared") command.emplace_back("-lcudart");
  if (options.runtime.empty() || options.runtime == "static") {
    append(command, {"-lcudart_static", "-lrt", "-lpthread", "-ldl"});
  }
  // -ccbin may name a C compiler.
  append(command, {"-lstdc++", "-lm", "-Wl,--end-group"});
  return command;
}

}  // namespace softwarp::compiler
