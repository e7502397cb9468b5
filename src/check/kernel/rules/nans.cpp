// With --nan: the instruction that first made a NaN, or an infinity from finite values, that went
// on to be stored in global memory. Correct code makes such values and drops them, so each is
// followed through registers, shared memory and local memory for as long as it stays what it is.
#include <fmt/core.h>

#include <array>
#include <bit>
#include <cmath>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "check/kernel/state/rule.h"
#include "ir/number_format.h"

namespace softwarp::check {
namespace {

using engine::Lanes;
using engine::Step;
using ir::Op;

struct Mishap {
  const ir::Instruction* instruction;
  uint32_t thread;
  std::array<double, 3> operands;
  double result;
};
using Tag = std::shared_ptr<const Mishap>;
using Tags = std::array<Tag, ir::kWarpSize>;

// What the bits of a value stand for.
enum class Format : uint8_t { None, Half, Bfloat, Single, Double };

Format format_of(ir::Type type) {
  if (!is_float(type)) return Format::None;
  return type == ir::Type::F32 ? Format::Single : Format::Double;
}

bool is_product(const ir::Instruction& instruction) {
  return info_of(instruction).cost == ir::CostClass::Tensor;
}

// None unless it computes a floating-point number.
Format result_format(const ir::Instruction& instruction) {
  if (is_product(instruction)) {
    const ir::MatrixProduct& form = instruction.options.product;
    if (is_integer(form.a)) return Format::None;
    if (form.a == ir::Element::F64) return Format::Double;
    return form.c == ir::Element::F16 ? Format::Half : Format::Single;
  }
  if (instruction.op == Op::ToHalf) return Format::Half;
  if (info_of(instruction).options.contains(ir::Option::format) &&
      ir::traits_of(instruction) == ir::kPure)
    return instruction.options.format == ir::ShortFloat::Half ? Format::Half : Format::Bfloat;
  const bool only_chooses =
      instruction.op == Op::Move || instruction.op == Op::Select || instruction.op == Op::Compare;
  return ir::traits_of(instruction) != ir::kPure || only_chooses ? Format::None
                                                                 : format_of(instruction.type);
}

Format operand_format(const ir::Instruction& instruction) {
  if (instruction.op == Op::FromHalf) return Format::Half;
  if (instruction.op == Op::Call) return Format::Double;
  return format_of(instruction.op == Op::Convert ? instruction.source_type : instruction.type);
}

double value_in(Format format, uint64_t bits) {
  if (format == Format::Single) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (format == Format::Double) return std::bit_cast<double>(bits);
  if (format == Format::None) return static_cast<double>(bits);
  return ir::decode(format == Format::Half ? ir::kHalf : ir::kBfloat, bits & 0xffff);
}

// In any format that a register of this width may hold.
bool may_be_unusual(ir::Value value, uint64_t bits) {
  constexpr uint64_t kHalfExponent = 0x7c00;  // which those of bf16, f32 and f64 begin with
  for (int shift = value.width == ir::Width::B64 ? 48 : 16; shift >= 0; shift -= 16) {
    if ((bits >> shift & kHalfExponent) == kHalfExponent) return true;
  }
  return false;
}

double constant_in(ir::Value value) {
  if (!value.is_constant) return 0;
  return value_in(value.width == ir::Width::B64 ? Format::Double : Format::Single, value.bits);
}

// The math library does not compute the infinities of exp and log. It adds one to the argument of
// the first, and for the second chooses -inf in place of x * inf + inf.
bool is_overflow(const ir::Instruction& instruction) {
  return instruction.op == Op::Add && instruction.type == ir::Type::F64 &&
         constant_in(instruction.operands[1]) == INFINITY;
}

std::vector<bool> find_logarithms(const SsaCode& code) {
  const auto is = [&](ir::Value value, double wanted) {
    const ir::Instruction* move = code.values.producer(value);
    return constant_in(move != nullptr && move->op == Op::Move ? move->operands[0] : value) ==
           wanted;
  };
  std::vector<ir::Value> special_cases;
  for (const auto [fma, block] : code.places) {
    if (fma->op == Op::Fma && is(fma->operands[1], INFINITY) && is(fma->operands[2], INFINITY))
      special_cases.push_back(fma->results[0]);
  }
  std::vector<bool> logarithms(code.places.size());
  const auto chooses_pole = [&](const ir::Instruction& in) {
    return in.op == Op::Select && is(in.operands[1], -INFINITY);
  };
  const std::vector<bool> unfinished =
      code.values.dependents(std::move(special_cases), [&](const ir::Instruction& in, ir::Value) {
        return in.op == Op::Move || (in.op == Op::Select && !chooses_pole(in));
      });
  for (uint32_t pc = 0; pc < logarithms.size(); ++pc) {
    const ir::Instruction& in = code.at(pc);
    logarithms[pc] =
        chooses_pole(in) && !in.operands[2].is_constant && unfinished[in.operands[2].reg()];
  }
  return logarithms;
}

std::string describe(const Mishap& mishap) {
  const ir::Instruction& instruction = *mishap.instruction;
  const auto [a, b, c] = mishap.operands;
  if (is_product(instruction)) return "a matrix product";
  if (instruction.op == Op::Select) return "log(0)";
  if (is_overflow(instruction)) return fmt::format("exp({:g})", a);
  if (instruction.op == Op::Fma) return fmt::format("{:g} * {:g} + {:g}", a, b, c);
  if (instruction.op == Op::Sqrt) return fmt::format("sqrt({:g})", a);
  if (instruction.op == Op::Rsqrt) return fmt::format("rsqrt({:g})", a);
  if (instruction.op == Op::Exp2) return fmt::format("exp2({:g})", a);
  if (instruction.operands.size() == 1) return fmt::format("the conversion of {:g}", a);
  const char* sign = instruction.op == Op::Add ? "+" : instruction.op == Op::Sub ? "-" : "*";
  return fmt::format("{:g} {} {:g}", a, instruction.op == Op::Div ? "/" : sign, b);
}

class Nans final : public Rule {
 public:
  struct Common {
    explicit Common(const LaunchState& launch) : logarithms(find_logarithms(launch.plan->code())) {}

    std::vector<bool> logarithms;  // by pc
  };

  Nans(BlockState& block, const Common& common) : Rule(block), common_(common) {}

  static bool applies(const LaunchState& launch) { return launch.settings.finds_nans; }
  static bool watches(const Common&, const ir::Instruction&) { return true; }

  // An instruction may overwrite its operands, so what its results need of them is kept here.
  void before(const Step& step) override {
    const ir::Instruction& instruction = step.instruction;
    if (result_format(instruction) != Format::None && !is_product(instruction)) {
      for (size_t i = 0; i < instruction.operands.size(); ++i) {
        for (const uint32_t lane : Lanes(step.mask))
          operands_[lane][i] = block_.value_of(step.warp, instruction.operands[i], lane);
      }
    }
    if (std::exchange(has_inherited_, false)) inherited_ = {};
    loaded_.clear();
    if (tags_.empty() || info_of(instruction).cost == ir::CostClass::Access) return;
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      const Tags* tags = tags_of(step.warp, instruction.operands[i]);
      if (tags != nullptr) inherit(step, i, *tags);
    }
  }

  void after(const Step& step) override {
    const ir::Instruction& instruction = step.instruction;
    Format format = result_format(instruction);
    if (common_.logarithms[step.pc])
      format = instruction.results[0].width == ir::Width::B64 ? Format::Double : Format::Single;
    if (format == Format::None && tags_.empty() && loaded_.empty()) return;
    for (size_t i = 0; i < instruction.results.size(); ++i) {
      const ir::Value result = instruction.results[i];
      for (const uint32_t lane : Lanes(step.mask)) {
        const uint64_t bits = block_.value_of(step.warp, result, lane);
        Tag tag = i < loaded_.size() ? loaded_[i][lane] : inherited_[lane];
        if (format != Format::None) {
          double value = value_in(format, bits);
          if (format == Format::Half && std::isfinite(value)) value = value_in(format, bits >> 16);
          tag = std::isfinite(value) ? nullptr : tag ? tag : blame(step, lane, value);
        }
        set(step.warp, result, lane, result.width != ir::Width::Pred ? tag : nullptr);
      }
    }
  }

  void visit(const Visit& visit) override {
    if (tags_.empty() && in_memory_.empty()) return;
    const ir::Instruction& access = visit.step.instruction;
    for (const uint32_t lane : Lanes(visit.mask)) {
      if (visit.kind != ir::AccessKind::Read) {
        store(visit, lane);
      } else if (access.op == Op::Load && visit.space != ir::Space::Global) {
        loaded_.resize(access.results.size());
        for (size_t i = 0; i < loaded_.size(); ++i) {
          const auto found = in_memory_.find(key_of(visit, lane, i * access.size));
          if (found != in_memory_.end()) loaded_[i][lane] = found->second;
        }
      } else if (visit.actor == Actor::BulkSource && visit.space == ir::Space::Shared) {
        for (uint32_t byte = 0; byte < visit.size; byte += 2) {
          const auto found = in_memory_.find(key_of(visit, lane, byte));
          if (found != in_memory_.end()) report(*found->second, visit);
        }
      }
    }
  }

 private:
  static uint64_t key_of(uint32_t warp, ir::Value value) {
    return uint64_t{warp} << 32 | value.reg();
  }
  uint64_t key_of(const Visit& visit, uint32_t lane, uint64_t offset) const {
    const bool is_local = visit.space == ir::Space::Local;
    return ((is_local ? visit.position(lane) : block_.location_of(visit, lane)) + offset) &
           ~uint64_t{1};
  }

  const Tags* tags_of(uint32_t warp, ir::Value value) const {
    const auto found = value.is_constant ? tags_.end() : tags_.find(key_of(warp, value));
    return found != tags_.end() ? &found->second : nullptr;
  }

  void set(uint32_t warp, ir::Value value, uint32_t lane, const Tag& tag) {
    if (tag || tags_of(warp, value) != nullptr) tags_[key_of(warp, value)][lane] = tag;
  }

  void inherit(const Step& step, size_t operand, const Tags& tags) {
    const ir::Instruction& instruction = step.instruction;
    const auto value_of = [&](size_t index, uint32_t lane) {
      return block_.value_of(step.warp, instruction.operands[index], lane);
    };
    Tag any;
    for (uint32_t lane = 0; is_product(instruction) && !any && lane < ir::kWarpSize; ++lane)
      any = tags[lane];
    for (const uint32_t lane : Lanes(step.mask)) {
      if (instruction.op == Op::Select && operand != (value_of(0, lane) != 0 ? 1 : 2)) continue;
      const uint32_t from =
          instruction.op == Op::Shuffle ? value_of(2, lane) % ir::kWarpSize : lane;
      if (!inherited_[lane]) inherited_[lane] = any ? any : tags[from];
    }
    has_inherited_ = true;
  }

  // Nothing if the operands were no better: then the value came from the kernel's input.
  Tag blame(const Step& step, uint32_t lane, double result) const {
    const ir::Instruction& instruction = step.instruction;
    Mishap mishap{&instruction, step.warp * ir::kWarpSize + lane, {}, result};
    if (instruction.op == Op::Select)
      return result < 0 ? std::make_shared<Mishap>(mishap) : nullptr;
    for (size_t i = 0; i < instruction.operands.size() && !is_product(instruction); ++i) {
      const double operand = value_in(operand_format(instruction), operands_[lane][i]);
      if (i == 1 && is_overflow(instruction)) break;
      if (std::isnan(operand) || (std::isinf(operand) && std::isinf(result))) return nullptr;
      mishap.operands[i] = operand;
    }
    return std::make_shared<Mishap>(mishap);
  }

  void store(const Visit& visit, uint32_t lane) {
    const ir::Instruction& access = visit.step.instruction;
    if (visit.space != ir::Space::Global && visit.kind == ir::AccessKind::Write) {
      for (uint32_t byte = 0; byte < visit.size && !in_memory_.empty(); byte += 2)
        in_memory_.erase(key_of(visit, lane, byte));
    }
    if (visit.site.role != ir::Role::Immediate ||
        (visit.site.moves_matrix && access.op == Op::Call))
      return;
    for (size_t i = 1; i < access.operands.size(); ++i) {
      const ir::Value value = access.operands[i];
      const Tags* tags = tags_of(visit.step.warp, value);
      if (tags == nullptr || !(*tags)[lane] ||
          !may_be_unusual(value, block_.value_of(visit.step.warp, value, lane))) {
        continue;
      }
      if (visit.space == ir::Space::Global) return report(*(*tags)[lane], visit);
      in_memory_[key_of(visit, lane, (i - 1) * access.size)] = (*tags)[lane];
    }
  }

  void report(const Mishap& mishap, const Visit& store) const {
    const uint32_t origin = mishap.instruction->origin;
    launch_.note(Kind::Nan, origin, origin, [&](Finding& finding) {
      const bool is_nan = std::isnan(mishap.result);
      finding.message = fmt::format("{} makes {} from {}, and it is stored in global memory",
                                    block_.thread_name(mishap.thread),
                                    is_nan ? "a NaN" : "an infinity", describe(mishap));
      finding.fix =
          is_nan ? "Treat this case apart, such as a row that is wholly masked or a sum of 0."
                 : "Scale the values, guard the divisor, or use a wider type.";
      finding.places.push_back(block_.facts().place(origin, "made"));
      finding.places.push_back(block_.facts().place(store.site.origin, "stored"));
      finding.places.back().is_context = true;
    });
  }

  const Common& common_;
  std::unordered_map<uint64_t, Tags> tags_;      // by warp and register
  std::unordered_map<uint64_t, Tag> in_memory_;  // by the first byte of what was stored
  // Of the current instruction.
  std::array<std::array<uint64_t, 3>, ir::kWarpSize> operands_{};
  Tags inherited_;
  bool has_inherited_ = false;
  std::vector<Tags> loaded_;
};

const Registration<Nans> registration("nans");

}  // namespace
}  // namespace softwarp::check
