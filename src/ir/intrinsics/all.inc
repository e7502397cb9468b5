// Heavy or rare operations, which both engines run as one C++ function over a whole warp:
// SOFTWARP_INTRINSIC(name, traits). The function is engine::intrinsics::name.
#include "ir/intrinsics/arithmetic.inc"
#include "ir/intrinsics/asynchronous.inc"
#include "ir/intrinsics/clock.inc"
#include "ir/intrinsics/matrix.inc"
#include "ir/intrinsics/system.inc"
#include "ir/intrinsics/texture.inc"
