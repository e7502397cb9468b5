// The tables of Sobol's sequences. They are in no header, so NVIDIA's own cuRAND is asked for them.
#pragma once

#include <cstdint>

namespace softwarp::libraries::curand {

inline constexpr int kMostDimensions = 20000;

// Word is uint32_t or uint64_t. These fail, with a message, if the machine has no such library.
// For each dimension, a vector for each bit of a Word.
template <class Word>
Word* direction_vectors(bool is_scrambled);
// One for each dimension.
template <class Word>
Word* scramble_constants();

}  // namespace softwarp::libraries::curand
