#include "ir/op_table.h"

#include "ir/intrinsic.h"
#include "ir/table/row_rules.h"
#include "ir/table/row_terms.h"

namespace softwarp::ir {
namespace {

using namespace row_terms;

#define SOFTWARP_LIST(...) {__VA_ARGS__}
#define SOFTWARP_ROW(name, types, traits, role, cost, taken, signature)   \
  {#name,                                                                 \
   types,                                                                 \
   traits,                                                                \
   Role::role,                                                            \
   CostClass::cost,                                                       \
   [] {                                                                   \
     using enum Option;                                                   \
     return OptionSet SOFTWARP_LIST taken;                                \
   }(),                                                                   \
   [](const Instruction& in) -> Signature {                               \
     [[maybe_unused]] const Parameter own = of_type(in.type);             \
     [[maybe_unused]] const size_t count = in.options.count;              \
     [[maybe_unused]] const MatrixProduct& product = in.options.product;  \
     [[maybe_unused]] const TensorMemoryForm& tensor = in.options.tensor; \
     [[maybe_unused]] const TextureForm& texture = in.options.texture;    \
     return signature;                                                    \
   }},

constexpr OpInfo kOpRows[] = {
#define SOFTWARP_OP(name, types, traits, cost, taken, signature) \
  SOFTWARP_ROW(name, types, traits, Immediate, cost, taken, signature)
#include "ir/ops.inc"
#undef SOFTWARP_OP
};

constexpr OpInfo kIntrinsicRows[] = {
#define SOFTWARP_INTRINSIC(name, traits, role, cost, taken, signature) \
  SOFTWARP_ROW(name, kUntyped, traits, role, cost, taken, signature)
#include "ir/intrinsics/all.inc"
#undef SOFTWARP_INTRINSIC
};

// A row whose columns contradict each other would mislead its clients, so it fails the build.
#define SOFTWARP_INTRINSIC(name, ...)                                            \
  static_assert(find_row_fault(kIntrinsicRows[size_t(Intrinsic::name)]).empty(), \
                "the row of " #name " contradicts itself: see find_row_fault");
#include "ir/intrinsics/all.inc"
#undef SOFTWARP_INTRINSIC

bool has_widths(std::span<const Value> values, std::span<const Parameter> parameters) {
  for (const Parameter& parameter : parameters) {
    if (values.size() < parameter.count) return false;
    for (const Value& value : values.first(parameter.count)) {
      if (value.width != parameter.width) return false;
    }
    values = values.subspan(parameter.count);
  }
  return values.empty();
}

}  // namespace

constinit const std::span<const OpInfo> kOps = kOpRows, kIntrinsics = kIntrinsicRows;

const char* find_signature_fault(const Instruction& in) {
  const uint8_t types = info_of(in).types;
  if (types != kUntyped && (types & type_bit(in.type)) == 0)
    return "the operation does not have this type";
  if (find_stray_option(in)) return "an option is out of range, or is not the operation's";
  const Signature signature = signature_of(in);
  if (!has_widths(in.operands, signature.operands())) return "wrong number or width of operands";
  if (!has_widths(in.results, {&signature.results, 1})) return "wrong number or width of results";
  return signature.is_valid ? nullptr : "the options do not go together";
}

}  // namespace softwarp::ir
