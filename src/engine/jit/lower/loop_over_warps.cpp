// Makes a kernel into a program for whole blocks, where all threads come to the same barriers. The
// code from one barrier to the next, a *region*, becomes a loop over the warps, so no warp has a
// place of its own to go on at:
//
//   for each block:
//     for each warp: region 0            a copy of all that is reached from the point
//     go to the region of the barrier that they came to
//
// A value that is the same for the whole block is carried past the loop in a register, and so what
// is computed from it, and the choice of the next region, are invariant. A loop ends early once a
// test such as `tid < stride` has failed for a whole warp, if that leaves the later ones idle too.
#include <map>
#include <set>
#include <utility>

#include "engine/jit/lower/passes.h"
#include "ir/analysis/range.h"
#include "ir/builder.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Comparison;
using ir::imm32;
using ir::Op;
using ir::Width;

constexpr uint32_t kLive = offsetof(WarpSlot, live);
// Code before a loop with a barrier shares the start of the loop's body with the code at its end.
constexpr size_t kCopiedForFree = 150;

// The blocks of the kernel that only threads below some limit enter, all at the same time.
std::vector<uint32_t> find_limited_blocks(const Plan& plan, const ir::Divergence& in_block) {
  std::vector<uint32_t> limited;
  if (plan.geometry.block[0] != plan.geometry.threads()) return limited;
  for (uint32_t block = 0; block < plan.kernel.blocks.size(); ++block) {
    const ir::Instruction& last = plan.kernel.blocks[block].code.back();
    if (last.op != Op::Branch || !in_block.blocks[block].has_all_lanes()) continue;
    const ir::Instruction* test = plan.values.producer(last.operands[0]);
    bool is_negated = false;
    if (test && test->op == Op::Xor && test->operands[1] == kTrue) {
      test = plan.values.producer(test->operands[0]);
      is_negated = true;
    }
    if (!test || test->op != Op::Compare || ir::is_float(test->type)) continue;
    for (const int side : {0, 1}) {
      const ir::Instruction* index = plan.values.producer(test->operands[side]);
      const Value limit = test->operands[1 - side];
      if (!index || index->op != Op::ReadSpecial || index->special != ir::Special::ThreadX ||
          in_block.shape_of(limit).is_vector())
        continue;
      const Comparison holding = side == 0 ? test->comparison : ir::mirrored(test->comparison);
      const bool is_equality = holding == Comparison::Eq || holding == Comparison::Ne;
      const bool holds_below = holding <= Comparison::Le;
      const uint32_t target = last.targets[holds_below != is_negated ? 0 : 1];
      if ((!is_equality || limit == imm32(0)) && plan.values.incoming(target).size() == 1)
        limited.push_back(target);
    }
  }
  return limited;
}

class RegionLoops {
 public:
  RegionLoops(Function& function, const Plan& plan)
      : function_(function),
        plan_(plan),
        in_block_(*plan.in_block),
        limited_(find_limited_blocks(plan, in_block_)),
        warps_((plan.geometry.threads() + ir::kWarpSize - 1) / ir::kWarpSize),
        b_(function) {}

  void run() {
    std::map<uint32_t, std::vector<uint32_t>> regions;
    for (uint32_t point = 0; point < function_.pauses.size(); ++point) {
      Pause& pause = function_.pauses[point];
      if (pause.entry == ir::kNone) continue;
      regions[point] = reached_from(function_, pause.entry);
      std::ranges::sort(std::span(regions[point]).subspan(1));
      // Whole warps may be gone, although each that lives has all its lanes.
      pause.needs_all =
          pause.needs_all && !in_block_.blocks[function_.blocks[pause.entry].source].may_lack_lanes;
      pause.entry = ir::kNone;
      tracks_lanes_ = tracks_lanes_ || (point != 0 && !pause.needs_all);
    }
    // The runtime may ask which lanes live.
    tracks_lanes_ = tracks_lanes_ || function_.image.extent == Extent::Block;
    old_ = std::exchange(function_.blocks, {});
    for (Value* counter : {&block_, &warp_, &point_})
      *counter = b_.fresh(Width::B32, ir::uniform_shape());
    is_busy_ = b_.fresh(Width::Pred, ir::uniform_shape());

    b_.enter(b_.add_block(0, 0));
    if (sweeps_rows(plan_) && is_safe_in_any_order()) return sweep(regions[0]);
    b_.assign(block_, argument(0));
    const uint32_t next_block = begin_loop();
    b_.emit(Kind::EnterBlock, {}, {block_});
    for (const auto& [point, blocks] : regions) starts_[point] = b_.add_block();
    b_.jump(starts_[0]);
    finished_ = b_.add_block();
    for (const auto& [point, blocks] : regions) loop_over_region(point, blocks);
    b_.enter(finished_);
    end_loop(block_, argument(1), next_block);
    b_.leave(Kind::End, kFalse);
  }

 private:
  struct Carried {
    Value now, next;
  };

  Value argument(uint32_t number) {
    const Value word = b_.scalar(Kind::Argument, Width::B32, {});
    b_.last().number = number;
    return word;
  }

  uint32_t begin_loop() {
    const uint32_t head = b_.add_block();
    b_.jump(head);
    b_.enter(head);
    return head;
  }

  void end_loop(Value counter, Value end, uint32_t head, Value goes_on = kTrue) {
    b_.assign(counter, b_.op(Op::Add, {counter, imm32(1)}));
    const uint32_t after = b_.add_block();
    b_.branch(b_.both(b_.compare(Comparison::Lt, counter, end), goes_on), head, after);
    b_.enter(after);
  }

  bool traps(const Block& block) const {
    return plan_.kernel.blocks[block.source].code.back().op == Op::Trap;
  }

  // Nor can it show in which thread is the first to fault.
  bool is_safe_in_any_order() const {
    return std::ranges::all_of(old_, [](const Block& block) {
      return std::ranges::all_of(block.code, [](const Instruction& in) {
        return in.kind != Kind::Return &&
               (!ir::is_access(in.op) || (in.kind != Kind::Runtime && in.guard == kTrue));
      });
    });
  }

  // The same warp of all the blocks goes along whole rows, as a host's loop would.
  void sweep(const std::vector<uint32_t>& blocks) {
    b_.assign(warp_, imm32(0));
    const uint32_t next_warp = begin_loop();
    b_.assign(block_, argument(0));
    const uint32_t next_block = begin_loop();
    b_.emit(Kind::EnterBlock, {}, {block_});
    copy_region(0, blocks, false);
    end_loop(block_, argument(1), next_block);
    end_loop(warp_, imm32(warps_), next_warp);
    b_.leave(Kind::End, kFalse);
  }

  void loop_over_region(uint32_t point, const std::vector<uint32_t>& blocks) {
    b_.enter(starts_[point]);
    b_.assign(warp_, imm32(0));
    b_.assign(point_, imm32(0));
    std::set<uint32_t> followers;
    bool may_finish = tracks_lanes_;
    for (const uint32_t block : blocks) {
      const Instruction& last = old_[block].code.back();
      if (last.kind == Kind::Arrive) followers.insert(last.number);
      may_finish = may_finish || last.kind == Kind::Finish;
    }
    // Without this, they would seem to live through the whole kernel.
    for (const uint32_t follower : followers)
      for (const Value value : carried_at(follower))
        b_.assign(carried(value).next, ir::imm_like(value, 0));

    const uint32_t head = begin_loop();
    const bool is_limited = ends_at_idle_warp(blocks);
    copy_region(point, blocks, is_limited);
    end_loop(warp_, imm32(warps_), head, is_limited ? is_busy_ : kTrue);

    for (const uint32_t follower : followers) {
      const uint32_t chosen = b_.add_block();
      const uint32_t otherwise = b_.add_block();
      const bool is_certain = !may_finish && follower == *followers.rbegin();
      b_.branch(is_certain ? kTrue : b_.compare(Comparison::Eq, point_, imm32(follower)), chosen,
                otherwise);
      b_.enter(chosen);
      for (const Value value : carried_at(follower))
        if (written_.contains(value.reg())) b_.assign(carried(value).now, carried(value).next);
      b_.jump(starts_[follower]);
      b_.enter(otherwise);
    }
    b_.jump(finished_);
  }

  std::vector<Value> carried_at(uint32_t point) const {
    std::vector<Value> values;
    for (const uint32_t reg : function_.pauses[point].paths[0].values)
      if (!in_block_.shapes[reg].is_vector())
        values.push_back({reg, function_.registers[reg], false});
    return values;
  }

  const Carried& carried(Value value) {
    const auto [place, is_new] = carried_.try_emplace(value.reg());
    if (is_new)
      place->second = {b_.fresh(value.width, b_.shape_of(value)),
                       b_.fresh(value.width, b_.shape_of(value))};
    return place->second;
  }

  // Whether a warp does nothing in the region unless it enters a limited block, which lies in it.
  bool ends_at_idle_warp(const std::vector<uint32_t>& blocks) const {
    std::vector<uint32_t> entered;
    for (const uint32_t block : blocks)
      if (old_[block].starts_source && std::ranges::count(limited_, old_[block].source) > 0 &&
          !plan_.dominators.dominates(old_[block].source, old_[blocks[0]].source))
        entered.push_back(old_[block].source);
    const auto has_effect = [](const Instruction& in) {
      const bool reads_parameter = in.op == Op::Load && in.space == ir::Space::Param &&
                                   in.operands[0].is_constant && in.kind != Kind::Runtime;
      return in.kind == Kind::Save || in.kind == Kind::Runtime ||
             (moves_data(in.kind) && !reads_parameter);
    };
    return !tracks_lanes_ && !entered.empty() && std::ranges::all_of(blocks, [&](uint32_t block) {
      const auto is_above = [&](uint32_t limited) {
        return plan_.dominators.dominates(limited, old_[block].source);
      };
      return std::ranges::any_of(entered, is_above) ||
             (std::ranges::none_of(old_[block].code, has_effect) && !traps(old_[block]));
    });
  }

  // A register holds 0 at a point, so that nothing seems to come from the warp before.
  void begin_warp(uint32_t point, const std::vector<uint32_t>& blocks) {
    b_.emit(Kind::EnterWarp, {}, {warp_});
    written_.clear();
    std::set<uint32_t> cleared;
    for (const uint32_t block : blocks) {
      std::set<uint32_t> own;
      for (const Instruction& in : old_[block].code) {
        for_each_input(in, [&](Value value) {
          if (value != in.span && !own.contains(value.reg()) && cleared.insert(value.reg()).second)
            b_.assign(value, ir::imm_like(value, 0));
        });
        for (const Value result : in.results) own.insert(result.reg());
      }
      written_.merge(own);
    }
    for (const Value value : carried_at(point)) b_.assign(value, carried(value).now);
    b_.assign(is_busy_, kFalse);
  }

  // Goes on in a new block, which the warp comes to when it is done.
  void copy_region(uint32_t point, const std::vector<uint32_t>& blocks, bool is_limited) {
    begin_warp(point, blocks);
    std::map<uint32_t, uint32_t> copies;
    for (const uint32_t block : blocks) copies[block] = b_.add_block(old_[block].source, 0);
    const uint32_t done = b_.add_block();
    const bool may_have_exited = point != 0 && !function_.pauses[point].needs_all;
    b_.branch(may_have_exited ? b_.compare(Comparison::Ne, b_.read_warp(kLive), imm32(0)) : kTrue,
              copies[blocks[0]], done);

    for (const uint32_t block : blocks) {
      b_.enter(copies[block]);
      function_.blocks[b_.block()].starts_source = old_[block].starts_source;
      if (is_limited && old_[block].starts_source &&
          std::ranges::count(limited_, old_[block].source) > 0)
        b_.assign(is_busy_, kTrue);
      for (Instruction in : old_[block].code) {
        for (uint32_t& target : ir::targets_of(in)) target = copies.at(target);
        if (in.kind == Kind::Arrive || in.kind == Kind::Finish) {
          end_warp(point, in);
          b_.jump(done);
        } else if (in.kind == Kind::ReadWarp && in.number == kLive && point == 0) {
          b_.assign(in.results[0], first_lanes());
        } else {
          b_.emit(std::move(in));
        }
      }
    }
    b_.enter(done);
  }

  Value first_lanes() {
    const uint32_t missing = warps_ * ir::kWarpSize - plan_.geometry.threads();
    return b_.op(Op::Select, {b_.compare(Comparison::Eq, warp_, imm32(warps_ - 1)),
                              imm32(ir::kAllLanes >> missing), imm32(ir::kAllLanes)});
  }

  void end_warp(uint32_t point, const Instruction& end) {
    if (tracks_lanes_ && (point == 0 || end.mask != kTrue))
      b_.emit(Kind::WriteWarp, {}, {b_.to_bits(end.mask)}).number = kLive;
    if (end.kind != Kind::Arrive) return;
    b_.assign(point_, imm32(end.number));
    for (const Value value : carried_at(end.number))
      if (written_.contains(value.reg())) b_.assign(carried(value).next, value);
  }

  Function& function_;
  const Plan& plan_;
  const ir::Divergence& in_block_;
  const std::vector<uint32_t> limited_;
  const uint32_t warps_;
  Builder b_;
  std::vector<Block> old_;
  bool tracks_lanes_ = false;            // in each warp's slot
  Value block_, warp_, is_busy_;         // is_busy_: the warp has entered a limited block
  Value point_;                          // that the warps have come to; 0 if all have exited
  std::map<uint32_t, uint32_t> starts_;  // of each point's loop
  uint32_t finished_ = 0;
  std::map<uint32_t, Carried> carried_;
  std::set<uint32_t> written_;  // in the region that is being copied
};

}  // namespace

bool sweeps_rows(const Plan& plan) {
  const auto minds_order = [](const ir::Instruction& in) {
    return in.op == Op::Barrier || in.op == Op::Atomic || in.op == Op::Call ||
           (ir::is_access(in.op) && in.space != ir::Space::Global && in.space != ir::Space::Param &&
            in.space != ir::Space::Const);
  };
  // With a loop, the warps of a block mostly share more than neighbouring blocks do.
  return plan.geometry.block[0] != plan.geometry.threads() && plan.loops.all().empty() &&
         std::ranges::none_of(plan.kernel.blocks, [&](const ir::Block& block) {
           return std::ranges::any_of(block.code, minds_order);
         });
}

Extent widest_extent(const Function& function, const Plan& plan) {
  if (!plan.in_block) return Extent::Warp;
  size_t size = 0, copied = 0;
  bool needs_block = false;
  for (const Block& block : function.blocks) {
    size += block.code.size();
    for (const Instruction& in : block.code)
      needs_block = needs_block || in.op == Op::Call ||
                    (in.op == Op::ReadSpecial && in.special == ir::Special::Sm);
  }
  for (const Pause& pause : function.pauses) {
    if (pause.kind == PointKind::Abort) continue;
    if (pause.kind != PointKind::Entry && pause.kind != PointKind::PlainBarrier)
      return Extent::Warp;
    for (const uint32_t block : reached_from(function, pause.entry))
      copied += function.blocks[block].code.size();
    if (copied > size + size / 2 + kCopiedForFree) return Extent::Warp;
  }
  return needs_block ? Extent::Block : Extent::Row;
}

void loop_over_warps(Function& function, const Plan& plan) {
  if (function.image.extent != Extent::Warp) RegionLoops(function, plan).run();
}

}  // namespace softwarp::engine::jit::lower
