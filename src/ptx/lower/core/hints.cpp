// Instructions that change only how fast a GPU runs.
#include "ir/intrinsic.h"
#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {

void lower_prefetch(Statement& s) {
  using enum ir::Space;
  ir::Space space = Generic;
  if (s.name() == "prefetchu") {
    s.expect("L1");
  } else if (s.take("tensormap")) {
    s.require(90, 80);
    space = s.take_space();
    if (space != Generic && space != Const && space != Param)
      s.invalid("a tensor map is in .const or .param space, or at a generic address");
  } else {
    const bool has_priority =
        s.expect_one_of({"L1", "L2", "L2::evict_last", "L2::evict_normal"}) >= 2;
    if (has_priority) s.require(80, 74);
    space = s.take_space();
    if (space != Generic && space != Global && (space != Local || has_priority))
      s.invalid("does not take this state space");
  }
  s.expect_operands(1);
  const ir::Space found = s.address(s[0], space).space;
  s.check(found == space || s.name() == "prefetch", "takes only a generic address");
}

void lower_line_hint(Statement& s) {
  const ir::Space space = s.take("global") ? ir::Space::Global : ir::Space::Generic;
  s.expect(s.name() == "discard" ? "L2" : "L2::evict_normal");
  s.expect_operands(2);
  s.address(s[0], space);
  if (s.integer(s[1]) != 128) s.invalid("the size must be 128");
}

// A policy is opaque, and nothing here reads one.
void lower_createpolicy(Statement& s) {
  enum Kind : uint8_t { kRange, kFraction, kProperty };
  const size_t kind = s.expect_one_of({"range", "fractional", "cvt"});
  if (kind == kProperty) {
    s.expect("L2");
    s.expect_operands(2);
    s.read(s[1], DataType::U64);
  } else {
    s.expect_one_of(
        {"L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"});
    s.take_one_of({"L2::evict_first", "L2::evict_unchanged"});
  }
  if (kind == kRange) {
    s.expect_operands(4);
    s.address(s[1], s.take("global") ? ir::Space::Global : ir::Space::Generic);
    for (const size_t size : {2, 3}) s.read(s[size], DataType::U32);
    if (s[3].is(OperandKind::Integer)) s.check_range(s[2], 0, s[3].value);
  } else if (kind == kFraction) {
    s.expect_operands(1, 2);
    if (s.operand_count() == 2) s.read(s[1], DataType::F32);
  }
  s.type({DataType::B64});
  s.write(s[0], DataType::U64, imm64(0));
}

void lower_setmaxnreg(Statement& s) {
  s.require_specific({90, 100, 101, 110, 120}, true);
  s.expect_one_of({"inc", "dec"});
  s.expect("sync");
  s.expect("aligned");
  s.type({DataType::U32, DataType::S32});
  s.expect_operands(1);
  const int64_t count = s.integer(s[0]);
  if (count < 24 || count > 256 || count % 8 != 0)
    s.invalid("the count must be a multiple of 8 from 24 to 256");
}

// A grid never starts before the one that it depends on has ended.
void lower_griddepcontrol(Statement& s) {
  const bool waits = s.expect_one_of({"launch_dependents", "wait"}) == 1;
  s.call(waits ? ir::Intrinsic::wait_for_grid : ir::Intrinsic::allow_next_grid, {});
  s.expect_operands(0);
}

// A sleep may be as short as zero. It marks a thread that waits for others.
void lower_nanosleep(Statement& s) {
  s.expect_operands(1);
  s.read(s[0], s.type({DataType::U32}));
  s.emit(ir::Op::Yield, ir::Type::U32, {}, {});
}

void lower_pmevent(Statement& s) {
  s.expect_operands(1);
  s.check_range(s[0], 0, s.take("mask") ? 0xffff : 15);
  s.integer(s[0]);
}

}  // namespace softwarp::ptx::lower
