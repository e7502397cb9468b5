#include <algorithm>

#include "workload.h"

constexpr int letters = 24;

static void align(const unsigned char* a, const unsigned char* b, const int* similarity,
                  int* scores, int n, int gap) {
  const int tile = 128, tiles = n / tile, pitch = n + 1;
#pragma omp parallel
  for (int diagonal = 0; diagonal < 2 * tiles - 1; ++diagonal) {
#pragma omp for
    for (int i = std::max(0, diagonal - tiles + 1); i <= std::min(diagonal, tiles - 1); ++i) {
      const int left = i * tile, top = (diagonal - i) * tile;
      for (int y = top; y < top + tile; ++y) {
        const int *gain = similarity + a[y] * letters, *above = scores + y * pitch;
        int* row = scores + (y + 1) * pitch;
        int score = row[left];
        for (int x = left; x < left + tile; ++x) {
          score = std::max(std::max(above[x] + gain[b[x]], above[x + 1] - gap), score - gap);
          row[x + 1] = score;
        }
      }
    }
  }
}

void bench::define(Workload& work) {
  const int n = 1536, tile = 32, tiles = n / tile, gap = 10;
  auto* a = work.input<unsigned char>(n);
  auto* b = work.input<unsigned char>(n);
  int* similarity = work.input<int>(letters * letters);
  int* scores = work.in_out<int>((n + 1) * (n + 1));
  const auto letter = [] { return random_bits() % letters; };
  std::generate_n(a, n, letter);
  std::generate_n(b, n, letter);
  fill_random(similarity, letters * letters, -4, 8);
  for (int i = 0; i <= n; ++i) scores[i] = scores[i * (n + 1)] = -gap * i;

  for (int diagonal = 0; diagonal < 2 * tiles - 1; ++diagonal) {
    const Shape grid{std::min(diagonal + 1, 2 * tiles - 1 - diagonal)};
    work.launch("alignment", grid, {tile}, a, b, similarity, scores, n, gap, diagonal);
  }
  work.openmp = [=] { align(a, b, similarity, scores, n, gap); };
}
