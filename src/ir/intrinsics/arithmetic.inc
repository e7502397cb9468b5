// Per-thread arithmetic that is too rare or too long to spell out in the IR.

// f64 -> the code of an f16 or bf16
SOFTWARP_INTRINSIC(round_to_short_float, kPure, Immediate, Special, (rounding, format),
                   takes(pair).gives(word))
// mask, base, offset -> the position that `fns` gives
SOFTWARP_INTRINSIC(find_nth_set, kPure, Immediate, Logic, (), takes(3 * word).gives(word))

// These give what was in memory.
// Each register holds `size` bytes of f16 or bf16 numbers.
SOFTWARP_INTRINSIC(atomic_short_float, kEffect, Immediate, Access,
                   (combine, space, size, order, scope, count, format),
                   takes(wide(address(in.space, Atomic, count * in.size)), count * word)
                       .gives(count * word)
                       .when(in.order >= Order::Relaxed && in.combine <= Combine::Max &&
                             is_one_of(in.size, {2, 4}) && std::has_single_bit(count) &&
                             count * in.size <= 16))
// It flushes denormals.
SOFTWARP_INTRINSIC(atomic_add_singles, kEffect, Immediate, Access, (space, order, scope, count),
                   takes(wide(address(in.space, Atomic, count * 4)), count * word)
                       .gives(count * word)
                       .when(in.order >= Order::Relaxed && is_one_of(count, {2, 4})))
// address, expected, new
SOFTWARP_INTRINSIC(atomic_cas_16, kEffect | kPolls, Immediate, Access,
                   (combine, space, order, scope),
                   takes(wide(address(in.space, Atomic, 2)), word, word)
                       .gives(word)
                       .when(in.order >= Order::Relaxed && in.combine == Combine::Cas))
// address, then halves: for Cas of the expected value, and of the new one
SOFTWARP_INTRINSIC(atomic_128, kEffect | kPolls, Immediate, Access, (combine, space, order, scope),
                   takes(wide(address(in.space, Atomic, 16)),
                         (in.combine == Combine::Cas ? 4 : 2) * pair)
                       .gives(2 * pair)
                       .when(in.order >= Order::Relaxed && in.combine >= Combine::Exchange))
