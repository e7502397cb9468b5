// Every operation of the IR: SOFTWARP_OP(Name, operand count or -1, types, traits).
// Unless a note says otherwise, operands and the one result have the instruction's type.
// Floating-point results have the GPU's bits: an f32 NaN is 7fffffff, an f64 NaN is the quieted
// input. Denormals are kept. Add, Sub, Mul, Fma, Div, Sqrt and Convert obey `rounding`.

// Arithmetic
SOFTWARP_OP(Move, 1, kAnyType, kPure)
SOFTWARP_OP(Select, 3, kAnyType, kPure)  // predicate, if true, if false
SOFTWARP_OP(Add, 2, kNumbers, kPure)
SOFTWARP_OP(Sub, 2, kNumbers, kPure)
SOFTWARP_OP(Mul, 2, kNumbers, kPure)
SOFTWARP_OP(MulHigh, 2, kIntegers, kPure)
SOFTWARP_OP(Fma, 3, kFloats, kPure)
SOFTWARP_OP(Div, 2, kNumbers, kPure)   // integers: all ones for x / 0; least / -1 is the least
SOFTWARP_OP(Rem, 2, kIntegers, kPure)  // all ones for x % 0
SOFTWARP_OP(Min, 2, kNumbers, kPure)   // floats: a lone NaN is ignored, and -0 < +0
SOFTWARP_OP(Max, 2, kNumbers, kPure)
SOFTWARP_OP(Neg, 1, kNumbers, kPure)
SOFTWARP_OP(Abs, 1, kNumbers, kPure)
SOFTWARP_OP(Compare, 2, kNumbers, kPure)  // `comparison`; gives a predicate

// Bits
SOFTWARP_OP(And, 2, kLogical, kPure)
SOFTWARP_OP(Or, 2, kLogical, kPure)
SOFTWARP_OP(Xor, 2, kLogical, kPure)
SOFTWARP_OP(Shl, 2, kIntegers, kPure)  // the count has 32 bits, and is clamped to the width
SOFTWARP_OP(Shr, 2, kIntegers, kPure)  // the same; arithmetic for signed types
SOFTWARP_OP(PopCount, 1, kIntegers, kPure)
SOFTWARP_OP(LeadingZeros, 1, kIntegers, kPure)
SOFTWARP_OP(ReverseBits, 1, kIntegers, kPure)

// Floating point
SOFTWARP_OP(Sqrt, 1, kFloats, kPure)
SOFTWARP_OP(Rsqrt, 1, kF32Only, kPure)          // within rsqrt.approx's bound
SOFTWARP_OP(Exp2, 1, kF32Only, kPure)           // within ex2.approx's bound
SOFTWARP_OP(RoundToInteger, 1, kFloats, kPure)  // by `rounding`; the result is a float
SOFTWARP_OP(Saturate, 1, kFloats, kPure)        // to [+0, 1]; NaN gives +0
SOFTWARP_OP(FlushDenormal, 1, kF32Only, kPure)  // to a zero of the same sign; other bits stay
SOFTWARP_OP(CanonicalNan, 1, kF32Only, kPure)
SOFTWARP_OP(FromHalf, 1, kF32Only, kPure)  // of the low 16 bits; NaN gives 7fffffff
SOFTWARP_OP(ToHalf, 1, kF32Only, kPure)    // to nearest, zero-extended; NaN gives 7fff
// From `source_type` to another type. Integers extend by the source's sign, or are cut. A float
// becomes an integer toward zero, clamped, and NaN as on the GPU. Between floats a NaN keeps the
// top of its payload.
SOFTWARP_OP(Convert, 1, kNumbers, kPure)

// Where the thread is
SOFTWARP_OP(ReadSpecial, 0, kIntegers, kPure)  // `special`
SOFTWARP_OP(AddressOf, 0, kIntegers, kPure)    // of symbols[`index`], in the symbol's own space
SOFTWARP_OP(ActiveMask, 0, kIntegers, kSeesLanes)

// Memory. The first operand is an address: 64 bits for Generic and Global, else 32. `offset` is
// added to it. Load and Store move 1, 2, 4 or 8 elements of `size` bytes, aligned as a whole.
SOFTWARP_OP(Load, 1, kNumbers, kEffect)     // narrow elements extend by the type's sign, to 32 bits
SOFTWARP_OP(Store, -1, kNumbers, kEffect)   // address, elements
SOFTWARP_OP(Atomic, -1, kNumbers, kEffect)  // address, value or (expected, new); result optional
SOFTWARP_OP(Fence, 0, kAnyType, kEffect)    // `order`, `scope`

// Warp collectives. The first operand is the mask of members. A lane waits until all members that
// have not exited stand at a collective, though not always at the same one. With kActiveOnly
// (instructions without .sync) the members are the active lanes, and nobody waits.
SOFTWARP_OP(SyncWarp, 1, kAnyType, kEffect | kCollective)
SOFTWARP_OP(Shuffle, 3, kIntegers, kEffect | kCollective)  // members, 32-bit value, source lane
SOFTWARP_OP(Ballot, 2, kIntegers, kEffect | kCollective)   // members, predicate
SOFTWARP_OP(Match, 2, kIntegers, kEffect | kCollective)    // members, value; gives a 32-bit mask
SOFTWARP_OP(Reduce, 2, kIntegers, kEffect | kCollective)   // members, 32-bit value; by `combine`

// Waiting
// Barrier number, thread count (0 for the whole block), and for Count a predicate. `barrier`.
SOFTWARP_OP(Barrier, -1, kAnyType, kEffect | kSeesLanes)
// Lets others run, if these lanes have passed here often. A pass adds it to loops that poll.
SOFTWARP_OP(Yield, 0, kAnyType, kEffect)

SOFTWARP_OP(Call, -1, kAnyType, kEffect)  // `intrinsic`, with `index` and `offset` as its options

// Terminators
SOFTWARP_OP(Jump, 0, kAnyType, kTerminator)    // to targets[0]
SOFTWARP_OP(Branch, 1, kAnyType, kTerminator)  // to targets[0] if the predicate holds, else [1]
SOFTWARP_OP(Exit, 0, kAnyType, kTerminator)
SOFTWARP_OP(Trap, 0, kAnyType, kTerminator)  // `trap`
