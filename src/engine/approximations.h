// The constants of approximate operations. Both engines take the same steps, and so give the same
// bits.
#pragma once

#include <cstdint>

namespace softwarp::engine {

// 2^f for f in [-1/2, 1/2], highest power first: (2^f - 1) / f interpolated at Chebyshev nodes.
inline constexpr float kExp2Polynomial[] = {1.545316294e-04F,
                                            1.339086336e-03F,
                                            9.618082557e-03F,
                                            5.550357114e-02F,
                                            2.402265076e-01F,
                                            6.931471880e-01F,
                                            1.0F};
// Beyond this, the result is zero or infinite.
inline constexpr float kExp2Limit = 160.0F;
// Adding this rounds to an integer, which then stands in the low bits.
inline constexpr float kRoundingShift = 12582912.0F;

inline constexpr uint32_t kCanonicalNan = 0x7fffffff;

}  // namespace softwarp::engine
