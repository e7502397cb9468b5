#include "compiler/options/targets.h"

#include <fmt/core.h>

#include <algorithm>

#include "arch/architecture.h"
#include "arch/toolkit.h"
#include "compiler/error.h"
#include "compiler/options/native_gpus.h"

namespace softwarp::compiler {
namespace {

using arch::Suffix;
using arch::Target;
using binary::ImageKind;

// CUDA 13 renamed this capability to 11.0.
constexpr arch::Capability kRenamedThor = 101;

bool is_renamed(Target target, arch::Version cuda) {
  return target.capability == kRenamedThor && cuda.major >= 13;
}

ImageKind kind_of(std::string_view name) {
  if (name.starts_with("compute_")) return ImageKind::ptx;
  return name.starts_with("lto_") ? ImageKind::lto : ImageKind::cubin;
}

class Resolver {
 public:
  Resolver(const Options& options, arch::Version cuda) : options_(options), cuda_(cuda) {}

  Targets resolve() {
    if (!options_.codes.empty()) {
      if (options_.architecture.empty())
        throw Error("-code needs a virtual -arch, such as -arch=compute_80");
      add_codes(options_.architecture, options_.codes);
    } else if (!options_.architecture.empty()) {
      add_architecture(options_.architecture);
    } else if (options_.gencodes.empty()) {
      add_shorthand(default_target());
    }
    for (const std::string& gencode : options_.gencodes) add_gencode(gencode);
    return targets_;
  }

 private:
  Target default_target() const { return {cuda_.major >= 13 ? 75 : 52}; }

  Target target_named(const std::string& name) const {
    const auto refuse = [&](std::string_view why) {
      return Error(fmt::format("Unsupported gpu architecture '{}': {}", name, why));
    };
    const bool has_prefix = name.starts_with("sm_") || kind_of(name) != ImageKind::cubin;
    if (!has_prefix || !arch::parse_target(name)) {
      throw refuse("write one target, such as sm_80 or compute_80; for several, use -gencode");
    }
    Target target;
    try {
      target = arch::known_target(name);
    } catch (const std::runtime_error& error) {
      throw refuse(error.what());
    }
    if (target.capability < kOldestCapability) throw refuse("the oldest is sm_30");
    if (is_renamed(target, cuda_)) throw refuse("from CUDA 13 on it is called sm_110");
    return target;
  }

  void add(Code code) {
    for (const Code& other : targets_.codes) {
      if (other == code) return;
      const bool clashes = other.kind == ImageKind::cubin && code.kind == ImageKind::cubin &&
                           other.target.capability == code.target.capability &&
                           std::max(other.target.suffix, code.target.suffix) == Suffix::family &&
                           other.target.suffix != code.target.suffix;
      if (clashes) {
        throw Error(fmt::format(
            "'{}' and '{}' are the same GPU code, with and without the family's features; keep one",
            other.target.real_name(), code.target.real_name()));
      }
    }
    targets_.codes.push_back(code);
  }

  // -dlto puts off making the cubin until the link.
  void add_real(Target target) {
    add({options_.link_time_optimization ? ImageKind::lto : ImageKind::cubin, target, target});
  }

  void add_virtual(Target target) {
    // One file of PTX, or one cubin, has no room for the portable fallback.
    const bool is_single = options_.phase >= Phase::cubin && options_.phase <= Phase::lto_ir;
    if (const Target plain{target.capability}; !is_single) add({ImageKind::ptx, plain, plain});
    add({ImageKind::ptx, target, target});
  }

  void add_shorthand(Target target) {
    add_real(target);
    add_virtual(target);
  }

  void add_all(bool majors_only) {
    Target newest_major;
    bool is_first = true;
    for (const Target target : supported_targets(cuda_)) {
      if (!arch::toolkit_has_target(cuda_, target)) continue;
      const bool is_major = target.capability % 10 == 0;
      if (is_major) newest_major = target;
      if (is_major || is_first || !majors_only) add_real(target);
      is_first = false;
    }
    add_virtual(newest_major);
  }

  void add_native() {
    const std::vector<arch::Capability> gpus = native_capabilities();
    for (const arch::Capability gpu : gpus) add_real({gpu});
    if (!gpus.empty()) return;
    warn("Cannot find a GPU for '-arch=native', so the default is used; SOFTWARP_GPU can name one");
    add_shorthand(default_target());
  }

  void add_architecture(const std::string& name) {
    if (name == "native") return add_native();
    if (name == "all" || name == "all-major") return add_all(name == "all-major");
    const Target target = target_named(name);
    switch (kind_of(name)) {
      case ImageKind::cubin:
        return add_shorthand(target);
      case ImageKind::lto:
        return add({ImageKind::lto, target, target});
      case ImageKind::ptx:
        if (options_.link_time_optimization) add_real(target);
        return add_virtual(target);
    }
  }

  void add_codes(const std::string& architecture, const Words& names) {
    if (kind_of(architecture) != ImageKind::ptx) {
      throw Error(fmt::format(
          "with a list of codes, the architecture must be virtual, such as compute_80, not '{}'",
          architecture));
    }
    const Target source = target_named(architecture);
    const bool compiles = std::ranges::any_of(options_.inputs, [&](const std::string& input) {
      return language_of(input, options_) == Language::cuda;
    });
    for (const std::string& name : names) {
      Code code{kind_of(name), target_named(name), source};
      if (code.kind == ImageKind::cubin && options_.link_time_optimization && compiles) {
        throw Error(fmt::format("'-dlto' conflicts with code={}; write code=lto_{} instead", name,
                                code.target.number()));
      }
      if (code.kind == ImageKind::cubin && source.suffix == Suffix::family) {
        code.target.suffix = std::max(code.target.suffix, Suffix::family);
      }
      if (!is_compatible(code)) {
        throw Error(fmt::format("Incompatible code generation requested: arch='{}', code='{}'",
                                architecture, name));
      }
      add(code);
    }
  }

  static bool is_compatible(const Code& code) {
    if (code.kind != ImageKind::cubin) return code.target == code.source;
    if (code.target.capability < code.source.capability) return false;
    return code.source.suffix == Suffix::none ||
           (code.target.suffix >= code.source.suffix &&
            code.target.capability / 10 == code.source.capability / 10);
  }

  void add_gencode(const std::string& text) {
    std::string architecture;
    Words names;
    std::string list = text;
    if (list.starts_with('"')) std::erase(list, '"');
    for (std::string item : split_list(list)) {
      std::erase_if(
          item, [](char c) { return c == '"' || c == '[' || c == ']' || c == '\\' || c == ' '; });
      if (item.starts_with("arch=")) {
        architecture = item.substr(5);
      } else if (item.starts_with("code=")) {
        append(names, split_list(item.substr(5)));
      } else {
        throw Error(fmt::format(
            "-gencode {}: '{}' is neither arch=... nor code=...; write several codes as code=[a,b]",
            text, item));
      }
    }
    if (architecture.empty() || names.empty()) {
      throw Error(fmt::format("-gencode {}: missing {}", text, names.empty() ? "code" : "arch"));
    }
    add_codes(architecture, names);
  }

  const Options& options_;
  arch::Version cuda_;
  Targets targets_;
};

}  // namespace

std::string Code::name() const {
  if (kind == ImageKind::ptx) return target.virtual_name();
  if (kind == ImageKind::lto) return "lto_" + target.number();
  return target.real_name() + "<" + source.virtual_name();
}

bool Targets::has(ImageKind kind) const {
  return std::ranges::find(codes, kind, &Code::kind) != codes.end();
}

bool Targets::has_ptx_of(Target source) const {
  return std::ranges::find(codes, Code{ImageKind::ptx, source, source}) != codes.end();
}

std::vector<Target> Targets::sources() const {
  std::vector<Target> sources;
  for (const Code& code : codes) {
    const auto place = std::ranges::lower_bound(sources, code.source);
    if (place == sources.end() || *place != code.source) sources.insert(place, code.source);
  }
  return sources;
}

std::string Targets::architecture_list() const {
  Words numbers;
  for (const Target source : sources()) {
    const std::string number = std::to_string(source.capability * 10);
    if (numbers.empty() || numbers.back() != number) numbers.push_back(number);
  }
  return join(numbers, ",");
}

Targets resolve_targets(const Options& options, arch::Version cuda) {
  return Resolver(options, cuda).resolve();
}

std::vector<Target> supported_targets(arch::Version cuda) {
  std::vector<Target> targets;
  for (const arch::Architecture& architecture : arch::architectures()) {
    const Target target{architecture.capability};
    if (target.capability >= kOldestCapability && !is_renamed(target, cuda) &&
        architecture.first_cuda <= cuda) {
      targets.push_back(target);
    }
  }
  return targets;
}

}  // namespace softwarp::compiler
