// wmma. On an H100 its fragments are those of mma.m16n8, side by side. In the shape m8n32, A and B
// trade places, and the accumulator is transposed.
#include <algorithm>

#include "ptx/lower/arithmetic/formats.h"
#include "ptx/lower/arithmetic/operands.h"
#include "ptx/lower/matrix/fragments.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Element;
using enum DataType;

enum class Role : uint8_t { A, B, Accumulator };

constexpr uint32_t kHalfFragmentRegisters = 8;

bool is_swapped(Shape shape) { return shape.n == 32; }

// The lanes of a group of four, and a register's elements, run along the inner axis: that is K for
// A and B. The eight groups run along the outer one.
struct Place {
  uint32_t outer, inner;
};

struct FragmentLayout {
  FragmentLayout(Shape shape, Role role, Element element) : bits(ir::bits_of(element)) {
    const bool is_accumulator = role == Role::Accumulator;
    outer_is_row = is_accumulator ? !is_swapped(shape) : role == Role::A;
    rows = role == Role::B ? shape.k : shape.m;
    columns = role == Role::A ? shape.k : shape.n;
    const uint32_t outer = outer_is_row ? rows : columns;
    const uint32_t inner = outer_is_row ? columns : rows;
    run = is_accumulator ? 2 : in_register();
    const bool is_left = is_accumulator || (role == Role::A) != is_swapped(shape);
    const uint32_t tile = is_left ? std::min(outer, 16U) : 8;
    for (uint32_t first = 0; first < outer; first += tile) {
      for (uint32_t along = 0; along < inner; along += 4 * run) {
        for (uint32_t across = first; across < first + tile; across += 8) {
          for (uint32_t i = 0; i < run; i += in_register()) places.push_back({across, along + i});
        }
      }
    }
    registers = element == Element::F16 && !is_accumulator ? kHalfFragmentRegisters : places.size();
  }

  uint32_t in_register() const { return std::max(32 / bits, 1U); }

  uint32_t bits;
  bool outer_is_row;
  uint32_t rows, columns;
  uint32_t run;               // neighbours that one lane holds
  std::vector<Place> places;  // of each register's first element, in lane 0
  size_t registers;           // f16 factors repeat themselves to fill eight
};

void check_shape(const Statement& s, Shape shape, DataType type, Role role) {
  const bool is_usual =
      shape == Shape{16, 16, 16} || shape == Shape{32, 8, 16} || shape == Shape{8, 32, 16};
  const auto fits = [&](Shape special, std::initializer_list<DataType> factors, DataType sum) {
    if (shape != special) return false;
    require_for_type(s, *factors.begin());
    return role == Role::Accumulator ? type == sum : is_one_of(type, factors);
  };
  const bool is_valid = is_usual
                            ? (role == Role::Accumulator ? is_one_of(type, {F16, F32, S32})
                                                         : is_one_of(type, {F16, BF16, S8, U8}))
                            : fits({16, 16, 8}, {TF32}, F32) || fits({8, 8, 4}, {F64}, F64) ||
                                  fits({8, 8, 32}, {S4, U4}, S32) || fits({8, 8, 128}, {B1}, S32);
  if (!is_valid) s.invalid("the shape does not fit the types");
  require_for_type(s, type);
}

// Where this lane's elements are in memory.
class Walk {
 public:
  Walk(Statement& s, const FragmentLayout& layout, const Operand& address, bool row_major)
      : address_(s.address(address, s.take_space())),
        bits_(layout.bits),
        inner_is_contiguous_(layout.outer_is_row == row_major),
        stride_(bytes(s.operand_count() == 3
                          ? read_word(s, 2, U32)
                          : Word(s, imm32(row_major ? layout.columns : layout.rows)))) {
    const Word lane(s, s.special(ir::Special::Lane));
    const Word outer = lane >> 2;
    const Word inner = (lane & 3) * imm32(layout.run);
    const Word line = extend(inner_is_contiguous_ ? outer : inner) * stride_;
    address_.base = line + bytes(inner_is_contiguous_ ? inner : outer) + address_.base;
  }

  // How many accesses a register takes.
  uint32_t pieces() const { return inner_is_contiguous_ ? 1 : std::max(32 / bits_, 1U); }

  ir::Address at(Place place, uint32_t piece) const {
    const uint32_t line = inner_is_contiguous_ ? place.outer : place.inner + piece;
    const uint32_t within = inner_is_contiguous_ ? place.inner : place.outer;
    const Word base = stride_.with(address_.base);
    return {address_.space, line == 0 ? base : base + stride_ * stride_.like(line),
            address_.offset + within * bits_ / 8};
  }

 private:
  Word extend(Word count) const {
    return address_.base.width == ir::Width::B64 ? count.widen(false) : count;
  }
  Word bytes(Word count) const {
    const Word wide = extend(count);
    return bits_ < 8 ? wide >> (bits_ == 4 ? 1 : 3) : wide * wide.like(bits_ / 8);
  }

  ir::Address address_;
  uint32_t bits_;
  bool inner_is_contiguous_;
  Word stride_;  // in bytes
};

struct Move {
  DataType type;
  FragmentLayout layout;
  bool row_major;
};

Move take_move(Statement& s, Role role) {
  converge(s);
  const Shape shape = take_shape(s);
  const bool row_major = take_row_major(s);
  const DataType type = s.type();
  check_shape(s, shape, type, role);
  if (bits_of(type) < 8 && row_major != (role == Role::A))
    s.invalid("this type has only one layout");
  s.expect_operands(2, 3);
  return {type, {shape, role, element_for(s, type)}, row_major};
}

// An infinity becomes the largest number, and a NaN zero.
Word make_finite(DataType type, Word word) {
  const ir::FloatFormat format = format_of(type);
  return join_elements(type, [&](uint32_t index) {
    const Word code = word.field(index * format.bits(), format.bits());
    const Word is_number = (code & format.nan()) < format.infinity() + 1;
    return is_number.select(without_infinity(type, code), imm32(0));
  });
}

Fragment slice(const Fragment& fragment, size_t index, size_t size) {
  const auto part = std::span(fragment).subspan(index * size, size);
  return {part.begin(), part.end()};
}

}  // namespace

void lower_wmma_load(Statement& s) {
  const auto role = static_cast<Role>(s.expect_one_of({"a", "b", "c"}));
  if (role != Role::Accumulator) s.mark_factor();
  const auto [type, layout, row_major] = take_move(s, role);
  const Walk walk(s, layout, s[1], row_major);
  const uint32_t size = (type == F64 ? 8 : 4) / walk.pieces();
  Fragment fragment;
  for (const Place place : layout.places) {
    Word value(s, type == F64 ? imm64(0) : imm32(0));
    for (uint32_t piece = 0; piece < walk.pieces(); ++piece) {
      const Word loaded(
          s, s.load(type == F64 ? ir::Type::U64 : ir::Type::U32, size, walk.at(place, piece)));
      s.last().flags = ir::kAligned;
      value = value | loaded << (piece * size * 8);
    }
    fragment.push_back(value);
  }
  for (size_t i = 0; fragment.size() < layout.registers; ++i) fragment.push_back(fragment[i]);
  write_fragment(s, type, fragment);
}

void lower_wmma_store(Statement& s) {
  s.expect("d");
  const auto [type, layout, row_major] = take_move(s, Role::Accumulator);
  const Walk walk(s, layout, s[0], row_major);
  const uint32_t size = (type == F64 ? 8 : 4) / walk.pieces();
  const Fragment fragment = read_fragment(s, 1, layout.registers, type);
  for (size_t i = 0; i < fragment.size(); ++i) {
    for (uint32_t piece = 0; piece < walk.pieces(); ++piece) {
      const Word value = Word(s, fragment[i]) >> (piece * size * 8);
      s.store(size, walk.at(layout.places[i], piece), value);
      s.last().flags = ir::kAligned;
    }
  }
}

void lower_wmma_mma(Statement& s) {
  converge(s);
  const Shape shape = take_shape(s);
  take_row_major(s);  // the loads have already dealt with both layouts
  take_row_major(s);
  const DataType d_type = s.type();
  const DataType second = s.type();
  const std::optional<DataType> b_type = s.take_type();
  const DataType factor = b_type ? second : F16;
  const DataType c_type = b_type ? s.type() : second;
  if (b_type.value_or(F16) != factor) s.invalid("A and B need the same type");
  for (const DataType type : {c_type, d_type}) check_product_types(s, factor, factor, type);
  check_shape(s, shape, factor, Role::A);
  s.expect_operands(4);

  const DataType sum_type = c_type == d_type ? c_type : F32;
  ir::MatrixProduct product{element_for(s, factor), element_for(s, factor),
                            element_for(s, sum_type)};
  product.uses_xor = factor == B1 && take_bit_operation(s);
  product.saturates = factor != B1 && d_type == S32 && s.take("satfinite");
  const bool stays_finite = factor == F16 && s.header().version < 65 && s.take("satfinite");
  const auto rounding =
      (factor == F64 ? take_rounding(s) : std::nullopt).value_or(ir::Rounding::Nearest);

  Fragment left = read_fragment(s, 1, FragmentLayout(shape, Role::A, product.a).registers, factor);
  Fragment right = read_fragment(s, 2, FragmentLayout(shape, Role::B, product.b).registers, factor);
  if (is_swapped(shape)) std::swap(left, right);
  const uint32_t c_registers = registers_for(shape.m * shape.n, element_for(s, c_type));
  const Fragment c =
      convert_accumulator(s, read_fragment(s, 3, c_registers, c_type), c_type, sum_type);

  const uint32_t tiles = shape.m * shape.n == 64 ? 1 : 2;
  const uint32_t right_size = registers_for(8 * shape.k, product.b);
  const uint32_t steps = factor == TF32 ? 2 : 1;  // the GPU rounds tf32 after every four terms
  const bool is_square = shape.m == shape.n;
  Fragment d;
  for (uint32_t tile = 0; tile < tiles; ++tile) {
    const Fragment a = slice(left, is_square ? 0 : tile, tiles * right_size);
    const Fragment b = slice(right, is_square ? tile : 0, right_size);
    Fragment part = slice(c, tile, c.size() / tiles);
    for (uint32_t step = 0; step < steps; ++step) {
      part = multiply_tile(s, product, rounding, slice(a, step, a.size() / steps),
                           slice(b, step, b.size() / steps), part);
    }
    d.insert(d.end(), part.begin(), part.end());
  }
  d = convert_accumulator(s, d, sum_type, d_type);
  if (stays_finite) {
    for (Value& word : d) word = make_finite(d_type == F16 ? F16x2 : F32, {s, word});
  }
  write_fragment(s, d_type, d);
}

}  // namespace softwarp::ptx::lower
