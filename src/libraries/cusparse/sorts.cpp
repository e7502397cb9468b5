// Stable sorts of indices, which move a permutation along.
#include <numeric>

#include "libraries/common/parallel.h"
#include "libraries/cusparse/legacy.h"
#include "libraries/cusparse/pattern.h"

namespace softwarp::libraries::cusparse {
namespace {

// `major` and `permutation` may be null.
void sort_entries(int* major, int* minor, int* permutation, int64_t begin, int64_t end) {
  struct Entry {
    int major, minor, origin;
  };
  std::vector<Entry> entries;
  entries.reserve(end - begin);
  for (int64_t k = begin; k < end; ++k)
    entries.push_back({major ? major[k] : 0, minor[k], permutation ? permutation[k] : 0});
  std::stable_sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return a.major != b.major ? a.major < b.major : a.minor < b.minor;
  });
  for (int64_t k = begin; const Entry& entry : entries) {
    if (major) major[k] = entry.major;
    if (permutation) permutation[k] = entry.origin;
    minor[k++] = entry.minor;
  }
}

int* declare_permutation(Job& job, int* permutation, int count) {
  return permutation != nullptr ? job.updates("P", permutation, vector(count)) : nullptr;
}

void sort_coo(bool by_rows, cusparseHandle_t handle, int m, int n, int count, int* rows,
              int* columns, int* permutation, void*) {
  const Context call = legacy_context(handle);
  check(std::min({m, n, count}) >= 0, "a size is negative");
  Job job;
  rows = job.updates("cooRows", rows, vector(count));
  columns = job.updates("cooCols", columns, vector(count));
  permutation = declare_permutation(job, permutation, count);
  job.submit(call.stream, [=] {
    sort_entries(by_rows ? rows : columns, by_rows ? columns : rows, permutation, 0, count);
  });
}

void sort_compressed(bool by_rows, cusparseHandle_t handle, int m, int n, int count,
                     cusparseMatDescr_t description, const int* offsets, int* indices,
                     int* permutation, void*) {
  const Context call = legacy_context(handle);
  Job job;
  const SparseMatrix a =
      csr(by_rows ? m : n, by_rows ? n : m, count, offsets, indices, base_of(description))
          .with_offsets(job, kA)
          .with_indices(job, kA, Role::Update);
  if (count == 0 || a.rows == 0) return;
  permutation = declare_permutation(job, permutation, count);
  job.submit(call.stream, [=](Accesses& late) {
    const Indices starts = a.as_indices(a.offsets);
    check_offsets(late, starts, a.rows + 1, count);
    parallel_for(a.rows, 32.0 * count / a.rows, [&](int64_t row, int64_t end) {
      for (; row < end; ++row)
        sort_entries(nullptr, static_cast<int*>(a.indices), permutation, starts[row],
                     starts[row + 1]);
    });
  });
}

}  // namespace

SOFTWARP_ENTRY(cusparseCreateIdentityPermutation, cusparseHandle_t handle, int n,
               int* permutation) {
  const Context call = legacy_context(handle);
  check(n >= 0, "a size is negative");
  Job job;
  permutation = job.writes("p", permutation, vector(n));
  job.submit(call.stream, [=] { std::iota(permutation, permutation + n, 0); });
}

SOFTWARP_SIZE_QUERY(cusparseXcoosort_bufferSizeExt);
SOFTWARP_ENTRY_AS(cusparseXcoosortByRow, sort_coo, true);
SOFTWARP_ENTRY_AS(cusparseXcoosortByColumn, sort_coo, false);
SOFTWARP_SIZE_QUERY(cusparseXcsrsort_bufferSizeExt);
SOFTWARP_ENTRY_AS(cusparseXcsrsort, sort_compressed, true);
SOFTWARP_SIZE_QUERY(cusparseXcscsort_bufferSizeExt);
SOFTWARP_ENTRY_AS(cusparseXcscsort, sort_compressed, false);

}  // namespace softwarp::libraries::cusparse
