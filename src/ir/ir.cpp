#include "ir/ir.h"

#include <fmt/core.h>

#include "ir/op_table.h"

namespace softwarp::ir {

std::string_view name_of(Op op) { return info_of(op).name; }

std::string_view name_of(Intrinsic intrinsic) { return info_of(intrinsic).name; }

uint8_t traits_of(const Instruction& instruction) { return info_of(instruction).traits; }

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
