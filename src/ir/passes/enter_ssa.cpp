// The construction of Cytron et al. A register gets a parameter wherever the dominance of one of
// its writes ends, and at the exits of each loop that writes it. A walk down the dominator tree
// then gives each write a value of its own, and each read the nearest one above it. Last, the
// parameters that nothing reads go again. Most registers are fine as they are, and cost nothing.
#include <numeric>
#include <utility>

#include "ir/analysis/def_use.h"
#include "ir/analysis/dominators.h"
#include "ir/analysis/loops.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

class SsaBuilder {
 public:
  explicit SsaBuilder(Kernel& kernel)
      : kernel_(kernel),
        dominators_(kernel),
        loops_(kernel),
        registers_(kernel.registers.size()),
        sources_(kernel.registers.size()) {
    std::iota(sources_.begin(), sources_.end(), 0);
  }

  std::vector<uint32_t> run() {
    if (!survey()) return std::move(sources_);
    place_parameters();
    rename();
    drop_unread_parameters();
    return std::move(sources_);
  }

 private:
  struct Register {
    std::vector<uint32_t> writing_blocks;  // but for the last
    std::vector<uint32_t> parameter_blocks;
    uint32_t last_writing_block = kNone;
    uint32_t current = kNone;  // its value at this point of the walk
    uint32_t undefined = kNone;
    bool is_read_from_outside = false;  // by a block that has not written it yet
    bool is_single = true;              // one write, above all its reads and in no other loop
    bool has_value = false;
  };

  // Says whether there is anything to do.
  bool survey() {
    bool is_ssa = true;
    for (uint32_t block = 0; block < kernel_.blocks.size(); ++block)
      for_each_register(
          kernel_.blocks[block],
          [&](Value value, uint32_t) {
            Register& reg = registers_[value.reg()];
            const uint32_t from = reg.last_writing_block;
            if (from == block) return;
            reg.is_read_from_outside = true;
            if (from != kNone && dominators_.dominates(from, block) &&
                !loops_.outermost_without(from, block))
              return;
            reg.is_single = is_ssa = false;
          },
          [&](Value value, uint32_t) {
            Register& reg = registers_[value.reg()];
            if (reg.last_writing_block != kNone) {
              reg.is_single = is_ssa = false;
              if (reg.last_writing_block != block)
                reg.writing_blocks.push_back(reg.last_writing_block);
            }
            reg.last_writing_block = block;
          });
    return !is_ssa;
  }

  void place_parameters() {
    const auto frontiers = dominators_.frontiers();
    const auto incoming = incoming_edges(kernel_);
    for (uint32_t block = 0; block < kernel_.blocks.size(); ++block)
      for (const Value parameter : kernel_.blocks[block].parameters)
        registers_[parameter.reg()].parameter_blocks.push_back(block);
    // The last register for which a block got a parameter, and a loop was closed.
    std::vector<uint32_t> placed(kernel_.blocks.size(), kNone);
    std::vector<uint32_t> closed(kernel_.blocks.size(), kNone);
    for (uint32_t number = 0; number < registers_.size(); ++number) {
      Register& reg = registers_[number];
      if (reg.is_single || !reg.is_read_from_outside || reg.last_writing_block == kNone) continue;
      const Value value{number, kernel_.registers[number], false};
      std::vector<uint32_t> work = std::move(reg.writing_blocks);
      work.push_back(reg.last_writing_block);
      const auto place_at = [&](uint32_t block) {
        if (std::exchange(placed[block], number) == number) return;
        kernel_.blocks[block].parameters.push_back(value);
        for (const Edge edge : incoming[block])
          kernel_.blocks[edge.from].arguments[edge.side].push_back(value);
        work.push_back(block);
      };
      // A block that has the register as a parameter already needs no second one.
      for (const uint32_t block : reg.parameter_blocks) placed[block] = number;
      while (!work.empty()) {
        const uint32_t block = work.back();
        work.pop_back();
        std::ranges::for_each(frontiers[block], place_at);
        const Loop* loop = loops_.innermost(block);
        if (loop && std::exchange(closed[loop->head], number) != number)
          std::ranges::for_each(loop->exits, place_at);
      }
    }
  }

  // The first value keeps the register's number.
  uint32_t new_value(uint32_t number) {
    if (!std::exchange(registers_[number].has_value, true)) return number;
    sources_.push_back(number);
    return kernel_.add_register(kernel_.registers[number]).reg();
  }

  void rename() {
    std::vector<std::pair<uint32_t, uint32_t>> shadowed;  // a register, and its value before
    std::vector<std::pair<uint32_t, size_t>> path;        // a block, and the size of `shadowed`
    std::vector<Value> undefined;
    for (const uint32_t block : dominators_.preorder()) {
      for (; !path.empty() && !dominators_.dominates(path.back().first, block); path.pop_back())
        for (; shadowed.size() > path.back().second; shadowed.pop_back())
          registers_[shadowed.back().first].current = shadowed.back().second;
      path.emplace_back(block, shadowed.size());
      for_each_register(
          kernel_.blocks[block],
          [&](Value& value, uint32_t) {
            Register& reg = registers_[value.reg()];
            if (reg.is_single) return;
            if (reg.current == kNone && reg.undefined == kNone) {
              sources_.push_back(value.reg());
              reg.undefined = undefined.emplace_back(kernel_.add_register(value.width)).reg();
            }
            value.bits = reg.current == kNone ? reg.undefined : reg.current;
          },
          [&](Value& value, uint32_t) {
            Register& reg = registers_[value.reg()];
            if (reg.is_single) return;
            shadowed.emplace_back(value.reg(), reg.current);
            value.bits = reg.current = new_value(value.reg());
          });
    }
    std::vector<Value>& parameters = kernel_.blocks[0].parameters;
    parameters.insert(parameters.end(), undefined.begin(), undefined.end());
  }

  void drop_unread_parameters() {
    std::vector<Value> read;
    for (const Block& block : kernel_.blocks)
      for (const Instruction& in : block.code)
        read.insert(read.end(), in.operands.begin(), in.operands.end());
    keep_parameters(kernel_, DefUse(kernel_).sources(std::move(read),
                                                     [](const Instruction&) { return false; }));
  }

  Kernel& kernel_;
  const Dominators dominators_;
  const Loops loops_;
  std::vector<Register> registers_;
  std::vector<uint32_t> sources_;
};

}  // namespace

std::vector<uint32_t> enter_ssa(Kernel& kernel) { return SsaBuilder(kernel).run(); }

}  // namespace softwarp::ir
