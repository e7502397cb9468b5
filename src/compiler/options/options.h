// nvcc's command line, as data.
#pragma once

#include <optional>
#include <string>

#include "compiler/text.h"

namespace softwarp::compiler {

// How far a build goes.
enum class Phase {
  link,
  run,
  library,
  device_link,
  compile,
  fatbin,
  cubin,
  ptx,
  lto_ir,
  preprocess,
  dependencies
};

// A word for the linker, and its place among the inputs.
struct LinkerWord {
  size_t inputs_before;
  std::string word;
};

// A value that was not given is empty. A choice holds the word that was given.
struct Options {
  Phase phase = Phase::link;
  // What the device link makes: an object file, or after -cubin or -fatbin the device code alone.
  Phase linked_product = Phase::link;
  Words inputs;
  Words option_files;
  std::string language, output, output_directory;

  std::string architecture;
  Words codes, gencodes;
  bool relocatable = false, link_time_optimization = false, no_device_link = false;
  bool keeps_device_functions = false;
  std::string static_template_stubs, hidden_entities;

  Words macros;  // -D and -U, in order and with their prefix
  Words include_paths, system_include_paths, forced_includes;
  std::string standard, optimization, default_stream;
  bool host_debug = false, device_debug = false, line_info = false;
  bool extended_lambda = false, relaxed_constexpr = false;
  std::string device_optimization, max_registers, compression;
  bool fast_math = false, shows_inlining = false;
  std::string flush_denormals, precise_division, precise_square_root, fused_multiply_add;

  std::string dependency_kind;  // -M, -MM, -MD or -MMD
  std::string dependency_file, dependency_target;
  bool phony_dependencies = false;

  std::string host_compiler, libdevice_directory, archiver, runtime, device_runtime;
  Words host_flags, ptxas_flags, nvlink_flags, fatbin_flags, archiver_flags;
  std::vector<LinkerWord> linker_words;  // of -l, -Xlinker and -Wl
  Words libraries, library_paths, run_arguments, warnings, errors;
  bool shared = false, partial_link = false, no_warnings = false, no_target_warnings = false;

  bool keep = false, dry_run = false, verbose = false;
  std::string keep_directory, time_file, dropped_list;
  bool help = false, version = false, list_real = false, list_virtual = false;

  void add_linker_word(std::string word) {
    linker_words.push_back({inputs.size(), std::move(word)});
  }
};

// Takes the arguments after the program's name. Throws Error.
Options parse_options(const Words& arguments);

enum class Language { cuda, c, cpp, ptx, linker_input };

// By -x or by the file's name, which may tell nothing. The second then throws Error.
std::optional<Language> known_language(const std::string& input, const Options& options);
Language language_of(const std::string& input, const Options& options);

// The arguments between those of NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS.
Words with_environment_flags(const Words& arguments);

std::string options_help();

}  // namespace softwarp::compiler
