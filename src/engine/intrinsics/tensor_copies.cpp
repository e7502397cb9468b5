// Copies through a tensor map. A box is walked as rows of channels. Those are the first dimension;
// in an interleaved tensor a row is one cell, and the last dimension but one chooses its channels.
#include <algorithm>
#include <array>
#include <cstring>

#include "engine/intrinsics/asynchronous.h"
#include "ir/intrinsic.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::ElementType;
using ir::TensorMap;
using ir::TensorMode;

using Point = std::array<int64_t, TensorMap::kMaxRank>;

constexpr uint32_t kMaxBoxSide = 256, kMaxPixels = 1024, kMaxStep = 8;
constexpr uint32_t kSwizzle96 = 4;
constexpr uint32_t kGatheredRows = 4;
constexpr uint32_t kWidePixels = 128, kPixelsBeforeHalo = 32;
constexpr uint32_t kMaxRowSize = kMaxBoxSide * sizeof(uint64_t);

// The value of out-of-bounds elements repeats these two bytes, whatever the type.
constexpr uint16_t kNanFill = 0x7ff7;

void round_to_tf32(std::byte* bytes, uint32_t size) {
  for (uint32_t offset = 0; offset < size; offset += sizeof(uint32_t)) {
    uint32_t bits;
    std::memcpy(&bits, bytes + offset, sizeof bits);

    const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
    bits = (is_nan ? 0x7fffffff : bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffU;
    std::memcpy(bytes + offset, &bits, sizeof bits);
  }
}

// Gives each 16 packed elements a unit of their own, in place. The GPU leaves the padding
// unwritten.
void pad(std::byte* row, uint32_t elements, uint32_t bits) {
  const uint32_t size = 2 * bits;
  for (size_t unit = elements / kBulkUnit; unit-- != 0;) {
    std::memmove(row + unit * kBulkUnit, row + unit * size, size);
    std::memset(row + unit * kBulkUnit + size, 0, kBulkUnit - size);
  }
}

// Packs the low six bits of each byte, in place.
void pack_six_bits(std::byte* row, uint32_t elements) {
  for (size_t group = 0; group < elements / 4; ++group) {
    uint32_t packed = 0;
    for (uint32_t i = 0; i < 4; ++i)
      packed |= (std::to_integer<uint32_t>(row[4 * group + i]) & 63) << (6 * i);
    std::memcpy(row + 3 * group, &packed, 3);
  }
}

bool is_defined(ir::Reduction reduction) {
  using enum ElementType;
  const auto is_one_of = [&](std::initializer_list<ElementType> types) {
    return std::ranges::find(types, reduction.type) != types.end();
  };
  if (reduction.type >= U4) return reduction.combine == ir::Combine::Exchange;
  switch (reduction.combine) {
    case ir::Combine::Exchange:
      return true;
    case ir::Combine::Add:
      return !is_one_of({U8, U16, S64});
    case ir::Combine::Min:
    case ir::Combine::Max:
      return is_one_of({U32, S32, U64, S64, F16, BF16});
    case ir::Combine::Increment:
    case ir::Combine::Decrement:
      return reduction.type == U32;
    default:
      return is_one_of({U32, S32, U64, S64});
  }
}

// One lane's copy.
class Transfer {
 public:
  Transfer(const WarpCall& call, uint32_t lane, Accessor map, AccessKind in_tensor,
           size_t first_coordinate)
      : call_(call),
        box_(call, 1),
        tensor_(call, in_tensor),
        lane_(lane),
        rank_(call.instruction.options.rank),
        mode_(call.instruction.options.mode) {
    if (map.address(lane) >> 32 == ir::window_of(ir::Space::Local) >> 32) {
      refuse("its map is in local memory; declare the parameter `const __grid_constant__`");
    }
    std::memcpy(&map_, map(lane), sizeof map_);
    check_map();
    const bool is_interleaved = map_.interleave != 0;
    channel_dimension_ = is_interleaved ? rank_ - 2 : 0;
    width_dimension_ = is_interleaved ? 0 : 1;
    cell_bits_ = is_interleaved ? 64U << map_.interleave : bits_in_tensor(map_.type);
    row_cells_ = is_interleaved ? 1 : map_.box[0];
    row_size_ = row_cells_ * cell_bits_ / 8;
    size_in_box_ = is_padded(map_.type) ? row_cells_ : row_size_;
    const uint32_t span = map_.swizzle == kSwizzle96 ? 96 : 16U << map_.swizzle;
    pitch_ = map_.swizzle != 0 && !is_interleaved ? span : size_in_box_;
    if (row_cells_ * cell_bits_ % (8 * kBulkUnit) != 0 || size_in_box_ > pitch_)
      refuse("its box's rows do not suit its swizzle");
    read_start(first_coordinate);
    check_start();
  }

  // Returns how many bytes came, without padding.
  uint32_t load(uint32_t shared) {
    uint32_t total = 0;
    for_each_row(shared, [&](uint32_t address, const Run& run) {
      alignas(uint64_t) std::byte row[kMaxRowSize];
      if (run.size != row_size_) {
        std::fill_n(reinterpret_cast<uint16_t*>(row), row_size_ / 2,
                    map_.fills_with_nan != 0 ? kNanFill : 0);
      }
      if (run.size != 0) std::memcpy(row + run.skipped, global_bytes(run), run.size);
      if (map_.type == ElementType::TF32 || map_.type == ElementType::TF32Ftz)
        round_to_tf32(row + run.skipped, run.size);
      if (is_padded(map_.type)) pad(row, row_cells_, cell_bits_);
      for_each_piece(address, [&](std::byte* piece, uint32_t offset, uint32_t size) {
        std::memcpy(piece, row + offset, size);
      });
      total += row_size_;
    });
    return total;
  }

  void store(uint32_t shared, ir::Combine combine) {
    if (map_.mode == TensorMode::Tile &&
        std::min(std::ranges::min(start_), std::ranges::min(rows_)) < 0)
      refuse("a store starts at a negative coordinate");
    if (map_.type == ElementType::PaddedU4) refuse("padded 4-bit elements can only be loaded");
    const ir::Reduction reduction{combine, map_.type};
    if (!is_defined(reduction)) refuse("its map's element type does not have this reduction");
    for_each_row(shared, [&](uint32_t address, Run run) {
      if (run.size == 0) return;
      // The GPU clips a store in whole units, so it may write past the end of a tensor's row.
      run.size = (run.size + kBulkUnit - 1) / kBulkUnit * kBulkUnit;
      std::byte row[kMaxRowSize];
      for_each_piece(address, [&](const std::byte* piece, uint32_t offset, uint32_t size) {
        std::memcpy(row + offset, piece, size);
      });
      if (is_padded(map_.type)) pack_six_bits(row, row_cells_);
      reduce_into(global_bytes(run), row + run.skipped, run.size, reduction);
    });
  }

 private:
  // The part of a row that lies inside the tensor, in bytes.
  struct Run {
    uint64_t address = 0;
    uint32_t skipped = 0, size = 0;
  };

  [[noreturn]] void refuse(const std::string& why) const {
    call_.fault(FaultKind::IllegalInstruction, lane_, "a tensor copy is invalid: " + why);
  }

  void check_map() const {
    if (map_.magic != TensorMap::kMagic)
      refuse("its map was not made by cuTensorMapEncodeTiled or cuTensorMapEncodeIm2col");
    if (map_.last_dimension + 1U != rank_) refuse("its map has another number of dimensions");
    if (map_.mode != (mode_ == TensorMode::Rows ? TensorMode::Tile : mode_))
      refuse("its map is for another of the tiled, im2col and wide modes");
    bool is_valid = map_.type <= ElementType::PaddedU6 && map_.interleave <= 2 &&
                    map_.swizzle <= kSwizzle96 && map_.atomicity <= 3 &&
                    (map_.interleave == 0 || (rank_ >= 3 && !is_padded(map_.type)));
    for (uint32_t d = 0; d < rank_; ++d) {
      const bool is_pixels = map_.mode != TensorMode::Tile && d == 1;
      is_valid = is_valid && map_.box[d] <= (is_pixels ? kMaxPixels : kMaxBoxSide) &&
                 ((d == 0 && map_.interleave == 0) || map_.steps[d] - 1U < kMaxStep);
    }
    if (!is_valid) refuse("a field of its map is out of range");
    if (mode_ == TensorMode::Rows && map_.box[1] != 1)
      refuse("gather4 and scatter4 need a map whose box has one row");
  }

  void read_start(size_t first) {
    const auto operand = [&](size_t index) { return call_.in<int32_t>(first + index)[lane_]; };
    for (uint32_t d = 0; d < rank_; ++d) start_[d] = operand(d);
    const size_t more = call_.instruction.operands.size() - first - rank_;
    if (mode_ == TensorMode::Rows) {
      for (uint32_t i = 0; i < kGatheredRows; ++i) rows_[i] = operand(1 + i);
    } else if (is_wide()) {
      halo_ = operand(rank_);
      offsets_[width_dimension_] = operand(rank_ + 1);
      if (halo_ >= (mode_ == TensorMode::Wide ? 512 : 32) || offsets_[width_dimension_] >= 32)
        refuse("its halo or its offset is too large");
    } else {
      for (size_t i = 0; i < more; ++i) offsets_[width_dimension_ + i] = operand(rank_ + i);
    }
  }

  void check_start() const {
    if (start_[0] * cell_bits_ % (int64_t{8} * kBulkUnit) != 0)
      refuse("the first coordinate is not at a multiple of 16 bytes");
    // sm_103a also stores half rows.
    const bool is_load = call_.instruction.intrinsic == ir::Intrinsic::tensor_load;
    if (is_padded(map_.type) && is_load && (row_cells_ != 128 || start_[0] % 128 != 0))
      refuse("a box of padded elements is 128 wide, and starts at a multiple of 128");
    for (uint32_t d = 0; d + 1 < rank_; ++d) {
      if (d != channel_dimension_ &&
          ((start_[d] < bounds(d).first && !is_wide()) || start_[d] >= bounds(d).second)) {
        refuse("it starts outside the box of its map's corners");
      }
    }
  }

  bool is_wide() const { return mode_ >= TensorMode::Wide; }
  int64_t size_along(uint32_t dimension) const { return int64_t{map_.sizes[dimension] - 1U} + 1; }

  Run run_at(const Point& point) const {
    uint64_t address = map_.address;
    for (uint32_t d = 1; d < rank_; ++d) {
      const int64_t coordinate = point[d] + offsets_[d];
      if (coordinate < 0 || coordinate >= size_along(d)) return {};
      address += coordinate * map_.strides[d - 1];
    }
    const int64_t first = point[0] + offsets_[0];
    const int64_t begin = std::max<int64_t>(first, 0),
                  end = std::min(first + row_cells_, size_along(0));
    if (begin >= end) return {};
    return {address + begin * cell_bits_ / 8, static_cast<uint32_t>(begin - first) * cell_bits_ / 8,
            static_cast<uint32_t>(end - begin) * cell_bits_ / 8};
  }

  std::byte* global_bytes(const Run& run) {
    return tensor_.at(lane_, run.address, run.size, kBulkUnit);
  }

  uint64_t row_count() const {
    if (mode_ == TensorMode::Rows) return kGatheredRows;
    if (mode_ == TensorMode::Wide128) return kWidePixels + kWidePixels / kPixelsBeforeHalo * halo_;
    if (mode_ != TensorMode::Tile) return map_.box[1] + halo_;
    uint64_t rows = 1;
    for (uint32_t d = 0; d < rank_; ++d) {
      if (d != channel_dimension_) rows *= (map_.box[d] + map_.steps[d] - 1) / map_.steps[d];
    }
    return rows;
  }

  // Where the walk along a dimension starts again, and where it ends. A tile is walked through its
  // box; im2col goes through the box that the corners make of each image, which in the wide modes
  // is one line.
  std::pair<int64_t, int64_t> bounds(uint32_t d) const {
    if (map_.mode == TensorMode::Tile) return {start_[d], start_[d] + map_.box[d]};
    if (is_wide() && d != width_dimension_) return {start_[d], start_[d] + 1};
    return {map_.lower_corner[d - width_dimension_],
            size_along(d) + map_.upper_corner[d - width_dimension_]};
  }

  void advance(Point& point) const {
    for (uint32_t d = 0; d < rank_; ++d) {
      if (d == channel_dimension_) continue;
      point[d] += map_.steps[d];
      if (d == rank_ - 1 || point[d] < bounds(d).second) return;
      point[d] = bounds(d).first;
    }
  }

  template <class Visit>
  void for_each_row(uint32_t shared, Visit visit) const {
    if (shared % ir::kBoxAlignment != 0) {
      call_.fault(FaultKind::MisalignedAddress, lane_,
                  "the shared memory of a tensor copy must be aligned to 128 bytes");
    }
    const uint64_t rows = row_count();
    if (rows * pitch_ >= 1U << ir::kClusterRankShift)
      refuse("its box is larger than shared memory");
    Point point = start_;
    Point after_pixels{};  // a halo repeats the pixels that follow it
    for (uint32_t row = 0; row < rows; ++row, advance(point)) {
      if (mode_ == TensorMode::Rows) point[1] = rows_[row];
      if (mode_ == TensorMode::Wide128 && halo_ != 0) {
        const uint32_t place = row % (kPixelsBeforeHalo + halo_);
        if (place == kPixelsBeforeHalo) after_pixels = point;
        if (place == 0 && row != 0) point = after_pixels;
      }
      visit(shared + row * pitch_, run_at(point));
    }
  }

  // A swizzle mixes the number of the 128-byte line into the place within the line.
  uint32_t swizzled(uint32_t address) const {
    const uint32_t line = address >> 7;
    switch (map_.atomicity) {
      case 0:
        return address ^ (line & (map_.swizzle == kSwizzle96 ? 1 : (1U << map_.swizzle) - 1)) << 4;
      case 1:
        return address ^ (line & 3) << 5;
      case 2:
        return address ^ (line & 3) << 5 ^ (line & 1) << 3;
      default:
        return address ^ (line & 1) << 6;
    }
  }

  // Visits the pieces of a row that are contiguous in shared memory.
  template <class Visit>
  void for_each_piece(uint32_t address, Visit visit) {
    if (map_.swizzle == 0)
      return visit(box_.at(lane_, address, size_in_box_, kBulkUnit), 0, size_in_box_);
    const uint32_t size = map_.atomicity == 2 ? 8 : kBulkUnit;
    for (uint32_t offset = 0; offset < size_in_box_; offset += size) {
      visit(box_.at(lane_, swizzled(address + offset), size, size), offset, size);
    }
  }

  const WarpCall& call_;
  Accessor box_, tensor_;
  uint32_t lane_, rank_;
  TensorMode mode_;
  TensorMap map_{};
  Point start_{}, offsets_{};
  std::array<int64_t, kGatheredRows> rows_{};
  uint32_t halo_ = 0;
  uint32_t channel_dimension_ = 0, width_dimension_ = 0;
  uint32_t cell_bits_ = 0;  // what one step along the first dimension covers
  uint32_t row_cells_ = 0;
  uint32_t row_size_ = 0;  // in the tensor
  uint32_t size_in_box_ = 0, pitch_ = 0;
};

// The mbarrier at the place of `own`, in that block of its pair whose rank is even or odd as that
// of the block with `named`.
uint32_t barrier_in_pair(const WarpCall& call, uint32_t own, uint32_t named) {
  const auto rank_of = [&](uint32_t address) {
    const uint32_t tag = address >> ir::kClusterRankShift;
    return tag != 0 ? tag - 1 : call.cluster_rank();
  };
  const uint32_t rank = (rank_of(own) & ~1U) | (rank_of(named) & 1);
  return (own & ((1U << ir::kClusterRankShift) - 1)) | (rank + 1) << ir::kClusterRankShift;
}

}  // namespace

void tensor_load(const WarpCall& call) {
  Accessor barrier(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    Transfer transfer(call, lane, {call, 2}, AccessKind::Read, 4);
    for_each_receiver(call.in<uint32_t>(3)[lane], barrier.address(lane), call.in<uint32_t>(1)[lane],
                      [&](uint32_t its_barrier, uint32_t to) {
                        const uint32_t bytes = transfer.load(to);
                        if (call.instruction.options.signals_pair)
                          its_barrier = barrier_in_pair(call, its_barrier, barrier.address(lane));
                        complete_transaction(barrier.at(lane, its_barrier), bytes);
                      });
  }
}

void tensor_store(const WarpCall& call) {
  const ir::Combine combine = call.instruction.combine;
  const AccessKind kind = combine == ir::Combine::Exchange ? AccessKind::Write : AccessKind::Atomic;
  for (const uint32_t lane : Lanes(distinct_stores(call))) {
    Transfer(call, lane, {call, 0}, kind, 2).store(call.in<uint32_t>(1)[lane], combine);
  }
}

}  // namespace softwarp::engine::intrinsics
