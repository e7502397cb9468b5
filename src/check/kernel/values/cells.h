// How undefined values move through tensor memory. Columns start undefined when they are allocated.
// As with other products, an undefined row of A or column of B spoils only its own part of D.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>

#include "check/kernel/memory/visit.h"
#include "check/kernel/values/taints.h"
#include "ir/tensor_memory/product.h"

namespace softwarp::check {

class UndefinedCells {
 public:
  UndefinedCells(BlockState& block, Taints& taints) : block_(block), taints_(taints) {}

  // For each piece that a product or a copy reads from shared memory, in order.
  void read(const Visit& visit);
  void access(const engine::Step& step, const engine::CellAccess& access);

 private:
  // Of the product or copy under way.
  struct Work {
    uint32_t bytes_read = 0;
    uint32_t targets = 0;  // the blocks whose result is written
    bool has_read_any_value = false;
    std::optional<Source> source;
    std::bitset<ir::kCellLanes> rows;
    std::bitset<256> columns;
    ir::CellLanes lanes = 0;
  };

  ir::DescribedProduct product_at(const engine::Step& step, uint32_t lane) const;
  void transfer(const engine::Step& step, const engine::CellAccess& access, CellMemory& memory);
  void read_factor(const engine::Step& step, const engine::CellAccess& access, CellMemory& memory);
  void write_product(const engine::Step& step, const engine::CellAccess& access,
                     CellMemory& memory);

  BlockState& block_;
  Taints& taints_;
  Work work_;
};

}  // namespace softwarp::check
