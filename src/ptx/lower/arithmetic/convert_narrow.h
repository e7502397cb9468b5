// The forms of cvt that feed tensor cores: pairs, tf32, and floats of 8 bits or fewer.
#pragma once

#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {

void lower_narrow_conversion(Statement& s, DataType to, DataType from);

}  // namespace softwarp::ptx::lower
