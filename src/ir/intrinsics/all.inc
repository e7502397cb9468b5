// Heavy or rare operations, which both engines run as one C++ function over a whole warp:
//   SOFTWARP_INTRINSIC(name, traits, role, cost class, (options), signature)
// The function is engine::intrinsics::name. It reaches memory through an Accessor, and so only as
// the signature says. That is written in the terms of row_terms.h; `count`, `product`, `tensor`
// and `texture` are the call's options.
#include "ir/intrinsics/arithmetic.inc"
#include "ir/intrinsics/asynchronous.inc"
#include "ir/intrinsics/clock.inc"
#include "ir/intrinsics/log.inc"
#include "ir/intrinsics/matrix.inc"
#include "ir/intrinsics/system.inc"
#include "ir/intrinsics/tensor_memory.inc"
#include "ir/intrinsics/texture.inc"
