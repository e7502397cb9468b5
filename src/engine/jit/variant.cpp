#include "engine/jit/variant.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "engine/jit/helper.h"
#include "engine/settings.h"
#include "ir/flow.h"
#include "support/message.h"
#include "support/thread.h"

namespace softwarp::engine::jit {
namespace {

using namespace std::chrono_literals;

// About a tenth of what compiling takes: the code is kept for later runs as well.
constexpr auto kFixedThreshold = 3ms;
constexpr auto kThresholdPerInstruction = 30us;

}  // namespace

Compiled::Compiled(Image image) : image_(std::move(image)), size_(image_.code.size()) {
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

Variant::Variant(const ir::Kernel& kernel, const Specialization& specialization)
    : specialization_(specialization),
      name_(kernel.name),
      request_(encode(kernel, specialization)),
      entry_(cache_entry(request_)),
      threshold_(kFixedThreshold + ir::block_starts(kernel).back() * kThresholdPerInstruction) {
  if (const auto image = entry_.read()) adopt(*image);
}

bool Variant::adopt(std::string_view bytes) {
  std::optional<Image> image = decode_image(bytes, request_);
  if (!image) return false;
  owned_ = std::make_unique<Compiled>(std::move(*image));
  if (!owned_->entry()) return false;
  request_ = std::string();
  code_.store(owned_.get(), std::memory_order_release);
  return true;
}

void Variant::charge(std::chrono::nanoseconds spent, std::chrono::nanoseconds expected) {
  // A first block is slow for reasons of its own, so the forecast is discounted.
  if ((spent_ += spent.count()) + expected.count() / 4 > threshold_.count())
    compile_in_background();
}

void Variant::compile_in_background() {
  if (code() || is_started_) return;
  // A kernel that finds no room asks again as it goes on, so the busiest ones come first.
  static std::atomic<uint32_t> running = 0;
  if (running >= settings().threads || is_started_.exchange(true)) return;
  ++running;
  start_thread("softwarp", [self = shared_from_this()] {
    self->compile();
    --running;
  });
}

void Variant::compile() {
  if (code()) return;
  std::call_once(once_, [&] {
    const std::string answer = ask_helper(request_, entry_);
    if (adopt(answer)) return;
    const std::string cause = owned_           ? "the system refuses executable memory"
                              : answer.empty() ? helper_path() + " gave no answer"
                                               : answer.substr(0, answer.find('\n'));
    say_once(fmt::format("kernel {} is interpreted, which is slower, as it did not compile: {}",
                         name_, cause));
  });
}

}  // namespace softwarp::engine::jit
