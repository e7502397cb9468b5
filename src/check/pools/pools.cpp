#include "check/pools/pools.h"

namespace softwarp::check {
namespace {

bool is_range(uint64_t begin, uint64_t size) { return begin + size > begin; }

PoolBlockRef make_block(uint64_t begin, uint64_t size, const Stack* made_at = nullptr) {
  auto block = std::make_shared<PoolBlock>();
  block->begin = begin;
  block->size = size;
  block->made_at = made_at;
  return block;
}

}  // namespace

PoolLayout Pools::layout() const {
  const std::scoped_lock lock(mutex_);
  return layout_;
}

PoolBlockRef Pools::living_block(uint64_t address) const {
  const PoolBlockRef block = layout_.blocks.before(address);
  return block && address < block->end() && !block->is_freed ? block : nullptr;
}

uint64_t Pools::add_pool(uint64_t begin, uint64_t size) {
  if (!is_range(begin, size)) return 0;
  const std::scoped_lock lock(mutex_);
  const PoolBlockRef outer = living_block(begin);
  // What is left of the outer block may still be used.
  layout_.blocks.erase(begin, begin + size);
  if (outer && outer->begin < begin)
    layout_.blocks.insert(make_block(outer->begin, begin - outer->begin, outer->made_at));
  if (outer && outer->end() > begin + size)
    layout_.blocks.insert(make_block(begin + size, outer->end() - begin - size, outer->made_at));
  if (!outer) layout_.pools.insert(make_block(begin, size));
  pools_[++last_number_] = {begin, begin + size, outer};
  return last_number_;
}

bool Pools::has_pool(uint64_t number) const {
  const std::scoped_lock lock(mutex_);
  return pools_.contains(number);
}

void Pools::reset_pool(uint64_t number) {
  const std::scoped_lock lock(mutex_);
  if (const auto pool = pools_.find(number); pool != pools_.end())
    layout_.blocks.erase(pool->second.begin, pool->second.end);
}

void Pools::remove_pool(uint64_t number) {
  std::unique_lock lock(mutex_);
  const auto node = pools_.extract(number);
  if (node.empty()) return;
  const auto& [begin, end, outer] = node.mapped();
  layout_.blocks.erase(begin, end);
  // What the blocks held is still there, so the memory counts as written for later work.
  if (outer) {
    layout_.blocks.insert(outer);
    lock.unlock();
    return mark_written(begin, end - begin);
  }
  const PoolBlockRef removed = make_block(begin, end - begin);
  removed->is_freed = true;
  layout_.pools.insert(removed);
}

void Pools::take(uint64_t begin, uint64_t size, const Stack* stack) {
  if (!is_range(begin, size)) return;
  const std::scoped_lock lock(mutex_);
  layout_.blocks.insert(make_block(begin, size, stack));
}

void Pools::resize(uint64_t begin, uint64_t size) {
  const std::scoped_lock lock(mutex_);
  const PoolBlockRef old = living_block(begin);
  if (!old || !is_range(old->begin, size)) return;
  const PoolBlockRef block = make_block(old->begin, size, old->made_at);
  block->resized = old;
  layout_.blocks.insert(block);
}

void Pools::give_back(uint64_t begin, const Stack* stack) {
  const std::scoped_lock lock(mutex_);
  const PoolBlockRef old = living_block(begin);
  if (!old) return;
  const PoolBlockRef block = make_block(old->begin, old->size, old->made_at);
  block->freed_at = stack;
  block->is_freed = true;
  layout_.blocks.insert(block);
}

void Pools::mark_written(uint64_t begin, uint64_t size) const {
  if (const RegionRef region = RegionView(regions_, layout()).find_or_whole(begin))
    region->written.mark(begin, size);
}

void Pools::forget(uint64_t begin, uint64_t end) {
  const std::scoped_lock lock(mutex_);
  layout_.pools.erase(begin, end);
  layout_.blocks.erase(begin, end);
}

}  // namespace softwarp::check
