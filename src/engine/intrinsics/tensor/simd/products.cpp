// Takes C from fragments or from memory, a tile at a time, and puts D back.
#include "engine/intrinsics/tensor/simd/sums.h"

namespace softwarp::engine::intrinsics::SOFTWARP_ISA {
namespace {

using ir::Element;

[[gnu::always_inline]] inline Ints from_halves(Ints words, size_t index) {
  return as<Ints>(convert<Floats>(as<Halves>(half_of(words, index))));
}

[[gnu::always_inline]] inline Ints to_halves(Ints column) {
  return convert<Ints>(as<Vector<uint16_t, kWidth>>(convert<Halves>(as<Floats>(column))));
}

// A lane holds two neighbouring columns of a row, and of the row 8 further down.
void read_fragment(Element element, const void* const* registers, Tile& tile) {
  if (element == Element::F16) {
    const std::array<Ints, 4> words = words_of(registers[0], registers[1]);
#pragma unroll
    for (size_t column = 0; column < kTileColumns; ++column)
      tile[column] = from_halves(words[column / 2], column % 2);
    return;
  }
#pragma unroll
  for (size_t odd = 0; odd < 2; ++odd) {
    const std::array<Ints, 4> words = words_of(registers[odd], registers[2 + odd]);
#pragma unroll
    for (size_t i = 0; i < words.size(); ++i) tile[2 * i + odd] = words[i];
  }
}

void write_fragment(Element element, const Tile& tile, void* const* registers) {
  const auto write = [](const std::array<Ints, 4>& rows, void* upper, void* lower)
                         __attribute__((always_inline)) {
                           static_cast<Ints*>(upper)[0] = rows[0];
                           static_cast<Ints*>(upper)[1] = rows[1];
                           static_cast<Ints*>(lower)[0] = rows[2];
                           static_cast<Ints*>(lower)[1] = rows[3];
                         };
  if (element == Element::F16) {
    const auto word = [&](size_t i) __attribute__((always_inline)) {
      return to_halves(tile[2 * i]) | to_halves(tile[2 * i + 1]) << 16;
    };
    return write(transpose_squares(word(0), word(1), word(2), word(3)), registers[0], registers[1]);
  }
  write(transpose_squares(tile[0], tile[2], tile[4], tile[6]), registers[0], registers[2]);
  write(transpose_squares(tile[1], tile[3], tile[5], tile[7]), registers[1], registers[3]);
}

void clear_unless(uint32_t lanes, Tile& tile) {
  Ints of_rows{};
  for (size_t i = 0; i < kWidth; ++i)
    of_rows[i] = static_cast<int32_t>(lanes >> (fragment_row(i) % 8 * 4));
  for (int32_t column = 0; column < int32_t{kTileColumns}; ++column)
    tile[column] &= (of_rows & 1 << (column / 2)) != 0;
}

// Of a sparse A in registers. The four lanes of a row share their words with the row 8 further
// down: by turns for the narrow types, and else half and half.
std::array<uint64_t, kTileRows> metadata_of_rows(const TileProduct& product) {
  const bool is_narrow = ir::bits_of(product.form.a) <= 8;
  const size_t words = product.a.size() / 2;
  std::array<uint64_t, kTileRows> rows{};
  for (size_t row = 0; row < kTileRows; ++row) {
    const size_t first = row % 8 * 4 + product.form.selector * words * (is_narrow ? 2 : 1);
    const uint32_t* lanes = product.metadata + first;
    for (size_t i = 0; i < words; ++i) {
      rows[row] |= is_narrow ? uint64_t{lanes[2 * i + row / 8]} << (32 * i)
                             : (lanes[i] >> (row / 8 * 16) & 0xffff) << (16 * i);
    }
  }
  return rows;
}

void add_bits(const TileProduct& product, CoreMatrices b, Tile& tile) {
  for (size_t i = 0; i < b.size(); ++i) {
    const std::array<Ints, 4> left = words_of(product.a[2 * i], product.a[2 * i + 1]);
    for (size_t column = 0; column < kTileColumns; ++column) {
      Words sum = as<Words>(tile[column]);
      for (size_t word = 0; word < left.size(); ++word) {
        const auto right = load<int32_t>(&b[i]->rows[column][4 * word]);
        const Ints both = product.form.uses_xor ? left[word] ^ right : left[word] & right;
        sum += __builtin_elementwise_popcount(as<Words>(both));
      }
      tile[column] = as<Ints>(sum);
    }
  }
}

template <class Add>
void for_each_tile(const TileProduct& product, Add add) {
  const size_t b_count = product.form.is_sparse ? product.a.size() : product.a.size() / 2;
  const size_t c_count = accumulator_registers(product.form.c);
  for (size_t index = 0; index * b_count < product.b.size(); ++index) {
    Tile tile;
    read_fragment(product.form.c, product.c + index * c_count, tile);
    if (product.accumulating != ~0U) clear_unless(product.accumulating, tile);
    add(product.b.subspan(index * b_count, b_count), tile);
    write_fragment(product.form.c, tile, product.d + index * c_count);
  }
}

// Pointers to core matrices that lie one after the other.
class MatrixRun {
 public:
  MatrixRun(const CoreMatrix* first, size_t count) : count_(count) {
    for (size_t i = 0; i < count; ++i) pointers_[i] = first + i;
  }
  CoreMatrices all() const { return {pointers_.data(), count_}; }

 private:
  std::array<const CoreMatrix*, 6> pointers_;
  size_t count_;
};

Ints read_column(const RowProduct& product, const uint32_t* words) {
  if (!product.accumulates) return Ints{};
  Ints column = load<Ints>(words);
  if (product.form.c == Element::F16) column = from_halves(column, 0);
  if (product.d_shift == 0) return column;
  return as<Ints>(as<Floats>(column) / static_cast<float>(1U << product.d_shift));
}

}  // namespace

void multiply(const TileProduct& product) {
  const ir::MatrixProduct& form = product.form;
  if (form.a == Element::B1) {
    return for_each_tile(product, [&](CoreMatrices b, Tile& tile) { add_bits(product, b, tile); });
  }
  std::array<uint64_t, kTileRows> metadata;
  if (form.is_sparse) metadata = metadata_of_rows(product);
  const LeftFactor a({form, product.rule, product.a, product.row_scales}, metadata.data(),
                     RowOrder::Fragment);
  for_each_tile(product, [&](CoreMatrices matrices, Tile& tile) {
    const RightFactor b({form, product.rule, matrices, product.column_scales});
    add_product(form, product.rule, a, b, tile);
  });
}

void multiply(const RowProduct& product) {
  const ir::MatrixProduct& form = product.form;
  const size_t a_count = size_t{2} * product.depth;
  const size_t b_count = form.is_sparse ? a_count : product.depth;
  const auto scales_from = [&](const ScaleCodes* scales, size_t first) {
    return form.scale_count != 0 ? scales + first : nullptr;
  };
  for (size_t row = 0; row < product.rows; row += kTileRows) {
    const MatrixRun left(product.a + row / kTileRows * a_count, a_count);
    const LeftFactor a({form, product.rule, left.all(), scales_from(product.row_scales, row)},
                       form.is_sparse ? product.metadata + row : nullptr, RowOrder::Natural);
    for (size_t column = 0; column < product.columns; column += kTileColumns) {
      const MatrixRun right(product.b + column / kTileColumns * b_count, b_count);
      const RightFactor b(
          {form, product.rule, right.all(), scales_from(product.column_scales, column)});
      uint32_t* const d = product.d + column * product.stride + row;
      Tile tile;
      for (size_t i = 0; i < kTileColumns; ++i)
        tile[i] = read_column(product, d + i * product.stride);
      add_product(form, product.rule, a, b, tile);
      for (size_t i = 0; i < kTileColumns; ++i) {
        const Ints words = form.c == Element::F16 ? to_halves(tile[i]) : tile[i];
        std::memcpy(d + i * product.stride, &words, sizeof words);
      }
    }
  }
}

}  // namespace softwarp::engine::intrinsics::SOFTWARP_ISA
