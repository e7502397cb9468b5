#include "ptx/lower/ranked_addresses.h"

#include <utility>

#include "ir/builder.h"
#include "ir/op_table.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Space;
using ir::Value;

class Ranker {
 public:
  explicit Ranker(ir::Kernel& kernel) : kernel_(kernel), b_(kernel) {}

  void run() {
    for (uint32_t block = 0; block < kernel_.blocks.size(); ++block) {
      std::vector<ir::Instruction> code = std::exchange(kernel_.blocks[block].code, {});
      b_.enter(block);
      if (block == 0) {
        base_ = b_.special(ir::Special::SharedBase);
        minus_base_ = b_.sub(ir::imm32(0), base_);
      }
      for (ir::Instruction& in : code) rewrite(std::move(in));
    }
  }

 private:
  void rewrite(ir::Instruction in) {
    if (in.origin != b_.origin()) variable_ = {};
    b_.set_origin(in.origin);
    if (in.op == ir::Op::AddressOf && kernel_.symbols[in.index].space == Space::Shared) {
      variable_ = {in.results[0], b_.fresh(ir::Width::B32)};
      in.results[0] = variable_.offset;
      append(std::move(in));
      b_.emit(ir::Op::Add, ir::Type::U32, {variable_.ranked}, {variable_.offset, base_});
      return;
    }
    if (ir::is_access(in.op) || in.op == ir::Op::Call) {
      const ir::Signature signature = signature_of(in);
      for (size_t i = 0; i < in.operands.size(); ++i) {
        const ir::Parameter& parameter = *signature.at(i);
        const Space space = parameter.effect.space;
        if (parameter.is_address() && (space == Space::Shared || space == Space::Cluster))
          in.operands[i] = unranked(in.operands[i], space, in.offset);
      }
    }
    append(std::move(in));
  }

  Value unranked(Value address, Space space, int64_t& offset) {
    constexpr uint32_t kOneRank = 1U << ir::kClusterRankShift;
    if (!address.is_constant && address == variable_.ranked) return variable_.offset;
    Value word = b_.low_half(address);
    if (space == Space::Cluster) word = b_.flatten({space, word, std::exchange(offset, 0)});
    Value result = b_.add(word, minus_base_);
    if (space == Space::Cluster) {
      const Value is_own = b_.below(result, ir::imm32(kOneRank));
      result = b_.select(is_own, result, b_.add(word, ir::imm32(kOneRank)));
    }
    return address.width == ir::Width::B64 ? b_.widen(result) : result;
  }

  void append(ir::Instruction in) { kernel_.blocks[b_.block()].code.push_back(std::move(in)); }

  ir::Kernel& kernel_;
  ir::Builder b_;
  Value base_, minus_base_;
  struct {
    Value ranked, offset;
  } variable_;  // that the statement has named
};

}  // namespace

void rank_shared_addresses(ir::Kernel& kernel) { Ranker(kernel).run(); }

}  // namespace softwarp::ptx::lower
