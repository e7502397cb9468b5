#include "engine/jit/runner.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/jit/forms.h"
#include "engine/program.h"
#include "engine/schedule/block.h"
#include "engine/schedule/grid.h"
#include "engine/settings.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit {
namespace {

// After so many of the interpreter's stops in a row, a loop is worth code that can be entered
// there.
constexpr uint32_t kStopsOfLongLoop = 64;
// The same for a block that has begun before its code was there, and cannot enter it.
constexpr uint32_t kStopsOfLongBlock = 1 << 16;
// The code for the inner blocks saves much less than the first did.
constexpr int kLesserGain = 16;
// Still less, if its quick code was not worth running.
constexpr int kLeastGain = 48;
// The blocks at the edges leave LLVM to the inner ones at first.
constexpr uint32_t kPatienceOfEdges = 4;
constexpr size_t kFrameAlignment = 64;

}  // namespace

void JitEngine::equip(Block& block, std::unique_ptr<Executor>& executor) const {
  if (!dynamic_cast<Runner*>(executor.get())) executor = std::make_unique<Runner>();
  static_cast<Runner&>(*executor).configure(block, decoded_, choice_);
}

void JitEngine::note_time(std::chrono::nanoseconds spent) const {
  const Compiled* general = choice_.inner ? choice_.everywhere->code() : nullptr;
  if (!general) return;
  const Compiled* inner = choice_.inner->code();
  if (general->is_all_quick() && !inner)
    choice_.inner->charge(spent, {}, true);
  else if (!general->is_all_quick() && (!inner || inner->is_all_quick()))
    choice_.inner->charge(spent / (inner ? kLeastGain : kLesserGain), {}, false);
}

void Runner::configure(Block& block, const interp::Decoded& decoded, const Choice& choice) {
  block_ = &block;
  choice_ = &choice;
  alternates_ = settings().engine == EngineChoice::Alternating;
  takes_quick_code_ = settings().engine != EngineChoice::Auto ||
                      choice.everywhere->suits_quick_code(block.grid().launch.grid.count());
  code_ = nullptr;
  all_ = ~0U >> (kMaxWarps - block.grid().warps_per_block);
  interpreter_.configure(block, decoded, nullptr);
  block.state().calls = {execute, access};
  block.state().runner = this;
}

bool Runner::is_in_inner_row() const {
  const auto [x, y, z] = block_->index();
  const auto& [low, high] = choice_->box;
  return choice_->inner && low[1] <= y && y <= high[1] && low[2] <= z && z <= high[2];
}

const Compiled* Runner::general_code() const {
  const Compiled* code = choice_->everywhere->code();
  return code && (takes_quick_code_ || !code->is_all_quick()) ? code : nullptr;
}

// Its facts are worth less than LLVM's work. Quick code that they have not made a fifth shorter
// stays unused, so that LLVM need only compile the variant that serves all blocks.
const Compiled* Runner::inner_code() const {
  const Compiled* code = choice_->inner->code();
  if (!code || !code->is_all_quick()) return code;
  const Compiled* general = general_code();
  return general && general->is_all_quick() && 5 * code->size() < 4 * general->size() ? code
                                                                                      : nullptr;
}

void Runner::start_block() {
  const uint32_t x = block_->index().x;
  const bool is_inner = is_in_inner_row() && choice_->box.low[0] <= x && x <= choice_->box.high[0];
  const Compiled* code = is_inner ? inner_code() : nullptr;
  Variant& variant = code ? *choice_->inner : *choice_->everywhere;
  if (!code) code = general_code();
  if (code != code_) adopt(variant, code);
  handed_over_ = alternates_ ? all_ : 0;
  compiled_ = code_ && code_->image().extent == Extent::Warp ? all_ & ~handed_over_ : 0;
  stopped_ = loop_stops_ = barrier_stops_ = 0;
  is_untouched_ = true;
}

// No warp may be in the present code.
void Runner::adopt(Variant& variant, const Compiled* code) {
  variant_ = &variant;
  code_ = code;
  if (!code) return;
  BlockState& state = block_->state();
  const size_t counted = code->image().parts.size() * sizeof(uint64_t);
  const size_t start = counted + -counted % kFrameAlignment;
  const size_t size = size_t{block_->grid().warps_per_block} * code->image().frame_size;
  state.frames = frames_.reserve(start + size) + start;
  std::ranges::fill(counts(), 0);
  if (code->image().masks_size != 0)
    for (const uint32_t warp : Lanes(all_))
      std::memset(frame_of(warp) + code->image().homes_size, 0, code->image().masks_size);
  std::fill(state.spans + kFirstMovingSlot, std::end(state.spans), Span());
  std::ranges::transform(choice_->memory, state.spans + kMainSlot, usable_part);
  for (const ParameterSpan& pointer : code->image().parameter_spans) {
    uint64_t address = 0;
    std::memcpy(&address, state.parameters + pointer.parameter_offset, sizeof address);
    state.spans[pointer.slot] =
        usable_part(block_->memory().span_around(ir::Space::Global, address, pointer.for_writing));
  }
}

void Runner::begin_turn() {
  // A block that compiled code runs to its end never needs the interpreter's registers.
  interpreter_.start_block();
  is_untouched_ = false;
  if (!code_) charged_until_ = Clock::now();
}

void Runner::end_turn(bool has_ended) {
  if (!code_) charge_time(has_ended);
}

void Runner::charge_time(bool has_ended) {
  const Clock::time_point now = Clock::now();
  const auto spent = now - std::exchange(charged_until_, now);
  const uint64_t others = std::min<uint64_t>(block_->grid().launch.grid.count() - 1, 1 << 20);
  const auto expected = spent * static_cast<int64_t>(has_ended ? others : 0);
  choice_->everywhere->charge(spent, expected, takes_quick_code_);
  if (takes_quick_code_ && has_ended && settings().threads > 1 && !choice_->everywhere->code())
    choice_->everywhere->lend_core(expected / settings().threads);
}

void Runner::note_loop(uint32_t warp) {
  if (!code_) charge_time(false);
  if (std::exchange(looping_warp_, warp) != warp) loop_stops_ = 0;
  if (++loop_stops_ >= kStopsOfLongLoop || barrier_stops_ >= kStopsOfLongBlock) ask_for_entries();
}

void Runner::ask_for_entries() {
  Specialization wanted = choice_->everywhere->specialization();
  wanted.enters_loops = true;
  Variant& variant = block_->grid().launch.program->variants().find(wanted);
  variant.compile_in_background(variant.lasting_effort());
  if (variant.code() && variant.code() != code_ && compiled_ == 0) adopt(variant, variant.code());
}

std::span<uint64_t> Runner::counts() const {
  const size_t parts = code_->image().parts.size();
  return {reinterpret_cast<uint64_t*>(block_->state().frames) - parts, parts};
}

void Runner::note_runs() {
  const Variant* inner = choice_->inner;
  const bool is_for_edges = inner && variant_ != inner && (!inner->code() || inner_code());
  variant_->note_runs(*code_, counts(), is_for_edges ? kPatienceOfEdges : 1);
}

// Exceptions cannot unwind compiled code, so a fault jumps over it.
uint32_t Runner::call(uint32_t first, uint32_t more) {
  if (__builtin_setjmp(escape_)) std::rethrow_exception(std::exchange(fault_, {}));
  const uint32_t warp = code_->entry()(&block_->state(), first, more);
  if (code_->has_quick_parts()) note_runs();
  if (warp == kBlockFinished) return warp;
  const uint32_t lanes = block_->state().warps[warp].live;
  if (lanes == 0 || point_of(warp).kind != PointKind::Abort) return warp;
  block_->check_in({point_of(warp).pc, warp, *Lanes(lanes)});
  interpreter_.execute(point_of(warp).pc, warp, lanes, nullptr);
  return warp;
}

uint32_t Runner::run_row(uint32_t most) {
  const Grid& grid = block_->grid();
  if (!code_ || code_->image().extent != Extent::Row || grid.is_stopped()) return 0;
  const uint32_t x = block_->index().x;
  const auto& [low, high] = choice_->box;
  const bool meets_box = is_in_inner_row() && inner_code() && x <= high[0];
  const uint32_t end = !meets_box ? grid.launch.grid.x : x < low[0] ? low[0] : high[0] + 1;
  const uint32_t count = std::min(most, end - x);
  call(x, x + count);
  return count;
}

bool Runner::run_block(uint32_t living) {
  if (code_ && code_->image().extent != Extent::Warp) {
    const uint32_t x = block_->index().x;
    return is_untouched_ && !block_->tracer() && call(x, x + 1) == kBlockFinished;
  }
  if ((living & (~compiled_ | handed_over_)) || block_->tracer()) return false;
  const uint32_t last = call(0, 1);
  if (last == kBlockFinished) return true;
  for (const uint32_t warp : Lanes(living))
    if (warp <= last || block_->state().warps[warp].live == 0) stopped_ |= 1U << warp;
  return false;
}

Stop Runner::run(Warp& warp, Path& path, uint32_t limit) {
  const uint32_t own = 1U << warp.number;
  if (stopped_ & own) {
    stopped_ &= ~own;
    return take_back(warp, path);
  }
  if (!code_) adopt(*choice_->everywhere, general_code());
  if ((handed_over_ & own) || block_->tracer()) {
    if (compiled_ & own) leave(warp.number, path);
  } else if ((compiled_ & own) ||
             (code_ && warp.paths.size() == 1 && enter(warp.number, path.pc))) {
    if (alternates_) handed_over_ |= own;
    call(warp.number, 0);
    return take_back(warp, path);
  }
  handed_over_ &= ~own;
  const Stop stop = interpreter_.run(warp, path, limit);
  if (stop == Stop::Looped) note_loop(warp.number);
  if (stop == Stop::Barrier || stop == Stop::Yielded) loop_stops_ = 0;
  if (stop == Stop::Barrier && code_ && code_->image().extent != Extent::Warp) ++barrier_stops_;
  return stop;
}

// Says where compiled code has left a warp.
Stop Runner::take_back(Warp& warp, Path& path) {
  const uint32_t live = block_->state().warps[warp.number].live;
  if (live == 0) {
    compiled_ &= ~(1U << warp.number);
    return Stop::Exit;
  }
  const Point& point = point_of(warp.number);
  if (point.kind == PointKind::Handover) {
    hand_over(warp, point);
    return block_->grid().is_stopped() ? Stop::Looped : Stop::Moved;
  }
  const bool is_yield = point.kind == PointKind::Yield;
  path = {is_yield ? point.pc : point.pc - 1, live};
  return is_yield ? Stop::Spun : Stop::Barrier;
}

Arrival Runner::arrival(uint32_t warp, const Path& path) const {
  if (!(compiled_ >> warp & 1)) return interpreter_.arrival(warp, path);
  if (point_of(warp).kind == PointKind::PlainBarrier) return {instruction(path.pc), 0, 0, 0};
  const auto [number, threads, votes] = block_->state().barrier_operands;
  return {instruction(path.pc), number, threads, votes};
}

// Compiled code finds the votes in the warp's slot.
void Runner::pass_barrier(uint32_t warp, const Path& path, uint32_t votes) {
  if (!(compiled_ >> warp & 1)) interpreter_.pass_barrier(warp, path, votes);
}

const Point& Runner::point_of(uint32_t warp) const {
  return code_->image().points[block_->state().warps[warp].point];
}

std::byte* Runner::frame_of(uint32_t warp) const {
  return block_->state().frames + size_t{warp} * code_->image().frame_size;
}

bool Runner::enter(uint32_t warp, uint32_t pc) {
  const std::optional<uint32_t> number = code_->point_at(pc);
  if (!number) return false;
  const Image& image = code_->image();
  const Point& point = image.points[*number];
  WarpSlot& slot = block_->state().warps[warp];
  if (point.needs_all && slot.live != ir::kAllLanes) return false;
  for (const SavedRegister& saved : point.registers) {
    const ir::Width width = block_->kernel().registers[saved.reg];
    const auto* from = static_cast<const std::byte*>(lanes(warp, {saved.reg, width, false}));
    std::byte* to = frame_of(warp) + saved.offset;
    const Form& form = image.forms[saved.form];
    if (form.groups == 0)
      std::memcpy(to, from, interp::bytes_of(width));
    else if (!contract(form, width, from, slot.live, reinterpret_cast<uint64_t*>(to)))
      return false;
  }
  std::copy_n(interpreter_.register_file(warp), image.homes_size, frame_of(warp));
  slot.point = *number;
  compiled_ |= 1U << warp;
  return true;
}

// The opposite of enter().
void Runner::leave(uint32_t warp, Path& path) {
  const Point& point = point_of(warp);
  const WarpSlot& slot = block_->state().warps[warp];
  unpack_homes(warp);
  unpack(warp, slot.live, point.registers);
  if (point.kind == PointKind::OtherBarrier)
    interpreter_.pass_barrier(warp, {point.pc - 1, slot.live}, slot.result);
  path = {point.pc, slot.live};
  compiled_ &= ~(1U << warp);
}

void Runner::hand_over(Warp& warp, const Point& point) {
  warp.paths.clear();
  unpack_homes(warp.number);
  // Registers share places in the interpreter, so each path's lanes get only what they still read.
  for (const auto* paths : {&point.pending, &code_->image().waiting})
    for (const PendingLanes& pending : *paths) {
      const uint32_t mask =
          std::exchange(*reinterpret_cast<uint32_t*>(frame_of(warp.number) + pending.offset), 0);
      if (mask == 0) continue;
      warp.paths.push_back({pending.pc, mask});
      unpack(warp.number, mask, pending.registers);
    }
  compiled_ &= ~(1U << warp.number);
  handed_over_ |= 1U << warp.number;
  // Compiled code has already spun for long.
  if (Path& first = warp.paths[0];
      instruction(first.pc).op == ir::Op::Yield && !block_->kernel().lock_step)
    first.wait = Wait::Yielded;
}

void Runner::unpack_homes(uint32_t warp) {
  std::copy_n(frame_of(warp), code_->image().homes_size, interpreter_.register_file(warp));
}

void Runner::unpack(uint32_t warp, uint32_t mask, std::span<const SavedRegister> registers) {
  for (const SavedRegister& saved : registers) {
    const ir::Width width = block_->kernel().registers[saved.reg];
    const Form& form = code_->image().forms[saved.form];
    alignas(8) std::byte expanded[kOperandStride];
    const std::byte* from = frame_of(warp) + saved.offset;
    if (form.groups != 0) {
      expand(form, width, reinterpret_cast<const uint64_t*>(from), expanded);
      from = expanded;
    }
    interpreter_.set_lanes(warp, mask, {saved.reg, width, false}, from);
  }
}

void Runner::execute(BlockState* state, uint32_t warp, uint32_t mask, uint32_t pc,
                     std::byte* values) {
  Runner& runner = *state->runner;
  try {
    runner.follow_access(pc, mask, values);
    return runner.interpreter_.execute(pc, warp, mask, values);
  } catch (...) {
    runner.fault_ = std::current_exception();
  }
  __builtin_longjmp(runner.escape_, 1);
}

void Runner::access(BlockState* state, uint32_t warp, uint32_t mask, const AffineAccess* access,
                    std::byte* values) {
  uint64_t scalars[kMaxGroups + 1];
  std::memcpy(scalars, values, sizeof scalars);
  expand(access->form, state->runner->instruction(access->pc).operands[0].width, scalars, values);
  execute(state, warp, mask, access->pc, values);
}

// An access that has missed its span will most likely go to the same place next time.
void Runner::follow_access(uint32_t pc, uint32_t mask, const std::byte* addresses) {
  const ir::Instruction& in = instruction(pc);
  if (!ir::is_access(in.op) || in.operands[0].width != ir::Width::B64) return;
  const bool for_writing = in.op != ir::Op::Load;
  const uint64_t address = reinterpret_cast<const uint64_t*>(addresses)[*Lanes(mask)] + in.offset;
  block_->state().spans[moving_slot(pc, for_writing)] =
      usable_part(block_->memory().span_around(in.space, address, for_writing));
}

}  // namespace softwarp::engine::jit
