#include "ir/tensor_memory/product.h"

#include <fmt/core.h>

#include <bit>
#include <optional>

namespace softwarp::ir {
namespace {

using enum Element;

std::optional<Element> factor_type(ProductKind kind, uint32_t code) {
  using Types = std::initializer_list<std::optional<Element>>;
  const auto among = [&](Types types) {
    return code < types.size() ? types.begin()[code] : std::nullopt;
  };
  switch (kind) {
    case ProductKind::F16:
      return among({F16, BF16});
    case ProductKind::TF32:
      return among({{}, {}, TF32});
    case ProductKind::I8:
      return among({U8, S8});
    case ProductKind::F8F6F4:
    case ProductKind::ScaledF8F6F4:
      return among({E4M3, E5M2, {}, E2M3, E3M2, E2M1InByte});
    case ProductKind::F4By32:
    case ProductKind::F4By16:
      break;
  }
  return among({{}, E2M1});
}

bool can_accumulate(const MatrixProduct& form) {
  if (is_integer(form.a) || form.c == S32) return is_integer(form.a) && form.c == S32;
  return form.c == F32 || (form.c == F16 && form.a != BF16 && form.b != BF16 && form.a != TF32);
}

bool can_transpose(Element element) { return element != E2M1 && packed_bits_of(element) == 0; }

bool has_shape(const DescribedProduct& p, const TensorMemoryForm& tensor) {
  const uint32_t rows = p.rows();
  if (tensor.is_stationary) {
    return (rows == 32 || rows == 64 || rows == 128) && std::has_single_bit(p.n) && p.n >= 64 &&
           p.n <= (p.form.is_sparse ? 128 : 256);
  }
  const bool needs_all_lanes = is_scaled(tensor.kind) && (p.blocks == 1 || p.form.is_sparse);
  const bool has_wide_steps = (p.form.transposes_b && bits_of(p.form.b) == 8) ||
                              (tensor.kind == ProductKind::I8 && (p.n > 32 || p.blocks == 2));
  return (rows == 128 || (rows == 64 && !needs_all_lanes)) && p.n != 0 && p.n <= 256 &&
         p.n % (p.blocks * (has_wide_steps ? 16 : 8)) == 0;
}

// The scales of a row lie in one word, except those of 96 terms.
bool can_select_scales(const DescribedProduct& p) {
  const uint32_t alignment = p.depth == 2 ? p.form.scale_count : p.form.scale_count / 3;
  return p.a_scale_byte % alignment == 0 && p.b_scale_byte % alignment == 0;
}

}  // namespace

DescribedProduct::DescribedProduct(const CallOptions& options, uint32_t descriptor)
    : form(options.product),
      blocks(options.tensor.is_paired ? 2 : 1),
      is_stationary(options.tensor.is_stationary) {
  const TensorMemoryForm& tensor = options.tensor;
  const auto field = [&](uint32_t first, uint32_t bits) -> uint8_t {
    return descriptor >> first & ((1U << bits) - 1);
  };
  const auto require = [&](bool holds, std::string_view cause) {
    if (!holds && fault.empty()) fault = cause;
  };
  m = field(24, 5) * 16;
  n = field(17, 6) * 8;
  uses_half = rows() == 64 && !tensor.is_stationary && (blocks == 1 || form.is_sparse);
  const std::optional<Element> a = factor_type(tensor.kind, field(7, 3));
  const std::optional<Element> b = factor_type(tensor.kind, field(10, 3));
  require(a && b, "the instruction's kind has no such type of A or B");
  form.a = a.value_or(F16);
  form.b = b.value_or(F16);
  form.negates = field(13, 1) != field(14, 1);
  form.transposes_a = field(15, 1) != 0;
  form.transposes_b = field(16, 1) != 0;
  if (is_scaled(tensor.kind)) {
    const bool is_packed = tensor.kind != ProductKind::ScaledF8F6F4;
    if (is_packed && field(31, 1) != 0) depth = 3;
    form.scale_count = !is_packed ? 1 : tensor.kind == ProductKind::F4By32 ? depth : 2 * depth;
    form.has_ue4m3_scales = field(23, 1) == 0;
    a_scale_byte = field(29, 2);
    b_scale_byte = field(4, 2);
    require(depth == 2 || (tensor.has_k96 && !form.is_sparse),
            "K = 96 needs sm_103a, and a dense A");
    require(!form.has_ue4m3_scales || tensor.kind == ProductKind::F4By16,
            "only blocks of 16 have ue4m3 scales");
    require(can_select_scales(*this), "a scale factor's ID does not fit the size of the scales");
  } else {
    constexpr Element kSums[] = {F16, F32, S32, B1};
    form.c = kSums[field(4, 2)];
    form.saturates = is_integer(form.a) && field(3, 1) != 0;
    form.selector = form.is_sparse ? field(0, 2) : 0;
    require(form.selector == 0 || bits_of(form.a) > 8, "the sparsity selector must be 0");
  }
  require(can_accumulate(form), "the type of D does not fit those of A and B");
  require((field(2, 1) != 0) == form.is_sparse, "its sparsity is not the instruction's");
  require(!is_integer(form.a) || field(13, 2) == 0, "integers cannot be negated");
  require((!form.transposes_a || (form.a_in_memory && can_transpose(form.a))) &&
              (!form.transposes_b || can_transpose(form.b)),
          "only a factor in shared memory, of 8 bits or more, can be transposed");
  if (fault.empty() && !has_shape(*this, tensor))
    fault = fmt::format("this form has no shape with M = {} and N = {}", m, n);
}

uint32_t DescribedProduct::terms() const { return b_depth() * 128 / bits_of(form.a); }

}  // namespace softwarp::ir
