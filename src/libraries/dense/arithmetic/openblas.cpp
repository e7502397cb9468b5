#include "libraries/dense/arithmetic/openblas.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <stdexcept>
#include <utility>
#include <vector>

namespace softwarp::libraries::dense::fortran {
namespace {

// Enough for the longest list, and the lengths of its letters, which follow it and are all 1.
constexpr std::size_t kMaxArguments = 20;

template <std::size_t... i>
void call_with(void (*function)(), const void* const* words, std::index_sequence<i...>) {
  reinterpret_cast<void (*)(decltype(void(i), +*words)...)>(function)(words[i]...);
}

void call(const Routine& routine, Type type, const Argument* arguments, std::size_t count) {
  union {
    int integer;
    double parts[2];
  } values[kMaxArguments];
  std::array<const void*, kMaxArguments> words;
  words.fill(reinterpret_cast<const void*>(1));
  for (std::size_t i = 0; i < count; ++i) {
    const Argument& argument = arguments[i];
    words[i] = &values[i];
    switch (argument.kind) {
      case Argument::Kind::Pointer:
        words[i] = argument.pointer;
        break;
      case Argument::Kind::Real:
        store(real_type_of(type), &values[i], argument.number);
        break;
      case Argument::Kind::Scalar:
        store(type, &values[i], argument.number);
        break;
      case Argument::Kind::Integer:
        if (!std::in_range<int>(argument.integer))
          throw std::runtime_error("a size is beyond the 32 bits of Softwarp's BLAS and LAPACK");
        values[i].integer = static_cast<int>(argument.integer);
    }
  }
  const int form = 2 * is_complex(type) + (real_type_of(type) == kD);
  call_with(routine.forms[form], words.data(), std::make_index_sequence<kMaxArguments>());
}

}  // namespace

void Routine::operator()(Type type, std::initializer_list<Argument> arguments) const {
  call(*this, type, arguments.begin(), arguments.size());
}

int Routine::with_work(Type type, std::initializer_list<Argument> arguments, Extra extra) const {
  const Type real = real_type_of(type);
  int info = 0;
  // A size of -1 asks for the sizes, which come back as the arrays' first elements.
  const auto run = [&](int64_t size, int64_t reals, int64_t integers) {
    const Temporary work(type, size), real_work(real, std::max(reals, extra.reals));
    const Temporary integer_work(CUDA_R_32I, std::max(integers, extra.integers));
    for (const Matrix& array : {Matrix(work), Matrix(real_work), Matrix(integer_work)})
      array.set(0, 0, 0);
    std::vector<Argument> all(arguments);
    all.insert(all.end(), {work, size});
    if (is_complex(type) && extra.has_integers) all.insert(all.end(), {real_work, reals});
    if (is_complex(type) && extra.reals != 0) all.emplace_back(real_work);
    if (extra.has_integers) all.insert(all.end(), {integer_work, integers});
    if (extra.integers != 0) all.emplace_back(integer_work);
    all.emplace_back(&info);
    call(*this, type, all.data(), all.size());
    // A float may have rounded the size down.
    const auto size_in = [](const Matrix& array) {
      return static_cast<int64_t>(array.get(0, 0).real() * (1 + 0x1p-22)) + 1;
    };
    if (size >= 0) return std::array<int64_t, 3>{};
    return std::array{size_in(work), size_in(real_work), size_in(integer_work)};
  };
  const auto [size, reals, integers] = run(-1, -1, -1);
  run(size, reals, integers);
  return info;
}

}  // namespace softwarp::libraries::dense::fortran
