#include <fmt/core.h>

#include <charconv>
#include <optional>

#include "ir/flow.h"
#include "ir/op_table.h"
#include "ir/text/properties.h"
#include "ir/text/text.h"

namespace softwarp::ir {
namespace {

constexpr std::string_view kBlanks = " \t\r";
constexpr std::string_view kWordEnds = " \t\r,()[]:";
constexpr uint32_t kMostRegisters = 1 << 24;

class Parser {
 public:
  Kernel run(std::string_view text) {
    while (!text.empty()) {
      const size_t end = std::min(text.find('\n'), text.size());
      rest_ = text.substr(0, end);
      rest_ = rest_.substr(0, rest_.find("//"));
      text.remove_prefix(std::min(end + 1, text.size()));
      ++line_;
      if (!is_at_end()) parse_line();
      if (!is_at_end()) fail(fmt::format("`{}` is left over", rest_));
    }
    for (const std::optional<Width> width : widths_)
      kernel_.registers.push_back(width.value_or(Width::B32));
    return std::move(kernel_);
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw TextError(fmt::format("line {}: {}", line_, cause));
  }

  bool is_at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(kBlanks), rest_.size()));
    return rest_.empty();
  }

  bool take(char sign) {
    if (is_at_end() || rest_[0] != sign) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char sign) {
    if (!take(sign)) fail(fmt::format("`{}` is missing", sign));
  }

  std::string_view peek() {
    return is_at_end() ? std::string_view() : rest_.substr(0, rest_.find_first_of(kWordEnds));
  }

  std::string_view word() {
    const std::string_view next = peek();
    if (next.empty()) fail("a word is missing");
    rest_.remove_prefix(next.size());
    return next;
  }

  uint64_t number(std::string_view digits) const {
    const std::string_view whole = digits;
    const bool is_negative = digits.starts_with('-');
    digits.remove_prefix(is_negative ? 1 : 0);
    const bool is_hex = digits.starts_with("0x");
    digits.remove_prefix(is_hex ? 2 : 0);
    uint64_t value = 0;
    const auto [end, error] =
        std::from_chars(digits.begin(), digits.end(), value, is_hex ? 16 : 10);
    if (error != std::errc() || end != digits.end()) fail(fmt::format("`{}` is no number", whole));
    return is_negative ? -value : value;
  }

  // "r5", "b2"
  static bool is_numbered(std::string_view name, std::string_view letters) {
    return name.size() > 1 && letters.find(name[0]) != std::string_view::npos &&
           name.find_first_not_of("0123456789", 1) == std::string_view::npos;
  }

  Value value() {
    const std::string_view name = word();
    if (name == "true" || name == "false") return constant(Width::Pred, name == "true" ? 1 : 0);
    if (name.ends_with('L')) return constant(Width::B64, number(name.substr(0, name.size() - 1)));
    if (!is_numbered(name, "prd")) return constant(Width::B32, number(name));
    const auto width = static_cast<Width>(std::string_view("prd").find(name[0]));
    const uint64_t reg = number(name.substr(1));
    if (reg >= kMostRegisters) fail(fmt::format("registers are below {}", kMostRegisters));
    widths_.resize(std::max<size_t>(widths_.size(), reg + 1));
    if (widths_[reg].value_or(width) != width) fail(fmt::format("{} had another width", name));
    widths_[reg] = width;
    return {reg, width, false};
  }

  std::vector<Value> values() {
    std::vector<Value> list{value()};
    while (take(',')) list.push_back(value());
    return list;
  }

  uint32_t block_name(std::vector<Value>& list) {
    const uint64_t block = number(word().substr(1));
    if (take('(')) {
      list = values();
      expect(')');
    }
    return block;
  }

  void parse_line() {
    if (peek().starts_with('.')) return parse_property();
    if (is_numbered(peek(), "b")) {
      if (block_name(kernel_.blocks.emplace_back().parameters) != kernel_.blocks.size() - 1)
        fail(fmt::format("b{} must come next", kernel_.blocks.size() - 1));
      return expect(':');
    }
    if (kernel_.blocks.empty()) fail("`b0:` must come first");
    parse_instruction(kernel_.blocks.back());
  }

  void parse_property() {
    const std::string_view name = word();
    for (const auto& [known, size] : kKernelSizes)
      if (name == known) return static_cast<void>(kernel_.*size = number(word()));
    for (const auto& [known, is_on] : kKernelSwitches)
      if (name == known) return static_cast<void>(kernel_.*is_on = true);
    if (name != kSymbolLine) fail(fmt::format("a kernel has no `{}`", name));
    Symbol& symbol = kernel_.symbols.emplace_back();
    symbol.name = word();
    Instruction access{.op = Op::Load};
    if (!parse_option(access, fmt::format("space={}", word()))) fail("there is no such space");
    symbol.space = access.space;
    symbol.location = number(word());
    symbol.size = number(word());
  }

  void parse_operation(Instruction& in) {
    const std::string_view full = word();
    const std::string_view name = full.substr(0, full.find('.'));
    if (const auto row = std::ranges::find(kOps, name, &OpInfo::name); row != kOps.end()) {
      in.op = static_cast<Op>(row - kOps.begin());
    } else {
      const auto intrinsic = std::ranges::find(kIntrinsics, name, &OpInfo::name);
      if (intrinsic == kIntrinsics.end()) fail(fmt::format("there is no operation `{}`", name));
      in.op = Op::Call;
      in.intrinsic = static_cast<Intrinsic>(intrinsic - kIntrinsics.begin());
    }
    if (name != full) {
      const std::optional<Type> type = type_named(full.substr(name.size() + 1));
      if (!type) fail(fmt::format("`{}` names no type", full));
      in.type = *type;
    }
    if (!take('[')) return;
    while (!take(']'))
      if (const std::string_view option = word(); !parse_option(in, option))
        fail(fmt::format("{} has no option `{}`", name, option));
  }

  void parse_instruction(Block& block) {
    Instruction& in = block.code.emplace_back();
    if (is_numbered(peek(), "prd")) {
      in.results = values();
      expect('=');
    }
    parse_operation(in);
    size_t side = 0;
    for (bool has_more = !is_at_end(); has_more; has_more = take(',')) {
      if (!is_numbered(peek(), "b")) {
        in.operands.push_back(value());
        continue;
      }
      if (side == targets_of(in).size()) fail("too many targets");
      in.targets[side] = block_name(block.arguments[side]);
      ++side;
    }
    if (side < targets_of(in).size()) fail("a target is missing");
  }

  Kernel kernel_;
  std::vector<std::optional<Width>> widths_;
  std::string_view rest_;
  uint32_t line_ = 0;
};

}  // namespace

Kernel parse(std::string_view text) { return Parser().run(text); }

}  // namespace softwarp::ir
