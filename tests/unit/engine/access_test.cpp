// Loads and stores at addresses that are only known at run time, against a model on the host. Each
// block is one warp with its own mask and offsets, most of them close to a pattern that the engines
// have a quick path for.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "harness.h"

namespace softwarp::engine::testing {
namespace {

using namespace ir;

constexpr uint32_t kBlocks = 400;
constexpr uint32_t kAbsent = ~0U;

// One block's part of the buffer.
struct Record {
  uint8_t memory[2048];
  uint8_t lanes[kWarpSize][32];  // what each loads or stores
  uint32_t offsets[kWarpSize];   // or kAbsent
};

struct Shape {
  Op op;
  Space space;
  uint32_t size, count;
};

Kernel make_kernel(const Shape& shape) {
  Kernel kernel;
  kernel.static_shared_size = sizeof(Record::memory);
  Builder b(kernel);
  const Value lane = b.special(Special::ThreadX);
  const Value record =
      b.add(buffer_address(b), b.mul(b.widen(b.special(Special::BlockX)), imm64(sizeof(Record))));
  const auto field = [&](size_t start, uint32_t stride) {
    return Address{Space::Global, b.add(record, b.widen(b.mul(lane, imm32(stride)))),
                   static_cast<int64_t>(start)};
  };
  const auto copy_memory = [&](bool to_shared) {
    if (shape.space != Space::Shared) return;
    b.emit(Op::Barrier, Type::U32, {}, {imm32(0), imm32(0)});
    for (uint32_t row = 0; row < sizeof(Record::memory); row += 8 * kWarpSize) {
      const Address places[] = {field(row, 8),
                                {Space::Shared, b.mul(lane, imm32(8)), kSharedStart + row}};
      b.store(8, places[to_shared], b.load(Type::U64, 8, places[!to_shared]));
    }
    b.emit(Op::Barrier, Type::U32, {}, {imm32(0), imm32(0)});
  };
  copy_memory(true);
  const Value offset = b.load(Type::U32, 4, field(offsetof(Record, offsets), 4));
  b.when(b.ne(offset, imm32(kAbsent)), [&] {
    const Type type = shape.size == 8 ? Type::U64 : Type::U32;
    const Address address = shape.space == Space::Shared
                                ? Address{Space::Shared, offset, kSharedStart}
                                : Address{Space::Global, b.add(record, b.widen(offset))};
    const auto own = [&](uint32_t i) {
      return field(offsetof(Record, lanes) + i * shape.size, 32);
    };
    std::vector<Value> values(shape.count);
    for (uint32_t i = 0; i < shape.count; ++i) values[i] = b.load(type, shape.size, own(i));
    if (shape.op == Op::Store) {
      b.access(Op::Store, type, shape.size, address, {}, values);
      return;
    }
    b.access(Op::Load, type, shape.size, address, values, {});
    for (uint32_t i = 0; i < shape.count; ++i) b.store(shape.size, own(i), values[i]);
  });
  copy_memory(false);
  b.emit(Op::Exit, Type::U32, {}, {});
  return kernel;
}

Record make_record(const Shape& shape, std::mt19937& random) {
  const auto one_of = [&](std::initializer_list<uint64_t> choices) {
    return static_cast<uint32_t>(choices.begin()[random() % choices.size()]);
  };
  Record record;
  std::ranges::generate(record.memory, std::ref(random));
  const uint32_t whole = shape.size * shape.count;
  const uint32_t mask = one_of({kAllLanes, kAllLanes << random() % 32, kAllLanes >> random() % 32,
                                0x55555555, 0x11111111, random(), random() & 0x01110111});
  const uint32_t step = one_of({0, shape.size, whole, whole, 0U - whole, random()});
  const uint32_t period = one_of({16, 32, 32});
  const uint32_t starts[] = {one_of({0, random()}), one_of({0, random()})};
  const uint32_t stray = random() % 128;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    const uint32_t at =
        lane == stray ? random() : starts[lane / period] * whole + lane % period * step;
    const uint32_t offset = at % sizeof record.memory / whole * whole;
    record.offsets[lane] = mask >> lane & 1 ? offset : kAbsent;
    // Lanes that store to one place store the same.
    for (uint32_t i = 0; i < sizeof record.lanes[0]; ++i)
      record.lanes[lane][i] = (offset + i) % 251;
  }
  return record;
}

Record after(const Shape& shape, Record record) {
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    if (record.offsets[lane] == kAbsent) continue;
    uint8_t* ends[] = {record.lanes[lane], record.memory + record.offsets[lane]};
    const bool is_store = shape.op == Op::Store;
    std::memcpy(ends[is_store], ends[!is_store], size_t{shape.size} * shape.count);
  }
  return record;
}

void expect_as_model(const Shape& shape, Way way) {
  std::mt19937 random(shape.size * 8 + shape.count);
  Buffer buffer((kBlocks + 1) * sizeof(Record) / 4);
  auto* records = reinterpret_cast<Record*>(buffer.words.data());
  std::vector<Record> wanted;
  for (uint32_t block = 0; block < kBlocks; ++block)
    wanted.push_back(after(shape, records[block] = make_record(shape, random)));
  ASSERT_FALSE(launch(make_kernel(shape), way, {kBlocks}, {kWarpSize}, buffer));
  for (uint32_t block = 0; block < kBlocks; ++block)
    ASSERT_EQ(std::memcmp(&records[block], &wanted[block], sizeof(Record)), 0)
        << name_of(shape.op) << " of " << shape.count << " x " << shape.size << " bytes, "
        << name_of(shape.space) << ", at " << ::testing::PrintToString(wanted[block].offsets);
}

class Accesses : public ::testing::TestWithParam<Way> {};

TEST_P(Accesses, MoveWhatTheModelMoves) {
  for (const Op op : {Op::Load, Op::Store})
    for (const Space space : {Space::Global, Space::Shared})
      for (const uint32_t size : {1, 2, 4, 8})
        for (const uint32_t count : {1, 2, 4})
          expect_as_model({op, space, size, count}, GetParam());
}

INSTANTIATE_TEST_SUITE_P(, Accesses, ::testing::Values(Way::Interpreter, Way::Jit));

}  // namespace
}  // namespace softwarp::engine::testing
