// What the lowerings of mma, wmma and wgmma share.
#pragma once

#include <span>
#include <vector>

#include "ir/intrinsic.h"
#include "ir/matrix.h"
#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {

using Fragment = std::vector<Value>;

// A shape without k has 0 there.
struct Shape {
  uint32_t m = 0, n = 0, k = 0;
  bool operator==(const Shape&) const = default;
};

Shape take_shape(Statement& s);
// Takes .sync.aligned, and waits for the whole warp.
void converge(Statement& s);
// True for .row, false for .col.
inline bool take_row_major(Statement& s) { return s.expect_one_of({"row", "col"}) == 0; }
// The .xor.popc or .and.popc of a product of bits. True for xor.
bool take_bit_operation(Statement& s);

ir::Element element_for(const Statement& s, DataType type);
inline bool is_fp8(DataType type) { return type == DataType::E4M3 || type == DataType::E5M2; }
inline bool is_minifloat(DataType type) { return is_float(type) && bits_of(type) <= 8; }
// Invalid unless tensor cores multiply these types into that one.
void check_product_types(const Statement& s, DataType a, DataType b, DataType accumulator);
// The first target and version with products of this type.
void require_for_type(const Statement& s, DataType type);

// How many registers hold this many elements in a warp.
uint32_t registers_for(uint32_t elements, ir::Element element);
Fragment read_fragment(Statement& s, size_t operand, uint32_t registers, DataType type);
void write_fragment(Statement& s, DataType type, const Fragment& fragment);
// Between accumulators of f16 and of f32.
Fragment convert_accumulator(Statement& s, const Fragment& fragment, DataType from, DataType to);

// `count` is the option of the intrinsic's row.
Fragment call_product(Statement& s, ir::Intrinsic intrinsic, ir::MatrixProduct product,
                      size_t count, std::initializer_list<std::span<const Value>> operands);
// One m16n8 or m8n8 product; `extra` is its metadata and scales.
Fragment multiply_tile(Statement& s, ir::MatrixProduct product, ir::Rounding rounding, Fragment a,
                       const Fragment& b, Fragment c, const Fragment& extra = {});

}  // namespace softwarp::ptx::lower
