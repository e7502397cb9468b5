#include <algorithm>
#include <vector>

#include "workload.h"

static unsigned hash_of(const unsigned char* begin, const unsigned char* end) {
  unsigned hash = 2166136261u;
  for (; begin < end; ++begin) hash = (hash ^ *begin) * 16777619u;
  return hash;
}

// The slot that holds the hash, or else the empty one where it would go.
static unsigned probe(const unsigned* keys, unsigned slots, unsigned hash) {
  unsigned slot = hash % slots;
  while (keys[slot] != 0 && keys[slot] != hash) slot = slot + 1 < slots ? slot + 1 : 0;
  return slot;
}

static void lookup(const unsigned char* text, const int* starts, const unsigned* keys,
                   const int* values, int* tokens, unsigned slots, int words) {
#pragma omp parallel for
  for (int word = 0; word < words; ++word)
    tokens[word] =
        values[probe(keys, slots, hash_of(text + starts[word], text + starts[word + 1]))];
}

void bench::define(Workload& work) {
  const int words = 300'007, vocabulary = 40'000, known = 32'000, longest = 12;
  const unsigned slots = 65'521;
  auto* text = work.input<unsigned char>(words * longest);
  int* starts = work.input<int>(words + 1);
  auto* keys = work.input<unsigned>(slots);
  int* values = work.input<int>(slots);
  int* tokens = work.output<int>(words);

  std::vector<std::vector<unsigned char>> spellings(vocabulary);
  for (int token = 0; token < vocabulary; ++token) {
    auto& letters = spellings[token];
    letters.resize(3 + random_bits() % (longest - 2));
    std::ranges::generate(letters, [] { return 'a' + random_bits() % 26; });
    if (token >= known) continue;
    const unsigned hash = hash_of(letters.data(), letters.data() + letters.size());
    const unsigned slot = probe(keys, slots, hash);
    keys[slot] = hash;
    values[slot] = token + 1;
  }
  for (int word = 0; word < words; ++word) {
    const auto& letters = spellings[random_bits() % vocabulary];
    starts[word + 1] = std::ranges::copy(letters, text + starts[word]).out - text;
  }
  work.launch("lookup", {ceil_div(words, 256)}, {256}, text, starts, keys, values, tokens, slots,
              words);
  work.openmp = [=] { lookup(text, starts, keys, values, tokens, slots, words); };
}
