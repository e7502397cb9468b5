#include "cli/advice/inspection.h"

#include <algorithm>
#include <map>

#include "cli/advice/obstacles.h"
#include "cli/advice/verdict.h"

namespace softwarp::cli {
namespace {

// Above this much code, kernels are listed only on request.
constexpr std::size_t kQuickSize = std::size_t{32} << 20;
// And above this much PTX, they are examined only on request.
constexpr std::size_t kQuickText = std::size_t{4} << 20;

std::vector<binary::KernelResources> ptx_kernels(std::string_view text) {
  constexpr std::string_view kEntry = ".entry";
  constexpr std::string_view kBlanks = " \t\r\n";
  std::vector<binary::KernelResources> kernels;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    const std::string_view line = text.substr(0, std::min(end, text.substr(0, end).find("//")));
    text.remove_prefix(end);
    const std::size_t at = line.find(kEntry);
    if (at == std::string_view::npos) continue;
    const std::size_t start = line.find_first_not_of(kBlanks, at + kEntry.size());
    if (start == std::string_view::npos || start == at + kEntry.size()) continue;
    kernels.push_back(
        {std::string(line.substr(start, line.find_first_of("( \t\r\n", start) - start))});
  }
  return kernels;
}

std::vector<binary::KernelResources> kernels_of(const binary::Image& image) {
  if (image.kind == binary::ImageKind::lto) return {};
  const std::string contents = binary::unpack(image);
  return image.kind == binary::ImageKind::ptx ? ptx_kernels(contents)
                                              : binary::read_cubin(contents).kernels;
}

}  // namespace

Inspection inspect_bytes(std::string_view bytes, const Question& question) {
  const std::vector<binary::Unit> units = binary::find_units(bytes);
  std::size_t total = 0;
  for (const binary::Unit& unit : units)
    for (const binary::Image& image : unit.images)
      total += std::min(image.unpacked_size, binary::kMaxImageSize);

  Inspection inspection{.kernels_listed = question.all_kernels || total <= kQuickSize};
  for (std::size_t module = 0; module < units.size(); ++module)
    for (const binary::Image& image : units[module].images) {
      inspection.images.push_back({module, units[module].member, image.kind, image.target_name(),
                                   image.version, image.unpacked_size, units[module].relocatable});
      if (inspection.kernels_listed) inspection.images.back().kernels = kernels_of(image);
    }
  if (inspection.images.empty()) return inspection;

  const Program program = sort_units(units);
  Obstacle in_host_code = obstacle_in_linkage(bytes);
  if (question.is_privileged)
    in_host_code.add({Emulation::none, "it is set-user-id or set-group-id; run a plain copy"});
  CodeExaminer examiner(question.all_kernels ? SIZE_MAX : kQuickText);
  std::map<arch::Capability, Verdict> known;
  for (const arch::Gpu& gpu : question.gpus) {
    if (!known.contains(gpu.capability()))
      known[gpu.capability()] = judge(program, *gpu.architecture, question.driver, examiner);
    inspection.verdicts.push_back(known[gpu.capability()]);
    inspection.verdicts.back().gpu = gpu.id;
    inspection.verdicts.back().softwarp.add(in_host_code);
  }
  return inspection;
}

}  // namespace softwarp::cli
