// A product in tensor memory. Its shape and types come in a register, the instruction descriptor,
// so the engine and the observers learn them only as it runs.
#pragma once

#include <cstdint>
#include <string>

#include "ir/call_options.h"
#include "ir/tensor_memory/layouts.h"

namespace softwarp::ir {

// The positions of the operands of tensor_product, up to those that only some forms have.
enum ProductOperand : uint8_t { kD, kA, kB, kDescriptor, kAccumulates, kFirstOptional };

// In shared memory, each 16 bytes of such a factor start with 16 elements of so many bits. Else 0.
constexpr uint32_t packed_bits_of(Element element) {
  if (element == Element::E2M1InByte) return 4;
  return element == Element::E2M3 || element == Element::E3M2 ? 6 : 0;
}

struct DescribedProduct {
  DescribedProduct(const CallOptions& options, uint32_t descriptor);

  uint8_t scales_operand() const { return kFirstOptional + (form.is_sparse ? 1 : 0); }
  uint32_t b_depth() const { return form.is_sparse ? 2 * depth : depth; }
  uint32_t terms() const;  // of each sum
  uint64_t products() const { return uint64_t{m} * n * terms(); }

  // A block has `rows()` of A and D. With fewer than 128, either each quarter has 16 of them, from
  // lane 0 or 16 on, or D is cut into parts along N, which lie in different lanes of the same
  // columns. A, its scales and its metadata are where D's rows are, in each part.
  uint32_t rows() const { return m / blocks; }
  uint32_t parts() const { return uses_half ? 1 : kCellLanes / rows(); }
  uint32_t columns() const { return n / parts(); }
  uint32_t lane_of(uint32_t part, uint32_t row, uint32_t first_lane) const {
    return uses_half ? row / 16 * kQuarterLanes + row % 16 + first_lane : part * rows() + row;
  }
  CellLanes lanes(uint32_t first_lane) const {
    return uses_half ? in_each_quarter(0xffffU << first_lane) : kAllCellLanes;
  }

  MatrixProduct form;
  uint32_t m, n;
  uint32_t blocks;
  uint32_t depth = 2;  // a row of A has so many times 16 bytes
  bool is_stationary;
  bool uses_half = false;
  uint8_t a_scale_byte = 0, b_scale_byte = 0;
  std::string fault;  // why the GPU has no such product; if so, the rest means nothing
};

}  // namespace softwarp::ir
