// Included before every .cu file: clang's CUDA support, and what nvcc has that it lacks.
#pragma once
#pragma clang system_header

#include "builtin_variables.h"
#include "dropped.h"
#include "legacy_properties.h"
#include "substitutions.h"

#include <__clang_cuda_runtime_wrapper.h>
#undef QUALIFIERS  // left by cuRAND, whose users define it themselves

// nvcc includes these too. The first gives host code isfinite and the overloads for float.
#include <math.h>
#include <stdio.h>

#include "atomics.h"
#include "attributes.h"
#include "intrinsics.h"
#include "legacy.h"
#include "references.h"
