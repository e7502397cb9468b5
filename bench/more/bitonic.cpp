#include <algorithm>

#include "workload.h"

constexpr int block = 256;

static void sort_blocks(const int* in, int* out, int blocks) {
#pragma omp parallel for
  for (int first = 0; first < blocks * block; first += block) {
    std::copy_n(in + first, block, out + first);
    std::sort(out + first, out + first + block);
  }
}

void bench::define(Workload& work) {
  const int blocks = 1000;
  int* in = work.input<int>(blocks * block);
  int* out = work.output<int>(blocks * block);
  fill_random(in, blocks * block, 0, 1 << 30);
  work.launch("bitonic", {blocks}, {block}, in, out);
  work.openmp = [=] { sort_blocks(in, out, blocks); };
}
