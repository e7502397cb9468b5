// A warp's frame holds its values while it pauses, and carries them from part to part.
//
// Barriers and crossings are passed all the time, so a value that outlasts one is *resident*: it is
// saved whenever it is written, and each entry restores only what its own part reads. The other
// pauses are rare, and save the rest of their values themselves. Values whose live ranges are apart
// share a place, which keeps the frames of a block in the first cache.
#include <numeric>
#include <utility>

#include "engine/jit/lower/passes.h"
#include "engine/jit/lower/recomputed.h"
#include "ir/builder.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::LiveRange;

constexpr uint32_t kLineSize = 64;
constexpr uint32_t kMostPassedInBlock = 32;

uint32_t size_in_frame(const ir::Form& form, ir::Width width) {
  if (form.groups != 0) return kScalarSize * (form.groups + (form.jump ? 1 : 0));
  if (width == ir::Width::Pred) return kScalarSize;
  return ir::kWarpSize * (width == ir::Width::B32 ? 4 : 8);
}

constexpr uint32_t whole_lines(uint32_t size) {
  return (size + kLineSize - 1) / kLineSize * kLineSize;
}

void sort_and_drop_twins(std::vector<uint32_t>& registers) {
  std::ranges::sort(registers);
  registers.erase(std::unique(registers.begin(), registers.end()), registers.end());
}

class FrameLayout {
 public:
  FrameLayout(Function& function, const Plan& plan)
      : function_(function),
        plan_(plan),
        b_(function),
        recomputed_(plan),
        count_(plan.kernel.registers.size()),
        ranges_(plan.liveness.ranges()),
        is_resident_(count_),
        is_saved_late_(count_),
        offsets_(count_, ir::kNone),
        form_numbers_(count_, ir::kNone) {}

  void run(std::span<const uint32_t> registers) {
    find_reads();
    cover_waiting_parameters();
    find_residents();
    place_values();
    insert_saves();
    find_reads();
    insert_restores();
    describe_points(registers);
    function_.image.frame_size = whole_lines(function_.image.frame_size);
  }

 private:
  uint32_t start_of(uint32_t block) const { return ir::reading_at(plan_.liveness.pc_of(block)); }
  Value value_of(uint32_t reg) const { return {reg, function_.registers[reg], false}; }
  const ir::Form& form_of(uint32_t reg) const { return function_.shapes[reg]; }

  void find_reads() {
    reads_.assign(plan_.parts.back() + 1, {});
    for (const Block& block : function_.blocks)
      for (const Instruction& in : block.code)
        for_each_input(in, [&](Value value) {
          if (value.reg() < count_ && !passes_in_frame(in))
            reads_[block.part].push_back(value.reg());
        });
    for (std::vector<uint32_t>& reads : reads_) sort_and_drop_twins(reads);
  }

  bool is_read(Value value, uint32_t part) const {
    return std::ranges::binary_search(reads_[part], value.reg());
  }

  // A parameter is written on its edges, and keeps what it has while other lanes finish a loop.
  void cover_waiting_parameters() {
    for (uint32_t block = 0; block < plan_.kernel.blocks.size(); ++block) {
      LiveRange waiting;
      for (const ir::Edge edge : plan_.values.incoming(block)) {
        const ir::Loop* left = plan_.loops.outermost_without(edge.from, block);
        const uint32_t end = start_of(edge.from + 1) - 1;
        waiting.cover({left ? start_of(left->head) : end - 1, end});
      }
      for (const Value parameter : plan_.kernel.blocks[block].parameters)
        ranges_[parameter.reg()].cover(waiting);
    }
  }

  void find_residents() {
    std::vector<uint32_t> cuts;
    for (uint32_t block = 1; block < plan_.parts.size(); ++block)
      if (plan_.parts[block] != plan_.parts[block - 1]) cuts.push_back(start_of(block));
    const auto is_cut = [&](uint32_t first, uint32_t last) {
      const auto cut = std::ranges::upper_bound(cuts, first);
      return cut != cuts.end() && *cut <= last;
    };
    for (uint32_t reg = 0; reg < count_; ++reg)
      is_resident_[reg] =
          !function_.has_home(value_of(reg)) && is_cut(ranges_[reg].first, ranges_[reg].last);
    for (const auto& [offset, path] : function_.waiting)
      for (const uint32_t reg : path.values) is_resident_[reg] = true;
    for (uint32_t block = 0; block < plan_.parts.size(); ++block)
      for (const Value parameter : plan_.kernel.blocks[block].parameters)
        is_saved_late_[parameter.reg()] = !plan_.loops.is_head(block) && !plan_.is_tangled &&
                                          is_read(parameter, plan_.parts[block]) &&
                                          !is_cut(ranges_[parameter.reg()].first, start_of(block));
    for (const Pause& pause : function_.pauses)
      if (pause.kind == PointKind::PlainBarrier || pause.kind == PointKind::OtherBarrier)
        for (const uint32_t reg : pause.paths[0].values) is_resident_[reg] = !is_carried(reg);
  }

  // By the loop over warps, in a register or as that warp's number.
  bool is_carried(uint32_t reg) const {
    return function_.image.extent != Extent::Warp &&
           (!plan_.in_block->shapes[reg].is_vector() || recomputed_.contains(reg));
  }

  bool can_share(Value argument, Value parameter) const {
    if (!is_resident(argument) || !is_resident(parameter)) return false;
    ir::Form form = form_of(argument.reg());
    form.zero_bits = form_of(parameter.reg()).zero_bits;
    return form == form_of(parameter.reg());
  }

  // An argument needs no copy if its parameter has the same place. That is so where lanes come
  // straight along the only edge, and for a sum whose next value is made after its last use. Gives
  // the owner of each value's place, and leaves only the owners a range.
  std::vector<uint32_t> share_with_arguments(std::vector<LiveRange>& ranges) const {
    std::vector<uint32_t> owners(count_);
    std::iota(owners.begin(), owners.end(), 0);
    const auto share = [&](uint32_t reg, uint32_t with) {
      owners[reg] = owners[with];
      ranges[owners[reg]].cover(std::exchange(ranges[reg], {}));
    };
    std::vector<bool> is_waited_at(plan_.parts.size());
    for (const ir::BlockLanes& lanes : plan_.divergence.blocks)
      for (const uint32_t block : lanes.frontier) is_waited_at[block] = true;

    for (uint32_t block = 1; block < plan_.parts.size(); ++block) {
      const std::vector<ir::Edge>& edges = plan_.values.incoming(block);
      const bool is_head = plan_.loops.is_head(block);
      for (const Value parameter : plan_.kernel.blocks[block].parameters) {
        const uint32_t reg = parameter.reg();
        const Value first = plan_.values.argument(reg, edges.front());
        if (owners[reg] != reg) continue;
        if (edges.size() == (is_head ? 2 : 1) && !is_waited_at[block] &&
            can_share(first, parameter) && ranges[owners[first.reg()]].last < start_of(block))
          share(reg, first.reg());
        const Value next = plan_.values.argument(reg, edges.back());
        if (is_head && can_share(next, parameter) && owners[next.reg()] == next.reg() &&
            plan_.liveness.ranges()[reg].last < ranges_[next.reg()].first)
          share(next.reg(), reg);
      }
    }
    return owners;
  }

  void place(const std::vector<LiveRange>& ranges) {
    std::vector<uint32_t> sizes(count_);
    for (uint32_t reg = 0; reg < count_; ++reg)
      sizes[reg] = size_in_frame(form_of(reg), function_.registers[reg]);
    uint32_t& end = function_.image.frame_size;
    end = whole_lines(end);
    const std::vector<uint32_t> offsets = ir::share_places(ranges, sizes, end);
    for (uint32_t reg = 0; reg < count_; ++reg)
      if (!ranges[reg].is_empty()) offsets_[reg] = offsets[reg];
  }

  void place_values() {
    std::vector<LiveRange> residents(count_), visitors(count_);
    for (uint32_t reg = 0; reg < count_; ++reg)
      if (is_resident_[reg]) residents[reg] = ranges_[reg];
    const std::vector<uint32_t> owners = share_with_arguments(residents);
    place(residents);
    for (uint32_t reg = 0; reg < count_; ++reg) offsets_[reg] = offsets_[owners[reg]];

    size_t masks = 0;
    for (const Crossing& crossing : function_.crossings)
      masks = std::max(masks, crossing.masks.size());
    for (const Pause& pause : function_.pauses) {
      if (pause.kind == PointKind::Handover) masks = std::max(masks, pause.paths.size());
      for (const Path& path : pause.paths)
        for (const uint32_t reg : path.values)
          if (!is_resident_[reg] && !is_carried(reg)) visitors[reg] = ranges_[reg];
    }
    first_mask_ = function_.image.frame_size;
    function_.image.frame_size += masks * kScalarSize;
    place(visitors);
  }

  uint32_t mask_offset(size_t position) const { return first_mask_ + position * kScalarSize; }

  void save(Value value, uint32_t offset) { b_.emit(Kind::Save, {}, {value}).number = offset; }

  void save_mask(Value mask, size_t position) { save(b_.to_bits(mask), mask_offset(position)); }

  void save_visitors(const Pause& pause) {
    std::vector<uint32_t> visitors;
    for (size_t i = 0; i < pause.paths.size(); ++i) {
      if (pause.kind == PointKind::Handover) save_mask(pause.paths[i].mask, i);
      for (const uint32_t reg : pause.paths[i].values)
        if (!is_resident_[reg] || (i > 0 && is_saved_late_[reg])) visitors.push_back(reg);
    }
    sort_and_drop_twins(visitors);
    for (const uint32_t reg : visitors) save(value_of(reg), offsets_[reg]);
  }

  bool is_resident(Value value) const {
    return !value.is_constant && value.reg() < count_ && is_resident_[value.reg()];
  }

  bool is_in_place(const Instruction& in) const {
    return in.kind == Kind::Plain && in.op == ir::Op::Move && is_resident(in.operands[0]) &&
           offsets_[in.operands[0].reg()] == offsets_[in.results[0].reg()];
  }

  // In a long kernel thousands of arguments may be passed at once. Those that the part has no other
  // use for go from frame to frame, one after another.
  bool passes_in_frame(const Instruction& in) const {
    return (in.marks & kPassesArgument) && plan_.parts.back() > 0;
  }

  void pass_in_frame(Instruction in, uint32_t part) {
    const Value parameter = in.results[0];
    const auto is_only_in_frame = [&](Value value) {
      return is_resident(value) && !is_read(value, part);
    };
    if (is_only_in_frame(parameter) && is_in_place(in)) return;
    for (Value& operand : in.operands)
      if (is_only_in_frame(operand)) {
        const uint32_t offset = offsets_[operand.reg()];
        operand = b_.fresh(operand.width, b_.shape_of(operand));
        restore(operand, offset);
      }
    if (is_only_in_frame(parameter))
      in.results = {b_.fresh(parameter.width, b_.shape_of(parameter))};
    in.marks = 0;
    const Value passed = b_.emit(std::move(in)).results[0];
    if (is_resident(parameter) && !is_saved_late_[parameter.reg()])
      save(passed, offsets_[parameter.reg()]);
    // LLVM's time grows with the square of a block's length, and a jump would not end one for it.
    if (++passed_in_block_ % kMostPassedInBlock == 0)
      b_.unless(
          b_.compare(ir::Comparison::Eq, b_.read_warp(offsetof(WarpSlot, live)), ir::imm32(0)),
          [&] { b_.leave(Kind::Finish, kFalse); });
  }

  void insert_saves() {
    b_.rewrite([&](Instruction& in) {
      const Block& block = function_.blocks[b_.block()];
      const uint32_t part = block.part;
      if (block.starts_source && block.code.empty())
        for (const Value parameter : plan_.kernel.blocks[block.source].parameters)
          if (is_resident(parameter) && is_saved_late_[parameter.reg()])
            save(parameter, offsets_[parameter.reg()]);
      if (in.kind == Kind::Return) save_visitors(function_.pauses[in.number]);
      if (in.kind == Kind::Cross)
        for (size_t i = 0; i < function_.crossings[in.number].masks.size(); ++i)
          save_mask(function_.crossings[in.number].masks[i], i);
      if (passes_in_frame(in)) return pass_in_frame(std::move(in), part);
      passed_in_block_ = 0;
      b_.emit(in);
      for (const Value result : in.results)
        if (is_resident(result) && !is_saved_late_[result.reg()] && !is_in_place(in))
          save(result, offsets_[result.reg()]);
    });
  }

  void prepend(uint32_t block, const std::function<void()>& emit) {
    std::vector<Instruction> code = std::exchange(function_.blocks[block].code, {});
    b_.enter(block);
    emit();
    for (Instruction& in : code) b_.emit(std::move(in));
  }

  void restore(Value value, uint32_t offset) {
    b_.emit(Kind::Restore, {value}, {}).number = offset;
  }

  void insert_restores() {
    for (Pause& pause : function_.pauses) {
      if (pause.entry == ir::kNone) continue;
      const uint32_t part = function_.blocks[pause.entry].part;
      prepend(pause.entry, [&] {
        if (std::vector<uint32_t>& values = pause.paths[0].values;
            function_.image.extent != Extent::Warp) {
          recomputed_.emit(b_, values);
          std::erase_if(values, [&](uint32_t reg) { return recomputed_.contains(reg); });
        }
        for (const uint32_t reg : pause.paths[0].values)
          if (is_read(value_of(reg), part) && !is_carried(reg))
            restore(value_of(reg), offsets_[reg]);
      });
    }
    for (const Crossing& crossing : function_.crossings)
      prepend(crossing.entry, [&] {
        for (size_t i = 0; i < crossing.masks.size(); ++i)
          restore(crossing.masks[i], mask_offset(i));
        for (const uint32_t reg : reads_[plan_.parts[crossing.source]])
          if (is_resident_[reg] && ranges_[reg].contains(start_of(crossing.source)))
            restore(value_of(reg), offsets_[reg]);
      });
  }

  uint32_t form_number(uint32_t reg) {
    std::vector<ir::Form>& forms = function_.image.forms;
    if (form_numbers_[reg] == ir::kNone) {
      form_numbers_[reg] = std::ranges::find(forms, form_of(reg)) - forms.begin();
      if (form_numbers_[reg] == forms.size()) forms.push_back(form_of(reg));
    }
    return form_numbers_[reg];
  }

  void describe_points(std::span<const uint32_t> registers) {
    const auto describe = [&](const Path& path) {
      std::vector<SavedRegister> saved;
      saved.reserve(path.values.size());
      for (const uint32_t reg : path.values)
        saved.push_back({registers[reg], offsets_[reg], form_number(reg)});
      return saved;
    };
    for (const Pause& pause : function_.pauses) {
      Point point{pause.kind, pause.paths[0].pc, pause.needs_all};
      if (pause.kind != PointKind::Handover && function_.image.extent == Extent::Warp)
        point.registers = describe(pause.paths[0]);
      for (size_t i = 0; pause.kind == PointKind::Handover && i < pause.paths.size(); ++i)
        point.pending.push_back({pause.paths[i].pc, mask_offset(i), describe(pause.paths[i])});
      function_.image.points.push_back(std::move(point));
    }
    for (const auto& [offset, path] : function_.waiting)
      function_.image.waiting.push_back({path.pc, offset, describe(path)});
  }

  Function& function_;
  const Plan& plan_;
  Builder b_;
  const Recomputed recomputed_;
  const uint32_t count_;  // of the kernel's values
  std::vector<LiveRange> ranges_;
  std::vector<std::vector<uint32_t>> reads_;  // the values that each part reads, ascending
  std::vector<bool> is_resident_;
  std::vector<bool> is_saved_late_;  // a parameter that need not be saved until it is whole
  std::vector<uint32_t> offsets_, form_numbers_;
  uint32_t first_mask_ = 0;
  uint32_t passed_in_block_ = 0;
};

}  // namespace

void lay_out_frame(Function& function, const Plan& plan, std::span<const uint32_t> registers) {
  FrameLayout(function, plan).run(registers);
}

}  // namespace softwarp::engine::jit::lower
