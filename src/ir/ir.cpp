#include "ir/ir.h"

#include <fmt/core.h>

#include "ir/op_table.h"

namespace softwarp::ir {
namespace {

struct IntrinsicInfo {
  std::string_view name;
  uint8_t traits;
};

const IntrinsicInfo& info_of(Intrinsic intrinsic) {
  static const std::vector<IntrinsicInfo>& table = *new std::vector<IntrinsicInfo>{
#define SOFTWARP_INTRINSIC(name, traits) {#name, traits},
#include "ir/intrinsics/all.inc"
#undef SOFTWARP_INTRINSIC
  };
  return table.at(static_cast<size_t>(intrinsic));
}

}  // namespace

std::string_view name_of(Op op) { return info_of(op).name; }

std::string_view name_of(Intrinsic intrinsic) { return info_of(intrinsic).name; }

std::string_view name_of(Space space) {
  constexpr std::string_view kNames[] = {"generic", "global",   "shared",   "cluster",
                                         "local",   "constant", "parameter"};
  return kNames[static_cast<size_t>(space)];
}

uint8_t traits_of(const Instruction& instruction) {
  if (instruction.op == Op::Call) return info_of(instruction.intrinsic).traits;
  return info_of(instruction.op).traits;
}

std::string describe_origin(const Kernel& kernel, uint32_t origin) {
  if (origin >= kernel.origins.size()) return "an unknown line";
  const Origin& from = kernel.origins[origin];
  const auto text = [&](SourceLine at) {
    return fmt::format("{}:{}", at.file < kernel.files.size() ? kernel.files[at.file] : "?",
                       at.line);
  };
  if (from.source.line == 0) return fmt::format("PTX line {}", from.ptx_line);
  if (from.inlined_at.empty()) return text(from.source);
  return fmt::format("{}, inlined at {}", text(from.source), text(from.inlined_at.back()));
}

}  // namespace softwarp::ir
