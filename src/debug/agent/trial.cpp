#include "debug/agent/trial.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "device/memory/memory.h"

namespace softwarp::debug {
namespace {

// No access is longer, not even a bulk copy.
constexpr uint64_t kLongestAccess = 256 << 10;
constexpr uint64_t kBytesPerThread = 64;
constexpr uint64_t kLargestPiece = uint64_t{1} << 36;
// Text beyond this is printed at once, and so twice if the launch is taken back.
constexpr uint64_t kMostHeldText = 64 << 20;

// Compiled code is fastest while a pointer stays in one piece, and a small launch should not pay
// for a large allocation.
uint64_t piece_size_for(const engine::Launch& launch) {
  const uint64_t blocks = std::min(launch.grid.count(), kLargestPiece);
  return std::bit_ceil(
      std::clamp(blocks * launch.block.count() * kBytesPerThread, kLongestAccess, kLargestPiece));
}

}  // namespace

Trial::Trial(const engine::Launch& launch, void (*on_stall)())
    : Relay(*launch.services, on_stall), launch_(launch), piece_size_(piece_size_for(launch)) {}

std::optional<engine::Fault> Trial::run() {
  engine::Launch launch = launch_;
  launch.memory = this;
  launch.services = this;
  return engine::run(launch);
}

engine::Span Trial::find(uint64_t address, bool for_writing) {
  const engine::Span whole = launch_.memory->find(address, for_writing);
  if (!for_writing || address - whole.begin >= whole.size) return whole;

  // Pieces overlap, so that no access straddles the end of the one that its address finds.
  uint64_t begin = address / kLongestAccess * kLongestAccess, end = begin + kLongestAccess;
  if (const auto allocation = device::memory::find(address)) {
    begin = address - (address - allocation->address) % piece_size_;
    end = std::min(begin + piece_size_, allocation->address + allocation->size);
  }
  begin = std::max(begin, whole.begin);
  end = std::min(end + kLongestAccess, whole.begin + whole.size);

  const std::lock_guard lock(mutex_);
  engine::Span& span = spans_[begin];
  if (span.size < end - begin) {
    span = {begin, end - begin, whole.host + (begin - whole.begin)};
    pieces_.push_back({span.host, {span.host, span.host + span.size}});
  }
  return span;
}

void Trial::print(std::string_view text) {
  const std::lock_guard lock(mutex_);
  printed_size_ += printed_.emplace_back(text).size();
  for (; printed_size_ > kMostHeldText; printed_.pop_front()) {
    printed_size_ -= printed_.front().size();
    Relay::print(printed_.front());
  }
}

void Trial::print_assertion(std::string_view text) {
  const std::lock_guard lock(mutex_);
  assertions_ += text;
}

void Trial::commit() {
  for (const std::string& text : printed_) Relay::print(text);
  if (!assertions_.empty()) Relay::print_assertion(assertions_);
}

// Where pieces overlap, the oldest has what the launch found.
void Trial::undo() {
  for (const Piece& piece : pieces_ | std::views::reverse)
    std::ranges::copy(piece.bytes, piece.host);
}

}  // namespace softwarp::debug
