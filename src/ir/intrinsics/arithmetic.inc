// Per-thread arithmetic that is too rare or too long to spell out in the IR.

// f64 -> the code of an f16 or bf16, by `rounding`. `index` is a ShortFloat.
SOFTWARP_INTRINSIC(round_to_short_float, kPure)
// mask, base, offset -> the position that `fns` gives.
SOFTWARP_INTRINSIC(find_nth_set, kPure)

// These take a 64-bit address in `space`, and give what was in memory.
// address, 1 to 8 registers of f16 or bf16 numbers -> as many. `size` is the bytes in a register
// (2 or 4), `combine` is Add, Min or Max, and `index` is a ShortFloat.
SOFTWARP_INTRINSIC(atomic_short_float, kEffect)
// address, 2 or 4 f32 numbers -> as many. It flushes denormals.
SOFTWARP_INTRINSIC(atomic_add_singles, kEffect)
// address, expected, new -> old.
SOFTWARP_INTRINSIC(atomic_cas_16, kEffect | kPolls)
// address, then 64-bit halves: for `combine` Cas the expected value, and the new one -> old.
SOFTWARP_INTRINSIC(atomic_128, kEffect | kPolls)
