// The lower form as text, in the manner of ir/text.
#include <fmt/core.h>

#include "engine/jit/lower/function.h"
#include "ir/op_table.h"
#include "ir/text/text.h"

namespace softwarp::engine::jit::lower {
namespace {

struct KindInfo {
  std::string_view name, number;
};

constexpr KindInfo kKinds[] = {
#define SOFTWARP_KIND(name, number) {#name, number},
#include "engine/jit/lower/kinds.inc"
#undef SOFTWARP_KIND
};

constexpr std::pair<Marks, std::string_view> kMarks[] = {{kLikely, "likely"},
                                                         {kOverhangs, "overhangs"},
                                                         {kBaseInside, "base_inside"},
                                                         {kOnlyFaults, "only_faults"},
                                                         {kIsStaged, "staged"},
                                                         {kMayIdle, "may_idle"},
                                                         {kSignedIndex, "signed"},
                                                         {kNegatesProduct, "negates_product"},
                                                         {kNegatesAddend, "negates_addend"},

                                                         {kIsDeferred, "deferred"},
                                                         {kFollowsStream, "follows_stream"}};

std::string print(const Function& function, const Instruction& in) {
  const KindInfo& kind = kKinds[static_cast<size_t>(in.kind)];
  std::string text = in.results.empty() ? "" : ir::print(in.results) + " = ";
  const bool has_operation = in.kind == Kind::Runtime || moves_data(in.kind) ||
                             in.kind == Kind::Fold || in.kind == Kind::FoldEach;
  if (in.kind != Kind::Plain) text += fmt::format("{}{}", kind.name, has_operation ? " " : "");
  if (in.kind == Kind::Plain || has_operation) text += ir::print_operation(in);
  if (!in.operands.empty()) text += " " + ir::print(in.operands);
  for (const uint32_t target : ir::targets_of(in)) text += fmt::format(" b{}", target);
  if (!kind.number.empty()) text += fmt::format(" {}={}", kind.number, in.number);
  if (!in.indices.is_constant) text += fmt::format(" + {} * {}", in.scale, ir::print(in.indices));
  if (!in.span.is_constant) text += " span=" + ir::print(in.span);
  if (in.mask != kTrue) text += " mask=" + ir::print(in.mask);
  if (in.guard != (in.kind == Kind::CheckLanes ? kFalse : kTrue))
    text += " guard=" + ir::print(in.guard);
  for (const auto& [mark, name] : kMarks)
    if (in.marks & mark) text += fmt::format(" {}", name);
  if (in.results.empty() || in.kind == Kind::ReadSpan) return text;
  const std::string shape = ir::describe(function.shape_of(in.results[0]));
  return shape == "base" ? text : fmt::format("{}  // {}", text, shape);
}

}  // namespace

std::string print(const Function& function) {
  std::vector<std::string> entries(function.blocks.size());
  for (size_t i = 0; i < function.pauses.size(); ++i)
    if (function.pauses[i].entry != ir::kNone)
      entries[function.pauses[i].entry] = fmt::format("  // point {}", i);
  for (size_t i = 0; i < function.crossings.size(); ++i)
    entries[function.crossings[i].entry] = fmt::format("  // crossing {}", i);
  std::string text;
  for (size_t number = 0; number < function.blocks.size(); ++number) {
    const Block& block = function.blocks[number];
    if (number > 0 && block.part != function.blocks[number - 1].part)
      text += fmt::format("// part {}\n", block.part);
    text += fmt::format("b{}:{}\n", number, entries[number]);
    for (const Instruction& in : block.code) text += fmt::format("  {}\n", print(function, in));
  }
  return text;
}

}  // namespace softwarp::engine::jit::lower
