#include "ir/options.h"

#include <algorithm>
#include <charconv>

#include "ir/asynchronous.h"
#include "ir/barriers.h"
#include "ir/op_table.h"

namespace softwarp::ir {
namespace {

constexpr std::string_view kTypes = "pred u32 s32 u64 s64 f32 f64";
constexpr std::string_view kElements =
    "b1 u4 s4 u8 s8 s32 e2m1 e2m1_in_byte e2m3 e3m2 e4m3 e5m2 f16 bf16 tf32 f32 f64";
constexpr std::string_view kRuntimeCalls = std::string_view(
#define SOFTWARP_RUNTIME_CALL(name, result, operands) " " #name
#include "ir/runtime_calls.inc"
#undef SOFTWARP_RUNTIME_CALL
                                               )
                                               .substr(1);

constexpr OptionValues kSwitch{0, 1, {}, true};
constexpr OptionValues range(int64_t least, int64_t most) { return {least, most}; }
constexpr OptionValues words(std::string_view list) {
  return {0, std::ranges::count(list, ' '), list};
}

#define FIELD(member)                                                    \
  [](const Instruction& in) { return static_cast<int64_t>(in.member); }, \
      [](Instruction& in, int64_t value) { in.member = static_cast<decltype(in.member)>(value); }
#define FLAG(bit)                                                           \
  [](const Instruction& in) -> int64_t { return (in.flags & (bit)) != 0; }, \
      [](Instruction& in, int64_t value) { in.flags = (in.flags & ~(bit)) | (value ? (bit) : 0); }

constexpr OptionInfo kOptions[] = {
#define SOFTWARP_OPTION(name, place, values) {#name, values, place},
#include "ir/options.inc"
#undef SOFTWARP_OPTION
};
static_assert(std::size(kOptions) <= 8 * sizeof(OptionSet));

#undef FIELD
#undef FLAG

// Empty beyond the last.
std::string_view word_at(std::string_view list, int64_t position) {
  for (; position > 0 && !list.empty(); --position)
    list.remove_prefix(std::min(list.find(' '), list.size() - 1) + 1);
  return list.substr(0, list.find(' '));
}

std::optional<int64_t> value_of(const OptionValues& values, std::string_view text) {
  if (values.words.empty()) {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end()) return std::nullopt;
    return values.least <= value && value <= values.most ? std::optional(value) : std::nullopt;
  }
  for (int64_t value = 0; value <= values.most; ++value) {
    if (word_at(values.words, value) == text) return value;
  }
  return std::nullopt;
}

}  // namespace

const OptionInfo& info_of(Option option) { return kOptions[static_cast<size_t>(option)]; }

std::string print_options(const Instruction& instruction) {
  const Instruction empty;
  std::string text;
  for (const Option option : info_of(instruction).options) {
    const auto& [name, values, get, set] = info_of(option);
    const int64_t value = get(instruction);
    if (value == get(empty)) continue;
    if (!text.empty()) text += ' ';
    text += name;
    if (values.is_switch) continue;
    text += '=';
    text += values.words.empty() ? std::to_string(value) : word_at(values.words, value);
  }
  return text;
}

bool parse_option(Instruction& instruction, std::string_view word) {
  const size_t equals = word.find('=');
  for (const Option option : info_of(instruction).options) {
    const OptionInfo& info = info_of(option);
    if (info.name != word.substr(0, equals)) continue;
    if (info.values.is_switch != (equals == std::string_view::npos)) return false;
    const auto value = info.values.is_switch ? 1 : value_of(info.values, word.substr(equals + 1));
    if (value) info.set(instruction, *value);
    return value.has_value();
  }
  return false;
}

std::optional<Option> find_stray_option(const Instruction& instruction) {
  const OptionSet taken = info_of(instruction).options;
  for (const Option option : taken) {
    const OptionInfo& info = info_of(option);
    const int64_t value = info.get(instruction);
    if (value < info.values.least || value > info.values.most) return option;
  }
  // A pass that turns one operation into another leaves the old options behind.
  if (instruction.op != Op::Call) return std::nullopt;
  const Instruction empty;
  for (const OptionInfo& info : kOptions) {
    const auto option = static_cast<Option>(&info - kOptions);
    if (!taken.contains(option) && info.get(instruction) != info.get(empty)) return option;
  }
  return std::nullopt;
}

std::string_view name_of(Type type) { return word_at(kTypes, static_cast<int64_t>(type)); }

std::string_view name_of(Space space) {
  return word_at(info_of(Option::space).values.words, static_cast<int64_t>(space));
}

std::optional<Type> type_named(std::string_view name) {
  const std::optional<int64_t> value = value_of(words(kTypes), name);
  return value ? std::optional(static_cast<Type>(*value)) : std::nullopt;
}

}  // namespace softwarp::ir
