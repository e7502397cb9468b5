#include <cstdio>

struct Pair {
  int first, second;
};

__managed__ int numbers[4] = {1, 2, 3, 4};
static __device__ __managed__ Pair pair;
extern __managed__ int elsewhere;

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
}
