// Every operation of the IR: SOFTWARP_OP(Name, types, traits, cost class, (options), signature).
// A signature is written in the terms of row_terms.h; `own` has the instruction's type.
// Floating-point results have the GPU's bits: an f32 NaN is 7fffffff, an f64 NaN is the quieted
// input. Denormals are kept.

// Arithmetic
SOFTWARP_OP(Move, kAnyType, kPure, Free, (), takes(own).gives(own))
// predicate, if true, if false
SOFTWARP_OP(Select, kAnyType, kPure, Logic, (), takes(predicate, own, own).gives(own))
SOFTWARP_OP(Add, kNumbers, kPure, Addition, (rounding, any_nan), takes(own, own).gives(own))
SOFTWARP_OP(Sub, kNumbers, kPure, Addition, (rounding, any_nan), takes(own, own).gives(own))
SOFTWARP_OP(Mul, kNumbers, kPure, Multiplication, (rounding, any_nan), takes(own, own).gives(own))
SOFTWARP_OP(MulHigh, kIntegers, kPure, Multiplication, (), takes(own, own).gives(own))
SOFTWARP_OP(Fma, kFloats, kPure, MultiplyAdd, (rounding, any_nan), takes(own, own, own).gives(own))
// Integers: all ones for x / 0 and x % 0, and least / -1 is the least.
SOFTWARP_OP(Div, kNumbers, kPure, Division, (rounding, any_nan), takes(own, own).gives(own))
SOFTWARP_OP(Rem, kIntegers, kPure, Division, (), takes(own, own).gives(own))
// Floats: a lone NaN is ignored, and -0 < +0.
SOFTWARP_OP(Min, kNumbers, kPure, Comparison, (any_nan), takes(own, own).gives(own))
SOFTWARP_OP(Max, kNumbers, kPure, Comparison, (any_nan), takes(own, own).gives(own))
SOFTWARP_OP(Neg, kNumbers, kPure, Logic, (any_nan), takes(own).gives(own))
SOFTWARP_OP(Abs, kNumbers, kPure, Logic, (any_nan), takes(own).gives(own))
SOFTWARP_OP(Compare, kNumbers, kPure, Comparison, (comparison),
            takes(own, own).gives(predicate).when(
                in.comparison >= Comparison::Lt &&
                (in.comparison <= Comparison::Ge || is_float(in.type))))

// Bits
SOFTWARP_OP(And, kLogical, kPure, Logic, (), takes(own, own).gives(own))
SOFTWARP_OP(Or, kLogical, kPure, Logic, (), takes(own, own).gives(own))
SOFTWARP_OP(Xor, kLogical, kPure, Logic, (), takes(own, own).gives(own))
// The count is clamped to the width. Shr is arithmetic for signed types.
SOFTWARP_OP(Shl, kIntegers, kPure, Addition, (), takes(own, word).gives(own))
SOFTWARP_OP(Shr, kIntegers, kPure, Logic, (), takes(own, word).gives(own))
SOFTWARP_OP(PopCount, kIntegers, kPure, Special, (), takes(own).gives(own))
SOFTWARP_OP(LeadingZeros, kIntegers, kPure, Special, (), takes(own).gives(own))
SOFTWARP_OP(ReverseBits, kIntegers, kPure, Special, (), takes(own).gives(own))

// Floating point
SOFTWARP_OP(Sqrt, kFloats, kPure, Division, (rounding, any_nan), takes(own).gives(own))
// Within the bounds of rsqrt.approx and ex2.approx.
SOFTWARP_OP(Rsqrt, kF32Only, kPure, Special, (any_nan), takes(own).gives(own))
SOFTWARP_OP(Exp2, kF32Only, kPure, Special, (any_nan), takes(own).gives(own))
// The result is a float.
SOFTWARP_OP(RoundToInteger, kFloats, kPure, Special, (rounding, any_nan), takes(own).gives(own))
// To [+0, 1]; NaN gives +0.
SOFTWARP_OP(Saturate, kFloats, kPure, Free, (), takes(own).gives(own))
// To a zero of the same sign; other bits stay.
SOFTWARP_OP(FlushDenormal, kF32Only, kPure, Free, (), takes(own).gives(own))
SOFTWARP_OP(CanonicalNan, kF32Only, kPure, Free, (any_nan), takes(own).gives(own))
// Of the low 16 bits; NaN gives 7fffffff.
SOFTWARP_OP(FromHalf, kF32Only, kPure, Conversion, (any_nan), takes(own).gives(own))
// To nearest, zero-extended; NaN gives 7fff.
SOFTWARP_OP(ToHalf, kF32Only, kPure, Conversion, (), takes(own).gives(own))
// Integers extend by the source's sign, or are cut. A float becomes an integer toward zero,
// clamped, and NaN as on the GPU. Between floats a NaN keeps the top of its payload.
SOFTWARP_OP(Convert, kNumbers, kPure, Conversion, (from, rounding, any_nan),
            takes(of_type(in.source_type)).gives(own).when(in.source_type != Type::Pred))

// Where the thread is
SOFTWARP_OP(ReadSpecial, kIntegers, kPure, Free, (special), takes().gives(own))
// In the symbol's own space.
SOFTWARP_OP(AddressOf, kIntegers, kPure, Free, (symbol), takes().gives(own))
SOFTWARP_OP(ActiveMask, kWords, kSeesLanes, Vote, (), takes().gives(own))
// What the first active lane holds.
SOFTWARP_OP(FirstLane, kAnyType, kSeesLanes, Exchange, (), takes(own).gives(own))

// Memory. `offset` is added to the address. Load and Store move 1, 2, 4 or 8 elements of `size`
// bytes. Narrow ones extend by the type's sign, to 32 bits.
SOFTWARP_OP(Load, kNumbers, kEffect, Access,
            (space, size, offset, order, scope, aligned, read_only),
            takes(address(in.space, Read, in.results.size() * in.size))
                .gives(in.results.size() * own)
                .when(can_move(in, in.results.size())))
SOFTWARP_OP(Store, kNumbers, kEffect, Access, (space, size, offset, order, scope, aligned),
            takes(address(in.space, Write, stored_elements(in) * in.size),
                  stored_elements(in) * own)
                .when(can_move(in, stored_elements(in))))
// address, for Cas the expected value, value -> what was in memory, if that is wanted
SOFTWARP_OP(Atomic, kNumbers, kEffect, Access, (combine, space, size, offset, order, scope),
            takes(address(in.space, Atomic, size_of(in.type)), (in.combine == Combine::Cas) * own,
                  own)
                .gives(!in.results.empty() * own))
SOFTWARP_OP(Fence, kUntyped, kEffect, Fence, (order, scope), takes())

// Warp collectives. A lane waits until all members that have not exited stand at a collective,
// though not always at the same one. With `active` (instructions without .sync) the members are
// the active lanes, and nobody waits.
SOFTWARP_OP(SyncWarp, kUntyped, kEffect | kCollective, WarpSync, (active), takes(members))
// members, value, source lane
SOFTWARP_OP(Shuffle, kWords, kEffect | kCollective, Exchange, (active),
            takes(members, word, control).gives(word))
SOFTWARP_OP(Ballot, kWords, kEffect | kCollective, Vote, (active),
            takes(members, predicate).gives(word))
SOFTWARP_OP(Match, kIntegers, kEffect | kCollective, Exchange, (active),
            takes(members, own).gives(word))
SOFTWARP_OP(Reduce, kWords, kEffect | kCollective, Exchange, (combine, active),
            takes(members, word).gives(word).when(in.combine <= Combine::Xor))

// Waiting
// barrier number, thread count (0 for the whole block), and for Count a predicate
SOFTWARP_OP(Barrier, kUntyped, kEffect | kSeesLanes, Barrier, (barrier, first_barrier, aligned),
            takes(control, control, (in.barrier == BarrierKind::Count) * predicate)
                .gives((in.barrier == BarrierKind::Count) * word))
// Lets others run, if these lanes have passed here often. A pass adds it to loops that poll.
SOFTWARP_OP(Yield, kUntyped, kEffect, Logic, (), takes())

// The row of its `intrinsic` stands in for this one.
SOFTWARP_OP(Call, kUntyped, kEffect, Service, (), takes())

// Terminators
// To targets[0].
SOFTWARP_OP(Jump, kUntyped, kTerminator, Free, (), takes())
// To targets[0] if the predicate holds, else to targets[1].
SOFTWARP_OP(Branch, kUntyped, kTerminator, Free, (), takes(predicate))
SOFTWARP_OP(Exit, kUntyped, kTerminator, Logic, (), takes())
SOFTWARP_OP(Trap, kUntyped, kTerminator, Logic, (trap), takes())
