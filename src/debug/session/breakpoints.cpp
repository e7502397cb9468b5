#include "debug/session/breakpoints.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace softwarp::debug {
namespace {

constexpr uint64_t kLargestWatch = 16 << 20;

// Instructions with the same term share a site.
void add_site(std::vector<Site>& sites, Site site, uint32_t pc) {
  if (sites.empty() || sites.back().id != site.id || sites.back().condition != site.condition)
    sites.push_back(std::move(site));
  sites.back().pcs.push_back(pc);
}

}  // namespace

std::string Breakpoint::title() const {
  constexpr const char* kTitles[] = {"Breakpoint", "Watchpoint", "Read watchpoint",
                                     "Access (read/write) watchpoint"};
  return fmt::format("{} {}", is_temporary ? "Temporary breakpoint" : kTitles[kind], id);
}

bool is_same_function(const Frame& a, const Frame& b, const KernelCode& code) {
  return a.copy == b.copy && &code.function_of(a) == &code.function_of(b);
}

size_t frame_for(const Spot& spot, std::span<const Frame> frames, const KernelCode& code) {
  size_t best = 0;
  uint32_t best_line = kNone;
  for (size_t at = 0; at < frames.size() && frames[at].copy == frames[0].copy; ++at) {
    if (spot.line == 0 && names_function(spot.function, code.function_of(frames[at]).name))
      return at;
    const SourcePlace place = code.place_of(frames[at]);
    if (spot.line == 0 || place.line < spot.line || place.line >= best_line ||
        !names_file(spot.file, place.file))
      continue;
    best = at;
    best_line = place.line;
  }
  return best;
}

Breakpoint& Breakpoints::at(int64_t id) {
  const auto found = all_.find(id);
  if (found == all_.end() || found->first != id)
    throw Error(fmt::format("No breakpoint number {}.", id));
  return found->second;
}

Breakpoint& Breakpoints::add(Breakpoint breakpoint) {
  breakpoint.id = ++last_id_;
  if (breakpoint.watch) breakpoint.watch->id = last_id_;
  return all_[last_id_] = std::move(breakpoint);
}

Breakpoint Breakpoints::make_watch(Breakpoint::Kind kind, const std::string& expression,
                                   const Launch& launch, const Frame& frame, Thread thread) const {
  const Context context(types_, history_, launch, frame, thread);
  const Value value = without_reference(context.compiler().compile(parse_expression(expression)));
  Breakpoint result{.kind = kind,
                    .expression = expression,
                    .value = value,
                    .thread = thread,
                    .frame = frame,
                    .process = launch.process(),
                    .launch = &launch};
  const uint64_t address = value.kind == Value::Stored && value.bits == 0
                               ? evaluate(value.term, context.reader())
                               : kRegisterWindow;
  if (address < kBuiltInWindow) {
    const uint64_t size = value.type->size();
    if (size == 0 || size > kLargestWatch)
      throw Error(fmt::format("A watchpoint takes 1 byte to {} MiB. Name a part, as in {}[0]@32.",
                              kLargestWatch >> 20, expression));
    context.reader()(address, size);
    result.watch = {
        0, address, size, thread, kind != Breakpoint::OnWrite, kind != Breakpoint::OnRead};
    const auto is_in = [&](ir::Space space) { return address >> 32 == ir::window_of(space) >> 32; };
    if (is_in(ir::Space::Shared) &&
        (static_cast<uint32_t>(address) ^
         evaluate(built_in_term(offsetof(BuiltIns, shared_base)), context.reader())) >>
                ir::kClusterRankShift !=
            0)
      throw Error("This is another block's shared memory. Move the focus there to watch it.");
    if (!is_in(ir::Space::Shared) && !is_in(ir::Space::Local) && !is_in(ir::Space::Param) &&
        !is_in(ir::Space::Const))
      result.launch = nullptr;
  } else if (kind != Breakpoint::OnWrite) {
    throw Error("This value is not in memory, so only `watch` can follow it.");
  } else if (!value.type->is_scalar() ||
             (value.kind == Value::Computed && value.term.op == Term::Constant)) {
    throw Error(fmt::format("Cannot watch constant value `{}'.", expression));
  }
  return result;
}

void Breakpoints::add_sites(Breakpoint& breakpoint, Resume& plan, const Launch& launch) {
  const KernelCode& code = launch.code();
  const auto [entry, is_new] = pcs_.try_emplace({breakpoint.id, &code});
  if (is_new) entry->second = code.pcs_of(breakpoint.spot);
  for (const uint32_t pc : entry->second) {
    const std::vector<Frame> frames = code.frames_at(pc);
    const Frame& frame = frames[frame_for(breakpoint.spot, frames, code)];
    if (!std::exchange(breakpoint.was_launched, true)) {
      breakpoint.place = code.place_of(frame);
      breakpoint.function = code.function_of(frame).name;
    }
    Site site{.id = breakpoint.id, .is_bound = plan.follows_thread, .thread = plan.thread};
    // One at a kernel's name stops each launch once.
    if (breakpoint.spot.line == 0 && frame.copy == 0 &&
        &code.function_of(frame) == code.copies()[0].function.scopes.data() &&
        breakpoint.condition.empty()) {
      if (plan.follows_thread) continue;
      site.is_bound = true;
      site.thread = {};
    }
    try {
      if (!breakpoint.condition.empty())
        site.condition = Context(types_, history_, launch, frame, std::nullopt)
                             .compiler()
                             .condition(parse_expression(breakpoint.condition));
    } catch (const Error& error) {
      errors_[breakpoint.id] = error.what();
    }
    add_site(plan.sites, std::move(site), pc);
  }
}

void Breakpoints::add_value_watch(const Breakpoint& breakpoint, Resume& plan,
                                  const Launch& launch) const {
  const KernelCode& code = launch.code();
  const Syntax syntax = parse_expression(breakpoint.expression);
  const auto term_in = [&](const Frame& frame) -> std::optional<Term> {
    try {
      const Context context(types_, history_, launch, frame, std::nullopt);
      return context.compiler()
          .cast(context.compiler().compile(syntax), breakpoint.value.type)
          .term;
    } catch (const Error&) {  // it has no value there
      return std::nullopt;
    }
  };
  code.select([&](std::span<const Frame> frames) {
    for (const Frame& frame : frames) {
      const uint32_t pc = code.pc_at(frame.copy, frame.position);
      if (!is_same_function(frame, breakpoint.frame, code)) continue;
      if (std::optional<Term> term = term_in(frame))
        add_site(plan.sites, {breakpoint.id, {}, std::move(*term), true, breakpoint.thread, true},
                 pc);
    }
    return false;
  });
}

void Breakpoints::add_to(Resume& plan, const Launch& launch) {
  errors_.clear();
  for (auto& [id, breakpoint] : all_) {
    if (!breakpoint.is_enabled) continue;
    if (breakpoint.kind == Breakpoint::AtCode) {
      add_sites(breakpoint, plan, launch);
    } else if (breakpoint.process == launch.process() &&
               (breakpoint.launch == nullptr || breakpoint.launch == &launch)) {
      breakpoint.watch ? plan.watches.push_back(*breakpoint.watch)
                       : add_value_watch(breakpoint, plan, launch);
    }
  }
}

std::string Breakpoints::condition_error(uint32_t id) const {
  const auto found = errors_.find(id);
  return found != errors_.end() ? found->second : "";
}

}  // namespace softwarp::debug
