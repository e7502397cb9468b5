#include "debug/agent/controller.h"

#include <algorithm>
#include <utility>

#include "ir/intrinsic.h"

namespace softwarp::debug {
namespace {

Stop stop_for(std::vector<Hit> hits, uint64_t time) {
  return {.reason = Stop::Hits, .time = time, .hits = std::move(hits)};
}

}  // namespace

Controller::Controller(const AgentCode& code, const engine::Launch& launch, Link link)
    : code_(code), link_(std::move(link)), playback_(code, launch, *this, link_.on_stall) {}

std::optional<engine::Fault> Controller::run(const Resume& plan, uint64_t patience) {
  resume(plan);
  patience_ = patience;
  for (;;) {
    try {
      std::optional<engine::Fault> fault = playback_.run_from(restart_);
      if (fault && fault->kind == engine::FaultKind::Cancelled) return fault;
      if (mode_ == Mode::Searching) end_search();
      if (mode_ != Mode::Leaving) fault ? stop_at_fault(*fault) : look_back();
      if (mode_ != Mode::Leaving) return fault;
    } catch (const Restart&) {  // restart() has said where
    }
    mode_ = mode_after_restart_;
    traps_.set(mode_ == Mode::Searching ? plan_ : Resume(), code_.traced.origins.size());
    next_finding_ =
        std::ranges::upper_bound(findings_, playback_.time_of(restart_), {}, &Finding::time) -
        findings_.begin();
  }
}

void Controller::note_finding(std::string entry) {
  findings_.push_back({playback_.time(), std::move(entry)});
}

void Controller::before(const Position& next) {
  is_between_instructions_ = true;
  if (traps_.has_touches() || next_finding_ < findings_.size()) look_back();
  if (link_.is_interrupted.load(std::memory_order_relaxed) && link_.is_interrupted.exchange(false))
    stop({.reason = Stop::Interrupted}, next);
  else if (mode_ == Mode::Forward)
    look_ahead(next);
  else if (mode_ == Mode::Searching)
    search(next);
  while (mode_ == Mode::Seeking && playback_.time() >= goal_.time) stop(goal_, next);
  is_between_instructions_ = false;

  if (mode_ == Mode::Forward && plan_.follows_thread &&
      code_.executable.decoded.code[next.pc].op == ir::Op::Exit &&
      plan_.thread.block == next.block->number() && plan_.thread.warp() == next.warp &&
      (next.lanes >> plan_.thread.lane() & 1))
    has_thread_ended_ = true;
}

void Controller::access(const Position& last, const engine::Access& access) {
  if (mode_ == Mode::Forward || mode_ == Mode::Searching) traps_.test_watches(last, access);
}

void Controller::cluster_ended() { look_back(); }

std::vector<std::string> Controller::take_findings() {
  std::vector<std::string> entries;
  while (next_finding_ < findings_.size() && findings_[next_finding_].time <= playback_.time())
    entries.push_back(findings_[next_finding_++].entry);
  return entries;
}

// At what the last instruction has done. Its lanes are shown as if they still stood there.
void Controller::look_back() {
  const Position last = playback_.last();
  if (last.block == nullptr) return;
  std::vector<Hit> touches = traps_.take_touches(last);
  std::vector<std::string> findings = take_findings();
  if (mode_ == Mode::Searching && !touches.empty())
    found_ = stop_for(std::move(touches), playback_.time() - 1);
  else if (mode_ == Mode::Forward && plan_.stops_at_findings && !findings.empty())
    stop({.reason = Stop::Findings, .hits = std::move(touches), .findings = std::move(findings)},
         last);
  else if (mode_ == Mode::Forward && !touches.empty())
    stop(stop_for(std::move(touches), 0), last);
}

void Controller::look_ahead(const Position& next) {
  const bool is_last = (plan_.stops_at_end || patience_ != 0) &&
                       code_.executable.decoded.code[next.pc].op == ir::Op::Exit &&
                       playback_.is_alone(next);
  if (traps_.has_site_at(next.pc)) {
    uint64_t since = 0;
    if (std::vector<Hit> hits = traps_.test_sites(next, playback_.time(), since); !hits.empty())
      return stop(stop_for(std::move(hits), 0), next);
  }
  if (has_thread_ended_)
    stop({.reason = Stop::ThreadEnded}, next);
  else if (patience_ != 0 && (is_last || playback_.time() >= patience_))
    stop({.reason = Stop::Interrupted}, next);
  else if (is_last)
    stop({.reason = Stop::LaunchEnds}, next);
}

void Controller::search(const Position& next) {
  const uint64_t time = playback_.time();
  if (traps_.has_site_at(next.pc)) {
    uint64_t since = time;
    std::vector<Hit> hits = traps_.test_sites(next, time, since);
    // A value has changed before the moment at which that shows.
    if (since < time) std::erase_if(hits, [](const Hit& hit) { return !hit.writes; });
    if (!hits.empty() && since < search_end_) found_ = stop_for(std::move(hits), since);
  }
  if (time >= search_end_) end_search();
}

void Controller::end_search() {
  if (found_) return seek(*found_);
  if (restart_ == 0 ||
      (plan_.follows_thread && !playback_.has_started_at(restart_, plan_.thread.block)))
    return seek({.reason = Stop::NoHistory, .time = plan_.follows_thread ? search_start_ : 0});
  search_end_ = playback_.time_of(restart_);
  restart(restart_ - 1, Mode::Searching);
}

void Controller::stop_at_fault(const engine::Fault& fault) {
  Position shown = playback_.last();
  if (shown.block == nullptr) return;
  traps_.take_touches(shown);
  Stop event{.reason = Stop::Fault, .findings = take_findings(), .message = fault.message};
  if (const auto lane = playback_.faulting_lane()) event.hits = {{.lanes = 1U << *lane}};
  if (fault.kind == engine::FaultKind::Deadlock) {
    for (const Group& group : playback_.groups({}).groups)
      if (group.first.block == shown.block->number()) {
        event.hits = {{.lanes = group.lanes}};
        shown = {shown.block, group.first.warp(), 0, group.pc};
        break;
      }
  }
  stop(event, shown);
}

void Controller::stop(Stop event, const Position& shown) {
  event.time = playback_.time();
  event.lanes = event.hits.empty() ? shown.lanes : event.hits[0].lanes;
  event.thread = {shown.block->number(), shown.warp * ir::kWarpSize + *engine::Lanes(event.lanes)};
  event.has_diverged = playback_.has_diverged();
  patience_ = 0;
  link_.channel.send(event);
  while (const std::optional<Message> request = link_.channel.receive()) {
    try {
      if (const auto* plan = std::get_if<Resume>(&*request)) {
        resume(*plan);
        return traps_.note_values(shown, playback_.time());
      }
      if (const auto* wanted = std::get_if<Seek>(&*request))
        return seek({.reason = Stop::Arrived, .time = wanted->time});
      link_.channel.send(answer(*request, shown));
    } catch (const Error& error) {
      link_.channel.send(Refusal{error.what()});
    }
  }
  resume({.stops_at_findings = false});
}

Message Controller::answer(const Message& request, const Position& shown) {
  // Where a thread stands, if it is alive.
  const auto pc_of = [&](Thread thread) -> std::optional<uint32_t> {
    if (thread.block == shown.block->number() && thread.warp() == shown.warp &&
        (shown.lanes >> thread.lane() & 1))
      return shown.pc;
    for (const Group& group : playback_.groups(shown).groups)
      if (group.first.shares_warp_with(thread) && (group.lanes >> thread.lane() & 1))
        return group.pc;
    return std::nullopt;
  };
  if (const auto* read = std::get_if<Read>(&request)) {
    const LiveBlock* block = playback_.find_block(read->thread.block);
    if (block == nullptr) throw Error("This thread is not alive.");
    return Bytes{block->read(read->thread.number, pc_of(read->thread).value_or(0), read->address,
                             read->size)};
  }
  if (const auto* write = std::get_if<Write>(&request)) {
    playback_.assign(*write);
    findings_.resize(next_finding_);
    return Bytes();
  }
  const auto& question = std::get<Question>(request);
  if (question.topic == Question::OfGroups) return playback_.groups(shown);
  if (question.topic != Question::OfStack) return link_.answer(question);
  const std::optional<uint32_t> pc = pc_of(question.thread);
  if (!pc) return Stack();
  return Stack{
      *pc, playback_.find_block(question.thread.block)->activations(question.thread.number, *pc)};
}

void Controller::require_past() const {
  if (calls(code_.executable.kernel, ir::Intrinsic::call_device_runtime))
    throw Error("This kernel calls the device runtime, which cannot be undone, so it has no past.");
}

void Controller::resume(const Resume& plan) {
  if (plan.goes_back) require_past();
  plan_ = plan;
  mode_ = Mode::Forward;
  has_thread_ended_ = false;
  traps_.set(plan_, code_.traced.origins.size());
  if (!plan.goes_back) return;
  found_.reset();
  search_start_ = search_end_ = playback_.time();
  restart(playback_.checkpoint_at(search_end_ - std::min<uint64_t>(search_end_, 1)),
          Mode::Searching);
}

void Controller::seek(Stop goal) {
  const bool is_ahead =
      goal.time > playback_.time() || (goal.time == playback_.time() && is_between_instructions_);
  if (!is_ahead) require_past();
  goal_ = std::move(goal);
  mode_ = Mode::Seeking;
  if (!is_ahead) restart(playback_.checkpoint_at(goal_.time), Mode::Seeking);
}

// The checker cannot go back, so it first sees the launch to its end.
void Controller::restart(size_t checkpoint, Mode mode) {
  restart_ = checkpoint;
  mode_after_restart_ = mode;
  mode_ = Mode::Leaving;
  is_between_instructions_ = false;
  if (!playback_.is_observed()) throw Restart();
}

}  // namespace softwarp::debug
