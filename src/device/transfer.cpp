#include "device/transfer.h"

#include <algorithm>
#include <cstring>

#include "device/context.h"
#include "device/stream.h"

namespace softwarp::device {
namespace {

using memory::Place;

// A larger copy from pageable memory waits for its stream instead.
constexpr uint64_t kLargestStaged = uint64_t{16} << 20;
// A fill with zeros of at least this size keeps the memory sparse.
constexpr uint64_t kSmallestSparseFill = uint64_t{1} << 30;

// From the first byte to the last.
uint64_t extent(const Rows& rows, uint64_t width, uint64_t height, uint64_t depth) {
  uint64_t down = 0;
  uint64_t across = 0;
  uint64_t total = 0;
  require(!__builtin_mul_overflow(rows.pitch, height - 1, &down) &&
          !__builtin_mul_overflow(rows.slice_pitch, depth - 1, &across) &&
          !__builtin_add_overflow(down, across, &total) &&
          !__builtin_add_overflow(total, width, &total));
  return total;
}

std::byte* row(const Rows& rows, uint64_t y, uint64_t z) {
  return memory::host_view(rows.address) + y * rows.pitch + z * rows.slice_pitch;
}

template <class Transfer>
bool is_empty(const Transfer& transfer) {
  return transfer.width == 0 || transfer.height == 0 || transfer.depth == 0;
}

template <class Transfer, class Check>
auto checked(const Transfer& transfer, Check check) {
  try {
    return check();
  } catch (const Error&) {
    if (observer != nullptr) observer->refused(transfer);
    throw;
  }
}

void stage(Copy& copy) {
  std::shared_ptr<std::byte[]> bytes(new std::byte[copy.width * copy.height * copy.depth]);
  Copy packing = copy;
  packing.to = {reinterpret_cast<uint64_t>(bytes.get()), copy.width, copy.width * copy.height};
  perform(packing);
  copy.staged = std::move(bytes);
}

template <class Element>
void fill_row(std::byte* to, uint32_t value, uint64_t count) {
  std::fill_n(reinterpret_cast<Element*>(to), count, static_cast<Element>(value));
}

}  // namespace

CopyEnds validate(const Copy& copy, Direction direction) {
  if (is_empty(copy)) return {Place::Device, Place::Device};
  return checked(copy, [&] {
    const auto place = [&](const Rows& rows) {
      return memory::classify(rows.address, extent(rows, copy.width, copy.height, copy.depth));
    };
    const CopyEnds ends{place(copy.to), place(copy.from)};
    const bool within = direction == Direction::WithinDevice;
    require(ends.to != Place::Pageable || !(within || direction == Direction::ToDevice));
    require(ends.from != Place::Pageable || !(within || direction == Direction::FromDevice));
    return ends;
  });
}

Place validate(const Fill& fill) {
  if (is_empty(fill)) return Place::Device;
  return checked(fill, [&] {
    require(fill.to.address % fill.element_size == 0 && fill.to.pitch % fill.element_size == 0);
    require(fill.width <= UINT64_MAX / fill.element_size);
    const uint64_t size = extent(fill.to, fill.width * fill.element_size, fill.height, fill.depth);
    const Place place = memory::classify(fill.to.address, size);
    require(place != Place::Pageable);
    return place;
  });
}

void submit_copy(Stream& stream, Copy copy, Direction direction, Timing timing) {
  if (is_empty(copy)) return;
  const auto [to, from] = validate(copy, direction);
  const bool is_within_device = to == Place::Device && from == Place::Device;
  const bool is_synchronous = timing == Timing::Synchronous && !is_within_device;
  if (is_synchronous) stream.refuse_if_capturing();

  bool must_wait = is_synchronous || to == Place::Pageable;
  if (stream.capture() != nullptr) {
    must_wait = false;
  } else if (!must_wait && from == Place::Pageable) {
    must_wait = to != Place::Device || copy.width * copy.height * copy.depth > kLargestStaged;
    if (!must_wait) stage(copy);
  }
  if (must_wait) {
    stream.submit_and_wait(std::move(copy));
  } else {
    stream.submit(std::move(copy));
  }
}

void submit_fill(Stream& stream, const Fill& fill, Timing timing) {
  if (is_empty(fill)) return;
  const Place place = validate(fill);
  if (timing == Timing::Synchronous && place != Place::Device) {
    stream.submit_and_wait(fill);
  } else {
    stream.submit(fill);
  }
}

void perform(const Copy& copy) {
  if (is_empty(copy)) return;
  const Rows staged{reinterpret_cast<uint64_t>(copy.staged.get()), copy.width,
                    copy.width * copy.height};
  const Rows& from = copy.staged ? staged : copy.from;
  for (uint64_t z = 0; z < copy.depth; ++z) {
    for (uint64_t y = 0; y < copy.height; ++y) {
      std::memmove(row(copy.to, y, z), row(from, y, z), copy.width);
    }
  }
}

void perform(const Fill& fill) {
  if (is_empty(fill)) return;
  const uint64_t size = fill.width * fill.element_size;
  if (fill.value == 0 && fill.height == 1 && fill.depth == 1 && size >= kSmallestSparseFill) {
    memory::clear(fill.to.address, size);
    return;
  }
  for (uint64_t z = 0; z < fill.depth; ++z) {
    for (uint64_t y = 0; y < fill.height; ++y) {
      std::byte* to = row(fill.to, y, z);
      if (fill.element_size == 1 || fill.value == 0) {
        std::memset(to, static_cast<uint8_t>(fill.value), size);
      } else if (fill.element_size == 2) {
        fill_row<uint16_t>(to, fill.value, fill.width);
      } else {
        fill_row<uint32_t>(to, fill.value, fill.width);
      }
    }
  }
}

}  // namespace softwarp::device
