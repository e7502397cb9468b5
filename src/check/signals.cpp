// Beyond each limit here, a reader learns more than it should. That can hide a race, and never
// invents one.
#include "check/signals.h"

#include <algorithm>
#include <utility>

namespace softwarp::check {
namespace {

constexpr size_t kMostWords = 4096;
constexpr size_t kMostOutboxes = 256;
constexpr size_t kMostEpochs = 256;
constexpr uint64_t kWordBytes = 4;

}  // namespace

void Outbox::post(uint64_t address, uint64_t size, uint32_t release) {
  const std::scoped_lock lock(mutex_);
  if (words_.size() >= kMostWords) {
    overflow_ = {std::min(overflow_.begin, address), std::max(overflow_.end, address + size),
                 std::max(overflow_.release, release)};
    return;
  }
  for (uint64_t word = address / kWordBytes; word * kWordBytes < address + size; ++word)
    words_[word] = std::max(words_[word], release);
}

void Outbox::post_unfenced(uint64_t begin, uint64_t end) {
  const std::scoped_lock lock(mutex_);
  unfenced_.push_back({begin, end});
}

void Outbox::post_everywhere() {
  const std::scoped_lock lock(mutex_);
  words_ = {};
  unfenced_ = {};
  overflow_ = {0, UINT64_MAX, Operation::kWhole};
}

std::optional<uint32_t> Outbox::release_at(uint64_t address, uint64_t size) const {
  const auto overlaps = [&](const Range& range) {
    return address < range.end && range.begin < address + size;
  };
  const std::scoped_lock lock(mutex_);
  std::optional<uint32_t> release;
  if (std::ranges::any_of(unfenced_, overlaps)) release = 0;
  if (overlaps(overflow_)) release = overflow_.release;
  for (uint64_t word = address / kWordBytes; word * kWordBytes < address + size; ++word) {
    if (const auto found = words_.find(word); found != words_.end())
      release = std::max(release.value_or(0), found->second);
  }
  return release;
}

void Outbox::pass_on(const VectorClock& clock) {
  const std::scoped_lock lock(mutex_);
  learnt_.join(clock);
}

VectorClock Outbox::knowledge(uint32_t release) const {
  VectorClock clock = operation->knowledge(release);
  const std::scoped_lock lock(mutex_);
  clock.join(learnt_);
  return clock;
}

OutboxRef Signals::open(OperationRef operation) {
  auto outbox = std::make_shared<Outbox>(std::move(operation));
  const std::scoped_lock lock(mutex_);
  recent_.push_back(outbox);
  const auto oldest =
      std::ranges::find_if(recent_, [](const OutboxRef& other) { return other->has_ended.load(); });
  if (recent_.size() > kMostOutboxes && oldest != recent_.end()) {
    (*oldest)->post_everywhere();
    older_[(*oldest)->operation->timeline] = *oldest;
    recent_.erase(oldest);
  }
  ++version_;
  return outbox;
}

std::vector<OutboxRef> Signals::news_for(const Operation& reader) const {
  std::vector<OutboxRef> news;
  const auto consider = [&](const OutboxRef& outbox) {
    if (!outbox->operation->happens_before(reader)) news.push_back(outbox);
  };
  const std::scoped_lock lock(mutex_);
  std::ranges::for_each(recent_, consider);
  for (const auto& [timeline, outbox] : older_) consider(outbox);
  return news;
}

Signals::Message Signals::read(const Operation& reader, uint64_t address, uint64_t size) const {
  Message message;
  for (const OutboxRef& outbox : news_for(reader)) {
    const std::optional<uint32_t> release = outbox->release_at(address, size);
    if (!release) continue;
    message.knowledge.join(outbox->knowledge(*release));
    message.has_release |= *release != 0 && *release != Operation::kWhole;
  }
  return message;
}

void Inbox::add(const VectorClock& clock) {
  own_->pass_on(clock);
  if (epochs_.size() < kMostEpochs) epochs_.push_back(epochs_.empty() ? clock : epochs_.back());
  epochs_.back().join(clock);
}

uint32_t Inbox::read(uint64_t address, uint64_t size) {
  const std::scoped_lock lock(mutex_);
  if (const uint64_t version = signals_.version(); version != version_) {
    senders_ = signals_.news_for(*own_->operation);
    has_senders_ = !senders_.empty();
    version_ = version;
  }
  bool is_told = false;
  for (const OutboxRef& sender : senders_) {
    const std::optional<uint32_t> release = sender->release_at(address, size);
    if (!release) continue;
    is_told = true;
    const auto [last, is_first] = heard_.try_emplace(sender->operation->agent, *release);
    if (!is_first && last->second >= *release) continue;
    last->second = *release;
    add(sender->knowledge(*release));
  }
  return is_told ? static_cast<uint32_t>(epochs_.size()) : 0;
}

bool Inbox::has_senders() const {
  return std::ranges::any_of(signals_.news_for(*own_->operation),
                             [&](const OutboxRef& sender) { return sender != own_; });
}

uint32_t Inbox::read_from_host() {
  const VectorClock clock = order_.host_clock();
  const std::scoped_lock lock(mutex_);
  if (!clock.is_copy_of(std::exchange(heard_from_host_, clock))) add(clock);
  return static_cast<uint32_t>(epochs_.size());
}

VectorClock Inbox::knowledge(uint32_t epoch) const {
  const std::scoped_lock lock(mutex_);
  epoch = std::min<size_t>(epoch, epochs_.size());
  return epoch == 0 ? VectorClock() : epochs_[epoch - 1];
}

void Inbox::close() {
  if (!epochs_.empty()) order_.learn(*own_->operation, epochs_.back());
  own_->has_ended = true;
}

}  // namespace softwarp::check
