// What the approximate instructions share with the exact ones of the same name.
#pragma once

#include "ptx/lower/arithmetic/word.h"

namespace softwarp::ptx::lower {

// The f64 approximations with .ftz read and write only the upper word, and have no denormals.
Real on_upper_word(Real a, Real (*function)(Real));

}  // namespace softwarp::ptx::lower
