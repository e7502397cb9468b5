// A warp multiplies one fragment of A with several of B. One call for all of them decodes A once.
// It stands where the last did, so a group ends when one of its results is read.
#include <algorithm>
#include <unordered_map>

#include "ir/intrinsic.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

// With more, the operands of one call crowd the CPU's first cache.
constexpr size_t kMostTiles = 8;
constexpr size_t kMostOpenGroups = 8;

using Group = std::vector<size_t>;  // places in the block

bool can_join(const Instruction& in) {
  const MatrixProduct& form = in.options.product;
  return in.op == Op::Call && in.intrinsic == Intrinsic::matrix_product && !form.is_sparse &&
         form.scale_count == 0;
}

bool share_a(const Instruction& first, const Instruction& second) {
  const MatrixProduct &x = first.options.product, &y = second.options.product;
  return x.a == y.a && x.b == y.b && x.c == y.c && x.a_registers == y.a_registers &&
         x.saturates == y.saturates && x.uses_xor == y.uses_xor &&
         std::equal(first.operands.begin(), first.operands.begin() + x.a_registers,
                    second.operands.begin());
}

std::vector<Group> find_groups(const std::vector<Instruction>& code) {
  std::vector<Group> groups;
  std::vector<size_t> open;
  std::unordered_map<uint32_t, size_t> group_of;  // a result's
  for (size_t place = 0; place < code.size(); ++place) {
    const Instruction& in = code[place];
    // There a warp stops, and would have to keep more values.
    if (in.op == Op::Barrier || in.op == Op::Yield) open.clear();
    for (const Value operand : in.operands)
      if (const auto found = group_of.find(operand.reg());
          !operand.is_constant && found != group_of.end())
        std::erase(open, found->second);
    if (!can_join(in)) continue;

    const auto own = std::ranges::find_if(open, [&](size_t group) {
      return groups[group].size() < kMostTiles && share_a(code[groups[group][0]], in);
    });
    const size_t group = own != open.end() ? *own : groups.size();
    if (group == groups.size()) {
      groups.emplace_back();
      if (open.size() == kMostOpenGroups) open.erase(open.begin());
      open.push_back(group);
    }
    groups[group].push_back(place);
    for (const Value result : in.results) group_of[result.reg()] = group;
  }
  return groups;
}

Instruction joined(const std::vector<Instruction>& code, const Group& group) {
  Instruction all = code[group.back()];
  const uint8_t of_a = all.options.product.a_registers;
  const int first_of_c = of_a + of_a / 2;
  all.intrinsic = Intrinsic::joined_products;
  all.options.count = group.size();
  all.operands.resize(of_a);
  all.results.clear();
  std::vector<Value> c;
  for (const size_t place : group) {
    const std::vector<Value>&operands = code[place].operands, &results = code[place].results;
    all.operands.insert(all.operands.end(), operands.begin() + of_a, operands.begin() + first_of_c);
    c.insert(c.end(), operands.begin() + first_of_c, operands.end());
    all.results.insert(all.results.end(), results.begin(), results.end());
  }
  all.operands.insert(all.operands.end(), c.begin(), c.end());
  return all;
}

}  // namespace

void join_products(Kernel& kernel) {
  for (Block& block : kernel.blocks) {
    if (std::ranges::count_if(block.code, can_join) < 2) continue;
    for (const Group& group : find_groups(block.code)) {
      if (group.size() == 1) continue;
      Instruction all = joined(block.code, group);
      for (const size_t place : group) block.code[place].results.clear();
      block.code[group.back()] = std::move(all);
    }
    std::erase_if(block.code,
                  [](const Instruction& in) { return can_join(in) && in.results.empty(); });
  }
}

}  // namespace softwarp::ir
