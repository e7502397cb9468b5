#include "libraries/dense/arithmetic/sparse.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <utility>

namespace softwarp::libraries::dense {

std::vector<int> narrow_order(const SparseRows& a) {
  const int n = static_cast<int>(a.size());
  std::vector<std::vector<int>> neighbours(n);
  for (int i = 0; i < n; ++i) {
    for (const Entry& entry : a[i])
      neighbours[i].push_back(entry.column), neighbours[entry.column].push_back(i);
  }
  const auto has_fewer = [&](int x, int y) {
    return std::pair(neighbours[x].size(), x) < std::pair(neighbours[y].size(), y);
  };
  std::vector<int> roots(n), order;
  std::iota(roots.begin(), roots.end(), 0);
  std::sort(roots.begin(), roots.end(), has_fewer);
  std::vector<bool> is_placed(n);
  const auto place = [&](int node) {
    if (!is_placed[node]) is_placed[node] = true, order.push_back(node);
  };
  for (const int root : roots) {
    size_t next = order.size();
    for (place(root); next < order.size(); ++next) {
      const size_t first = order.size();
      for (const int node : neighbours[order[next]]) place(node);
      std::sort(order.begin() + first, order.end(), has_fewer);
    }
  }
  return {order.rbegin(), order.rend()};
}

SparseRows permuted(const SparseRows& a, const std::vector<int>& rows,
                    const std::vector<int>& columns) {
  std::vector<int> place(columns.size());
  for (size_t j = 0; j < columns.size(); ++j) place[columns[j]] = static_cast<int>(j);
  SparseRows b;
  for (const int source : rows) {
    std::vector<Entry>& row = b.emplace_back(a[source]);
    for (Entry& entry : row) entry.column = place[entry.column];
    std::sort(row.begin(), row.end(),
              [](const Entry& x, const Entry& y) { return x.column < y.column; });
  }
  return b;
}

SparseRows mirrored(const SparseRows& a) {
  SparseRows whole(a.size());
  for (int i = 0; i < std::ssize(a); ++i) {
    for (const auto& [j, value] : a[i]) {
      if (j <= i) whole[i].push_back({j, value});
      if (j < i) whole[j].push_back({i, std::conj(value)});
    }
  }
  return whole;
}

// Row by row: scatter it, subtract the earlier rows of U whose pivots it holds, in their order, and
// choose its pivot among the columns that are left. Until the end, U has A's column numbers.
SparseLu::SparseLu(const SparseRows& a, double threshold) : lower(a.size()), upper(a.size()) {
  const int n = static_cast<int>(a.size());
  std::vector<Number> row(n);
  std::vector<int> step_of(n, -1), last_row_with(n, -1);
  std::priority_queue<int, std::vector<int>, std::greater<>> steps;
  for (int i = 0, first_unused = 0; i < n; ++i) {
    std::vector<int> left;
    const auto at = [&](int column) -> Number& {
      if (std::exchange(last_row_with[column], i) != i) {
        row[column] = 0;
        step_of[column] < 0 ? left.push_back(column) : steps.push(step_of[column]);
      }
      return row[column];
    };
    for (const Entry& entry : a[i]) at(entry.column) += entry.value;
    while (step_of[first_unused] >= 0) ++first_unused;
    const int preferred = step_of[i] < 0 ? i : first_unused;
    at(preferred);
    while (!steps.empty()) {
      const int step = steps.top();
      steps.pop();
      const std::vector<Entry>& earlier = upper[step];
      const Number factor = earlier[0].value == 0.0 ? 0 : row[earlier[0].column] / earlier[0].value;
      lower[i].push_back({step, factor});
      for (size_t k = 1; k < earlier.size(); ++k)
        at(earlier[k].column) -= factor * earlier[k].value;
    }
    const auto size = [&](int column) {
      return std::abs(row[column].real()) + std::abs(row[column].imag());
    };
    int pivot = *std::max_element(left.begin(), left.end(),
                                  [&](int x, int y) { return size(x) < size(y); });
    if (size(preferred) >= threshold * size(pivot)) pivot = preferred;
    step_of[pivot] = i;
    order.push_back(pivot);
    upper[i].reserve(left.size());
    upper[i].push_back({pivot, row[pivot]});
    for (const int column : left) {
      if (column != pivot) upper[i].push_back({column, row[column]});
    }
  }
  for (std::vector<Entry>& entries : upper) {
    for (Entry& entry : entries) entry.column = step_of[entry.column];
    std::sort(entries.begin(), entries.end(),
              [](const Entry& x, const Entry& y) { return x.column < y.column; });
  }
}

std::vector<Number> SparseLu::solve(std::vector<Number> b) const {
  std::vector<Number> x(b.size());
  for (size_t i = 0; i < b.size(); ++i) {
    for (const Entry& entry : lower[i]) b[i] -= entry.value * b[entry.column];
  }
  for (size_t i = b.size(); i-- > 0;) {
    for (size_t k = 1; k < upper[i].size(); ++k) b[i] -= upper[i][k].value * b[upper[i][k].column];
    x[order[i]] = b[i] /= upper[i][0].value;
  }
  return x;
}

}  // namespace softwarp::libraries::dense
