#include "places.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/asynchronous.h"
#include "ir/intrinsic.h"

namespace softwarp::differential {

using namespace ir;

namespace {

constexpr uint32_t kWarpBytes = 4 * kWarpSize;
constexpr uint32_t kWarpsPerBlock = kMostPerBlock / kWarpSize;

bool is_shared(Space space) { return space == Space::Shared || space == Space::Cluster; }

}  // namespace

Places::Places(Draft& draft) : d_(draft), b_(draft.b) {
  for (const uint32_t size : {4, 8}) {
    results_at_[size / 8] = allocate(Space::Global, size * kMostThreads);
    d_.made.areas.push_back(
        {fmt::format("the {}-bit digest of thread", 8 * size), results_at_[size / 8], size});
  }
  constexpr std::pair<uint32_t, uint32_t> kLayouts[] = {{1, 1},  {2, 2},   {4, 4},  {8, 8},
                                                        {12, 4}, {16, 16}, {32, 32}};
  for (const Space space : {Space::Global, Space::Shared})
    for (const auto& [stride, size] : kLayouts) add_region(space, stride, size);
  add_region(Space::Global, 64, 32);
  add_region(Space::Local, 32, 32);
  add_region(Space::Shared, kBoxAlignment, kBulkUnit);

  mbarrier_ = d_.lazy(Width::B32, [this, start = allocate(Space::Shared, 8 * d_.threads())] {
    const Value address = b_.add(b_.mul(d_.thread, imm32(8)), imm32(start));
    init_mbarrier(address);
    return address;
  });
  const uint32_t tiles = allocate(Space::Shared, kWarpBytes * kWarpsPerBlock);
  warp_tile_ = d_.lazy(Width::B32, [this, tiles] {
    const Value address = b_.add(b_.mul(d_.warp, imm32(kWarpBytes)), imm32(tiles));
    b_.store(4, {Space::Shared, b_.add(address, b_.mul(d_.lane, imm32(4)))},
             b_.mul(d_.id, imm32(0x9e3779b1)));
    return address;
  });
  const uint32_t slots = allocate(Space::Global, 2 * kWarpBytes * kWarpsPerBlock);
  d_.made.areas.push_back({"the memory of warp (8 a block)", slots, kWarpBytes});
  warp_slot_ = d_.lazy(Width::B64, [this, slots] {
    const Value number = b_.add(b_.mul(d_.block, imm32(kWarpsPerBlock)), d_.warp);
    return b_.add(scaled(Space::Global, number, kWarpBytes, false), imm64(slots));
  });
  allocate(Space::Shared, kTail);
}

uint32_t Places::allocate(Space space, uint32_t size) {
  uint32_t& end = space == Space::Global   ? global_end_
                  : space == Space::Shared ? d_.made.kernel.static_shared_size
                                           : d_.made.kernel.local_size;
  const uint32_t start = end + (space == Space::Shared ? kSharedStart : 0);
  end += space == Space::Local ? size : (size + 127) / 128 * 128;
  return start;
}

Value Places::scaled(Space space, Value index, uint32_t stride, bool is_signed) {
  if (space != Space::Global) return b_.mul(index, imm32(stride));
  return b_.add(d_.buffer, b_.mul(b_.widen(index, is_signed), imm64(stride)));
}

void Places::add_region(Space space, uint32_t stride, uint32_t size) {
  const uint32_t owners = space == Space::Global ? kMostThreads : d_.threads();
  const Region region{space, stride, size,
                      allocate(space, space == Space::Local ? size : stride * owners)};
  if (space == Space::Global)
    d_.made.areas.push_back({fmt::format("the {}-byte slot", stride), region.start, stride});
  const uint32_t order = d_.dice.below(6);
  const bool is_signed = d_.dice.one_in(2);
  const auto define = [=, this] {
    const engine::Dim3 shape = d_.made.block;
    Value index = order == 0                            ? b_.sub(imm32(d_.threads() - 1), d_.thread)
                  : order == 1 && shape.z == 1          ? b_.add(b_.mul(d_.x, imm32(shape.y)), d_.y)
                  : order == 2 && d_.threads() % 8 == 0 ? b_.bit_xor(d_.thread, imm32(5))
                                                        : d_.thread;
    if (space == Space::Global) index = b_.add(b_.mul(d_.block, imm32(d_.threads())), index);
    const Value slot = space == Space::Local ? imm32(0) : scaled(space, index, stride, is_signed);
    if (space != Space::Global) access_slot(Op::Store, region, slot);
    return slot;
  };
  regions_.push_back(region);
  regions_.back().slot = d_.lazy(address_width(space), define);
}

// Fills a slot, or puts it in a digest.
void Places::access_slot(Op op, const Region& region, Value slot) {
  const uint32_t size = std::min(region.size, 4U);
  const Address address{region.space, slot, region.start};
  std::vector<Value> values(region.size / size);
  if (op == Op::Store) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = i % 2 ? imm32(0x7ff00000 + i) : d_.id;
    b_.access(op, Type::U32, size, address, {}, values);
    return;
  }
  std::ranges::generate(values, [&] { return b_.fresh(Width::B32); });
  b_.access(op, Type::U32, size, address, values, {});
  for (size_t i = 0; i < values.size(); ++i) d_.digest(b_.mul(values[i], imm32(2 * i + 1)));
}

const Places::Region& Places::choose_region(Space space, uint32_t size) {
  for (;;) {
    const Region& region = d_.dice.among(regions_);
    // Slots that fit exactly make dense accesses, and are cheap to fill.
    if (region.space == space && region.size >= size && d_.dice.one_in(region.stride / size))
      return region;
  }
}

Address Places::within(Address start, uint32_t room, uint32_t size) {
  if (room == size || !d_.dice.one_in(3)) {
    start.offset += int64_t{size} * d_.dice.below(room / size);
    return start;
  }
  const Value inner = b_.bit_and(d_.word(), imm32(room - size));
  start.base = b_.add(start.base, start.base.width == Width::B64 ? b_.widen(inner) : inner);
  return start;
}

Address Places::as_seen_from(Space space, const Address& address) {
  if (space != Space::Generic || address.space == Space::Global)
    return {space, address.base, address.offset};
  // Without its rank, it would be an address in the first block of the cluster.
  const Value base = is_shared(address.space) && d_.made.cluster.x > 1
                         ? b_.add(address.base, b_.special(Special::SharedBase))
                         : address.base;
  return {space, b_.add(b_.widen(base), imm64(window_of(address.space))), address.offset};
}

Address Places::input(Space space, uint32_t size) {
  const Space real = space != Space::Generic ? space
                     : d_.dice.one_in(4)     ? d_.dice.one_of({Space::Const, Space::Param})
                                             : Space::Global;
  if (real == Space::Param)
    return as_seen_from(space, within({real, imm32(0)}, sizeof d_.made.parameters, size));
  Value index = d_.dice.one_of({d_.x, d_.y, d_.thread, d_.thread, d_.block});
  if (d_.dice.one_in(3)) index = b_.bit_and(d_.word(), imm32(127));
  if (d_.dice.one_in(6)) index = b_.shr(index, imm32(1 + d_.dice.below(4)));
  const uint32_t stride = size * d_.dice.one_of({1, 1, 1, 2, 3});
  const Value base = scaled(real, index, stride, d_.dice.one_in(2));
  return as_seen_from(space, {real, base, int64_t{size} * d_.dice.below(kInputSize / 4 / size)});
}

Address Places::own(Space space, uint32_t size, bool may_be_local) {
  const auto one = [&] {
    const Space real = is_shared(space)          ? Space::Shared
                       : space != Space::Generic ? space
                       : may_be_local && d_.dice.one_in(3)
                           ? Space::Local
                           : d_.dice.one_of({Space::Global, Space::Shared});
    const Region& region = choose_region(real, size);
    return as_seen_from(space, within({real, region.slot, region.start}, region.size, size));
  };
  const Address first = one();
  if (!d_.dice.one_in(6)) return first;
  // The lanes go to different regions, and with a generic address to different spaces.
  const Value other = b_.flatten(one());
  const Value base = b_.flatten(first);
  return {space, b_.select(d_.condition(), base, other)};
}

std::pair<Address, uint32_t> Places::own_slot() {
  const Region& region = choose_region(d_.dice.one_of({Space::Global, Space::Shared}), 8);
  return {{region.space, region.slot, region.start}, region.size};
}

Address Places::of_warp(Space space, uint32_t size) {
  const bool is_global = space == Space::Global || space == Space::Generic;
  const Address start = is_global ? Address{Space::Global, warp_slot_} : Address{space, warp_tile_};
  // Only the lanes that exist fill a tile.
  return as_seen_from(space, within(start, is_global ? 64 : std::max(size, 16U), size));
}

Address Places::counter(uint32_t kind, uint32_t size) {
  constexpr uint32_t kRoom = 32;
  return within({Space::Global, d_.buffer, kCountersAt + kind * kRoom}, kRoom, size);
}

Address Places::box() { return {Space::Cluster, regions_.back().slot, regions_.back().start}; }

std::pair<Address, Address> Places::neighbours(Space space, uint32_t size) {
  const Region& region = choose_region(is_shared(space) ? Space::Shared : space, size);
  const Value count = imm32(d_.threads());
  Value other = d_.dice.one_in(2) ? b_.sub(imm32(d_.threads() - 1), d_.thread)
                                  : b_.rem(d_.dice.one_in(2) ? d_.y : d_.word(), count);
  if (space == Space::Global) other = b_.add(b_.mul(d_.block, count), other);
  Value base = scaled(region.space, other, region.stride, false);
  if (space == Space::Cluster) {
    d_.made.kernel.has_ranked_addresses = true;
    const Value rank = b_.rem(d_.word(), imm32(d_.made.cluster.x));
    base = b_.add(base, b_.shl(b_.add(rank, imm32(1)), imm32(kClusterRankShift)));
  }
  return {{region.space, region.slot, region.start}, {space, base, region.start}};
}

// So many may arrive that its phase never ends.
void Places::init_mbarrier(Value address) {
  b_.call(Intrinsic::mbarrier_init, {address, imm32(1 << (kMbarrierCountBits - 1))});
}

void Places::write_results() {
  for (const Region& region : regions_)
    if (region.space != Space::Global && d_.is_read(region.slot))
      access_slot(Op::Load, region, region.slot);
  if (d_.is_read(mbarrier_)) d_.digest(b_.load(Type::U64, 8, {Space::Shared, mbarrier_}));
  for (const Value variable : d_.variables)
    if (d_.is_read(variable)) d_.digest(variable);
  for (const Value digest : d_.digests) {
    const uint32_t size = digest.width == Width::B64 ? 8 : 4;
    if (d_.is_read(digest))
      b_.store(size,
               {Space::Global, scaled(Space::Global, d_.id, size, false), results_at_[size / 8]},
               digest);
  }
}

}  // namespace softwarp::differential
