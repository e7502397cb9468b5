// The rules are those that an H200 followed, with the documented ones for other generations.
#include "libraries/dense/cublaslt/problem.h"

#include <algorithm>

namespace softwarp::libraries::dense::cublas {
namespace {

using api::services::capability;

bool is_narrow(Type type) { return is_fp8(type) || type == kE2M1; }
bool is_short(Type type) { return type == CUDA_R_16F || type == CUDA_R_16BF; }

Precision narrow_precision(int compute, Type a, Type b, Type c, Type d) {
  require_support(capability() >= (a == kE2M1 ? 100 : 89), "this GPU has no products of that type");
  const bool inputs_fit = a == kE2M1 ? b == a : is_fp8(b) && (a == kE4M3 || b == kE4M3);
  const bool outputs_fit =
      c == d ? is_short(c) || c == kS : is_short(c) && (d == kE4M3 || d == a || d == b);
  const bool is_fast =
      compute >= CUBLAS_COMPUTE_32F_FAST_16F && compute <= CUBLAS_COMPUTE_32F_FAST_TF32;
  require_support(
      inputs_fit && outputs_fit && (compute == CUBLAS_COMPUTE_32F || (is_fast && a == b)),
      kWrongTypes);
  if (d == kE2M1) unsupported("an output of 4 bits");
  return {kE4M3, d, kS, true};
}

void check_scales(const Problem& p) {
  const Description& how = p.how;
  const bool is_scaled = how.a_scale || how.b_scale || how.c_scale;
  if (is_scaled && !is_narrow(p.a.type))
    reject("only products of 8-bit or 4-bit floats take scales");
  if ((how.d_scale || how.d_amax) && !is_narrow(p.d.type))
    reject("D's scale and amax need a D of 8-bit floats");
  if ((how.aux_scale || how.aux_amax) && !is_narrow(p.aux_type))
    reject("the auxiliary scale and amax need an auxiliary matrix of 8-bit floats");
  const auto is_hoppers = [](int scaling) {
    return scaling == kBlocksOf128 || scaling == kSquaresOf128;
  };
  const int a = how.a_scaling, b = how.b_scaling;
  const bool go_together =
      is_hoppers(a) ? is_hoppers(b) : a == b && a >= kOneScale && a <= kOuterVector;
  const bool is_blackwells = a == kBlocksOf16 || a == kBlocksOf32;
  if (!go_together || (a != kOneScale && !is_narrow(p.a.type)) ||
      (a == kBlocksOf16) != (p.a.type == kE2M1))
    reject("the modes of scaling do not suit each other, or the types");
  if (a != kOneScale && is_narrow(p.d.type) && (!is_blackwells || how.out_scale == nullptr))
    reject("this mode of scaling does not take a D of 8-bit floats");
  if (a != kOneScale)
    require_support(is_blackwells ? capability() >= 100 : capability() == 90,
                    "this GPU lacks that mode of scaling");
  require_support(a != kSquaresOf128 || b != kSquaresOf128,
                  "only one operand may be scaled by squares");
  if (how.out_scale || how.c_scaling || how.d_scaling || how.aux_scaling)
    unsupported("scaling an output by blocks");
}

void check_epilogue_arguments(const Problem& p) {
  const Description& how = p.how;
  const bool has_narrow_output = is_narrow(p.d.type);
  if (how.bias_type != -1 && how.bias_type != p.bias_type && p.has_bias()) {
    constexpr std::string_view kReason = "the bias's type does not suit D's";
    is_narrow(p.a.type) ? refuse(kReason) : reject(kReason);
  }
  if (!p.has(kAux)) return;
  if (!p.has_mask() && how.aux_type != -1 &&
      (p.d.type == CUDA_R_8I ||
       (p.aux_type != p.d.type && !(has_narrow_output && p.aux_type == p.c.type))))
    reject("the auxiliary matrix's type does not suit D's");
  if (how.aux == nullptr) return;
  check_least("the auxiliary leading dimension", how.aux_ld, p.m);
  if (p.has_mask() && (how.aux_ld % 128 != 0 || how.aux_stride % 128 != 0))
    reject("a mask's leading dimension and stride must be multiples of 128");
}

void check_epilogue_support(const Problem& p) {
  if (p.how.epilogue == CUBLASLT_EPILOGUE_DEFAULT) return;
  require_support(!is_complex(p.d.type) && p.d.type != CUDA_R_32I,
                  "products of these types have no epilogues");
  require_support(p.d.order != CUBLASLT_ORDER_ROW || !p.has(~(kRelu | kGelu | 1U)),
                  "this epilogue needs a D in column order");
  const bool is_of_inputs = p.has(kBiasGradientOfA | kBiasGradientOfB);
  require_support(!is_of_inputs || size_of(p.a.type) > 1,
                  "8-bit operands give no gradient of the bias");
  require_support(!p.has(kBiasGradientOfA) || p.op_a == 'N',
                  "BGRADA needs an A that is not transposed");
  require_support(!p.has(kBiasGradientOfB) || p.op_b != 'N', "BGRADB needs a transposed B");
  if (!is_narrow(p.a.type)) return;
  const bool is_lacking =
      is_narrow(p.d.type) ? p.has(kReluGradient | kGeluGradient) || p.how.epilogue % 2 != 0
      : p.d.type == kS ? p.has(kBiasGradient) || p.how.epilogue == CUBLASLT_EPILOGUE_GELU_AUX_BIAS
                       : false;
  require_support(!is_lacking, "products of 8-bit floats lack this epilogue for that type of D");
}

// The tensor cores' kernels for narrow types read along k, in whole vectors.
void check_alignment(const Problem& p) {
  const bool is_tn = (p.op_a != 'N') == (p.a.order == CUBLASLT_ORDER_COL) &&
                     (p.op_b == 'N') == (p.b.order == CUBLASLT_ORDER_COL);
  const auto holds_vectors = [](const Layout& layout, int64_t elements) {
    const uint64_t length = layout.order == CUBLASLT_ORDER_COL ? layout.rows : layout.columns;
    return length % elements == 0 && layout.ld % elements == 0;
  };
  if (is_narrow(p.a.type)) {
    require_support(is_tn || capability() / 10 == 10,
                    "for 8-bit floats A must be transposed, and B not");
    const int64_t inputs = p.a.type == kE2M1 ? 32 : 16;
    require_support(holds_vectors(p.a, inputs) && holds_vectors(p.b, inputs) &&
                        holds_vectors(p.d, 16 / size_of(p.d.type)) && p.n != 0 && p.k != 0,
                    "for 8-bit floats each column must be a multiple of 16 bytes, as must its "
                    "leading dimension");
  } else if (p.a.type == CUDA_R_8I && !is_tiled(p.a)) {
    require_support(p.a.ld % 4 == 0 && p.b.ld % 4 == 0,
                    "for 8-bit integers lda and ldb must be multiples of 4");
    if (p.d.type == CUDA_R_8I) {
      require_support(
          is_tn && p.m % 4 == 0 && p.n != 0 && p.k != 0 &&
              (p.d.order == CUBLASLT_ORDER_COL || p.how.epilogue == CUBLASLT_EPILOGUE_DEFAULT),
          "for an 8-bit D, A must be transposed, B not, and m a multiple of 4");
    }
  }
}

}  // namespace

Precision check_types(int compute, Type scale, Type a, Type b, Type c, Type d) {
  Precision precision;
  if (is_narrow(a)) {
    precision = narrow_precision(compute, a, b, c, d);
  } else if (a == CUDA_R_8I && d == a && accumulator_of(compute) == CUDA_R_32I) {
    precision = {a, d, kS, true};
  } else {
    precision = precision_of(compute, a, a, d);
  }
  if (!is_narrow(a) && (a != b || c != d))
    reject("A and B must have one type, and so must C and D");
  if (scale != precision.scale) reject("the scale type does not suit the compute type");
  return precision;
}

Problem::Problem(const void* description, const void* a_layout, const void* b_layout,
                 const void* c_layout, const void* d_layout)
    : how(descriptor<Description>(description)),
      a(descriptor<Layout>(a_layout)),
      b(descriptor<Layout>(b_layout)),
      c(descriptor<Layout>(c_layout != nullptr ? c_layout : d_layout)),
      d(descriptor<Layout>(d_layout)),
      op_a(operation_letter(how.transa)),
      op_b(operation_letter(how.transb)),
      m(d.rows),
      n(d.columns),
      k(op_a == 'N' ? a.columns : a.rows),
      count(d.count),
      precision(check_types(how.compute, how.scale_type, a.type, b.type, c.type, d.type)),
      bias_type(is_narrow(a.type)     ? (c.type == kS ? CUDA_R_16BF : c.type)
                : d.type == CUDA_R_8I ? kS
                                      : d.type),
      aux_type(how.aux_type != -1 ? static_cast<Type>(how.aux_type) : c.type) {
  check_least("the number of rows", m, 1);
  check_layout("A", a, op_a, m, k), check_layout("B", b, op_b, k, n);
  check_layout("C", c, 'N', m, n), check_layout("D", d, 'N', m, n);
  check_least("the batch count", count, 1);
  if (a.count != count || b.count != count || c.count != count)
    reject("all four matrices must have one batch count");
  if (c.order != d.order) reject("C and D must have one order");
  option_letter("the pointer mode", how.pointer_mode, "01234");
  check_scales(*this);
  check_epilogue_arguments(*this);

  require_support(how.transc == CUBLAS_OP_N && how.fill == CUBLAS_FILL_MODE_FULL,
                  "C must be whole, and not transposed");
  const bool has_tiles = is_tiled(a) || is_tiled(b) || is_tiled(d);
  require_support(!has_tiles || (a.type == CUDA_R_8I && capability() >= 75 && capability() < 90),
                  "tiled orders are for 8-bit integers, from Turing to Ada");
  require_support(how.pointer_mode <= CUBLASLT_POINTER_MODE_DEVICE || has_tiles ||
                      capability() < 90 ||
                      (d.type == CUDA_R_8I &&
                       how.pointer_mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST),
                  "this product takes no vector for alpha");
  require_support(
      !is_complex(d.type) || (k != 0 && how.pointer_mode <= CUBLASLT_POINTER_MODE_DEVICE),
      "a complex product needs k above 0, and scalar factors");
  check_epilogue_support(*this);
  check_alignment(*this);
}

}  // namespace softwarp::libraries::dense::cublas
