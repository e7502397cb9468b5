#include "check/kernel/memory/shadow.h"

#include <algorithm>
#include <bit>
#include <mutex>

namespace softwarp::check {
namespace {

// Keeps whole pages' arrays for the next block or launch: fresh memory costs a page fault.
template <class T>
class Pool {
 public:
  static T* take(uint32_t words) {
    if (words == kPageWords) {
      const std::scoped_lock lock(instance().lock_);
      if (auto& spare = instance().spare_; !spare.empty()) {
        T* array = spare.back();
        spare.pop_back();
        return array;
      }
    }
    return new T[words];
  }

  static void give_back(T* array, uint32_t words) {
    if (array == nullptr || words != kPageWords) return delete[] array;
    const std::scoped_lock lock(instance().lock_);
    instance().spare_.push_back(array);
  }

 private:
  static Pool& instance() {
    static Pool& pool = *new Pool;
    return pool;
  }

  device::SpinLock lock_;
  std::vector<T*> spare_;
};

}  // namespace

RecordFormat::RecordFormat(size_t sites, uint64_t blocks) {
  constexpr uint32_t kMostTimeBits = 31;
  constexpr uint32_t kLeastTimeBits = 2;
  constexpr uint32_t kActorBits = 3;
  time_shift_ = kSiteShift + std::bit_width(sites);
  const uint32_t room = 64 - kActorBits - time_shift_;
  const uint32_t block_bits = std::min<uint32_t>(std::bit_width(blocks), room - kLeastTimeBits);
  const uint32_t time_bits = std::min(room - block_bits, kMostTimeBits);
  actor_shift_ = time_shift_ + time_bits;
  block_shift_ = actor_shift_ + kActorBits;
  last_time_ = (1U << time_bits) - 1;
  site_mask_ = (Record{1} << time_shift_) - (Record{1} << kSiteShift);
  identity_ = ~Record{0} << actor_shift_ | ((Record{1} << kSiteShift) - (1U << kGrainShift));
}

ShadowPage::~ShadowPage() {
  for (Record* plane : reads.planes) Pool<Record>::give_back(plane, words);
  for (Record* plane : writes.planes) Pool<Record>::give_back(plane, words);
  Pool<uint32_t>::give_back(values_, words);
}

Record* ShadowPage::add_plane(Planes& to) const {
  Record* plane = Pool<Record>::take(words);
  std::fill_n(plane, words, 0);
  to.planes[to.size()] = plane;
  to.count.store(to.size() + 1, std::memory_order_release);
  return plane;
}

uint32_t* ShadowPage::make_values() { return values_ = Pool<uint32_t>::take(words); }

ShadowPage& Shadow::add_page(uint64_t index) {
  const std::scoped_lock lock(lock_);
  if (!table_storage_) {
    table_storage_ = make_zeroed_array<ShadowPage*>(size_ / kPageBytes + 1);
    table_.store(table_storage_.get(), std::memory_order_release);
  }
  const std::atomic_ref slot(table_storage_[index]);
  if (slot.load() == nullptr) {
    const uint64_t words = std::min<uint64_t>(kPageWords, (size_ + 3) / 4 - index * kPageWords);
    pages_.push_back(std::make_unique<ShadowPage>(index, static_cast<uint32_t>(words)));
    slot.store(pages_.back().get(), std::memory_order_release);
  }
  return *slot.load();
}

}  // namespace softwarp::check
