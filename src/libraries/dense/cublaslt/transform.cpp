// cublasLtMatrixTransform: C = alpha op(A) + beta op(B), between orders and types.
#include "libraries/dense/arithmetic/product.h"
#include "libraries/dense/cublaslt/operand.h"

namespace softwarp::libraries::dense::cublas {
namespace {

bool converts(Type from, Type to, Type scale) {
  const auto is_float = [](Type type) {
    return type == CUDA_R_16F || type == CUDA_R_16BF || type == kS;
  };
  if (from != to) return scale == kS && is_float(from) && is_float(to) && (from == kS || to == kS);
  const bool is_integer = from == CUDA_R_8I || from == CUDA_R_32I;
  if (is_integer) return scale == kS || scale == CUDA_R_32I;
  return scale == kS ? is_float(from) : scale == from && (is_blas_type(from) || from == CUDA_R_16F);
}

}  // namespace

SOFTWARP_ENTRY(cublasLtMatrixTransform, const void* handle, const void* description,
               const void* alpha, const void* a, const void* a_layout, const void* beta,
               const void* b, const void* b_layout, void* c, const void* c_layout,
               cudaStream_t stream) {
  check_handle(handle);
  const Transform how = descriptor<Transform>(description);
  const Layout to = descriptor<Layout>(c_layout);
  const auto m = static_cast<int64_t>(to.rows), n = static_cast<int64_t>(to.columns);
  check_layout("C", to, 'N', m, n), check_least("the batch count", to.count, 1);
  const bool on_device = option_letter("the pointer mode", how.pointer_mode, "HD") == 'D';

  Job job;
  struct Term {
    Scalar<Number> factor;
    char op;
    std::optional<Operand> operand;
  };
  const auto term = [&](const char* name, const void* factor, const void* pointer,
                        const void* layout, int trans) {
    Term made{{}, operation_letter(trans)};
    if (pointer == nullptr) return made;
    const Layout from = descriptor<Layout>(layout);
    check_layout(name, from, made.op, m, n);
    if (from.count != to.count) reject("all three matrices must have one batch count");
    require_support(converts(from.type, to.type, how.scale_type), kWrongTypes);
    require_support(api::services::capability() < 90 ||
                        (is_tiled(to) ? !is_tiled(from) && (a == nullptr || b == nullptr)
                                      : from.order <= CUBLASLT_ORDER_COL32),
                    "this GPU does not convert between those orders");
    made.factor = job.scalar<Number>("a factor", factor, on_device, how.scale_type);
    if (!made.factor.is_known_zero())
      made.operand.emplace(job, name, Role::Read, pointer, from, to.count);
    return made;
  };
  const Term first = term("A", alpha, a, a_layout, how.transa),
             second = term("B", beta, b, b_layout, how.transb);
  require_support(size_of(to.type) != 0, kWrongTypes);
  const Operand result(job, "C", Role::Write, c, to, to.count);
  job.submit(stream, [=](Accesses& late) {
    const auto resolve = [&](const Term& t) {
      return t.operand ? t.operand->resolve(late) : std::vector<View>();
    };
    const std::vector<View> as = resolve(first), bs = resolve(second), cs = result.resolve(late);
    for (int64_t i = 0; i < to.count; ++i) {
      add(sum_type_for(how.scale_type), m, n, *first.factor,
          as.empty() ? Matrix() : as[i].under(first.op), *second.factor,
          bs.empty() ? Matrix() : bs[i].under(second.op), cs[i]);
      cs[i].flush();
    }
  });
}

}  // namespace softwarp::libraries::dense::cublas
