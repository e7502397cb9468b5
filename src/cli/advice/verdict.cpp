#include "cli/advice/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "binary/choice.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

using binary::Image;
using binary::ImageKind;

constexpr std::size_t kLargestEmptyCubin = 16 * 1024;

bool only_cubins(const Module& module) {
  return std::ranges::all_of(module, [](const Image& i) { return i.kind == ImageKind::cubin; });
}

bool is_placeholder(const Module& module) {
  if (module.empty()) return true;
  return only_cubins(module) && module[0].unpacked_size <= kLargestEmptyCubin &&
         binary::read_cubin(binary::unpack(module[0])).kernels.empty();
}

std::string why_no_image(const Module& module, arch::Capability gpu) {
  std::vector<std::string> names;
  for (const Image& image : module) names.push_back(image.target_name());
  const arch::Target wanted{gpu};
  return fmt::format("no kernel image (it has {}); add -gencode arch={},code={}", join(names, ", "),
                     wanted.virtual_name(), wanted.real_name());
}

std::string why_too_new(const Image& ptx, const arch::Driver& driver) {
  const arch::Toolkit* needed = arch::first_toolkit_for_ptx(ptx.version);
  return fmt::format("PTX {} needs {}, and driver {} stops at PTX {}", ptx.version.name(),
                     needed ? fmt::format("driver {}", needed->driver_branch) : "a newer driver",
                     driver.branch, driver.ptx.name());
}

class Judge {
 public:
  Judge(const arch::Architecture& gpu, const arch::Driver& driver, CodeExaminer& examiner)
      : examiner_(examiner), driver_(driver), loader_{gpu.capability, driver.ptx} {
    verdict_.capability = gpu.capability;
  }

  [[nodiscard]] bool loads(const Module& module) const {
    return binary::choose_image(module, loader_).refusal == binary::Refusal::none;
  }

  void add(const Module& module, std::span<const Module> inputs = {}) {
    ++modules_;
    const auto [image, refusal] = binary::choose_image(module, loader_);
    if (refusal == binary::Refusal::no_image) return refuse(why_no_image(module, loader_.gpu));
    if (refusal == binary::Refusal::ptx_too_new) return refuse(why_too_new(*image, driver_));
    targets_.insert(image->target_name());
    if (image->kind == ImageKind::ptx)
      add_ptx(module, *image);
    else
      add_cubin(module, *image, inputs);
  }

  Verdict finish() {
    verdict_.targets = {targets_.begin(), targets_.end()};
    if (refused_ == 0 && !driver_too_old_) return verdict_;
    verdict_.softwarp = {Emulation::none};
    verdict_.outcome = refused_ == modules_ || driver_too_old_ ? Outcome::fails : Outcome::partial;
    if (verdict_.outcome == Outcome::partial)
      verdict_.reason = fmt::format("{} of {} modules: {}", refused_, modules_, verdict_.reason);
    return verdict_;
  }

 private:
  void refuse(std::string reason) {
    if (refused_++ == 0 && !driver_too_old_) verdict_.reason = std::move(reason);
  }

  void add_ptx(const Module& module, const Image& ptx) {
    verdict_.softwarp.add(examiner_.examine(module, ptx));
    verdict_.outcome = Outcome::jit;
    const arch::Version first_cuda = arch::find_architecture(loader_.gpu)->first_cuda;
    for (const arch::Toolkit* toolkit :
         {arch::first_toolkit_for_ptx(ptx.version), arch::find_toolkit(first_cuda)})
      if (toolkit)
        verdict_.driver_branch = std::max(verdict_.driver_branch, toolkit->driver_branch);
  }

  // Opening cubins is the slow part, so it stops once it can change nothing.
  void add_cubin(const Module& module, const Image& cubin, std::span<const Module> inputs) {
    if (opened_cubin_ && (verdict_.softwarp.emulation == Emulation::none || refused_ != 0)) return;
    opened_cubin_ = true;
    const binary::Runnable runnable = binary::ptx_to_run(module, cubin, loader_.gpu, inputs);
    if (runnable.modules.empty()) {
      verdict_.softwarp.add({Emulation::none, "it has no PTX; build it with -lineinfo"});
    } else if (!runnable.exact) {
      verdict_.softwarp.add({Emulation::nearest,
                             "it has only the PTX of another target; build it "
                             "with -lineinfo, or give --other-ptx"});
    } else {
      verdict_.softwarp.add(examiner_.examine(cubin, runnable, !inputs.empty()));
    }

    const arch::Version toolkit = runnable.cubin.value().toolkit;
    if (arch::driver_runs_runtime(driver_, toolkit)) return;
    driver_too_old_ = true;
    verdict_.reason = fmt::format("it was built with CUDA {}, and driver {} is for CUDA {}",
                                  toolkit.name(), driver_.branch, driver_.cuda.name());
  }

  CodeExaminer& examiner_;
  arch::Driver driver_;
  binary::Loader loader_;
  Verdict verdict_;
  std::set<std::string> targets_;
  int modules_ = 0;
  int refused_ = 0;
  bool opened_cubin_ = false;
  bool driver_too_old_ = false;
};

}  // namespace

Program sort_units(const std::vector<binary::Unit>& units) {
  const bool has_inputs = std::ranges::any_of(units, &binary::Unit::relocatable);
  Program program;
  for (const binary::Unit& unit : units) {
    if (is_placeholder(unit.images)) continue;
    auto& group = unit.relocatable                         ? program.inputs
                  : has_inputs && only_cubins(unit.images) ? program.linked
                                                           : program.plain;
    group.push_back(unit.images);
  }
  // Code without kernels, such as a library of device functions, is judged as it is.
  if (program.plain.empty() && program.linked.empty() && program.inputs.empty())
    for (const binary::Unit& unit : units)
      if (!unit.images.empty()) program.plain.push_back(unit.images);
  return program;
}

Verdict judge(const Program& program, const arch::Architecture& gpu,
              const std::optional<arch::Driver>& wanted, CodeExaminer& examiner) {
  const arch::Driver newest = arch::newest_driver_for(gpu.capability);
  const arch::Driver driver = wanted.value_or(newest);
  const int first = arch::find_toolkit(gpu.first_cuda)->driver_branch;
  if (driver.branch < first || driver.cuda > newest.cuda)
    return {.capability = gpu.capability,
            .outcome = Outcome::fails,
            .reason = driver.branch < first
                          ? fmt::format("this GPU needs driver {} or later", first)
                          : fmt::format("the last driver for this GPU is {}", newest.branch),
            .softwarp = {Emulation::none}};

  Judge judge(gpu, driver, examiner);
  const auto loads = [&](const Module& module) { return judge.loads(module); };
  // Refusals first: after one, no more cubins need opening.
  for (const bool loading : {false, true})
    for (const Module& module : program.plain)
      if (loads(module) == loading) judge.add(module);
  if (!program.linked.empty() && std::ranges::all_of(program.linked, loads))
    for (const Module& module : program.linked) judge.add(module, program.inputs);
  else
    for (const Module& module : program.inputs) judge.add(module);
  Verdict verdict = judge.finish();
  if (!wanted && verdict.outcome == Outcome::jit &&
      verdict.driver_branch > arch::default_driver().branch) {
    verdict.softwarp.add(
        {Emulation::none, fmt::format("its PTX is too new for the default driver; give --driver {}",
                                      verdict.driver_branch)});
  }
  return verdict;
}

}  // namespace softwarp::cli
