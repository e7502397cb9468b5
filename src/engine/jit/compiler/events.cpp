// Appends an entry to a block's event log: a few scalar stores where the address has a shape.
#include "engine/event_log.h"
#include "engine/jit/compiler/emitter.h"
#include "ir/log_event.h"

namespace softwarp::engine::jit {
namespace {

using ir::kWarpSize;

// The fewest rows in which the lanes all go by one stride, or 0.
uint32_t rows_of(const Form& form) {
  const int64_t stride = form.pattern[1];
  if (form.groups == 0 || stride != static_cast<int32_t>(stride)) return 0;
  uint32_t rows = form.groups;
  for (uint32_t lane = 1; lane < kWarpSize; ++lane)
    while (lane % (kWarpSize / rows) != 0 && form.pattern[lane] - form.pattern[lane - 1] != stride)
      rows *= 2;
  return rows <= kMaxGroups ? rows : 0;
}

}  // namespace

void Emitter::log_event(const lower::Instruction& in) {
  const Held address = read(in.operands[ir::kLoggedAddress]);
  const Log log = log_of(address.width);
  const uint32_t rows = rows_of(*address.form);
  Value* active = read_lanes(in.mask);
  Value* mask = b_.CreateAnd(active, read_lanes(in.operands[ir::kLoggedLanes]));
  const auto of_first_lane = [&](size_t operand) {
    const ir::Value value = in.operands[operand];
    return source_.shape_of(value).is_uniform() ? read_scalar(value)
                                                : extract(read(value), b_.first_lane(active));
  };

  const auto append = [&] {
    Value* room = state_at(offsetof(BlockState, logs) + static_cast<size_t>(log) * sizeof(LogRoom));
    Value* entry = b_.load(b_.getPtrTy(), room);
    Value* fits =
        b_.CreateICmpULT(entry, b_.load_fixed(b_.getPtrTy(), b_.at(room, offsetof(LogRoom, end))));
    if (address.form->jump) fits = b_.CreateAnd(fits, b_.CreateIsNull(address.wrapped));
    const auto write_entry = [&] {
      // In two words, which a reader can take straight from the store buffer.
      std::array<Value*, 2> words{b_.getInt64(0), b_.getInt64(0)};
      const auto set = [&](size_t offset, Value* field) {
        Value* moved = b_.CreateShl(b_.CreateZExt(field, b_.getInt64Ty()), offset % 8 * 8);
        words[offset / 8] = b_.CreateOr(words[offset / 8], moved);
      };
      set(offsetof(LogEntry, site), of_first_lane(ir::kLoggedSite));
      set(offsetof(LogEntry, stride), b_.getInt32(rows != 0 ? address.form->pattern[1] & ~0U : 0));
      set(offsetof(LogEntry, mask), mask);
      set(offsetof(LogEntry, warp), warp());
      set(offsetof(LogEntry, rows), b_.getInt32(rows));
      set(offsetof(LogEntry, epoch), of_first_lane(ir::kLoggedEpoch));
      b_.store(words[0], entry);
      b_.store(words[1], b_.at(entry, 8));
      if (rows == 0) b_.store(b_.expand(address), b_.at(entry, sizeof(LogEntry)));
      for (uint32_t row = 0; row < rows; ++row)
        b_.store(b_.CreateZExt(b_.in_lane(address, row * kWarpSize / rows), b_.getInt64Ty()),
                 b_.at(entry, sizeof(LogEntry) + row * 8));
      b_.store(b_.at(entry, LogEntry::size_of(log, rows)), room);
      return Values();
    };
    return b_.choose(fits, write_entry, [&] { return call_runtime(in); });
  };
  const bool has_lanes = in.operands[ir::kLoggedLanes] == lower::kTrue;
  b_.choose(
      has_lanes ? b_.getTrue() : b_.CreateIsNotNull(mask), append, [] { return Values(); }, false);
}

}  // namespace softwarp::engine::jit
