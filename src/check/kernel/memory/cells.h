// What the checker knows of a block's tensor memory.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "check/kernel/memory/contents.h"
#include "ir/tensor_memory/layouts.h"

namespace softwarp::check {

struct CellUse {
  enum class By : uint8_t { Nobody, Warp, UnfinishedStore, TensorCore };

  uint32_t time = 0;
  uint32_t origin = 0;
  uint16_t thread = 0;
  uint8_t rank = 0;
  By by = By::Nobody;

  bool operator==(const CellUse&) const = default;
};

struct CellMemory {
  static constexpr uint32_t kGroupLanes = 16;  // that share their uses
  static constexpr uint32_t kGroups = ir::kCellLanes / kGroupLanes;

  struct Group {
    CellUse write;
    std::array<CellUse, 3> reads;  // since then, the latest first
  };
  struct Column {
    std::array<Group, kGroups> groups;
    ir::CellLanes undefined = 0;
    std::optional<Source> source;  // of the undefined cells, unless nothing has touched them
  };
  struct Granule {
    bool is_allocated = false;
    CellUse allocation, release;  // the latest; the first is the block's own
  };

  std::vector<Column> columns{ir::kCellColumns};
  std::array<Granule, ir::kCellColumns / ir::kColumnGranule> granules;
};

}  // namespace softwarp::check
