// Every motion is a set of instructions at which the thread in focus is to stop, forward or back.
// The other threads run as they always do, so the debugger never changes what a launch computes.
#include <fmt/core.h>

#include <algorithm>

#include "debug/session/session.h"

namespace softwarp::debug {
namespace {

// No step returns from more recursive calls than these without meeting a new line.
constexpr uint32_t kMostReturns = 256;

// `value` is the left operand.
Term test_built_in(size_t offset, Term::Op op, uint64_t value) {
  Term field = built_in_term(offset);
  Term limit = Term::constant(field.type, value);
  return {op, kInt, 0, {std::move(limit), std::move(field)}};
}

void add_site(Resume& plan, std::vector<uint32_t> pcs, Term condition = {}) {
  plan.sites.push_back({0, std::move(pcs), std::move(condition), true, plan.thread});
}

std::vector<uint32_t> exits_of(const KernelCode& code) {
  std::vector<uint32_t> pcs;
  for (uint32_t pc = 0; pc < code.traced().origins.size(); ++pc)
    if (code.instruction(pc).op == ir::Op::Exit) pcs.push_back(pc);
  return pcs;
}

}  // namespace

Resume Session::following() const { return {.follows_thread = true, .thread = focus_}; }

// Stops in the functions of `from`, and for a Step in any other too.
Resume Session::step_plan(Motion motion, std::span<const Frame> from, bool wants_new_line) const {
  constexpr size_t kRecursion = offsetof(BuiltIns, recursion);
  const KernelCode& code = current_->code();
  Resume plan = following();
  for (const Frame& own : from) {
    if (from[0].recursion - own.recursion > kMostReturns && own.recursion != 0) continue;
    const auto is_wanted = [&](const Frame& frame) {
      if (!is_same_function(frame, own, code)) return false;
      if (motion == Motion::Finish) return true;
      if (motion == Motion::Until && &own == from.data() && frame.line < own.line) return false;
      if (frame.line.number == 0 || (wants_new_line && frame.line == own.line)) return false;
      // One who has stopped in a system header may step through it.
      return code.is_steppable(frame) || &own == from.data();
    };
    add_site(plan, code.select([&](auto frames) { return std::ranges::any_of(frames, is_wanted); }),
             test_built_in(kRecursion, Term::Equal, own.recursion));
  }
  if (motion != Motion::Step) return plan;
  const auto is_new = [&](const Frame& frame) {
    return code.is_steppable(frame) && std::ranges::none_of(from, [&](const Frame& own) {
             return is_same_function(frame, own, code);
           });
  };
  add_site(plan, code.select([&](auto frames) { return std::ranges::any_of(frames, is_new); }));
  add_site(plan, code.select([&](auto frames) { return code.is_steppable(frames[0]); }),
           test_built_in(kRecursion, Term::Less, from[0].recursion));
  return plan;
}

// Shows the outermost frame in which something has changed.
void Session::hide_entered(std::span<const Frame> from) {
  const KernelCode& code = current_->code();
  hidden_ = 0;
  for (size_t at = 0;
       at < frames_.size() && frames_[at].copy == frames_[0].copy && frames_[at].saved == 0; ++at) {
    const auto is_as_before = [&](const Frame& old) {
      return is_same_function(frames_[at], old, code) && frames_[at].line == old.line;
    };
    if (code.is_steppable(frames_[at]) &&
        (std::ranges::none_of(from, is_as_before) || !code.is_steppable(frames_[hidden_])))
      hidden_ = at;
  }
}

// After a stop that may be in a prologue, where variables mean nothing yet.
Event Session::reach_line(Event event) {
  const KernelCode& code = current_->code();
  if (frames_[0].position >= code.copies()[frames_[0].copy].function.body) return event;
  Resume plan = following();
  add_site(plan, code.select([](auto) { return true; }));
  Event next = drive(std::move(plan), false);
  if (!next.has_arrived) return next;
  hide_entered({});
  event.has_arrived = true;
  return event;
}

Event Session::go_on(bool goes_back) {
  if (home_) {
    const uint64_t grid = current_->info().grid_id;
    Event event = seek(*home_);
    if (!is_stopped() || current_->info().grid_id != grid || event.stop.reason == Stop::Interrupted)
      return event;
  }
  Event event = drive({.goes_back = goes_back});
  return is_stopped() && event.stop.reason == Stop::NoHistory ? reach_line(std::move(event))
                                                              : event;
}

Event Session::step(Motion motion) {
  const KernelCode& code = current_->code();
  if (motion == Motion::Step && hidden_ > 0 && code.is_steppable(frames_[hidden_ - 1])) {
    --hidden_;
    selected_ = 0;
    return {.has_arrived = true};
  }
  const std::vector<Frame> from(frames().begin(), frames().end());
  Event event = drive(step_plan(motion, from, true));
  if (event.has_arrived && event.triggers.empty()) hide_entered(from);
  return event;
}

// Back to the last instruction, back from there to another line, and forward to the line's start.
Event Session::step_back(Motion motion) {
  std::vector<Frame> from(frames().begin(), frames().end());
  Resume plan = step_plan(motion, from, false);
  plan.goes_back = true;
  Event event = drive(std::move(plan), false);
  if (!event.has_arrived) return event;

  const KernelCode& code = current_->code();
  const auto is_shown = [&](const Frame& frame) {
    return motion == Motion::Step ? code.is_steppable(frame)
                                  : std::ranges::any_of(from, [&](const Frame& old) {
                                      return is_same_function(frame, old, code);
                                    });
  };
  const auto shown = std::ranges::find_if(frames_, is_shown);
  from.assign(shown != frames_.end() ? shown : frames_.begin(), frames_.end());
  const auto is_its_line = [&](const Frame& frame) {
    return is_same_function(frame, from[0], code) && frame.line == from[0].line;
  };
  plan = step_plan(motion, from, true);
  plan.goes_back = true;
  // A function's first line has no other before it.
  const uint32_t start = code.pc_at(from[0].copy, 0);
  add_site(plan, {0, start != kNone ? start : 0},
           test_built_in(offsetof(BuiltIns, recursion), Term::Equal, from[0].recursion));
  const std::vector<uint32_t> line =
      code.select([&](auto frames) { return std::ranges::any_of(frames, is_its_line); });
  if (pc_ != 0 && pc_ != start) event = drive(std::move(plan), false);
  if (!event.has_arrived) return event;
  if ((pc_ != 0 && pc_ != start) || std::ranges::count(line, pc_) == 0) {
    plan = following();
    add_site(plan, line);
    event = drive(std::move(plan), false);
  }
  if (const auto own = std::ranges::find_if(frames_, is_its_line);
      event.has_arrived && own != frames_.end())
    hidden_ = own - frames_.begin();
  return event;
}

Event Session::finish(bool goes_back) {
  const KernelCode& code = current_->code();
  const Frame own = frames()[selected_];
  const std::vector<Frame> callers(frames().begin() + static_cast<ptrdiff_t>(selected_) + 1,
                                   frames().end());
  if (callers.empty() && goes_back)
    throw Error("\"finish\" not meaningful in the outermost frame.");
  if (callers.empty()) {
    if (stop_.reason == Stop::LaunchEnds) throw Error("The launch is at its end.");
    return drive({.stops_at_end = true});
  }
  Resume plan = step_plan(Motion::Finish, callers, false);
  plan.goes_back = goes_back;
  if (own.copy == callers[0].copy && own.recursion == callers[0].recursion) {
    std::vector<uint32_t> inside = code.select([&](auto frames) {
      return std::ranges::any_of(
          frames, [&](const Frame& frame) { return is_same_function(frame, own, code); });
    });
    std::ranges::sort(inside);
    for (Site& site : plan.sites)
      std::erase_if(site.pcs, [&](uint32_t pc) { return std::ranges::binary_search(inside, pc); });
  }
  Event event = drive(std::move(plan));
  if (!event.has_arrived || !event.triggers.empty()) return event;
  hidden_ = frames_.size() - std::min(frames_.size(), callers.size());
  if (!goes_back) event.result = Context(types_, history_, *current_, own, focus_).result();
  return event;
}

Event Session::move(Motion motion, bool goes_back) {
  if (motion == Motion::Continue && !goes_back && is_running() && !is_stopped())
    return settled(await());
  const KernelCode& code = launch().code();
  if (motion == Motion::Continue) return settled(go_on(goes_back));
  if (stop_.reason == Stop::Fault && !goes_back)
    throw Error(
        "The kernel has faulted. `reverse-step` goes back; `continue` lets the program go on.");
  const std::string name = current_->describe(focus_);
  Event event;
  if (motion == Motion::Instruction) {
    Resume plan = following();
    plan.goes_back = goes_back;
    std::vector<uint32_t> pcs = code.traced().first_pcs;
    std::erase(pcs, kNone);
    add_site(plan, std::move(pcs));
    event = drive(std::move(plan));
  } else if (motion == Motion::Finish) {
    event = finish(goes_back);
  } else {
    event = goes_back ? step_back(motion) : step(motion);
  }
  if (is_stopped() && event.stop.reason == Stop::ThreadEnded) {
    event = reach_line(std::move(event));
    event.notes.push_back(fmt::format("[CUDA {} has exited]", name));
  }
  return settled(std::move(event));
}

Event Session::advance(const Spot& spot) {
  const KernelCode& code = launch().code();
  std::vector<uint32_t> pcs = code.pcs_of(spot);
  if (pcs.empty()) throw Error(fmt::format("This kernel has no code at {}.", spot.text()));
  std::vector<Frame> callers(frames().begin(), frames().end());
  std::erase_if(callers, [&](const Frame& frame) { return frame.copy == frames_[0].copy; });
  Resume plan = step_plan(Motion::Finish, callers, false);
  add_site(plan, std::move(pcs));
  add_site(plan, exits_of(code));
  Event event = drive(std::move(plan));
  if (event.has_arrived && event.triggers.empty()) hidden_ = frame_for(spot, frames_, code);
  return settled(std::move(event));
}

// Looks for the moment at which a thread is at the anchor: in the same round of any loop, or else
// in any round. A thread that is not alive now, and never comes there, is shown at its end. Gives
// nothing if the launch is back where it was.
std::optional<Event> Session::travel(Thread thread, bool is_alive, bool has_started) {
  const Launch* const own = current_;
  const uint64_t start = stop_.time;
  const bool can_go_on = stop_.reason != Stop::Fault && (is_alive || !has_started);
  const std::vector<uint32_t> exits = exits_of(own->code());
  std::vector<std::pair<std::vector<uint32_t>, Term>> goals;
  if (anchor_.visits)
    goals.emplace_back(std::vector{anchor_.pc},
                       test_built_in(offsetof(BuiltIns, visits), Term::Equal, *anchor_.visits));
  if (!is_alive) {
    goals.emplace_back(std::vector{anchor_.pc}, Term());
    goals.emplace_back(exits, Term());
  }
  for (const auto& [pcs, condition] : goals)
    for (const bool goes_back : {true, false}) {
      if (goes_back ? !has_started : !can_go_on) continue;
      Resume plan{.goes_back = goes_back, .follows_thread = true, .thread = thread};
      add_site(plan, pcs, condition);
      if (!goes_back) add_site(plan, exits);
      Event event = drive(std::move(plan), false);
      if (current_ != own || event.stop.reason == Stop::Interrupted) return event;
      if (event.has_arrived && std::ranges::count(pcs, pc_) != 0) return event;
      if (!goes_back) seek(start);
    }
  return std::nullopt;
}

Event Session::set_focus(Thread thread) {
  const Launch& own = launch();
  const std::string name = own.describe(thread);
  const Stack stack = own.stack(thread);
  const bool is_alive = !stack.activations.empty();
  const auto is_at_anchor = [&] {
    return stack.pc == anchor_.pc && evaluate(built_in_term(offsetof(BuiltIns, visits)),
                                              own.reader(thread)) == anchor_.visits;
  };
  Event event{.stop = {.reason = Stop::Arrived}};
  if (!is_alive || (anchor_.visits && !thread.shares_warp_with(focus_) && !is_at_anchor())) {
    const uint64_t start = stop_.time;
    const Thread earlier = focus_;
    const bool has_started = own.has_started(thread.block, own.groups());
    std::optional<Event> moved;
    try {
      moved = travel(thread, is_alive, has_started);
    } catch (const Error&) {  // the kernel cannot go back
      if (!is_alive || !is_stopped()) throw;
    }
    if (moved && (current_ != &own || !moved->has_arrived)) return settled(std::move(*moved));
    if (!moved && !is_alive) {
      look_at(earlier);
      throw Error(fmt::format("The launch faults before {} gets there.", name));
    }
    if (moved) {
      home_ = home_.value_or(start);
      event.notes.push_back(fmt::format(
          "[Going {} to when this thread {}]", stop_.time < start ? "back" : "forward",
          pc_ == anchor_.pc ? "is here" : "ends; it does not come to the line of the last stop"));
    }
  }
  look_at(thread);
  if (pc_ == anchor_.pc) hidden_ = anchor_.hidden;
  return event;
}

}  // namespace softwarp::debug
