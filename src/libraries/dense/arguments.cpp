#include "libraries/dense/arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "libraries/common/parallel.h"

namespace softwarp::libraries::dense {

void reject(std::string_view reason) {
  api::services::complain(reason);
  fail_as_invalid();
}

void check_least(const char* name, int64_t value, int64_t least) {
  if (value < least) reject(fmt::format("{} is {}, but must be at least {}", name, value, least));
}

void check_size(const char* name, int64_t value, int64_t least) {
  check_least(name, value, least);
  if (value > INT_MAX) unsupported(fmt::format("{} beyond {}", name, INT_MAX));
}

void check_increment(const char* name, int64_t increment) {
  if (increment == 0) reject(fmt::format("{} may not be 0", name));
}

char option_letter(const char* name, int value, std::string_view letters) {
  if (value < 0 || value >= std::ssize(letters))
    reject(fmt::format("{} is {}, which this call does not take", name, value));
  return letters[value];
}

Batch::Batch(Job& job, const char* name, Role role, Members members, Type type, Extent each,
             int64_t count)
    : name_(name),
      role_(role),
      members_(members),
      type_(type),
      each_(each.of(type)),
      count_(count) {
  const bool is_empty = each.rows == 0 || each.columns == 0;
  if (members.is_array && !is_empty) {
    members_.pointer = job.reads(name, members.pointer, vector(count).of(sizeof(void*)));
  } else {
    members_ = {job.uses(name, role, members.pointer, each_.batch(count, members.stride)),
                members.stride};
  }
}

std::vector<Matrix> Batch::resolve(Accesses& late) const {
  std::vector<Matrix> all;
  all.reserve(count_);
  for (int64_t i = 0; i < count_; ++i) {
    const void* first =
        members_.is_array
            ? late.uses(name_, role_, static_cast<const void* const*>(members_.pointer)[i], each_)
            : element_at(members_.pointer, type_, i * members_.stride);
    all.emplace_back(first, type_, std::max<int64_t>(each_.ld, 1));
  }
  return all;
}

void for_each_member(int64_t count, double multiply_adds,
                     const std::function<void(int64_t)>& work) {
  constexpr double kCall = 200;
  parallel_for(count, kCall + multiply_adds / 16, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) work(i);
  });
}

std::vector<int> read_pivots(const Accesses& late, const Matrix& pivots, int64_t count,
                             int64_t rows, bool may_be_negative) {
  std::vector<int> values(count);
  load(pivots.type, pivots.data, pivots.row_step, count, values.data());
  for (const int64_t pivot : values) {
    if (const int64_t row = may_be_negative ? std::abs(pivot) : pivot; row < 1 || row > rows) {
      late.fault(CUDA_ERROR_ILLEGAL_ADDRESS,
                 fmt::format("a pivot is {}, but the matrix has the rows 1 to {}", pivot, rows));
    }
  }
  return values;
}

}  // namespace softwarp::libraries::dense
