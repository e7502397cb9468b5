// Every kind of instruction in the lower form: SOFTWARP_KIND(Name, what `number` says).
// Operands are scalars unless a note calls them lanes, which may have any shape.

// The operation `op`, for all lanes alike: a pure one, a Fence, a Jump, or a Branch on a scalar.
SOFTWARP_KIND(Plain, "")
// The runtime does the operation `op` for the lanes of `mask`.
SOFTWARP_KIND(Runtime, "")

// Across lanes
SOFTWARP_KIND(ToBits, "")     // predicate lanes -> a bit for each
SOFTWARP_KIND(ToMask, "")     // the reverse
SOFTWARP_KIND(Extract, "")    // lanes, the number of one -> its value
SOFTWARP_KIND(First, "")      // lanes -> for each base, the first of `mask` from its lanes on
SOFTWARP_KIND(Permute, "")    // lanes, source lanes -> a vector
SOFTWARP_KIND(Fold, "")       // lanes -> those of `mask`, joined by `combine`
SOFTWARP_KIND(FoldEach, "")   // member lanes, lanes -> the same among each lane's own members
SOFTWARP_KIND(MatchEach, "")  // lanes -> for each lane of `mask`, the bits of those that equal it

// Memory. These have the options of their access, and its address lanes come first.
// -> the memory that the access is likely to be in. It must dominate its uses as `span`.
SOFTWARP_KIND(ReadSpan, "slot")
// -> whether `guard` holds, or else all lanes of `mask` are aligned and inside `span`
SOFTWARP_KIND(CheckLanes, "bytes")
// -> whether all 32 lanes are, which the bases tell
SOFTWARP_KIND(CheckBases, "bytes")
// The access `op` for the lanes of `mask`: in `span` if `guard` holds, and else by the runtime.
SOFTWARP_KIND(ByLanes, "")    // wherever the lanes point
SOFTWARP_KIND(ByPattern, "")  // from the bases of the address, with wide moves where they fit
SOFTWARP_KIND(ByLines, "")    // at one offset of local memory
SOFTWARP_KIND(BySelects, "words")  // anywhere in a small frame, whose words are like registers
SOFTWARP_KIND(Prefetch, "bytes")  // address lanes, how many bytes beyond them

// The state that the scheduler sees
SOFTWARP_KIND(Save, "at")        // lanes, into the warp's frame
SOFTWARP_KIND(Restore, "at")     // -> lanes
SOFTWARP_KIND(ReadWarp, "at")    // -> a word of its WarpSlot
SOFTWARP_KIND(WriteWarp, "at")   // a word
SOFTWARP_KIND(WriteBlock, "at")  // a word, into the BlockState
SOFTWARP_KIND(IsStopped, "")     // -> whether the launch is to end

// Ends of a block at which the warp leaves, with `mask` as its living lanes. The operands of the
// first two are points in this part at which the next warp is likely to stand.
SOFTWARP_KIND(Finish, "")         // all have exited
SOFTWARP_KIND(Arrive, "point")    // at barrier 0 of the whole block; the next warp runs
SOFTWARP_KIND(Return, "point")    // to the scheduler
SOFTWARP_KIND(Cross, "crossing")  // to another part

// In code for whole blocks, which has its own loops instead of Finish and Arrive
SOFTWARP_KIND(Argument, "number")  // -> the entry's `first` or `more`
SOFTWARP_KIND(EnterBlock, "")      // the x of the block that what follows is for
SOFTWARP_KIND(EnterWarp, "")       // likewise, the number of the warp
SOFTWARP_KIND(End, "")             // all blocks are done
