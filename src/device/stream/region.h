// The memory that an operation reads and writes.
#pragma once

#include <algorithm>
#include <cstdint>

namespace softwarp::device {

// A pointer as the program knows it, in the runtime's form or the driver's.
struct Address {
  Address(uint64_t address) : value(address) {}
  Address(unsigned long long address) : value(address) {}
  Address(const void* pointer) : value(reinterpret_cast<uint64_t>(pointer)) {}

  uint64_t value;
};

// Where rows of bytes begin. Pitches are in bytes, and may be 0.
struct Rows {
  uint64_t address = 0;
  uint64_t pitch = 0;
  uint64_t slice_pitch = 0;
};

// Sizes too large for 64 bits stay at the largest, which no allocation holds.
constexpr uint64_t saturated(unsigned __int128 size) {
  return size > UINT64_MAX ? UINT64_MAX : static_cast<uint64_t>(size);
}
constexpr uint64_t saturated_product(uint64_t a, uint64_t b) {
  return saturated(static_cast<unsigned __int128>(a) * b);
}

// `depth` slices of `height` rows. The columns of a column-major matrix are such rows.
struct Box {
  Rows rows;
  uint64_t width = 0;  // in bytes
  uint64_t height = 1, depth = 1;
  uint64_t element_size = 1;

  static Box bytes(Address start, uint64_t size) { return {{start.value}, size}; }
  // Column-major. The leading dimension counts elements.
  static Box matrix(Address start, uint64_t rows, uint64_t columns, uint64_t leading,
                    uint64_t element_size) {
    return {{start.value, saturated_product(leading, element_size)},
            saturated_product(rows, element_size),
            columns,
            1,
            element_size};
  }
  // As in BLAS, `start` is the lowest address even if the increment is negative.
  static Box vector(Address start, uint64_t count, int64_t increment, uint64_t element_size) {
    const uint64_t step = magnitude(increment);
    return step == 1 ? matrix(start, count, 1, 0, element_size)
                     : matrix(start, 1, count, step, element_size);
  }
  // So many of these, `stride` elements from one to the next.
  Box batched(uint64_t count, int64_t stride) const {
    Box all = *this;
    all.depth = count;
    all.rows.slice_pitch = saturated_product(magnitude(stride), element_size);
    if (stride < 0 && count > 0) all.rows.address -= all.rows.slice_pitch * (count - 1);
    return all;
  }

  bool is_empty() const { return width == 0 || height == 0 || depth == 0; }
  uint64_t row(uint64_t y, uint64_t z) const {
    return rows.address + y * rows.pitch + z * rows.slice_pitch;
  }
  // Past the last byte of a box that is not empty.
  uint64_t end() const {
    return saturated(static_cast<unsigned __int128>(rows.address) + width +
                     saturated_product(rows.pitch, height - 1) +
                     saturated_product(rows.slice_pitch, depth - 1));
  }
  // The same bytes, without the rows and slices that a pitch of 0 repeats.
  Box without_repeats() const {
    Box once = *this;
    if (rows.pitch == 0) once.height = std::min<uint64_t>(height, 1);
    if (rows.slice_pitch == 0) once.depth = std::min<uint64_t>(depth, 1);
    return once;
  }
  uint64_t size() const { return saturated_product(saturated_product(width, height), depth); }

 private:
  static uint64_t magnitude(int64_t value) {
    return value < 0 ? -static_cast<uint64_t>(value) : value;
  }
};

enum class Role : uint8_t {
  Read,
  Write,
  Update,   // both
  Scratch,  // what it holds matters neither before nor after
};

// The elements of each slice that are touched. Triangles are those of a column-major matrix.
enum class Part : uint8_t {
  All,
  Upper,
  Lower,
  StrictlyUpper,
  StrictlyLower,
  Some,  // which, only the body knows
};

struct Region {
  const char* name = "";  // of the argument, for messages; lives as long as the process
  Role role = Role::Read;
  Box box;
  Part part = Part::All;

  bool reads() const { return role == Role::Read || role == Role::Update; }
  bool writes() const { return role != Role::Read; }

  // Calls `visit(address, size)` for each run of bytes, until it returns false. True if none did.
  template <class Visit>
  bool for_each_run(Visit visit) const {
    const Box once = box.without_repeats();
    for (uint64_t z = 0; z < once.depth; ++z) {
      for (uint64_t y = 0; y < once.height; ++y) {
        const uint64_t diagonal = std::min(y * box.element_size, box.width);
        const uint64_t below = std::min(diagonal + box.element_size, box.width);
        const uint64_t begin = part == Part::Lower           ? diagonal
                               : part == Part::StrictlyLower ? below
                                                             : 0;
        const uint64_t end = part == Part::Upper           ? below
                             : part == Part::StrictlyUpper ? diagonal
                                                           : box.width;
        if (begin < end && !visit(box.row(y, z) + begin, end - begin)) return false;
      }
    }
    return true;
  }
};

}  // namespace softwarp::device
