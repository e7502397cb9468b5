// Copies through a tensor map, and changes to the map.
#include <algorithm>
#include <cstddef>

#include "ptx/lower/asynchronous/operands.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Intrinsic;
using ir::Space;
using ir::TensorMap;

struct Shape {
  uint32_t rank;
  bool is_im2col;
};

Shape take_shape(Statement& s, std::string_view im2col_name) {
  const auto rank = static_cast<uint32_t>(s.expect_one_of({"1d", "2d", "3d", "4d", "5d"}) + 1);
  const std::optional<size_t> group = s.take_one_of({"cta_group::1", "cta_group::2"});
  if (group) s.require_specific({100, 101, 110}, true);
  if (group == 1 ||
      s.take_one_of({"tile::gather4", "tile::scatter4", "im2col::w", "im2col::w::128"})) {
    s.require(100, 86);
    s.unsupported("the gather, scatter, wide and paired forms of " + std::string(s.name()));
  }
  const bool is_im2col = !s.take("tile") && s.take(im2col_name);
  if (is_im2col && rank < 3) s.invalid("im2col needs at least three dimensions");
  return {rank, is_im2col};
}

// [map, {x, y, ...}]
Value map_address(Statement& s, const Operand& operand) {
  Operand map = operand;
  map.count = std::min(map.count, 1U);
  const ir::Address address = s.address(map, Space::Generic);
  return s.add(s.widen(s.flatten(address)), imm64(ir::window_of(address.space)));
}

void add_coordinates(Statement& s, const Operand& operand, Shape shape,
                     std::vector<Value>& operands) {
  if (operand.elements().size() != 2) s.invalid("expected [tensor map, {coordinates}]");
  for (const Value value : s.read_vector(operand.elements()[1], shape.rank, DataType::B32)) {
    operands.push_back(value);
  }
}

struct Field {
  std::string_view name;
  size_t offset;
  uint32_t size;
  uint32_t count;  // 0 if it takes no ordinal
};

constexpr Field kFields[] = {
    {"global_address", offsetof(TensorMap, address), 8, 0},
    {"rank", offsetof(TensorMap, last_dimension), 1, 0},
    {"box_dim", offsetof(TensorMap, box), 2, TensorMap::kMaxRank},
    {"global_dim", offsetof(TensorMap, sizes), 4, TensorMap::kMaxRank},
    {"global_stride", offsetof(TensorMap, strides), 8, TensorMap::kMaxRank - 1},
    {"element_stride", offsetof(TensorMap, steps), 1, TensorMap::kMaxRank},
    {"elemtype", offsetof(TensorMap, type), 1, 0},
    {"interleave_layout", offsetof(TensorMap, interleave), 1, 0},
    {"swizzle_mode", offsetof(TensorMap, swizzle), 1, 0},
    {"swizzle_atomicity", offsetof(TensorMap, atomicity), 1, 0},
    {"fill_mode", offsetof(TensorMap, fills_with_nan), 1, 0},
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
  const Shape shape = take_shape(s, stores ? "im2col_no_offs" : "im2col");
  const ir::CallOptions options{.rank = static_cast<uint8_t>(shape.rank),
                                .is_im2col = shape.is_im2col};
  if (stores) {
    s.expect("bulk_group");
    expect_operands_and_policy(s, 2);
    std::vector<Value> operands{map_address(s, s[0]), shared_address(s, s[1], from)};
    add_coordinates(s, s[0], shape, operands);
    s.call(Intrinsic::tensor_store, operands, options);
    s.last().combine = reduces ? take_combine(s) : ir::Combine::Exchange;
  } else {
    if (to == Space::Shared) s.require(90, 86);
    s.expect(kCompletesOnBarrier);
    size_t next = shape.is_im2col ? 4 : 3;
    std::vector<Value> operands{shared_address(s, s[2]), shared_address(s, s[0]),
                                map_address(s, s[1]), take_multicast(s, next)};
    expect_operands_and_policy(s, next);
    add_coordinates(s, s[1], shape, operands);
    if (shape.is_im2col) {
      for (const Value offset : s.read_vector(s[3], shape.rank - 2, DataType::B16))
        operands.push_back(offset);
    }
    s.call(Intrinsic::tensor_load, operands, options);
  }
}

// A prefetch changes no result.
void lower_tensor_prefetch(Statement& s) {
  s.expect("L2");
  s.expect("global");
  expect_operands_and_policy(s, take_shape(s, "im2col").is_im2col ? 2 : 1);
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
  const Value value = s.read(s[s.operand_count() - 1], type);
  // No copy reads a fifth stride.
  if (field.count == 0 || ordinal < field.count) s.store(field.size, address, value);
}

// The warp copies the map together, a word for each lane.
void lower_tensormap_copy(Statement& s) {
  for (const char* modifier :
       {"global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"}) {
    s.expect(modifier);
  }
  const ir::Scope scope = s.take_scope(ir::Scope::Device);
  s.expect_operands(3);
  if (s.integer(s[2]) != ir::kTensorMapSize) s.invalid("the size must be 128");
  const Value offset = s.shl(s.special(ir::Special::Lane), imm32(2));
  const Value word = s.load(ir::Type::U32, 4,
                            {Space::Shared, s.add(shared_address(s, s[1], Space::Shared), offset)});
  s.store(4, {Space::Global, s.add(global_address(s, s[0]), s.widen(offset))}, word);
  ir::Instruction& fence = s.emit(ir::Op::Fence, ir::Type::U32, {}, {});
  fence.order = ir::Order::AcquireRelease;
  fence.scope = scope;
}

}  // namespace softwarp::ptx::lower
