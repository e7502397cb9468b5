// Random kernels must give the same bits unoptimised, optimised and compiled. FUZZ_FIRST and
// FUZZ_COUNT choose other seeds.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "harness.h"
#include "ir/text/text.h"

namespace softwarp::engine::testing {
namespace {

using namespace ir;

// The buffer starts with inputs. Each thread then has kOwnWords words, a row apart, and last come
// counters. Threads share only through barriers and commuting atomics, so there is one right
// answer.
constexpr uint32_t kInputWords = 4096, kOwnWords = 16, kMostThreads = 1024, kCounters = 16;
constexpr uint32_t kCountersAt = kInputWords + kOwnWords * kMostThreads;
constexpr uint32_t kTurnsAt = kCountersAt + kCounters;
constexpr uint32_t kSharedWords = 1024, kLocalBytes = 64;
constexpr Dim3 kGrid{3};
constexpr Dim3 kShapes[] = {{32}, {64},   {256},     {16, 16}, {8, 8}, {32, 4},
                            {48}, {5, 7}, {4, 4, 4}, {1},      {48, 2}};

class Generator {
 public:
  explicit Generator(uint32_t seed) : random_(seed), b_(kernel) {
    block = kShapes[below(std::size(kShapes))];
    kernel.static_shared_size = 4 * kSharedWords;
    kernel.local_size = kLocalBytes;
    buffer_ = buffer_address(b_);
    const Value x = b_.special(Special::ThreadX);
    const Value y = b_.special(Special::ThreadY);
    const Value row = b_.add(b_.mul(b_.special(Special::ThreadZ), imm32(block.y)), y);
    thread_ = b_.add(b_.mul(row, b_.special(Special::BlockSizeX)), x);
    const Value number = b_.special(Special::BlockX);
    id_ = b_.add(b_.mul(number, imm32(block.count())), thread_);
    values_ = {x, y, thread_, id_, number, b_.special(Special::Lane)};
    for (int i = 0; i < 5; ++i) variables_.push_back(b_.copy(operand()));
    for (uint32_t at = 0; at < kLocalBytes; at += 4)
      b_.store(4, {Space::Local, imm32(at)}, operand());
    // Some are long enough for the JIT to cut them into parts.
    for (int round = seed % 10 == 0 ? 5 : 1; round > 0; --round) statements(0, true);
    for (uint32_t i = 0; i < variables_.size(); ++i) b_.store(4, own_word(i), variables_[i]);
    b_.emit(Op::Exit, Type::U32, {}, {});
  }

  Kernel kernel;
  Dim3 block;

 private:
  uint32_t below(size_t limit) { return random_() % limit; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  Value operand() {
    if (below(5) == 0)
      return imm32(one_of<uint32_t>(
          {0, 1, 2, 3, 4, 5, 15, 16, 31, 32, 64, ~0U, ~15U, 0x7ffffff0, 0x3f800000, 0xffc00001}));
    if (below(3) == 0 && !variables_.empty()) return variables_[below(variables_.size())];
    return values_[below(2) ? below(values_.size()) : values_.size() - 1];
  }

  Value condition() {
    const Value left = operand();
    return b_.compare(static_cast<Comparison>(1 + below(6)), one_of({Type::U32, Type::S32}), left,
                      operand());
  }

  Address element(Value index, uint32_t size, int64_t offset = 0) {
    return {one_of({Space::Global, Space::Global, Space::Generic}),
            b_.add(buffer_, b_.mul(b_.widen(index, below(2)), imm64(size))), offset};
  }
  Address own_word(uint32_t which) {
    return element(id_, 4, int64_t{4} * (kInputWords + which * kMostThreads));
  }

  Value arithmetic() {
    using enum Op;
    const Value x = operand();
    const Value y = operand();
    const Type integer = one_of({Type::U32, Type::S32});
    switch (below(8)) {
      case 0:
        return b_.op(one_of({Add, Sub, Mul, Div, Min, Max}), Type::F32, {x, y});
      case 1:
        return below(2)
                   ? b_.op(Fma, Type::F32, {x, y, operand()},
                           one_of({Rounding::Nearest, Rounding::Down}))
                   : b_.op(
                         one_of({Neg, Abs, Sqrt, Exp2, Saturate, FlushDenormal, ToHalf, FromHalf}),
                         Type::F32, {x});
      case 2:
        return b_.select(condition(), x, y);
      case 3: {
        const Value scaled = b_.mul(b_.widen(x, below(2)), imm64(one_of<uint64_t>({1, 4, ~3ULL})));
        const Value wide = b_.add(scaled, b_.widen(y, below(2)));
        return b_.bit_xor(b_.high_half(wide), b_.low_half(wide));
      }
      case 4:
        return below(2) ? b_.convert(integer, Type::F32, x) : b_.convert(Type::F32, integer, x);
      case 5:
        return b_.op(one_of({MulHigh, Div, Rem, Min, Max, Mul}), integer, {x, y});
      default:
        return b_.op(
            one_of({Add, Add, Sub, Mul, And, Or, Xor, Shl, Shr, Div, Rem}), integer,
            {x, below(2) ? y : imm32(one_of<uint32_t>({1, 2, 4, 5, 7, 31, 32, ~0U, ~31U}))});
    }
  }

  Value load() {
    const uint32_t size = one_of<uint32_t>({1, 2, 4, 4, 8});
    const Type type = size == 8 ? Type::U64 : one_of({Type::U32, Type::S32});
    std::vector<Value> results(one_of<size_t>({1, 1, 2, 4}));
    for (Value& result : results) result = b_.fresh(width_of(type));
    const auto whole = static_cast<uint32_t>(size * results.size());
    const Value index = below(2) ? b_.bit_and(operand(), imm32(127))
                                 : b_.mul(values_[below(3)], imm32(size < 8 ? 1 + below(3) : 1));
    const Address local{Space::Local, b_.bit_and(operand(), imm32(kLocalBytes - whole))};
    b_.access(Op::Load, type, size, below(4) ? element(index, whole, whole) : local, results, {});
    return b_.bit_xor(b_.low_half(results.back()),
                      size == 8 ? b_.high_half(results[0]) : results[0]);
  }

  // Each lane follows its own chain, which the JIT does a lane at a time.
  void walk() {
    const Value at = b_.copy(b_.load(Type::U32, 4, element(thread_, 4)));
    const Value left = b_.bit_and(operand(), imm32(3));
    b_.repeat_until([&] {
      const Value address = b_.add(buffer_, b_.widen(b_.bit_and(at, imm32(252))));
      for (int i = 0; i < 4; ++i)
        b_.assign(at, b_.add(at, b_.load(Type::U32, 4, {Space::Global, address, int64_t{4} * i})));
      b_.assign(left, b_.sub(left, imm32(1)));
      return b_.eq(left, imm32(~0U));
    });
    values_.push_back(at);
  }

  // A remainder loop leaves the lanes of a strided loop out of step.
  void stride_after_remainder() {
    const Value at = b_.copy(thread_);
    const Value sum = b_.copy(imm32(0));
    const auto step = [&](uint32_t limit) {
      const Address address = element(at, 4);
      b_.assign(sum, b_.add(sum, b_.load(Type::U32, 4, {Space::Global, address.base})));
      b_.assign(at, b_.add(at, imm32(32)));
      return b_.below(imm32(limit), at);
    };
    b_.repeat_until([&] { return step(below(100)); });
    b_.repeat_until([&] { return step(300); });
    values_.push_back(sum);
  }

  // The address wraps in the lanes that do not use it.
  void load_neighbour() {
    const Value distance = imm32(1 + below(40));
    const Address address = element(b_.sub(thread_, distance), 4);
    b_.when(b_.bit_not(b_.below(thread_, distance)),
            [&] { b_.assign(variables_[0], b_.load(Type::U32, 4, address)); });
  }

  // The lanes that do not read have addresses before or after shared memory.
  void load_overhanging() {
    const bool is_falling = below(2) != 0;
    const Value offset = b_.mul(thread_, imm32(4 * (50 + below(10))));
    const Address address{Space::Shared, is_falling ? b_.sub(imm32(2400), offset) : offset,
                          is_falling ? 0 : 2700};
    const auto barrier = [&] { b_.emit(Op::Barrier, Type::U32, {}, {imm32(0), imm32(0)}); };
    const Value takes_part = b_.below(thread_, imm32(1 + below(10)));
    b_.when(takes_part, [&] { b_.store(4, address, operand()); });
    barrier();
    b_.when(takes_part, [&] { b_.assign(variables_[3], b_.load(Type::U32, 4, address)); });
    barrier();
  }

  // A few lanes can make any addresses look like a pattern.
  void load_in_few_lanes() {
    const uint32_t lanes = random_() & random_() & one_of({~0U, 0x11111111U, 0x00010101U});
    const Value takes_part = b_.bit_and(b_.shr(imm32(lanes), values_[5]), imm32(1));
    b_.when(b_.ne(takes_part, imm32(0)), [&] {
      values_.push_back(b_.shr(thread_, imm32(below(3))));
      b_.assign(variables_[3], load());
      values_.pop_back();
    });
  }

  void store() {
    const uint32_t size = one_of<uint32_t>({1, 2, 4, 4});
    const Value value = operand();
    if (below(3) == 0)
      return b_.store(size, {Space::Local, b_.bit_and(operand(), imm32(kLocalBytes - size))},
                      value);
    if (below(3) != 0) return b_.store(size, own_word(5 + below(7)), value);
    if (below(2))
      b_.access(Op::Store, Type::U32, 4,
                element(id_, 16, int64_t{4} * (kInputWords + 12 * kMostThreads)), {},
                {value, operand()});
    else
      b_.access(Op::Atomic, Type::U32, 4,
                element(b_.bit_and(operand(), imm32(kCounters - 1)), 4, int64_t{4} * kCountersAt),
                {}, {value});
  }

  // A warp's lanes take their turns at one word, which no other warp touches.
  Value take_turns() {
    const Value warp = b_.add(b_.mul(values_[4], imm32(8)), b_.special(Special::Warp));
    const Address place =
        below(2) ? Address{Space::Global, element(warp, 4).base, int64_t{4} * kTurnsAt}
                 : Address{Space::Shared, imm32(kSharedStart + 4 * (kSharedWords - 1))};
    if (place.space == Space::Shared && block.count() > kWarpSize) return operand();
    b_.store(4, place, one_of({imm32(0), imm32(5), imm32(0x3f800000)}));
    const bool is_float = below(3) == 0;
    const Combine how = is_float ? Combine::Add : static_cast<Combine>(below(10));
    std::vector<Value> operands(how == Combine::Cas ? 2 : 1);
    std::ranges::generate(operands, [&] { return operand(); });
    const Value old = b_.fresh(Width::B32);
    b_.access(Op::Atomic, is_float ? Type::F32 : Type::U32, 4, place, {old}, operands).combine =
        how;
    return old;
  }

  Value through_shared_memory() {
    const uint32_t stride = 4 * (1 + below(3));
    const auto place = [&](Value thread) {
      return Address{Space::Shared, b_.mul(thread, imm32(stride)), kSharedStart};
    };
    b_.store(4, place(thread_), operand());
    b_.emit(Op::Barrier, Type::U32, {}, {imm32(0), imm32(0)});
    const Value other = below(2) ? b_.sub(imm32(block.count() - 1), thread_)
                                 : b_.rem(below(2) ? thread_ : operand(), imm32(block.count()));
    const Value value = b_.load(Type::U32, 4, place(other));
    const Value votes = b_.op(Op::Barrier, Type::U32, {imm32(0), imm32(0), condition()});
    b_.last().barrier = BarrierKind::Count;
    return b_.add(value, votes);
  }

  Value collective() {
    const Value all = imm32(kAllLanes);
    const Value value = operand();
    if (below(2) && block.count() % kWarpSize == 0)
      return b_.op(Op::Shuffle, Type::U32, {all, value, operand()});
    return below(2) ? b_.op(Op::Ballot, Type::U32, {all, condition()})
                    : b_.op(one_of({Op::Reduce, Op::Match}), Type::U32, {all, value});
  }

  // The two sides meet in a shuffle, which compiled code leaves to the interpreter.
  void meet_across_branches() {
    const uint32_t sides[] = {b_.add_block(), b_.add_block()};
    const uint32_t after = b_.add_block();
    b_.branch(condition(), sides[0], sides[1]);
    for (const uint32_t side : sides) {
      b_.enter(side);
      b_.assign(variables_[1], b_.op(Op::Ballot, Type::U32, {imm32(kAllLanes), condition()}));
      b_.jump(after);
    }
    b_.enter(after);
  }

  void loop(int depth, bool is_together) {
    const Value limit = b_.bit_and(is_together ? values_[4] : operand(), imm32(3));
    const Value counter = b_.copy(imm32(0));
    const uint32_t head = b_.add_block(), middle = b_.add_block(), after = b_.add_block();
    // Entering in the middle as well makes the loop irreducible.
    b_.branch(!is_together && below(3) == 0 ? condition() : imm_pred(true), head, middle);
    b_.enter(head);
    statements(depth, is_together);
    b_.branch(!is_together && below(3) == 0 ? condition() : imm_pred(true), middle, after);
    b_.enter(middle);
    b_.assign(counter, b_.add(counter, imm32(1)));
    b_.assign(variables_[2], b_.add(variables_[2], imm32(32)));
    b_.branch(b_.below(limit, counter), after, head);
    b_.enter(after);
    values_.push_back(counter);
  }

  // `is_together`: every thread of the block comes here.
  void statements(int depth, bool is_together) {
    const size_t known = values_.size();
    for (uint32_t left = depth == 0 ? 24 : 1 + below(5); left > 0; --left) {
      const uint32_t kind = below(20);
      if (kind < 5) values_.push_back(arithmetic());
      if (kind == 5 || kind == 6) values_.push_back(load());
      if (kind == 7 || kind == 8) b_.assign(variables_[below(variables_.size())], arithmetic());
      if (kind == 9 || kind == 10) store();
      if (kind == 11) load_neighbour();
      if (kind == 12 && depth < 3) b_.when(condition(), [&] { statements(depth + 1, false); });
      if (kind == 13 && depth < 3) loop(depth + 1, is_together && below(2));
      if (kind == 14 && is_together && !has_exits_) values_.push_back(through_shared_memory());
      if (kind == 15 && is_together && !has_exits_) values_.push_back(collective());
      if (kind == 16 && !has_exits_ && is_together && below(3) == 0) meet_across_branches();
      if (kind == 17 && is_together && !has_exits_) values_.push_back(take_turns());
      if (kind == 11 && is_together && !has_exits_) load_overhanging();
      if (kind == 4) load_in_few_lanes();
      if (kind == 18) walk();
      if (kind == 19) stride_after_remainder();
      if (kind == 17 && depth == 0 && left < 8) {
        const uint32_t leave = b_.add_block(), stay = b_.add_block();
        b_.branch(condition(), leave, stay);
        b_.enter(leave);
        b_.emit(Op::Exit, Type::U32, {}, {});
        b_.enter(stay);
        has_exits_ = true;
      }
    }
    for (size_t i = known; i < values_.size(); ++i)
      b_.assign(variables_[4], b_.add(b_.mul(variables_[4], imm32(33)), values_[i]));
    values_.resize(known);
  }

  std::mt19937 random_;
  Builder b_;
  Value buffer_, thread_, id_;
  std::vector<Value> values_, variables_;
  bool has_exits_ = false;
};

std::vector<uint32_t> outcome(const Generator& made, Way way) {
  Buffer buffer(kCountersAt + kCounters + 512);
  std::mt19937 random(1);
  std::generate_n(buffer.words.begin(), kInputWords,
                  [&] { return static_cast<uint32_t>(random()) >> random() % 32; });
  const std::optional<Fault> fault = launch(made.kernel, way, kGrid, made.block, buffer);
  EXPECT_EQ(fault ? fault->message : "", "");
  return buffer.words;
}

TEST(Differential, AllWaysAgreeOnRandomKernels) {
  const auto setting = [](const char* name, uint32_t usual) {
    const char* text = std::getenv(name);
    return text ? static_cast<uint32_t>(std::stoul(text)) : usual;
  };
  const uint32_t first = setting("FUZZ_FIRST", 1);
  for (uint32_t seed = first; seed < first + setting("FUZZ_COUNT", 60); ++seed) {
    const Generator made(seed);
    const auto wanted = outcome(made, Way::Unoptimized);
    for (const Way way : {Way::Interpreter, Way::Jit}) {
      ::testing::internal::CaptureStderr();
      const auto got = outcome(made, way);
      ASSERT_EQ(::testing::internal::GetCapturedStderr(), "") << "seed " << seed;
      const auto [mine, theirs] = std::ranges::mismatch(got, wanted);
      ASSERT_TRUE(mine == got.end())
          << "seed " << seed << (way == Way::Jit ? ", compiled" : ", optimised") << ": word "
          << mine - got.begin() << " is " << *mine << ", not " << *theirs << "\n"
          << print(made.kernel);
    }
  }
}

}  // namespace
}  // namespace softwarp::engine::testing
