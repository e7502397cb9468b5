#include "device/stream/transfer.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "device/context.h"
#include "device/stream/stream.h"

namespace softwarp::device {
namespace {

using memory::Place;

// A larger copy from pageable memory waits for its stream instead.
constexpr uint64_t kLargestStaged = uint64_t{16} << 20;
// So does any copy that would make the waiting ones hold more than this.
constexpr uint64_t kMostStaged = uint64_t{256} << 20;
// A fill with zeros keeps the memory sparse if it is this large, or if the host is short of memory.
constexpr uint64_t kSmallestSparseFill = uint64_t{1} << 30;
// Large enough for memmove to bypass the caches.
constexpr uint64_t kLargestPiece = uint64_t{128} << 20;

std::atomic<uint64_t> staged_bytes{0};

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

// Calls `visit(x, y, z, size)` for pieces of rows that are `width` bytes long.
template <class Transfer, class Visit>
void for_each_piece(const Transfer& transfer, uint64_t width, const Context& context, Visit visit) {
  for (uint64_t z = 0; z < transfer.depth; ++z) {
    for (uint64_t y = 0; y < transfer.height; ++y) {
      for (uint64_t x = 0; x < width; x += kLargestPiece) {
        if (context.cancelled()) return;
        visit(x, y, z, std::min(width - x, kLargestPiece));
      }
    }
  }
}

bool try_to_stage(Copy& copy, const Context& context) {
  const uint64_t size = copy.width * copy.height * copy.depth;
  if (size > kLargestStaged || staged_bytes + size > kMostStaged) return false;
  std::shared_ptr<std::byte[]> bytes(new std::byte[size], [size](const std::byte* staged) {
    delete[] staged;
    staged_bytes -= size;
  });
  staged_bytes += size;
  Copy packing = copy;
  packing.to = {reinterpret_cast<uint64_t>(bytes.get()), copy.width, copy.width * copy.height};
  perform(packing, context);
  copy.staged = std::move(bytes);
  return true;
}

// Whether a synchronous call must wait even where CUDA lets it return early.
bool is_marked_synchronous(const Rows& rows) {
  const auto allocation = memory::find(rows.address);
  return allocation && allocation->is_synchronous;
}

template <class Element>
void fill_row(std::byte* to, uint32_t value, uint64_t size) {
  std::fill_n(reinterpret_cast<Element*>(to), size / sizeof(Element), static_cast<Element>(value));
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
  const bool is_synchronous = timing == Timing::Synchronous &&
                              (to != Place::Device || from != Place::Device ||
                               is_marked_synchronous(copy.to) || is_marked_synchronous(copy.from));
  if (is_synchronous) stream.refuse_if_capturing();

  bool must_wait = is_synchronous || to == Place::Pageable;
  if (stream.capture() != nullptr) {
    must_wait = false;
  } else if (!must_wait && from == Place::Pageable) {
    must_wait = to != Place::Device || !try_to_stage(copy, stream.context());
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
  if (timing == Timing::Synchronous && (place != Place::Device || is_marked_synchronous(fill.to))) {
    stream.submit_and_wait(fill);
  } else {
    stream.submit(fill);
  }
}

void perform(const Copy& copy, const Context& context) {
  if (is_empty(copy)) return;
  const Rows staged{reinterpret_cast<uint64_t>(copy.staged.get()), copy.width,
                    copy.width * copy.height};
  const Rows& from = copy.staged ? staged : copy.from;
  for_each_piece(copy, copy.width, context, [&](uint64_t x, uint64_t y, uint64_t z, uint64_t size) {
    std::memmove(row(copy.to, y, z) + x, row(from, y, z) + x, size);
  });
}

void perform(const Fill& fill, const Context& context) {
  if (is_empty(fill)) return;
  const uint64_t width = fill.width * fill.element_size;
  const bool clears_pages =
      fill.value == 0 && fill.height == 1 && fill.depth == 1 && width >= kPageSize;
  if (clears_pages && (width >= kSmallestSparseFill || memory::is_overcommitted())) {
    return memory::clear(fill.to.address, width);
  }
  for_each_piece(fill, width, context, [&](uint64_t x, uint64_t y, uint64_t z, uint64_t size) {
    std::byte* to = row(fill.to, y, z) + x;
    if (fill.element_size == 1 || fill.value == 0) {
      std::memset(to, static_cast<uint8_t>(fill.value), size);
    } else if (fill.element_size == 2) {
      fill_row<uint16_t>(to, fill.value, size);
    } else {
      fill_row<uint32_t>(to, fill.value, size);
    }
  });
}

}  // namespace softwarp::device
