#include "device/stream/transfer.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "device/base/reasons.h"
#include "device/stream/stream.h"
#include "device/stream/stream_context.h"

namespace softwarp::device {
namespace {

using memory::Place;

// A larger copy from pageable memory is done at once if its stream allows, which saves staging it.
constexpr uint64_t kAlwaysStaged = uint64_t{16} << 20;
// A copy waits for its stream if the staged ones would hold more than this.
constexpr uint64_t kMostStaged = uint64_t{256} << 20;
// A fill with zeros keeps the memory sparse if it is this large, or if the host is short of memory.
constexpr uint64_t kSmallestSparseFill = uint64_t{1} << 30;
// Large enough for memmove to bypass the caches.
constexpr uint64_t kLargestPiece = uint64_t{128} << 20;

std::atomic<uint64_t> staged_bytes{0};

Place place_of(const Box& box) {
  require(box.end() != UINT64_MAX);
  return memory::classify(box.rows.address, box.end() - box.rows.address);
}

std::byte* row(const Rows& rows, uint64_t y, uint64_t z) {
  return memory::host_view(rows.address) + y * rows.pitch + z * rows.slice_pitch;
}

template <class Transfer, class Check>
auto checked(const Transfer& transfer, Check check) {
  try {
    return check();
  } catch (const Error&) {
    if (stream_observer != nullptr) stream_observer->refused(transfer);
    throw;
  }
}

// Calls `visit(x, y, z, size)` for pieces of rows, and stops early if the context is cancelled.
template <class Visit>
void for_each_piece(const Box& box, const StreamContext& context, Visit visit) {
  for (uint64_t z = 0; z < box.depth; ++z) {
    for (uint64_t y = 0; y < box.height; ++y) {
      for (uint64_t x = 0; x < box.width; x += kLargestPiece) {
        if (context.cancelled()) return;
        visit(x, y, z, std::min(box.width - x, kLargestPiece));
      }
    }
  }
}

void copy_rows(const Box& to, const Rows& from, const StreamContext& context) {
  if (to.is_empty()) return;
  for_each_piece(to, context, [&](uint64_t x, uint64_t y, uint64_t z, uint64_t size) {
    std::memmove(row(to.rows, y, z) + x, row(from, y, z) + x, size);
  });
}

Box staged_box(const Copy& copy) {
  const Rows packed{reinterpret_cast<uint64_t>(copy.staged.get()), copy.width,
                    copy.width * copy.height};
  return {packed, copy.width, copy.height, copy.depth};
}

bool try_to_stage(Copy& copy, Stream& stream) {
  const uint64_t size = copy.source().size();
  if (staged_bytes + size > kMostStaged || (size > kAlwaysStaged && stream.is_clear()))
    return false;
  std::shared_ptr<std::byte[]> bytes(new std::byte[size], [size](const std::byte* staged) {
    delete[] staged;
    staged_bytes -= size;
  });
  staged_bytes += size;
  copy.staged = std::move(bytes);
  copy_rows(staged_box(copy), copy.from, stream.context());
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
  if (copy.target().is_empty()) return {Place::Device, Place::Device};
  return checked(copy, [&] {
    const CopyEnds ends{place_of(copy.target()), place_of(copy.source())};
    const bool within = direction == Direction::WithinDevice;
    const auto require_device = [](Place place, bool is_claimed, const char* end) {
      require_because(place != Place::Pageable || !is_claimed, CUDA_ERROR_INVALID_VALUE,
                      "its direction says that the {} is on the device, but that is host memory",
                      end);
    };
    require_device(ends.from, within || direction == Direction::FromDevice, "source");
    require_device(ends.to, within || direction == Direction::ToDevice, "target");
    return ends;
  });
}

Place validate(const Fill& fill) {
  if (fill.target().is_empty()) return Place::Device;
  return checked(fill, [&] {
    require(fill.to.address % fill.element_size == 0 && fill.to.pitch % fill.element_size == 0);
    const Place place = place_of(fill.target());
    require_because(place != Place::Pageable, CUDA_ERROR_INVALID_VALUE,
                    "its target is pageable host memory");
    return place;
  });
}

void submit_copy(Stream& stream, Copy copy, Direction direction, Timing timing) {
  if (copy.target().is_empty()) return;
  const auto [to, from] = validate(copy, direction);
  const bool is_synchronous = timing == Timing::Synchronous &&
                              (to != Place::Device || from != Place::Device ||
                               is_marked_synchronous(copy.to) || is_marked_synchronous(copy.from));
  if (is_synchronous) stream.refuse_if_capturing();

  const auto is_host = [](Place place) {
    return place == Place::Pageable || place == Place::Pinned;
  };
  const bool reads_now = timing == Timing::SourceDuringCall ||
                         (from == Place::Pageable && timing != Timing::SourceInStreamOrder);
  bool must_wait = is_synchronous || to == Place::Pageable || (is_host(to) && is_host(from));
  if (stream.capture() != nullptr) {
    must_wait = false;
  } else if (!must_wait && reads_now) {
    must_wait = to != Place::Device || from == Place::Device || !try_to_stage(copy, stream);
  }
  if (must_wait) {
    stream.submit_and_wait(std::move(copy));
  } else {
    stream.submit(std::move(copy));
  }
}

void submit_fill(Stream& stream, const Fill& fill, Timing timing) {
  if (fill.target().is_empty()) return;
  const Place place = validate(fill);
  if (timing == Timing::Synchronous && (place != Place::Device || is_marked_synchronous(fill.to))) {
    stream.submit_and_wait(fill);
  } else {
    stream.submit(fill);
  }
}

void Copy::declare(Operation& operation) const {
  operation.regions = {{"the source", Role::Read, staged ? Box{} : source()},
                       {"the target", Role::Write, target()}};
}

void Copy::operator()(const Execution& run) const {
  copy_rows(target(), staged ? staged_box(*this).rows : from, run.context);
}

void Fill::declare(Operation& operation) const {
  operation.regions = {{"the target", Role::Write, target()}};
}

void Fill::operator()(const Execution& run) const {
  const Box box = target();
  if (box.is_empty()) return;
  const bool clears_pages = value == 0 && height == 1 && depth == 1 && box.width >= kPageSize;
  if (clears_pages && (box.width >= kSmallestSparseFill || memory::is_overcommitted())) {
    return memory::clear(to.address, box.width);
  }
  for_each_piece(box, run.context, [&](uint64_t x, uint64_t y, uint64_t z, uint64_t size) {
    std::byte* piece = row(to, y, z) + x;
    if (element_size == 1 || value == 0) {
      std::memset(piece, static_cast<uint8_t>(value), size);
    } else if (element_size == 2) {
      fill_row<uint16_t>(piece, value, size);
    } else {
      fill_row<uint32_t>(piece, value, size);
    }
  });
}

}  // namespace softwarp::device
