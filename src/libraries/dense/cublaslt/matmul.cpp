// cublasLtMatmul, and the calls that choose its algorithm.
#include <algorithm>
#include <mutex>

#include "libraries/dense/cublaslt/problem.h"

namespace softwarp::libraries::dense::cublas {
namespace {

struct Arguments {
  const void *alpha, *a, *b, *beta, *c, *d;
};

// A vector for each member of the batch, `stride` elements apart. It is absent if the pointer is.
struct Vectors {
  Vectors() = default;
  Vectors(Job& job, const char* name, Role role, const void* pointer, Type type, const Extent& each,
          int64_t count, int64_t stride)
      : first(job.uses(name, role, pointer, each.of(type).batch(count, stride)), type,
              each.columns > 1 ? each.ld : 0),
        stride(stride) {}
  Matrix of(int64_t member) const {
    Matrix matrix = first;
    if (first.data != nullptr) matrix.data = element_at(first.data, first.type, member * stride);
    return matrix;
  }

  Matrix first;
  int64_t stride = 0;
};

class Matmul {
 public:
  Matmul(Job& job, const Problem& p, const Arguments& given);
  void operator()(Accesses& late) const;

 private:
  static Scalar<Number> factor(Job& job, const Problem& p, const char* name, const void* pointer,
                               bool is_beta);
  void declare_vectors(Job& job, const Arguments& given);
  Epilogue epilogue_of(int64_t member, const Matrix& c, const Matrix& d) const;
  void sum_for_bias(const Product& product, const Matrix& unrounded, int64_t member) const;

  Problem p_;
  Scalar<Number> alpha_, beta_;
  Operand a_, b_, c_, d_;
  BlockScales a_blocks_, b_blocks_;
  Scalar<double> a_scale_{1}, b_scale_{1}, c_scale_{1}, d_scale_{1}, aux_scale_{1};
  Vectors alphas_, betas_, a_scales_, b_scales_, bias_, aux_, d_amax_, aux_amax_;
};

Scalar<Number> Matmul::factor(Job& job, const Problem& p, const char* name, const void* pointer,
                              bool is_beta) {
  const int mode = p.how.pointer_mode;
  if (is_beta && mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO) return {0};
  const bool is_vector = is_beta ? mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR
                                 : mode >= CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
  if (is_vector) return {1};
  return job.scalar<Number>(name, pointer, mode == CUBLASLT_POINTER_MODE_DEVICE, p.how.scale_type);
}

Matmul::Matmul(Job& job, const Problem& p, const Arguments& given)
    : p_(p),
      alpha_(factor(job, p, "alpha", given.alpha, false)),
      beta_(factor(job, p, "beta", given.beta, true)),
      a_(job, "A", Role::Read, given.a, p.a, p.count,
         !alpha_.is_known_zero() || p.has(kBiasGradientOfA)),
      b_(job, "B", Role::Read, given.b, p.b, p.count,
         !alpha_.is_known_zero() || p.has(kBiasGradientOfB)),
      c_(job, "C", Role::Read, given.c, p.c, p.count, !beta_.is_known_zero()),
      d_(job, "D", Role::Write, given.d, p.d, p.count),
      a_blocks_(job, "A's scales", p.how.a_scale, p.how.a_scaling, p.m, p.k, p.count),
      b_blocks_(job, "B's scales", p.how.b_scale, p.how.b_scaling, p.n, p.k, p.count) {
  const auto scale = [&](Scalar<double>& scalar, const char* name, const void* pointer,
                         int scaling) {
    if (pointer != nullptr && scaling == kOneScale)
      scalar = job.scalar<double>(name, pointer, true, kS);
  };
  scale(a_scale_, "A's scale", p.how.a_scale, p.how.a_scaling);
  scale(b_scale_, "B's scale", p.how.b_scale, p.how.b_scaling);
  scale(c_scale_, "C's scale", p.how.c_scale, p.how.c_scaling);
  scale(d_scale_, "D's scale", p.how.d_scale, p.how.d_scaling);
  scale(aux_scale_, "the auxiliary scale", p.how.aux_scale, p.how.aux_scaling);
  declare_vectors(job, given);
}

void Matmul::declare_vectors(Job& job, const Arguments& given) {
  const Description& how = p_.how;
  const auto each = [&](const char* name, Role role, const void* pointer, Type type,
                        const Extent& extent, int64_t stride) {
    return Vectors(job, name, role, pointer, type, extent, p_.count, stride);
  };
  if (how.pointer_mode >= CUBLASLT_POINTER_MODE_DEVICE_VECTOR)
    alphas_ =
        each("alpha", Role::Read, given.alpha, how.scale_type, vector(p_.m), how.alpha_stride);
  if (how.pointer_mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR)
    betas_ = each("beta", Role::Read, given.beta, how.scale_type, vector(p_.m), 0);
  if (how.a_scaling == kOuterVector)
    a_scales_ = each("A's scales", Role::Read, how.a_scale, kS, vector(p_.m), 0);
  if (how.b_scaling == kOuterVector)
    b_scales_ = each("B's scales", Role::Read, how.b_scale, kS, vector(p_.n), 0);
  if (p_.has_bias()) {
    bias_ = each("the bias", p_.has(kBias) ? Role::Read : Role::Write, how.bias, p_.bias_type,
                 vector(p_.has(kBiasGradientOfB) ? p_.n : p_.m), how.bias_stride);
  }
  if (p_.has(kAux)) {
    const int packing = p_.has_mask() ? 8 : 1;
    aux_ = each("the auxiliary matrix", p_.has(kRelu | kGelu) ? Role::Write : Role::Read, how.aux,
                p_.has_mask() ? CUDA_R_8U : p_.aux_type,
                matrix((p_.m + packing - 1) / packing, p_.n, how.aux_ld / packing),
                how.aux_stride / packing);
  }
  if (how.d_amax != nullptr) d_amax_ = each("D's amax", Role::Write, how.d_amax, kS, vector(1), 0);
  if (how.aux_amax != nullptr)
    aux_amax_ = each("the auxiliary amax", Role::Write, how.aux_amax, kS, vector(1), 0);
}

Epilogue Matmul::epilogue_of(int64_t member, const Matrix& c, const Matrix& d) const {
  return {.steps = p_.how.epilogue,
          .alpha = (*alpha_).real() * *a_scale_ * *b_scale_,
          .beta = (*beta_).real() * *c_scale_,
          .aux_scale = *aux_scale_,
          .d_scale = *d_scale_,
          .alphas = alphas_.of(member),
          .betas = betas_.of(member),
          .a_scales = a_scales_.of(member),
          .b_scales = b_scales_.of(member).under('T'),
          .c = c,
          .d = d,
          .bias = bias_.of(member),
          .aux = aux_.of(member)};
}

// Each gradient of a bias is a matrix's product with a vector of ones.
void Matmul::sum_for_bias(const Product& product, const Matrix& unrounded, int64_t member) const {
  const double one = 1;
  const Matrix ones(&one, kD, 0, 0), bias = bias_.of(member);
  const auto [type, m, n, k, alpha, beta, a, b, c] = product;
  if (p_.has(kBiasGradient)) multiply({type, m, 1, n, 1, 0, unrounded, ones, bias});
  if (p_.has(kBiasGradientOfA)) multiply({type, m, 1, k, 1, 0, a, ones, bias});
  if (p_.has(kBiasGradientOfB)) multiply({type, n, 1, k, 1, 0, b.under('T'), ones, bias});
}

void Matmul::operator()(Accesses& late) const {
  const std::vector<View> a = a_.resolve(late), b = b_.resolve(late), c = c_.resolve(late),
                          d = d_.resolve(late);
  const Type type = sum_type_for(p_.a.type);
  std::vector<Temporary> owned;
  std::vector<Product> products;
  std::vector<Epilogue> epilogues;
  for (int64_t i = 0; i < p_.count; ++i) {
    Product& product = products.emplace_back(Product{
        type, p_.m, p_.n, p_.k, *alpha_, *beta_, a[i].under(p_.op_a), b[i].under(p_.op_b), d[i]});
    if (a_blocks_.exist() && product.alpha != 0.0)
      product.a = owned.emplace_back(a_blocks_.apply(product.a, i));
    if (b_blocks_.exist() && product.alpha != 0.0)
      product.b = owned.emplace_back(b_blocks_.apply(product.b.under('T'), i)).under('T');
    epilogues.push_back(epilogue_of(i, c[i], d[i]));
    if (p_.has(kBiasGradient)) epilogues.back().unrounded = owned.emplace_back(type, p_.m, p_.n);
  }

  const bool is_plain = p_.how.epilogue == CUBLASLT_EPILOGUE_DEFAULT &&
                        alphas_.first.data == nullptr && p_.a.type == type;
  std::mutex mutex;
  Maxima maxima;
  for_each_tile(p_.m, p_.n, p_.k, p_.count, [&](int64_t i, const Tile& tile) {
    if (late.execution().is_cancelled()) return;
    if (is_plain) {
      const auto part = [&](const Matrix& whole) { return whole.from(tile.row, tile.column); };
      if (products[i].beta != 0.0 && c[i].data != d[i].data)
        copy(part(c[i]), part(d[i]), tile.rows, tile.columns);
      return multiply(products[i], tile);
    }
    const Temporary sums = sums_of(products[i], tile);
    if (is_complex(type)) {
      return add(type, tile.rows, tile.columns, products[i].alpha, sums, products[i].beta,
                 c[i].from(tile.row, tile.column), d[i].from(tile.row, tile.column));
    }
    const Maxima own = finish(epilogues[i], tile, sums);
    const std::lock_guard lock(mutex);
    maxima = {std::max(maxima.d, own.d), std::max(maxima.aux, own.aux)};
  });

  for (int64_t i = 0; i < p_.count; ++i) {
    sum_for_bias(products[i], epilogues[i].unrounded, i);
    d[i].flush();
  }
  if (d_amax_.first.data != nullptr) d_amax_.first.set(0, 0, maxima.d);
  if (aux_amax_.first.data != nullptr) aux_amax_.first.set(0, 0, maxima.aux);
}

cublasLtMatmulHeuristicResult_t result_for(const Algorithm& algorithm) {
  cublasLtMatmulHeuristicResult_t result{.wavesCount = 1};
  new (&result.algo) Algorithm(algorithm);
  return result;
}

}  // namespace

SOFTWARP_ENTRY(cublasLtMatmul, const void* handle, const void* description, const void* alpha,
               const void* a, const void* a_layout, const void* b, const void* b_layout,
               const void* beta, const void* c, const void* c_layout, void* d, const void* d_layout,
               const void* algorithm, void*, size_t, cudaStream_t stream) {
  check_handle(handle);
  const Problem problem(description, a_layout, b_layout, c_layout, d_layout);
  if (algorithm != nullptr) descriptor<Algorithm>(algorithm);
  if (problem.has_bias() != (problem.how.bias != nullptr))
    reject("the bias pointer must be set if the epilogue has a bias, and only then");
  require_support(!problem.has(kAux) || problem.how.aux != nullptr,
                  "the epilogue needs an auxiliary matrix");
  require(problem.n != 0, CUBLAS_STATUS_EXECUTION_FAILED);
  Job job;
  costs(job, problem.precision, 1.0 * problem.m * problem.n * problem.k * problem.count);
  Matmul body(job, problem, {alpha, a, b, beta, c, d});
  job.submit(stream, std::move(body));
}

SOFTWARP_ENTRY(cublasLtMatmulAlgoGetHeuristic, const void* handle, const void* description,
               const void* a, const void* b, const void* c, const void* d, const void* preference,
               int wanted, cublasLtMatmulHeuristicResult_t* results, int* found) {
  check_handle(handle);
  descriptor<Preference>(preference);
  out(found) = 0;
  check_least("requestedAlgoCount", wanted, 1);
  Problem(description, a, b, c, d);
  out(results) = result_for({});
  for (int i = 1; i < wanted; ++i) results[i].state = CUBLAS_STATUS_NOT_SUPPORTED;
  *found = 1;
}

SOFTWARP_ENTRY(cublasLtMatmulAlgoCheck, const void* handle, const void* description, const void* a,
               const void* b, const void* c, const void* d, const void* algorithm,
               cublasLtMatmulHeuristicResult_t* result) {
  check_handle(handle);
  Problem(description, a, b, c, d);
  const Algorithm given = descriptor<Algorithm>(algorithm);
  out(result) = result_for(given);
}

SOFTWARP_ENTRY(cublasLtMatmulAlgoGetIds, const void* handle, int compute, Type scale, Type a,
               Type b, Type c, Type d, int wanted, int* ids, int* found) {
  check_handle(handle);
  check_least("requestedAlgoCount", wanted, 1);
  out(found) = 0;
  check_types(compute, scale, a, b, c, d);
  out(ids) = Algorithm{}.id;
  *found = 1;
}

// Programs name algorithms that they once found on a GPU, so any number will do.
SOFTWARP_ENTRY(cublasLtMatmulAlgoInit, const void* handle, int compute, Type scale, Type a, Type b,
               Type c, Type d, int id, cublasLtMatmulAlgo_t* algorithm) {
  check_handle(handle);
  check_least("algoId", id, 0);
  check_types(compute, scale, a, b, c, d);
  out(algorithm) = result_for({.id = id}).algo;
}

}  // namespace softwarp::libraries::dense::cublas
