// From one sparse format to another.
#include <cstring>

#include "libraries/cusparse/legacy.h"
#include "libraries/cusparse/pattern.h"

namespace softwarp::libraries::cusparse {
namespace {

// CSR to CSC, where an entry may be a block of `size` bytes.
void transpose(const Context& call, const SparseMatrix& from, int* offsets, int* indices,
               const void* values, void* new_values, int64_t size, unsigned action) {
  check(action <= CUSPARSE_ACTION_NUMERIC, "there is no such action");
  if (action == CUSPARSE_ACTION_SYMBOLIC) size = 0;
  Job job;
  const SparseMatrix a = from.with_pattern(job, kA);
  const SparseMatrix c = csr(static_cast<int>(a.columns), static_cast<int>(a.rows),
                             static_cast<int>(a.stored), offsets, indices, a.base)
                             .with_pattern(job, kC, Role::Write);
  const Extent bytes = matrix(size, a.stored, size);
  const auto* const old = job.reads(kA.values, static_cast<const std::byte*>(values), bytes);
  auto* const moved = job.writes(kC.values, static_cast<std::byte*>(new_values), bytes);
  job.submit(call.stream, [=](Accesses& late) {
    const Pattern pattern(a, late, true);
    pattern.write_offsets(c);
    pattern.write_indices(c);
    for (int64_t k = 0; k < pattern.size() && size > 0; ++k)
      std::memmove(moved + k * size, old + pattern.place(k) * size, size);
  });
}

void gebsr_to_gebsc(cudaDataType type, cusparseHandle_t handle, int mb, int nb, int count,
                    const void* values, const int* offsets, const int* indices, int height,
                    int width, void* new_values, int* new_indices, int* new_offsets,
                    unsigned action, int base, void*) {
  const Context call = legacy_context(handle);
  check(height > 0 && width > 0, "the block size is wrong");
  transpose(call, csr(mb, nb, count, offsets, indices, base), new_offsets, new_indices, values,
            new_values, int64_t{height} * width * size_of(type), action);
}

// From blocks of one size to those of another. CSR has blocks of one element.
struct Reblocking {
  // `source` is in CSR or BSR, and may end inside the last of the new blocks.
  Reblocking(cusparseHandle_t handle, const SparseMatrix& source, cusparseMatDescr_t description,
             void* values, int* offsets, int* indices, int direction, int height, int width)
      : call(legacy_context(handle)), from(source) {
    check(height > 0 && width > 0, "the block size is wrong");
    const int64_t rows = (from.rows + height - 1) / height,
                  columns = (from.columns + width - 1) / width;
    check(std::max(rows, columns) < INT32_MAX, "a size is too large for the index type");
    to = of_blocks(csr(static_cast<int>(rows), static_cast<int>(columns), 0, description, values,
                       offsets, indices, from.type),
                   direction, height, width);
  }

  Pattern blocks_of(const Pattern& entries) const {
    return {to.rows / to.block_rows, entries.mean_length() * to.block_rows,
            [&](int64_t row, std::vector<int64_t>& found) {
              const int64_t end = entries.begin(std::min((row + 1) * to.block_rows, from.rows));
              for (int64_t k = entries.begin(row * to.block_rows); k < end; ++k)
                found.push_back(entries.column(k) / to.block_columns);
            }};
  }

  void count(int* total) {
    Job job;
    declare_offsets(job);
    call.submit_for(total, CUDA_R_32I, job, [*this](Accesses& late) {
      const Pattern blocks =
          blocks_of(Pattern(with_count_of_offsets(from, late).with_indices(late, kA), late));
      blocks.write_offsets(to);
      return blocks.size();
    });
  }

  void convert() {
    Job job;
    declare_offsets(job);
    job.submit(call.stream, [*this](Accesses& late) {
      const SparseMatrix a =
          with_count_of_offsets(from, late).with_indices(late, kA).with_values(late, kA);
      const Pattern entries(a, late), blocks = blocks_of(entries);
      const int64_t height = to.block_rows, width = to.block_columns, size = size_of(a.type);
      blocks.write_offsets(to);
      SparseMatrix c = to;
      c.stored = blocks.size() * height * width;
      c = c.with_indices(late, kC, Role::Write).with_values(late, kC, Role::Write);
      blocks.write_indices(c);
      std::fill_n(c.value(0), c.stored * size, std::byte{});
      for (int64_t row = 0; row < a.rows; ++row) {
        for (int64_t k = entries.begin(row); k < entries.end(row); ++k) {
          const int64_t column = entries.column(k), i = row % height, j = column % width;
          const int64_t place = blocks.find(row / height, column / width) * height * width +
                                (c.has_row_major_blocks ? i * width + j : j * height + i);
          std::memmove(c.value(place), a.value(entries.place(k)), size);
        }
      }
    });
  }

  void declare_offsets(Job& job) {
    from = from.with_offsets(job, kA);
    to = to.with_offsets(job, kC, Role::Write);
  }

  Context call;
  SparseMatrix from, to;
};

void gebsr_to_gebsr(cudaDataType type, cusparseHandle_t handle, int direction, int mb, int nb, int,
                    cusparseMatDescr_t description, const void* values, const int* offsets,
                    const int* indices, int height, int width, cusparseMatDescr_t new_description,
                    void* new_values, int* new_offsets, int* new_indices, int new_height,
                    int new_width, void*) {
  const auto a = of_blocks(csr(mb, nb, 0, description, values, offsets, indices, type), direction,
                           height, width);
  Reblocking(handle, a, new_description, new_values, new_offsets, new_indices, direction,
             new_height, new_width)
      .convert();
}

void csr_to_gebsr(cudaDataType type, cusparseHandle_t handle, int direction, int m, int n,
                  cusparseMatDescr_t description, const void* values, const int* offsets,
                  const int* indices, cusparseMatDescr_t new_description, void* new_values,
                  int* new_offsets, int* new_indices, int height, int width, void*) {
  gebsr_to_gebsr(type, handle, direction, m, n, 0, description, values, offsets, indices, 1, 1,
                 new_description, new_values, new_offsets, new_indices, height, width, nullptr);
}

void csr_to_bsr(cudaDataType type, cusparseHandle_t handle, int direction, int m, int n,
                cusparseMatDescr_t description, const void* values, const int* offsets,
                const int* indices, int side, cusparseMatDescr_t new_description, void* new_values,
                int* new_offsets, int* new_indices) {
  csr_to_gebsr(type, handle, direction, m, n, description, values, offsets, indices,
               new_description, new_values, new_offsets, new_indices, side, side, nullptr);
}

void gebsr_to_csr(cudaDataType type, cusparseHandle_t handle, int direction, int mb, int nb,
                  cusparseMatDescr_t description, const void* values, const int* offsets,
                  const int* indices, int height, int width, cusparseMatDescr_t new_description,
                  void* new_values, int* new_offsets, int* new_indices) {
  gebsr_to_gebsr(type, handle, direction, mb, nb, 0, description, values, offsets, indices, height,
                 width, new_description, new_values, new_offsets, new_indices, 1, 1, nullptr);
}

void bsr_to_csr(cudaDataType type, cusparseHandle_t handle, int direction, int mb, int nb,
                cusparseMatDescr_t description, const void* values, const int* offsets,
                const int* indices, int side, cusparseMatDescr_t new_description, void* new_values,
                int* new_offsets, int* new_indices) {
  gebsr_to_csr(type, handle, direction, mb, nb, description, values, offsets, indices, side, side,
               new_description, new_values, new_offsets, new_indices);
}

}  // namespace

SOFTWARP_ENTRY(cusparseXcoo2csr, cusparseHandle_t handle, const int* rows, int count, int m,
               int* offsets, int base) {
  const Context call = legacy_context(handle);
  Job job;
  const SparseMatrix c =
      csr(m, 0, count, offsets, nullptr, base).with_offsets(job, kC, Role::Write);
  rows = job.reads("cooRowInd", rows, vector(count));
  job.submit(call.stream, [=] {
    for (int64_t row = 0, k = 0, end = c.offset_count(); row < end; ++row) {
      while (k < count && rows[k] - base < row) ++k;
      c.as_indices(c.offsets).set(row, k);
    }
  });
}

SOFTWARP_ENTRY(cusparseXcsr2coo, cusparseHandle_t handle, const int* offsets, int count, int m,
               int* rows, int base) {
  const Context call = legacy_context(handle);
  Job job;
  const SparseMatrix a = csr(m, 0, count, offsets, nullptr, base).with_offsets(job, kA);
  if (count == 0) return;
  rows = job.writes("cooRowInd", rows, vector(count));
  job.submit(call.stream, [=](Accesses& late) {
    const Indices starts = a.as_indices(a.offsets);
    check_offsets(late, starts, m + 1, count);
    for (int row = 0; row < m; ++row)
      std::fill(rows + starts[row], rows + starts[row + 1], row + base);
  });
}

SOFTWARP_SIZE_QUERY(cusparseCsr2cscEx2_bufferSize);

SOFTWARP_ENTRY(cusparseCsr2cscEx2, cusparseHandle_t handle, int m, int n, int count,
               const void* values, const int* offsets, const int* indices, void* new_values,
               int* new_offsets, int* new_indices, cudaDataType type, unsigned action, int base,
               int, void*) {
  const Context call = legacy_context(handle);
  check(size_of(type) > 0, "there is no such type of values");
  transpose(call, csr(m, n, count, offsets, indices, base), new_offsets, new_indices, values,
            new_values, size_of(type), action);
}

SOFTWARP_ENTRY(cusparseXgebsr2gebsrNnz, cusparseHandle_t handle, int direction, int mb, int nb, int,
               cusparseMatDescr_t description, const int* offsets, const int* indices, int height,
               int width, cusparseMatDescr_t new_description, int* new_offsets, int new_height,
               int new_width, int* total, void*) {
  const auto a =
      of_blocks(csr(mb, nb, 0, offsets, indices, base_of(description)), direction, height, width);
  Reblocking(handle, a, new_description, nullptr, new_offsets, nullptr, direction, new_height,
             new_width)
      .count(total);
}

SOFTWARP_ENTRY(cusparseXcsr2gebsrNnz, cusparseHandle_t handle, int direction, int m, int n,
               cusparseMatDescr_t description, const int* offsets, const int* indices,
               cusparseMatDescr_t new_description, int* new_offsets, int height, int width,
               int* total, void*) {
  do_cusparseXgebsr2gebsrNnz(handle, direction, m, n, 0, description, offsets, indices, 1, 1,
                             new_description, new_offsets, height, width, total, nullptr);
}

SOFTWARP_ENTRY(cusparseXcsr2bsrNnz, cusparseHandle_t handle, int direction, int m, int n,
               cusparseMatDescr_t description, const int* offsets, const int* indices, int side,
               cusparseMatDescr_t new_description, int* new_offsets, int* total) {
  do_cusparseXcsr2gebsrNnz(handle, direction, m, n, description, offsets, indices, new_description,
                           new_offsets, side, side, total, nullptr);
}

SOFTWARP_TYPED(csr2bsr, csr_to_bsr);
SOFTWARP_TYPED(bsr2csr, bsr_to_csr);
SOFTWARP_TYPED(gebsr2csr, gebsr_to_csr);
SOFTWARP_SIZE_QUERIES(csr2gebsr_bufferSize);
SOFTWARP_SIZE_QUERIES(csr2gebsr_bufferSizeExt);
SOFTWARP_TYPED(csr2gebsr, csr_to_gebsr);
SOFTWARP_SIZE_QUERIES(gebsr2gebsr_bufferSize);
SOFTWARP_SIZE_QUERIES(gebsr2gebsr_bufferSizeExt);
SOFTWARP_TYPED(gebsr2gebsr, gebsr_to_gebsr);
SOFTWARP_SIZE_QUERIES(gebsr2gebsc_bufferSize);
SOFTWARP_SIZE_QUERIES(gebsr2gebsc_bufferSizeExt);
SOFTWARP_TYPED(gebsr2gebsc, gebsr_to_gebsc);

}  // namespace softwarp::libraries::cusparse
