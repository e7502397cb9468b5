// The life of the program, and what becomes of each stop.
#include "debug/session/session.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "engine/warp_call.h"

namespace softwarp::debug {
namespace {

void redirect(const std::string& path, int flags, int descriptor) {
  if (path.empty()) return;
  const int file = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (file < 0) throw Error(fmt::format("{}: {}", path, std::strerror(errno)));
  dup2(file, descriptor);
}

// Of the lanes that have stopped, the one that the first finding speaks of; or all.
uint32_t lanes_named(const Launch& launch, const Stop& stop) {
  const auto text = [](Triple size, uint64_t number) {
    const Triple index = index_in(size, number);
    if (size[2] > 1) return text_of(index);
    return size[1] > 1 ? fmt::format("({},{})", index[0], index[1]) : std::to_string(index[0]);
  };
  uint32_t named = stop.lanes;
  size_t first = std::string::npos;
  for (const uint32_t lane : engine::Lanes(stop.lanes)) {
    const size_t at = stop.findings[0].find(fmt::format(
        "hread {} of block {}", text(launch.info().block, stop.thread.in_lane(lane).number),
        text(launch.info().grid, stop.thread.block)));
    if (at < first) std::tie(first, named) = std::pair(at, 1U << lane);
  }
  return named;
}

}  // namespace

Session::Session(Setup setup) : setup_(std::move(setup)) { prepare(); }

void Session::prepare() {
  program_ = setup_.prepare(setup_.arguments);
  survey_.reset();
}

const Survey& Session::survey() {
  if (!survey_) survey_.emplace(program_.path, types_);
  return *survey_;
}

const Launch& Session::launch() const {
  if (current_ != nullptr) return *current_;
  throw Error(is_running() ? "The program is not in a kernel." : "The program is not being run.");
}

void Session::select(size_t level) {
  launch();
  if (level >= frames().size()) throw Error(fmt::format("No frame at level {}.", level));
  selected_ = level;
}

Context Session::context(size_t level) {
  const Launch& stopped = launch();
  if (level >= frames().size()) throw Error(fmt::format("No frame at level {}.", level));
  return {types_, history_, stopped, frames()[level], focus_};
}

Context Session::context() { return is_stopped() ? context(selected_) : Context(types_, history_); }

void Session::kill() {
  current_ = nullptr;
  launches_.clear();
  inferior_.reset();
  code_.libraries.clear();
  breakpoints_.forget_code();
  is_interrupting_ = false;
  std::erase_if(breakpoints_.all(),
                [](auto& entry) { return entry.second.kind != Breakpoint::AtCode; });
}

Event Session::run(bool stops_at_entry) {
  prepare();
  kill();
  for (auto& [id, breakpoint] : breakpoints_.all()) {
    breakpoint.hits = 0;
    breakpoint.was_launched = false;
  }
  stops_at_entry_ = stops_at_entry;
  inferior_ = std::make_unique<Inferior>([&](const std::string& folder) {
    redirect(input, O_RDONLY, STDIN_FILENO);
    redirect(output, O_WRONLY | O_CREAT | O_TRUNC, STDOUT_FILENO);
    return program_.execute(folder);
  });
  return settled(await());
}

void Session::resume(Launch& launch) {
  Resume plan = launch.motion;
  if (launch.heeds_breakpoints) breakpoints_.add_to(plan, launch);
  plan.stops_at_findings = launch.heeds_breakpoints;
  launch.send(plan);
}

Event Session::drive(Resume motion, bool heeds_breakpoints) {
  current_->motion = std::move(motion);
  current_->heeds_breakpoints = heeds_breakpoints;
  resume(*current_);
  return await();
}

Event Session::seek(uint64_t time) {
  current_->motion = {};
  current_->send(Seek{time});
  return await();
}

void Session::begin_launch(Inferior::Peer& peer, Launching info) {
  Launch& launch =
      launches_.try_emplace(&peer, peer.channel, peer.hello.process, std::move(info), code_)
          .first->second;
  if (std::exchange(stops_at_entry_, false) || stops_at_launches || is_interrupting_) {
    const KernelCode& code = launch.code();
    const uint32_t pc = code.pc_at(0, code.copies()[0].function.body);
    launch.motion.sites = {{.pcs = {pc != kNone ? pc : 0}}};
  }
  resume(launch);
}

void Session::end_launch(const Inferior::Peer& peer, Event& event) {
  const auto found = launches_.find(&peer);
  if (found == launches_.end()) return;
  std::erase_if(breakpoints_.all(), [&](const auto& entry) {
    if (entry.second.launch != &found->second) return false;
    event.notes.push_back(entry.second.title() + " deleted, because its launch has ended.");
    return true;
  });
  launches_.erase(found);
}

void Session::end_program(host::ProcessEnd end, Event& event) {
  event.kind = Event::Exited;
  event.end = end;
  if (setup_.report && !end.has_returned)
    event.notes.push_back(setup_.report(inferior_->folder(), end.exit_status));
  for (const auto& [id, breakpoint] : breakpoints_.all())
    if (breakpoint.kind != Breakpoint::AtCode)
      event.notes.push_back(breakpoint.title() + " deleted, because the program has ended.");
    else if (breakpoint.is_enabled && !breakpoint.was_launched && !end.has_returned)
      event.notes.push_back(fmt::format("{}: no kernel that ran has code at {}.",
                                        breakpoint.title(), breakpoint.spot.text()));
  kill();
}

Event Session::await() {
  Launch* const moved = std::exchange(current_, nullptr);
  for (Event event;;) {
    Inferior::News news = inferior_->wait(attention);
    if (news.end) {
      end_program(*news.end, event);
      return event;
    }
    if (news.peer == nullptr) {
      is_interrupting_ = true;
      if (launches_.empty()) {
        event.kind = Event::InHostCode;
        return event;
      }
      for (const auto& [peer, launch] : launches_) inferior_->interrupt(launch.process());
    } else if (!news.message || std::holds_alternative<Finished>(*news.message)) {
      end_launch(*news.peer, event);
    } else if (auto* info = std::get_if<Launching>(&*news.message)) {
      begin_launch(*news.peer, std::move(*info));
    } else if (const auto* refusal = std::get_if<Refusal>(&*news.message)) {
      current_ = moved;
      throw Error(refusal->cause);
    } else {
      Launch& launch = launches_.at(news.peer);
      event.stop = std::get<Stop>(std::move(*news.message));
      if (take_stop(launch, event)) return event;
      current_ = nullptr;
      resume(launch);
    }
  }
}

void Session::look_at(Thread thread) {
  const Stack stack = current_->stack(thread);
  focus_ = thread;
  pc_ = stack.pc;
  frames_ = current_->code().frames(stack.activations);
  hidden_ = selected_ = 0;
}

// Conditions on data are tested here, for each lane that has touched it.
bool Session::is_wanted(Breakpoint& breakpoint, Hit& hit, const Event& event) {
  if (hit.error.empty()) hit.error = breakpoints_.condition_error(hit.id);
  if (breakpoint.kind != Breakpoint::AtCode && !breakpoint.condition.empty()) {
    for (const uint32_t lane : engine::Lanes(hit.lanes)) {
      look_at(event.stop.thread.in_lane(lane));
      try {
        const Context own = context();
        if (evaluate(own.compiler().condition(parse_expression(breakpoint.condition)),
                     own.reader()) == 0)
          hit.lanes &= ~(1U << lane);
      } catch (const Error& error) {
        hit.error = error.what();
      }
    }
  }
  if (hit.lanes == 0) return false;
  ++breakpoint.hits;
  if (breakpoint.ignored > 0) {
    --breakpoint.ignored;
    return false;
  }
  if (!breakpoint.is_silent || !hit.error.empty()) return true;
  for (const uint32_t lane : engine::Lanes(hit.lanes)) {
    look_at(event.stop.thread.in_lane(lane));
    hidden_ = frame_for(breakpoint.spot, frames_, current_->code());
    on_silent_hit(breakpoint);
  }
  return false;
}

// Says whether the user is to hear of it.
bool Session::take_stop(Launch& launch, Event& event) {
  const Stop& stop = event.stop;
  const Thread earlier = focus_;
  current_ = &launch;
  stop_ = stop;
  event.went_back = launch.motion.goes_back;
  uint32_t lanes = stop.lanes;
  for (Hit hit : stop.hits) {
    const auto found = breakpoints_.all().find(hit.id);
    if (hit.id == 0) event.has_arrived = stop.reason == Stop::Hits;
    if (found == breakpoints_.all().end() || !is_wanted(found->second, hit, event)) continue;
    if (event.triggers.empty()) lanes = hit.lanes;
    event.triggers.push_back({found->second, std::move(hit)});
    if (found->second.is_temporary) breakpoints_.all().erase(found);
  }
  if (!stop.findings.empty() && stop.reason == Stop::Findings) lanes = lanes_named(launch, stop);
  focus_ = earlier;
  if (stop.reason == Stop::Hits && !event.has_arrived && event.triggers.empty()) return false;
  if (stop.reason == Stop::Interrupted && !is_interrupting_) return false;
  if (is_interrupting_ && stop.reason == Stop::Hits && event.triggers.empty() &&
      !launch.motion.follows_thread)
    event.stop.reason = Stop::Interrupted;
  is_interrupting_ = false;

  // The focus stays if it can. Of lanes that store to one place, the last has its way.
  const Thread wanted = launch.motion.follows_thread ? launch.motion.thread : earlier;
  uint32_t lane = std::countr_zero(lanes);
  if (wanted.shares_warp_with(stop.thread) && (lanes >> wanted.lane() & 1)) lane = wanted.lane();
  if (!event.triggers.empty() && event.triggers[0].hit.writes && std::popcount(lanes) > 1 &&
      event.triggers[0].breakpoint.value.type->is_scalar())
    lane = std::bit_width(lanes) - 1;
  look_at(stop.thread.in_lane(lane));
  if (!event.triggers.empty() && event.triggers[0].breakpoint.kind == Breakpoint::AtCode)
    hidden_ = frame_for(event.triggers[0].breakpoint.spot, frames_, launch.code());
  return true;
}

// The end of a command that has moved the program.
Event Session::settled(Event event) {
  home_.reset();
  if (event.kind != Event::Stopped) return event;
  anchor_ = {.pc = pc_, .hidden = hidden_};
  const bool is_at_code = event.triggers.empty()
                              ? event.has_arrived
                              : event.triggers[0].breakpoint.kind == Breakpoint::AtCode;
  if (is_at_code)
    anchor_.visits = evaluate(built_in_term(offsetof(BuiltIns, visits)), current_->reader(focus_));
  return event;
}

}  // namespace softwarp::debug
