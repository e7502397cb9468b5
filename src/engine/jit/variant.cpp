#include "engine/jit/variant.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/jit/helper.h"
#include "engine/settings.h"
#include "ir/flow.h"
#include "support/message.h"
#include "support/thread.h"

namespace softwarp::engine::jit {
namespace {

using namespace std::chrono_literals;

// The time in the interpreter that is worth a tier. For LLVM that is about a tenth of what
// compiling takes: the code is kept for later runs as well.
std::chrono::nanoseconds threshold(uint32_t size, bool is_quick) {
  return is_quick ? 2ms + size * 10us : 3ms + size * 30us;
}

// About what quick code takes to compile.
constexpr int kThresholdsToCompile = 4;

// The same for quick code, in how often warps have run each instruction that LLVM would compile.
constexpr uint64_t kRunsOfHotCode = 20'000;
// With `--engine jit` the user has asked for the compiler's time.
constexpr uint64_t kRunsOfWantedCode = 1'000;
// Parts that are this much less hot go with the others, rather than ask again soon.
constexpr uint64_t kLukewarm = 8;
// What any kernel costs LLVM, in instructions.
constexpr uint64_t kFixedSize = 50;
// Of the test that mixes the tiers.
constexpr uint32_t kMostMixed = 256;

bool has_loop(const ir::Kernel& kernel) {
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block)
    for (const uint32_t target : ir::successors(kernel.blocks[block]))
      if (target <= block) return true;
  return false;
}

}  // namespace

Compiled::Compiled(Image image)
    : image_(std::move(image)), size_(image_.code.size()), heat_(image_.parts.size()) {
  for (const Part& part : image_.parts) quick_parts_ += part.is_quick ? 1 : 0;
  mapping_ = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping_ == MAP_FAILED) return;
  std::memcpy(mapping_, image_.code.data(), size_);
  image_.code = std::string();
  if (mprotect(mapping_, size_, PROT_READ | PROT_EXEC) == 0)
    entry_ = reinterpret_cast<Entry>(static_cast<char*>(mapping_) + image_.entry);
}

Compiled::~Compiled() {
  if (mapping_ != MAP_FAILED) munmap(mapping_, size_);
}

std::optional<uint32_t> Compiled::point_at(uint32_t pc) const {
  const auto& points = image_.points;
  if (image_.extent != Extent::Warp) return {};
  for (auto at = std::ranges::lower_bound(points, pc, {}, &Point::pc);
       at != points.end() && at->pc == pc; ++at)
    if (at->kind < PointKind::Handover) return at - points.begin();
  return {};
}

bool Compiled::add_heat(std::span<uint64_t> counts) const {
  bool has_run = false;
  for (size_t part = 0; part < counts.size(); ++part)
    if (const uint64_t count = std::exchange(counts[part], 0)) {
      heat_[part].fetch_add(count, std::memory_order_relaxed);
      has_run = true;
    }
  return has_run;
}

// The parts that LLVM has had must be compiled again, so they add to the cost.
std::optional<Effort> Compiled::find_hot_parts(uint64_t runs) const {
  const auto heat_of = [&](size_t part) { return heat_[part].load(std::memory_order_relaxed); };
  const auto is_chosen = [&](size_t part) {
    return !image_.parts[part].is_quick ||
           heat_of(part) * kLukewarm > image_.parts[part].size * runs;
  };
  uint64_t heat = 0, size = kFixedSize;
  for (size_t part = 0; part < heat_.size(); ++part)
    if (is_chosen(part)) {
      heat += heat_of(part);
      size += image_.parts[part].size;
    }
  if (heat < size * runs) return {};
  Effort effort;
  for (uint32_t part = 0; part < heat_.size(); ++part)
    if (is_chosen(part)) effort.hot_parts.push_back(part);
  return effort;
}

Variant::Variant(const ir::Kernel& kernel, const Specialization& specialization)
    : specialization_(specialization),
      name_(kernel.name),
      request_(encode(kernel, specialization)),
      entries_{cache_entry(request_, false), cache_entry(request_, true)},
      size_(ir::block_starts(kernel).back()),
      has_loop_(has_loop(kernel)) {
  for (const bool is_quick : {false, true})
    if (settings().tier != (is_quick ? Tier::Optimized : Tier::Quick) && !code())
      if (const auto image = entries_[is_quick].read()) adopt(*image);
}

bool Variant::adopt(std::string_view bytes) {
  std::optional<Image> image = decode_image(bytes, request_);
  if (!image) return false;
  const Compiled& made = *owned_.emplace_back(std::make_unique<Compiled>(std::move(*image)));
  if (!made.entry()) return false;
  if (!made.has_quick_parts()) request_ = std::string();
  code_.store(&made, std::memory_order_release);
  return true;
}

// A block stays in the code that it has begun in, so few long ones wait for the better code. For a
// long kernel that would take too long.
bool Variant::suits_quick_code(uint64_t blocks) const {
  constexpr uint64_t kBlocksForEachThread = 4;
  return size_ >= kLongKernel || !has_loop_ || blocks >= kBlocksForEachThread * settings().threads;
}

void Variant::charge(std::chrono::nanoseconds spent, std::chrono::nanoseconds expected,
                     bool wants_quick) {
  // A first block is slow for reasons of its own, so the forecast is discounted.
  if ((spent_ += spent.count()) + expected.count() / 4 > threshold(size_, wants_quick).count())
    compile_in_background({.optimizes_all = !wants_quick});
}

void Variant::lend_core(std::chrono::nanoseconds expected) {
  if (is_busy_ &&
      spent_ + expected.count() > kThresholdsToCompile * threshold(size_, true).count() &&
      !has_lent_core_.exchange(true))
    is_busy_.wait(true);
}

void Variant::note_runs(const Compiled& code, std::span<uint64_t> counts, uint32_t patience) {
  if (settings().tier != Tier::AsNeeded || !code.add_heat(counts) || &code != this->code() ||
      is_busy_ || has_failed_)
    return;
  const bool is_wanted = settings().engine != EngineChoice::Auto;
  if (const auto effort =
          code.find_hot_parts(is_wanted ? kRunsOfWantedCode : kRunsOfHotCode * patience))
    compile_in_background(*effort);
}

bool Variant::lacks(const Effort& effort) const {
  const Compiled* now = code();
  if (has_failed_) return false;
  if (!now) return true;
  const std::vector<Part>& parts = now->image().parts;
  for (uint32_t part = 0; part < parts.size(); ++part)
    if (parts[part].is_quick && effort.optimizes(part)) return true;
  return false;
}

void Variant::compile_in_background(const Effort& effort) {
  if (is_busy_ || !lacks(effort) || (settings().tier == Tier::Quick && !effort.is_quick())) return;
  // A kernel that finds no room asks again as it goes on, so the busiest ones come first. Quick
  // code does not wait for LLVM.
  static std::atomic<uint32_t> running_in_tier[2];
  std::atomic<uint32_t>& running = running_in_tier[effort.is_quick()];
  if (running >= settings().threads || is_busy_.exchange(true)) return;
  ++running;
  const auto work = [self = shared_from_this(), effort, &running] {
    self->compile_alone(effort);
    --running;
  };
  if (!start_thread("softwarp", work)) work();
}

void Variant::compile() {
  const Tier tier = settings().tier;
  Effort effort = tier == Tier::AsNeeded ? lasting_effort() : Effort{tier == Tier::Optimized};
  for (uint32_t part = 1; tier == Tier::Mixed && part < kMostMixed; part += 2)
    effort.hot_parts.push_back(part);
  if (!is_busy_ && !lacks(effort)) return;
  while (is_busy_.exchange(true)) is_busy_.wait(true);
  compile_alone(effort);
}

void Variant::compile_alone(const Effort& effort) {
  if (lacks(effort)) {
    std::string answer;
    const auto succeeds = [&](const Effort& asked) {
      return adopt(answer = ask_helper({entries_[asked.is_quick()].path(), asked, request_}));
    };
    // LLVM may know an instruction that the quick tier does not.
    const bool may_use_llvm = !effort.optimizes_all && settings().tier == Tier::AsNeeded;
    if (!succeeds(effort) && !(may_use_llvm && succeeds({.optimizes_all = true})))
      report_failure(answer);
  }
  is_busy_ = false;
  is_busy_.notify_all();
}

void Variant::report_failure(const std::string& answer) {
  has_failed_ = true;
  const bool is_refused = !owned_.empty() && !owned_.back()->entry();
  const std::string cause = is_refused       ? "the system refuses executable memory"
                            : answer.empty() ? helper_path() + " gave no answer"
                                             : answer.substr(0, answer.find('\n'));
  say_once(fmt::format("kernel {} is {}, which is slower, as it did not compile: {}", name_,
                       code() ? "not optimised" : "interpreted", cause));
}

}  // namespace softwarp::engine::jit
