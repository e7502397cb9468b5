// A warp's frame holds its values while it pauses, and carries them from part to part.
//
// Barriers and crossings are passed all the time, so a value that outlasts one is *resident*: it is
// saved whenever it is written, and each entry restores only what its own part reads. The other
// pauses are rare, and save the rest of their values themselves. Values whose live ranges are apart
// share a place, which keeps the frames of a block in the first cache.
#include <map>
#include <utility>

#include "engine/jit/lower/passes.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::LiveRange;

constexpr uint32_t kScalarSize = 8;
constexpr uint32_t kLineSize = 64;

uint32_t size_in_frame(const ir::Form& form, ir::Width width) {
  if (form.groups != 0) return kScalarSize * (form.groups + (form.jump ? 1 : 0));
  if (width == ir::Width::Pred) return kScalarSize;
  return ir::kWarpSize * (width == ir::Width::B32 ? 4 : 8);
}

constexpr uint32_t whole_lines(uint32_t size) {
  return (size + kLineSize - 1) / kLineSize * kLineSize;
}

class FrameLayout {
 public:
  FrameLayout(Function& function, const Plan& plan)
      : function_(function),
        plan_(plan),
        b_(function),
        count_(plan.kernel.registers.size()),
        ranges_(plan.liveness.ranges()),
        is_resident_(count_),
        is_saved_late_(count_),
        offsets_(count_, ir::kNone),
        form_numbers_(count_, ir::kNone) {}

  void run(std::span<const uint32_t> registers) {
    cover_waiting_parameters();
    find_residents();
    place_values();
    insert_saves();
    insert_restores();
    describe_points(registers);
    function_.image.frame_size = whole_lines(function_.image.frame_size);
  }

 private:
  uint32_t start_of(uint32_t block) const { return ir::reading_at(plan_.liveness.pc_of(block)); }
  Value value_of(uint32_t reg) const { return {reg, function_.registers[reg], false}; }
  const ir::Form& form_of(uint32_t reg) const { return function_.shapes[reg]; }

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
      is_resident_[reg] = is_cut(ranges_[reg].first, ranges_[reg].last);
    for (uint32_t block = 0; block < plan_.parts.size(); ++block)
      for (const Value parameter : plan_.kernel.blocks[block].parameters)
        is_saved_late_[parameter.reg()] =
            !plan_.loops.is_head(block) && !is_cut(ranges_[parameter.reg()].first, start_of(block));
    for (const Pause& pause : function_.pauses)
      if (pause.kind == PointKind::PlainBarrier || pause.kind == PointKind::OtherBarrier)
        for (const uint32_t reg : pause.paths[0].values) is_resident_[reg] = true;
  }

  // A sum that goes round a loop with barriers needs no copy if its next value takes its place.
  std::map<uint32_t, uint32_t> find_successors() {
    std::map<uint32_t, uint32_t> parameter_of;
    for (const ir::Loop& loop : plan_.loops.all())
      for (const Value parameter : plan_.kernel.blocks[loop.head].parameters) {
        const Value next = plan_.values.argument(parameter.reg(), {loop.latch, 0});
        if (next.is_constant || !is_resident_[next.reg()] || !is_resident_[parameter.reg()])
          continue;
        ir::Form form = form_of(next.reg());
        form.zero_bits = form_of(parameter.reg()).zero_bits;
        const ir::Definition& from = plan_.values.definition(next.reg());
        const bool has_successor = !from.instruction && plan_.loops.is_head(from.block);
        if (form == form_of(parameter.reg()) && !has_successor &&
            plan_.liveness.ranges()[parameter.reg()].last < ranges_[next.reg()].first)
          parameter_of.emplace(next.reg(), parameter.reg());
      }
    return parameter_of;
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
    const std::map<uint32_t, uint32_t> successors = find_successors();
    for (const auto& [next, parameter] : successors)
      residents[parameter].cover(std::exchange(residents[next], {}));
    place(residents);
    for (const auto& [next, parameter] : successors) offsets_[next] = offsets_[parameter];

    size_t masks = 0;
    for (const Crossing& crossing : function_.crossings)
      masks = std::max(masks, crossing.masks.size());
    for (const Pause& pause : function_.pauses) {
      if (pause.kind == PointKind::Handover) masks = std::max(masks, pause.paths.size());
      for (const Path& path : pause.paths)
        for (const uint32_t reg : path.values)
          if (!is_resident_[reg]) visitors[reg] = ranges_[reg];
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
    std::ranges::sort(visitors);
    visitors.erase(std::unique(visitors.begin(), visitors.end()), visitors.end());
    for (const uint32_t reg : visitors) save(value_of(reg), offsets_[reg]);
  }

  bool is_resident(Value value) const {
    return !value.is_constant && value.reg() < count_ && is_resident_[value.reg()];
  }

  bool is_in_place(const Instruction& in) const {
    return in.kind == Kind::Plain && in.op == ir::Op::Move && is_resident(in.operands[0]) &&
           offsets_[in.operands[0].reg()] == offsets_[in.results[0].reg()];
  }

  void insert_saves() {
    b_.rewrite([&](Instruction& in) {
      const Block& block = function_.blocks[b_.block()];
      if (block.starts_source && block.code.empty())
        for (const Value parameter : plan_.kernel.blocks[block.source].parameters)
          if (is_resident(parameter) && is_saved_late_[parameter.reg()])
            save(parameter, offsets_[parameter.reg()]);
      if (in.kind == Kind::Return) save_visitors(function_.pauses[in.number]);
      if (in.kind == Kind::Cross)
        for (size_t i = 0; i < function_.crossings[in.number].masks.size(); ++i)
          save_mask(function_.crossings[in.number].masks[i], i);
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
    std::vector<std::vector<uint32_t>> read_in(plan_.parts.back() + 1);
    for (const Block& block : function_.blocks)
      for (const Instruction& in : block.code)
        for_each_input(in, [&](Value value) {
          if (value.reg() < count_ && offsets_[value.reg()] != ir::kNone)
            read_in[block.part].push_back(value.reg());
        });
    for (std::vector<uint32_t>& read : read_in) {
      std::ranges::sort(read);
      read.erase(std::unique(read.begin(), read.end()), read.end());
    }

    for (const Pause& pause : function_.pauses) {
      if (pause.entry == ir::kNone) continue;
      const std::vector<uint32_t>& read = read_in[function_.blocks[pause.entry].part];
      prepend(pause.entry, [&] {
        for (const uint32_t reg : pause.paths[0].values)
          if (std::ranges::binary_search(read, reg)) restore(value_of(reg), offsets_[reg]);
      });
    }
    for (const Crossing& crossing : function_.crossings)
      prepend(crossing.entry, [&] {
        for (size_t i = 0; i < crossing.masks.size(); ++i)
          restore(crossing.masks[i], mask_offset(i));
        for (const uint32_t reg : read_in[plan_.parts[crossing.source]])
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
      if (pause.kind != PointKind::Handover) point.registers = describe(pause.paths[0]);
      for (size_t i = 0; pause.kind == PointKind::Handover && i < pause.paths.size(); ++i)
        point.pending.push_back({pause.paths[i].pc, mask_offset(i), describe(pause.paths[i])});
      function_.image.points.push_back(std::move(point));
    }
  }

  Function& function_;
  const Plan& plan_;
  Builder b_;
  const uint32_t count_;  // of the kernel's values
  std::vector<LiveRange> ranges_;
  std::vector<bool> is_resident_;
  std::vector<bool> is_saved_late_;  // a parameter that need not be saved until it is whole
  std::vector<uint32_t> offsets_, form_numbers_;
  uint32_t first_mask_ = 0;
};

}  // namespace

void lay_out_frame(Function& function, const Plan& plan, std::span<const uint32_t> registers) {
  FrameLayout(function, plan).run(registers);
}

}  // namespace softwarp::engine::jit::lower
