#include <cstdio>
#include <initializer_list>

struct Pair {
  int first, second;
};

__managed__ int numbers[4] = {1, 2, 3, 4};
static __device__ __managed__ Pair pair;
extern __managed__ int elsewhere;

struct Labelled {
  const char* label;
  int* places[16];
};

int* at_start_up[] = {&elsewhere, &numbers[3]};
const int read_at_start_up = *at_start_up[1];

__global__ void add() {
  pair.second = pair.first + numbers[2];
  elsewhere += 1;
}

int main(int count, char**) {
  pair.first = numbers[1] * 10;
  int* chosen = count > 1 ? &numbers[0] : &numbers[2];
  *chosen = 7;
  add<<<1, 1>>>();
  cudaDeviceSynchronize();
  printf("%d %d %d\n", pair.second, elsewhere, static_cast<int>(&numbers[3] - &numbers[1]));

  const Labelled braced{"{a, b}", {numbers, &pair.second, &elsewhere}};
  static int* lasting = &numbers[1];
  int sum = *lasting + *at_start_up[0] + read_at_start_up;
  for (int* place : {&pair.first, braced.places[1], braced.places[2]}) sum += *place;
  printf("%s %d\n", braced.label, sum);
}
