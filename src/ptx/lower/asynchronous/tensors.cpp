// Copies through a tensor map, and changes to the map.
#include <algorithm>
#include <cstddef>

#include "ptx/lower/asynchronous/operands.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Intrinsic;
using ir::Space;
using ir::TensorMap;
using ir::TensorMode;

// The rank, the mode, and whether a pair shares its mbarrier.
ir::CallOptions take_shape(Statement& s, bool stores, bool reaches_cluster = false) {
  const auto rank = static_cast<uint8_t>(s.expect_one_of({"1d", "2d", "3d", "4d", "5d"}) + 1);
  const auto group = stores ? std::nullopt : s.take_one_of({"cta_group::1", "cta_group::2"});
  if (group) s.require_specific({100, 101, 110}, true);
  const auto mode = static_cast<TensorMode>(
      (stores ? s.take_one_of({"tile", "im2col_no_offs", "tile::scatter4"})
              : s.take_one_of({"tile", "im2col", "tile::gather4", "im2col::w", "im2col::w::128"}))
          .value_or(0));
  if (group == 1 || mode >= TensorMode::Rows) {
    s.require(100, 86);
    const bool is_local_load = s.name() == "cp.async.bulk.tensor" && !stores && !reaches_cluster;
    if (!is_local_load || mode == TensorMode::Wide128) s.require_specific({100, 101, 110}, true);
  }
  if (mode == TensorMode::Rows) {
    if (rank != 2) s.invalid("rows are gathered and scattered in two dimensions");
  } else if (mode != TensorMode::Tile && rank < 3) {
    s.invalid("im2col needs at least three dimensions");
  }
  return {.rank = rank, .mode = mode, .signals_pair = group == 1};
}

// [map, {x, y, ...}]
Value map_address(Statement& s, const Operand& operand) {
  Operand map = operand;
  map.count = std::min(map.count, 1U);
  const ir::Address address = s.address(map, Space::Generic);
  return s.add(s.widen(s.flatten(address)), imm64(ir::window_of(address.space)));
}

void add_coordinates(Statement& s, const Operand& operand, const ir::CallOptions& shape,
                     std::vector<Value>& operands) {
  if (operand.elements().size() != 2) s.invalid("expected [tensor map, {coordinates}]");
  const uint32_t count = coordinates_of(shape.mode, shape.rank);
  for (const Value value : s.read_vector(operand.elements()[1], count, DataType::S32))
    operands.push_back(value);
}

struct Field {
  std::string_view name;
  size_t offset;
  uint32_t size;
  uint32_t count;       // 0 if it takes no ordinal
  int64_t choices = 0;  // of a field that takes a constant only
};

constexpr Field kFields[] = {
    {"global_address", offsetof(TensorMap, address), 8, 0},
    {"rank", offsetof(TensorMap, last_dimension), 1, 0},
    {"box_dim", offsetof(TensorMap, box), 2, TensorMap::kMaxRank},
    {"global_dim", offsetof(TensorMap, sizes), 4, TensorMap::kMaxRank},
    {"global_stride", offsetof(TensorMap, strides), 8, TensorMap::kMaxRank - 1},
    {"element_stride", offsetof(TensorMap, steps), 1, TensorMap::kMaxRank},
    {"elemtype", offsetof(TensorMap, type), 1, 0, 16},
    {"interleave_layout", offsetof(TensorMap, interleave), 1, 0, 3},
    {"swizzle_mode", offsetof(TensorMap, swizzle), 1, 0, 4},
    {"swizzle_atomicity", offsetof(TensorMap, atomicity), 1, 0, 4},
    {"fill_mode", offsetof(TensorMap, fills_with_nan), 1, 0, 2},
};

const Field& take_field(Statement& s) {
  for (const Field& field : kFields) {
    if (s.take(field.name)) return field;
  }
  s.invalid("the field to replace is missing");
}

}  // namespace

void lower_tensor_copy(Statement& s) {
  const Space to = s.take_space(), from = s.take_space();
  const bool reduces = s.name() == "cp.reduce.async.bulk.tensor";
  const bool stores = to == Space::Global && from == Space::Shared;
  if (!stores && (reduces || !is_shared(to) || from != Space::Global)) {
    s.invalid("there is no tensor copy between these state spaces");
  }
  const ir::CallOptions shape = take_shape(s, stores, to == Space::Cluster);
  s.check(s.opcode().find(".shared::") != std::string_view::npos,
          "needs .shared::cta or .shared::cluster");
  if (stores) {
    s.expect("bulk_group");
    expect_operands_and_policy(s, 2);
    std::vector<Value> operands{map_address(s, s[0]), shared_address(s, s[1], from)};
    add_coordinates(s, s[0], shape, operands);
    s.call(Intrinsic::tensor_store, operands, shape);
    s.last().combine = reduces ? take_combine(s) : ir::Combine::Exchange;
  } else {
    if (to == Space::Shared) s.require(90, 86);
    s.expect(kCompletesOnBarrier);
    const uint32_t offsets = offsets_of(shape.mode, shape.rank);
    size_t next = offsets != 0 ? 4 : 3;
    std::vector<Value> operands{shared_address(s, s[2]), shared_address(s, s[0]),
                                map_address(s, s[1]), take_multicast(s, next)};
    expect_operands_and_policy(s, next);
    add_coordinates(s, s[1], shape, operands);
    if (offsets != 0) {
      for (const Value offset : s.read_vector(s[3], offsets, DataType::U16))
        operands.push_back(offset);
    }
    s.call(Intrinsic::tensor_load, operands, shape);
  }
}

// A prefetch changes no result.
void lower_tensor_prefetch(Statement& s) {
  s.expect("L2");
  s.expect("global");
  const ir::CallOptions shape = take_shape(s, false);
  const uint32_t offsets = offsets_of(shape.mode, shape.rank);
  expect_operands_and_policy(s, offsets != 0 ? 2 : 1);
  std::vector<Value> operands{map_address(s, s[0])};
  add_coordinates(s, s[0], shape, operands);
  if (offsets != 0) s.read_vector(s[1], offsets, DataType::U16);
}

void lower_tensormap_replace(Statement& s) {
  s.require_specific({90, 100, 101, 103, 110, 120, 121}, true);
  s.expect("tile");
  s.expect("b1024");
  const Field& field = take_field(s);
  if (field.name == "swizzle_atomicity") s.require(100, 86);
  const DataType type = s.type({field.size == 8 ? DataType::B64 : DataType::B32});
  s.expect_operands(field.count == 0 ? 2 : 3);
  const int64_t ordinal = field.count == 0 ? 0 : s.integer(s[1]);
  if (ordinal < 0 || ordinal >= TensorMap::kMaxRank) s.invalid("the ordinal must be from 0 to 4");
  ir::Address address = s.address(s[0], s.take_space());
  if (field.offset == offsetof(TensorMap, address)) {
    // Triton builds maps in a kernel, from zeros, so an address is what makes one.
    ir::Address magic = address;
    magic.offset += offsetof(TensorMap, magic);
    s.store(sizeof TensorMap::kMagic, magic, imm64(TensorMap::kMagic));
  }
  address.offset += static_cast<int64_t>(field.offset) + ordinal * field.size;
  const Operand& last = s[s.operand_count() - 1];
  if (field.choices != 0) {
    s.integer(last);
    // sm_103a has one more swizzle.
    s.check_range(
        last, 0,
        field.name == "swizzle_mode" && s.header().sm == 103 ? field.choices : field.choices - 1);
  }
  const Value value = s.read(last, type == DataType::B64 ? DataType::U64 : DataType::U32);
  // No copy reads a fifth stride.
  if (field.count == 0 || ordinal < field.count) s.store(field.size, address, value);
}

// The warp copies the map together, a word for each lane.
void lower_tensormap_copy(Statement& s) {
  for (const char* modifier :
       {"global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"}) {
    s.expect(modifier);
  }
  s.check(!s.modifiers().empty(), "needs a scope");
  const ir::Scope scope = s.take_scope(ir::Scope::Device);
  s.expect_operands(3);
  if (s.integer(s[2]) != ir::kTensorMapSize) s.invalid("the size must be 128");
  // The warp copies together, so any of its lanes may have written the map, and any may use it.
  const auto sync_warp = [&] {
    s.emit(ir::Op::SyncWarp, ir::Type::U32, {}, {imm32(ir::kAllLanes)});
  };
  sync_warp();
  const Value offset = s.shl(s.special(ir::Special::Lane), imm32(2));
  const Value word = s.load(ir::Type::U32, 4,
                            {Space::Shared, s.add(shared_address(s, s[1], Space::Shared), offset)});
  s.store(4, {Space::Global, s.add(global_address(s, s[0]), s.widen(offset))}, word);
  sync_warp();
  ir::Instruction& fence = s.emit(ir::Op::Fence, ir::Type::U32, {}, {});
  fence.order = ir::Order::AcquireRelease;
  fence.scope = scope;
}

}  // namespace softwarp::ptx::lower
