// Allocates registers a block at a time, and encodes as it goes. The CPU's registers are a cache
// of slots in the frame. A value that another block reads is stored as soon as it is made; any
// other only if it must make room, which the one that is read last does. A block with one
// predecessor starts with the registers that this left, and all others with none.
#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "engine/jit/compiler/quick/assembler.h"
#include "engine/jit/compiler/quick/quick.h"

namespace softwarp::engine::jit::quick {
namespace {

constexpr uint32_t kNever = ~0U;
// Places from this one on are the vectors.
constexpr uint32_t kFirstVector = 16, kPlaces = 32;
// Those of the arguments come last, so that a function can copy all its own. Single instructions
// take rax and rdx, and rbp holds the caller's stack.
constexpr uint8_t kWordPlaces[] = {3, 10, 11, 12, 13, 14, 15, 9, 8, 1, 6, 7};
constexpr uint8_t kVectorPlaces[] = {16, 17, 18, 19, 20, 21, 22, 23,
                                     24, 25, 26, 27, 28, 29, 30, 31};

bool is_virtual(Reg reg) { return reg >= kFirstVirtual && reg != kNoReg; }

void drop_dead_code(Function& function) {
  std::vector<uint32_t> reads(function.registers.size());
  for (const Block& block : function.blocks)
    for (const Instruction& in : block.code)
      for (const Reg reg : in.inputs())
        if (reg != kNoReg) ++reads[reg];
  for (Block& block : function.blocks | std::views::reverse) {
    bool are_flags_read = false;
    auto kept = block.code.end();
    for (const Instruction& in : block.code | std::views::reverse) {
      const bool is_needed = in.op.has(kSetsFlags) ? std::exchange(are_flags_read, false)
                             : in.kind == Kind::Pure || in.kind == Kind::Assign
                                 ? reads[in.result] > 0
                                 : true;
      if (is_needed && (in.op.has(kReadsFlags) || in.kind == Kind::Branch)) are_flags_read = true;
      for (const Reg reg : in.inputs())
        if (!is_needed && reg != kNoReg) --reads[reg];
      if (is_needed) *--kept = in;
    }
    block.code.erase(block.code.begin(), kept);
  }
}

class Allocator {
 public:
  Allocator(Function& function, Assembler& assembler)
      : function_(function),
        assembler_(assembler),
        homes_(function.registers.size()),
        predecessors_(function.blocks.size()),
        inherited_(function.blocks.size()),
        frame_size_(function.frame_size) {
    holders_.fill(kNoReg);
    std::vector<uint32_t> writers(homes_.size(), kNever);
    for (uint32_t block = 0; block < function.blocks.size(); ++block)
      for (const Instruction& in : function.blocks[block].code) {
        if (in.kind == Kind::Branch || in.kind == Kind::Jump) ++predecessors_[in.target];
        for (const Reg reg : in.inputs())
          if (reg != kNoReg && writers[reg] != block) homes_[reg].outlives_block = true;
        if (in.result != kNoReg && in.kind != Kind::Assign) writers[in.result] = block;
      }
    for (Home& home : homes_) home.is_stored = home.outlives_block;
  }

  void run() {
    std::vector<uint32_t> order;
    for (const bool is_cold : {false, true})
      for (uint32_t block = 0; block < function_.blocks.size(); ++block)
        if (function_.blocks[block].is_cold == is_cold) order.push_back(block);
    for (size_t i = 0; i < order.size(); ++i)
      encode_block(order[i], i + 1 < order.size() ? order[i + 1] : kNever);
    assembler_.finish(frame_size_);
  }

 private:
  struct Home {
    uint32_t place = kNever;
    uint32_t slot = kNever;
    uint32_t next_read = kNever;  // in this block
    bool outlives_block = false;
    bool is_stored = false;
  };
  using Holders = std::array<Reg, kPlaces>;

  bool is_vector(Reg reg) const { return function_.registers[reg].is_vector; }
  bool is_held(Reg reg) const { return !is_virtual(reg) || homes_[reg].place != kNever; }
  bool is_read_again(Reg reg) const { return !is_virtual(reg) || homes_[reg].next_read != kNever; }
  // As the encoding has it.
  Reg number_of(Reg reg) const { return is_virtual(reg) ? homes_[reg].place % kFirstVector : reg; }

  Address slot_of(Reg reg) {
    if (const int32_t offset = function_.registers[reg].pool_offset; offset >= 0)
      return Address().plus(offset);
    Home& home = homes_[reg];
    // The cold blocks come late, so no slot that has served another value can outlive a block.
    if (std::vector<uint32_t>& vacant = vacant_slots_[is_vector(reg)];
        home.slot == kNever && !home.outlives_block && !vacant.empty()) {
      home.slot = vacant.back();
      vacant.pop_back();
    } else if (home.slot == kNever) {
      home.slot = new_slot(is_vector(reg));
    }
    return Address{kRsp}.plus(home.slot);
  }

  // Words share the room of a vector.
  uint32_t new_slot(bool is_for_vector) {
    if (!is_for_vector && next_word_ % kVectorSize != 0) return (next_word_ += 8) - 8;
    const uint32_t slot = frame_size_ + -frame_size_ % kVectorSize;
    frame_size_ = slot + kVectorSize;
    if (!is_for_vector) next_word_ = slot + 8;
    return slot;
  }

  void store(Reg from, Reg to) {
    assembler_.encode({.op = is_vector(to) ? kMovdquOut : kStore.with(kWide),
                       .reg = number_of(from),
                       .address = slot_of(to)});
    homes_[to].is_stored = true;
  }

  void fetch(uint32_t place, Reg reg) {
    Instruction move{.op = is_vector(reg) ? kMovdqu : kMov.with(kWide),
                     .reg = place % kFirstVector};
    if (is_held(reg))
      move.rm = number_of(reg);
    else
      move.address = slot_of(reg);
    assembler_.encode(move);
  }

  void vacate(uint32_t place) {
    if (const Reg holder = std::exchange(holders_[place], kNoReg); holder != kNoReg)
      homes_[holder].place = kNever;
  }

  void bind(uint32_t place, Reg reg) {
    vacate(place);
    holders_[place] = reg;
    homes_[reg].place = place;
  }

  void evict(uint32_t place) {
    if (const Reg holder = holders_[place]; holder != kNoReg && !homes_[holder].is_stored)
      store(holder, holder);
    vacate(place);
  }

  uint32_t make_room(bool is_for_vector) {
    uint32_t best = kNever;
    for (const uint32_t place : is_for_vector ? std::span<const uint8_t>(kVectorPlaces)
                                              : std::span<const uint8_t>(kWordPlaces)) {
      if (holders_[place] == kNoReg) return place;
      if (!(in_use_ >> place & 1) &&
          (best == kNever || homes_[holders_[place]].next_read > homes_[holders_[best]].next_read))
        best = place;
    }
    evict(best);
    return best;
  }

  void hold(Reg reg) {
    if (!is_held(reg)) {
      const uint32_t place = make_room(is_vector(reg));
      fetch(place, reg);
      bind(place, reg);
    }
    if (is_virtual(reg)) in_use_ |= 1U << homes_[reg].place;
  }

  void release_if_dead(Reg reg) {
    if (is_read_again(reg) || homes_[reg].outlives_block) return;
    if (is_held(reg)) vacate(homes_[reg].place);
    if (const uint32_t slot = std::exchange(homes_[reg].slot, kNever); slot != kNever)
      vacant_slots_[is_vector(reg)].push_back(slot);
  }

  // Only `rm` can come from memory, and `reg` is lost.
  void commute(Instruction& in) const {
    const auto worth = [&](Reg reg) { return is_held(reg) ? is_read_again(reg) ? 1 : 2 : 0; };
    Reg& left = in.op.has(kVex) ? in.vvvv : in.reg;
    if (worth(in.rm) > worth(left)) std::swap(left, in.rm);
  }

  uint32_t place_result(const Instruction& in) {
    if (!is_virtual(in.result)) return in.result;
    const bool replaces = in.reg != kNoReg && !in.op.has(kWritesRm);
    for (const Reg reg : in.inputs())
      if (!is_read_again(reg) && is_held(reg) && is_vector(reg) == is_vector(in.result) &&
          (replaces ? reg == in.reg : !homes_[reg].outlives_block))
        return homes_[reg].place;
    const uint32_t place = make_room(is_vector(in.result));
    if (replaces) fetch(place, in.reg);
    return place;
  }

  void encode_operation(Instruction in) {
    if (in.op.has(kCommutes)) commute(in);
    const std::array<Reg, 6> inputs = in.inputs();
    in_use_ = 0;
    for (const Reg reg : inputs)
      if (is_held(reg)) hold(reg);
    // A value that is only stored can go straight to the result that replaces it.
    const bool is_fetched_as_result =
        is_virtual(in.result) && !in.op.has(kWritesRm) && std::ranges::count(inputs, in.reg) == 1;
    for (size_t i = is_fetched_as_result ? 1 : 0; i + 1 < inputs.size(); ++i) hold(inputs[i]);
    if (in.op.has(kNoMemory)) hold(in.rm);

    const uint32_t place = in.result == kNoReg ? kNever : place_result(in);
    Instruction own = in;
    for (Reg* reg : {&own.reg, &own.vvvv, &own.rm, &own.is4, &own.address.base, &own.address.index})
      *reg = is_held(*reg) ? number_of(*reg) : kNoReg;
    if (!is_held(in.rm)) own.address = slot_of(in.rm);
    if (in.result != kNoReg) (in.op.has(kWritesRm) ? own.rm : own.reg) = place % kFirstVector;
    assembler_.encode(own);

    if (!is_virtual(in.result)) return;
    bind(place, in.result);
    if (homes_[in.result].outlives_block) store(in.result, in.result);
  }

  void encode(const Instruction& in, uint32_t next_block) {
    switch (in.kind) {
      case Kind::Pure:
      case Kind::Effect:
        return encode_operation(in);
      case Kind::Assign:
        in_use_ = 0;
        hold(in.reg);
        if (is_held(in.result)) vacate(homes_[in.result].place);
        return store(in.reg, in.result);
      case Kind::Flush:
        for (uint32_t place = 0; place < kPlaces; ++place) evict(place);
        return;
      case Kind::Call:
        return assembler_.call(in.target);
      case Kind::Leave:
        return assembler_.leave(in.target);
      case Kind::Branch:
      case Kind::Jump:
        if (predecessors_[in.target] == 1) inherited_[in.target].assign(1, holders_);
        if (in.kind == Kind::Branch) return assembler_.branch(in.control, in.target);
        if (in.target != next_block) assembler_.jump(in.target);
    }
  }

  void encode_block(uint32_t block, uint32_t next_block) {
    std::vector<Instruction>& code = function_.blocks[block].code;
    if (Instruction* branch = code.size() > 1 ? &code.end()[-2] : nullptr;
        branch && branch->kind == Kind::Branch && branch->target == next_block) {
      std::swap(branch->target, code.back().target);
      branch->control ^= 1;
    }
    for (uint32_t place = 0; place < kPlaces; ++place) vacate(place);
    for (const Holders& holders : std::exchange(inherited_[block], {}))
      for (uint32_t place = 0; place < kPlaces; ++place)
        if (holders[place] != kNoReg) bind(place, holders[place]);

    // Going back, each read notes the one after it. The first ones stay in the homes.
    std::vector<uint32_t> later_reads;
    for (uint32_t i = code.size(); i-- > 0;)
      for (const Reg reg : code[i].inputs())
        if (is_virtual(reg)) later_reads.push_back(std::exchange(homes_[reg].next_read, i));

    assembler_.start_block(block);
    for (const Instruction& in : code) {
      const std::array<Reg, 6> inputs = in.inputs();
      for (const Reg reg : inputs | std::views::reverse)
        if (is_virtual(reg)) {
          homes_[reg].next_read = later_reads.back();
          later_reads.pop_back();
        }
      encode(in, next_block);
      for (const Reg reg : inputs) release_if_dead(reg);
      release_if_dead(in.result);
    }
  }

  Function& function_;
  Assembler& assembler_;
  std::vector<Home> homes_;
  std::vector<uint32_t> predecessors_;
  std::vector<std::vector<Holders>> inherited_;  // one, or none
  Holders holders_;
  uint32_t in_use_ = 0;  // the places of the present instruction's operands
  std::vector<uint32_t> vacant_slots_[2];
  uint32_t frame_size_, next_word_ = 0;
};

}  // namespace

void allocate_and_encode(Function function, const std::string& name, Object& object) {
  drop_dead_code(function);
  Assembler assembler(object, function, name);
  Allocator(function, assembler).run();
}

}  // namespace softwarp::engine::jit::quick
