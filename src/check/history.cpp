#include "check/history.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "check/kernel/code/facts.h"
#include "support/source_names.h"

namespace softwarp::check {
namespace {

constexpr size_t kLongestName = 80;

uint64_t index_in_allocation(const Region& region, uint64_t index) {
  return index + (region.origin() - region.allocation().origin()) / kPageBytes;
}

bool are_atomic_together(const Use& a, const Use& b) {
  const Atomicity least = std::min(a.atomicity, b.atomicity);
  if (least == Atomicity::Device) return a.kernel && b.kernel && a.device == b.device;
  return least == Atomicity::System;
}

bool is_in(const Use& use, const VectorClock& clock) {
  const Operation& operation = *use.operation;
  return operation.is_known_to(clock) ||
         (operation.agent != 0 && clock.time_of(operation.agent) >= use.release);
}

bool is_known_to(const Use& use, const Use& other) {
  return is_in(use, other.operation->after) || is_in(use, other.learnt);
}

// `earlier` has come into the history first.
bool happens_before(const Use& earlier, const Use& later) {
  return earlier.operation->happens_before(*later.operation) || is_known_to(earlier, later);
}

// Whether it would be ordered if each host thread knew what the others had waited for.
bool rests_on_threads(const Use& a, const Use& b) {
  return a.operation->is_known_to(b.operation->after_any_thread);
}

// Whether whatever races with `earlier` also races with `later`, given that they are ordered.
bool hides(const Use& later, const Use& earlier) {
  return (later.writes() || !earlier.writes()) && later.atomicity <= earlier.atomicity;
}

std::string actor_of(const Use& use) {
  const Operation& operation = *use.operation;
  if (use.host_stack != nullptr) {
    return operation.timeline == kHost ? "the host" : "a host function " + operation.where();
  }
  if (use.kernel) {
    return fmt::format("{}kernel {} {}", operation.is_child ? "child " : "",
                       shortened_function(use.kernel->name, kLongestName), operation.where());
  }
  if (use.library_call != nullptr) return fmt::format("{} {}", use.library_call, operation.where());
  const bool is_named =
      operation.call != nullptr && !operation.is_in_graph() && !operation.is_child;
  return fmt::format("{} {}", is_named ? operation.call : "a copy or fill", operation.where());
}

const char* verb_of(const Use& use) {
  if (use.kind == Use::Kind::Free) return "frees";
  return use.writes() ? "writes" : "reads";
}

void add_places(Finding& finding, const Use& use) {
  const char* noun = use.writes() ? "write" : "read";
  std::string role =
      fmt::format("{} by {}", use.kind == Use::Kind::Free ? "freed" : noun, actor_of(use));
  if (use.kernel) {
    finding.places.push_back(use.kernel->place(use.origin, std::move(role)));
    finding.places.push_back(host_place("launched", use.operation->stack, true));
  } else {
    const Stack* stack = use.host_stack ? use.host_stack : use.operation->stack;
    finding.places.push_back(host_place(std::move(role), stack));
  }
}

uint64_t identity_of(const Use& use) {
  if (use.kernel) return use.kernel->identity_of(use.origin);
  return reinterpret_cast<uintptr_t>(use.host_stack ? use.host_stack : use.operation->stack);
}

const char* fix_for(const Use& a, const Use& b) {
  if (a.operation->timeline == kHost || b.operation->timeline == kHost) {
    return "Wait with cudaStreamSynchronize, cudaEventSynchronize or cudaDeviceSynchronize before "
           "the host touches this memory.";
  }
  if (a.operation->is_relative_of(*b.operation)) {
    if (a.operation->is_child && b.operation->is_child)
      return "Launch both into one stream, or order them with an event or cudaStreamTailLaunch.";
    return "A child follows only what the launching thread has done or synchronised with. Put "
           "__syncthreads() before the launch, and what needs the child's results in a kernel "
           "that is launched into cudaStreamTailLaunch.";
  }
  if (rests_on_threads(a, b)) {
    return "Another host thread has waited for the first, but no lock, and no start or end of a "
           "thread, puts the second after that wait. Hold one mutex until the work is done, use an "
           "event, or give each thread its own memory.";
  }
  if (a.operation->is_staged || b.operation->is_staged) {
    return "A copy from pageable memory may still be on its way when its call returns. Wait for "
           "its stream, or use cudaMemcpyAsync in the stream that needs the data.";
  }
  if (!a.learnt.is_empty() || !b.learnt.is_empty()) {
    return "The streams signal each other through memory, but not between these two accesses. "
           "Signal after the first, with a release or a fence, and wait for that before the "
           "second.";
  }
  if (a.operation->is_in_graph() && a.operation->stack == b.operation->stack) {
    return "Add an edge between the two nodes of the graph.";
  }
  return "Put both in one stream, or order them with cudaEventRecord and cudaStreamWaitEvent.";
}

}  // namespace

bool History::Page::happens_before(const Operation& later) const {
  return std::ranges::all_of(latest, [&](const auto& last) {
    return (last.first == later.timeline && !has_children && !later.is_child) ||
           last.second < later.after.time_of(last.first);
  });
}

void History::Page::note(const Operation& operation) {
  has_children |= operation.is_child;
  const auto own =
      std::ranges::find(latest, operation.timeline, [](auto last) { return last.first; });
  if (own == latest.end())
    latest.emplace_back(operation.timeline, operation.time);
  else
    own->second = std::max(own->second, operation.time);
}

// The blocks of a pool share a history: one may be given out while work on the last still runs.
const History::Page& History::page_of(const Region& region, uint64_t index) {
  return allocations_[&region.allocation()].pages.at(index_in_allocation(region, index));
}

bool History::are_ordered(const Use& earlier, const Use& later) const {
  return happens_before(earlier, later) || is_known_to(later, earlier) ||
         signalling_.contains(std::minmax(earlier.operation->timeline, later.operation->timeline));
}

void History::look_for_signals(const TouchedPage& page) {
  const auto can_signal = [](const Use& use) {
    return use.atomicity != Atomicity::None && (!use.kernel || use.kernel->orders_across_blocks);
  };
  const std::scoped_lock lock(mutex_);
  for (const Touch& touch : page.touches) {
    const Use& use = *touch.use;
    if (!can_signal(use) || page.region->is_freed) continue;
    for (const Touch& old : page_of(*page.region, page.index).touches()) {
      const Use& other = *old.use;
      const bool has_host = use.host_stack != nullptr || other.host_stack != nullptr;
      if (has_host && can_signal(other) && (use.kernel || other.kernel) &&
          (use.writes() || other.writes()) && are_atomic_together(use, other) &&
          !are_ordered(other, use) && old.bytes.first_common_byte(touch.bytes)) {
        signalling_.insert(std::minmax(use.operation->timeline, other.operation->timeline));
      }
    }
  }
}

bool History::add(const TouchedPage& page) {
  const std::scoped_lock lock(mutex_);
  if (page.region->is_freed || page.region->allocation().is_freed) return true;
  const Region& whole = page.region->allocation();
  const uint64_t start = index_in_allocation(*page.region, page.index);
  bool is_clean = true;
  const auto add_to = [&](uint64_t first, uint64_t end, Page& old) {
    is_clean &= judge(old, page, first - start, end - start);
    forget_hidden(old, page);
    remember(old, page);
    if (page.are_values_in_place && !std::exchange(old.are_values_in_place, true))
      left_in_place_[&whole].emplace_back(first, end);
  };
  allocations_[&whole].pages.update(start, start + page.count, add_to);
  for (const Touch& touch : page.touches) {
    if (touch.use->kind == Use::Kind::Store && !page.are_values_in_place) copy_values(page, touch);
  }
  if (page.are_values_in_place && last_to_leave_ != page.touches[0].use->operation)
    last_to_leave_ = page.touches[0].use->operation;
  return is_clean;
}

void History::keep_values(const Operation& launch) {
  const std::scoped_lock lock(mutex_);
  if (!last_to_leave_ || last_to_leave_->happens_before(launch)) return;
  for (const auto& [region, runs] : std::exchange(left_in_place_, {})) {
    Allocation& allocation = allocations_[region];
    for (const auto& [first, end] : runs) {
      allocation.pages.update(
          first, end, [](uint64_t, uint64_t, Page& page) { page.are_values_in_place = false; });
      for (uint64_t index = first; index < end; ++index) {
        const uint64_t start = region->origin() + index * kPageBytes;
        const std::byte* bytes = device::memory::host_view(start);
        allocation.values[index].assign(
            bytes, bytes + std::min<uint64_t>(region->end() - start, kPageBytes));
      }
    }
  }
  last_to_leave_.reset();
}

bool History::add_range(const Region& region, uint64_t address, uint64_t size, const UseRef& use) {
  const uint64_t end = std::min(address + size, region.end()) - region.origin();
  const bool may_signal = use->atomicity != Atomicity::None;
  bool is_clean = true;
  for (uint64_t offset = address - region.origin(); offset < end;) {
    const auto length = std::min(end - offset, kPageBytes - offset % kPageBytes);
    TouchedPage page{&region, offset / kPageBytes, {{use, ByteSet(offset % kPageBytes, length)}}};
    if (length == kPageBytes && !may_signal) page.count = (end - offset) / kPageBytes;
    if (may_signal) look_for_signals(page);
    is_clean &= add(page);
    offset += length * page.count;
  }
  return is_clean;
}

bool History::judge(const Page& old, const TouchedPage& page, uint64_t first, uint64_t end) {
  bool is_clean = true;
  const auto judge_pair = [&](const Touch& other, const Touch& touch) {
    const bool both_store =
        other.use->kind == Use::Kind::Store && touch.use->kind == Use::Kind::Store;
    const auto& all_values = allocations_[&page.region->allocation()].values;
    for (uint64_t later = first; later < end; ++later) {
      const auto kept = all_values.find(index_in_allocation(*page.region, page.index + later));
      const auto* values = reinterpret_cast<const std::byte*>(page.values);
      const auto offset = other.bytes.first_common_byte(touch.bytes, [&](uint32_t at) {
        return !both_store || kept == all_values.end() ||
               kept->second[at] != values[later * kPageBytes + at];
      });
      if (!offset) continue;
      report(*page.region, (page.index + later) * kPageBytes + *offset, *other.use, *touch.use);
      is_clean = false;
    }
  };
  for (const Touch& touch : page.touches) {
    if (old.happens_before(*touch.use->operation)) continue;
    for (const Touch& other : old.touches()) {
      if ((other.bytes.words() & touch.bytes.words()) == 0) continue;
      const Use &earlier = *other.use, &later = *touch.use;
      if (!(earlier.writes() || later.writes()) || are_ordered(earlier, later)) continue;
      // The host's accesses pass for atomic only because we cannot see that they are not.
      if (are_atomic_together(earlier, later) && (earlier.kernel || later.kernel)) continue;
      if (other.bytes.first_common_byte(touch.bytes)) judge_pair(other, touch);
    }
  }
  return is_clean;
}

void History::forget_hidden(Page& old, const TouchedPage& page) {
  // Most of an operation's lines hide the same uses, and so go through the old touches together.
  const auto hide_alike = [](const Use& a, const Use& b) {
    return a.writes() == b.writes() && a.atomicity == b.atomicity && a.learnt.is_empty() &&
           b.learnt.is_empty();
  };
  for (auto next = page.touches.begin(); next != page.touches.end();) {
    const Use& use = *next->use;
    PageBytes bytes{};
    uint64_t words = 0;
    do {
      next->bytes.add_to(bytes);
      words |= next->bytes.words();
    } while (++next != page.touches.end() && hide_alike(use, *next->use));
    const auto is_hidden = [&](Touch& other) {
      if ((other.bytes.words() & words) == 0 || !hides(use, *other.use) ||
          !happens_before(*other.use, use)) {
        return false;
      }
      other.bytes.remove(bytes);
      return other.bytes.is_empty();
    };
    std::erase_if(old.reads, is_hidden);
    if (use.writes()) std::erase_if(old.writes, is_hidden);
  }
}

void History::remember(Page& old, const TouchedPage& page) {
  for (const Touch& touch : page.touches) {
    std::vector<Touch>& alike = touch.use->writes() ? old.writes : old.reads;
    // A use that comes in pieces, such as a strided copy's, has them one after another.
    if (!alike.empty() && alike.back().use == touch.use)
      alike.back().bytes.add(touch.bytes);
    else
      alike.push_back(touch);
    old.note(*touch.use->operation);
  }
  // Each launch of a graph may bring timelines of its own.
  if (old.latest.size() > 2 * (old.reads.size() + old.writes.size())) {
    old.latest.clear();
    for (const Touch& touch : old.touches()) old.note(*touch.use->operation);
  }
}

void History::copy_values(const TouchedPage& page, const Touch& store) {
  const Region& whole = page.region->allocation();
  const auto* values = reinterpret_cast<const std::byte*>(page.values);
  for (uint64_t index = page.index; index < page.index + page.count;
       ++index, values += kPageBytes) {
    std::vector<std::byte>& kept =
        allocations_[&whole].values[index_in_allocation(*page.region, index)];
    const uint64_t rest = whole.end() - page.region->origin() - index * kPageBytes;
    kept.resize(std::min<uint64_t>(rest, kPageBytes));
    for (size_t i = 0; i < kPageBytes / 64; ++i) {
      if (store.bytes.word(i) == ~uint64_t{0}) {
        std::memcpy(&kept[i * 64], values + i * 64, 64);
        continue;
      }
      for (uint64_t bits = store.bytes.word(i); bits != 0; bits &= bits - 1) {
        const size_t at = i * 64 + std::countr_zero(bits);
        kept[at] = values[at];
      }
    }
  }
}

UseRef History::conflict_with_previous_kernel(const Region& region, uint64_t address, uint64_t size,
                                              const Use& use) {
  const Operation& later = *use.operation;
  const auto conflicts = [&](const Use& earlier) {
    const Operation& operation = *earlier.operation;
    // CUB counts on the end of a kernel that does not let the next one start early.
    return earlier.kernel && earlier.kernel->allows_overlap &&
           operation.timeline == later.timeline && operation.time == later.previous &&
           !operation.is_known_to(later.after) && (earlier.writes() || use.writes()) &&
           std::min(earlier.atomicity, use.atomicity) == Atomicity::None;
  };
  const std::scoped_lock lock(mutex_);
  const Region& allocation = region.allocation();
  const auto known = allocations_.find(&allocation);
  if (known == allocations_.end()) return nullptr;
  const uint64_t end = address + size - allocation.origin();
  for (uint64_t offset = address - allocation.origin(), length = 0; offset < end;
       offset += length) {
    length = std::min(end - offset, kPageBytes - offset % kPageBytes);
    for (const Touch& old : known->second.pages.at(offset / kPageBytes).touches()) {
      if (conflicts(*old.use) && old.bytes.first_common_byte(ByteSet(offset % kPageBytes, length)))
        return old.use;
    }
  }
  return nullptr;
}

std::optional<VectorClock> History::wait_for_word(const Region& region, uint64_t address,
                                                  const Operation& waiter) {
  const uint64_t offset = address - region.origin();
  std::optional<VectorClock> writers;
  const std::scoped_lock lock(mutex_);
  for (const Touch& touch : page_of(region, offset / kPageBytes).writes) {
    const Operation& writer = *touch.use->operation;
    if (!touch.bytes.has(offset % kPageBytes) || writer.happens_before(waiter)) continue;
    if (!writers) writers.emplace();
    writers->join(touch.use->learnt);
    if (touch.use->host_stack == nullptr) {
      writers->join(writer.knowledge(Operation::kWhole));
    } else {
      writers->join(writer.after);
      signalling_.insert(std::minmax(writer.timeline, waiter.timeline));
    }
  }
  return writers;
}

void History::check_free(const Region& region, const Use& free) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [first, run] : allocations_[&region].pages.runs()) {
    for (const Touch& touch : run.value.touches()) {
      if (are_ordered(*touch.use, free)) continue;
      const auto offset = touch.bytes.first_common_byte(touch.bytes);
      for (uint64_t index = first; index < run.end; ++index)
        report(region, index * kPageBytes + offset.value_or(0), *touch.use, free);
    }
  }
}

void History::forget(const Region& region) {
  const std::scoped_lock lock(mutex_);
  allocations_.erase(&region);
  left_in_place_.erase(&region);
}

void History::report(const Region& region, uint64_t offset, const Use& earlier, const Use& later) {
  const Kind kind = later.kind == Use::Kind::Free ? Kind::UseAfterFree : Kind::Race;
  const uint64_t a = identity_of(earlier);
  const uint64_t b = identity_of(later);
  const bool is_of_threads = rests_on_threads(earlier, later);
  const auto [first, second] = std::minmax(a, b);
  journal_.note(is_of_threads ? Cause{kind, ~first, second} : Cause{kind, first, second}, [&] {
    Finding finding;
    finding.rests_on_threads = is_of_threads;
    finding.message =
        fmt::format("{} {} byte {} of {}, {} {} it, and nothing orders the two", actor_of(earlier),
                    verb_of(earlier), region.origin() + offset - region.begin, region.describe(),
                    actor_of(later), verb_of(later));
    finding.fix = fix_for(earlier, later);
    add_places(finding, earlier);
    add_places(finding, later);
    region.add_context(finding);
    return finding;
  });
}

}  // namespace softwarp::check
