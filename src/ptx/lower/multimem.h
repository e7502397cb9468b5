// The loop of every instruction that takes a multicast address.
#pragma once

#include "ir/intrinsic.h"
#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {

// Runs what body(address, is_first) emits for the memory that each device has bound there.
template <class Body>
void for_each_member(Statement& s, Value multicast_address, Body body) {
  const Value index = s.copy(imm32(0));
  s.repeat_until([&] {
    const Value member = s.call(ir::Intrinsic::multicast_member, {multicast_address, index})[0];
    const Value is_past_last = s.eq(member, imm64(0));
    s.when(s.bit_not(is_past_last), [&] { body(member, s.eq(index, imm32(0))); });
    s.assign(index, s.add(index, imm32(1)));
    return is_past_last;
  });
}

}  // namespace softwarp::ptx::lower
