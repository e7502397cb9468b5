// An instruction's options by name, for text and for random instructions.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "ir/ir.h"

namespace softwarp::ir {

enum class Option : uint8_t {
#define SOFTWARP_OPTION(name, place, values) name,
#include "ir/options.inc"
#undef SOFTWARP_OPTION
};

// for (const Option option : set)
class OptionSet {
 public:
  constexpr OptionSet(std::initializer_list<Option> options) {
    for (const Option option : options) bits_ |= Bits{1} << static_cast<uint8_t>(option);
  }
  constexpr bool contains(Option option) const {
    return (bits_ >> static_cast<uint8_t>(option) & 1) != 0;
  }

  OptionSet begin() const { return *this; }
  OptionSet end() const { return {}; }
  Option operator*() const { return static_cast<Option>(__builtin_ctzg(bits_)); }
  void operator++() { bits_ &= bits_ - 1; }
  bool operator==(const OptionSet&) const = default;

 private:
  using Bits = unsigned __int128;
  Bits bits_ = 0;
};

struct OptionValues {
  int64_t least, most;
  std::string_view words;  // of an enumeration, from 0 on, between spaces
  bool is_switch = false;
};

struct OptionInfo {
  std::string_view name;
  OptionValues values;
  int64_t (*get)(const Instruction&);
  void (*set)(Instruction&, int64_t);
};

const OptionInfo& info_of(Option option);

// The options that the instruction takes and that differ from an empty instruction's, between
// spaces: "space=shared size=4 aligned".
std::string print_options(const Instruction& instruction);
// Sets an option from one such word. False if the instruction has no such option or value.
bool parse_option(Instruction& instruction, std::string_view word);

// An option that is out of its range, or that a call sets although it does not take it.
std::optional<Option> find_stray_option(const Instruction& instruction);

// "u32"
std::string_view name_of(Type type);
std::optional<Type> type_named(std::string_view name);

}  // namespace softwarp::ir
