#include "debug/expression/format.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace softwarp::debug {
namespace {

constexpr uint64_t kLargestValue = 16 << 20;
constexpr size_t kLongestString = 200;
constexpr int kMostDepth = 20;

std::string escaped(char letter, char quote) {
  if (const size_t at = std::string_view("\n\t\r").find(letter); at < 3) return {'\\', "ntr"[at]};
  if (letter == quote || letter == '\\') return {'\\', letter};
  if (letter >= ' ' && letter < 127) return {letter};
  return fmt::format("\\{:03o}", static_cast<uint8_t>(letter));
}

std::string in_quotes(std::string_view text) {
  std::string result;
  for (const char letter : text.substr(0, kLongestString)) result += escaped(letter, '"');
  return '"' + result + (text.size() > kLongestString ? "\"..." : "\"");
}

std::string format_float(Scalar type, uint64_t bits) {
  const double value = as_double(type, bits);
  const int fraction = type.size == 8               ? 52
                       : type.size == 4             ? 23
                       : type.kind == Scalar::Float ? 10
                                                    : 7;
  if (std::isnan(value))
    return fmt::format("{}nan({:#x})", bits >> (8 * type.size - 1) ? "-" : "",
                       bits % (uint64_t{1} << fraction));
  return fmt::format("{:.{}g}", value, type.size == 8 ? 17 : type.size == 4 ? 9 : 5);
}

std::string format_plainly(const Type& type, uint64_t bits) {
  const auto number = static_cast<int64_t>(bits);
  if (type.kind == Type::Float) return format_float(type.scalar, bits);
  if (type.kind == Type::Pointer || type.kind == Type::Reference) return fmt::format("{:#x}", bits);
  if (type.kind == Type::Boolean && bits < 2) return bits != 0 ? "true" : "false";
  if (type.kind == Type::Character)
    return fmt::format("{} '{}'", number, escaped(static_cast<char>(bits), '\''));
  for (const auto& [name, value] : type.enumerators)
    if (value == number) return name;
  return type.scalar.kind == Scalar::Signed ? std::to_string(number) : std::to_string(bits);
}

class Printer {
 public:
  Printer(const Reader& read, const Style& style)
      : read_(read), style_(style), elements_left_(style.most_elements) {}

  std::string scalar(const Type& declared, uint64_t bits, int depth);
  std::string stored(const Type& declared, std::string_view bytes, int depth);

 private:
  std::string array(const Type& type, std::string_view bytes, int depth);
  std::string structure(const Type& type, std::string_view bytes, int depth);
  std::string list(const std::vector<std::string>& parts, bool breaks_lines, int depth) const;

  const Reader& read_;
  const Style& style_;
  uint64_t elements_left_;
};

std::string Printer::scalar(const Type& declared, uint64_t bits, int depth) {
  const Type& type = declared.real();
  std::string text = format_scalar(type, bits, style_.format);
  const bool names_type = depth == 0 && style_.names_pointer_type && style_.format == 0;
  if (type.kind == Type::Reference) {
    text = fmt::format("{}@{:#x}: ", names_type ? "(" + declared.spelling() + ") " : "", bits);
    if (style_.is_brief && !type.target->is_scalar()) return text + "...";
    if (depth > kMostDepth) return text + "{...}";
    try {
      return text + stored(*type.target, read_(bits, std::min(type.target->size(), kLargestValue)),
                           depth + 1);
    } catch (const Error& error) {
      return fmt::format("{}<error: {}>", text, error.what());
    }
  }
  if (type.kind != Type::Pointer || style_.format != 0) return text;
  if (type.target->is(Type::Character))
    return bits != 0 ? text + " " + format_string(bits, read_) : text;
  return names_type ? fmt::format("({}) {}", declared.spelling(), text) : text;
}

std::string Printer::list(const std::vector<std::string>& parts, bool breaks_lines,
                          int depth) const {
  if (!breaks_lines || parts.empty()) return "{" + join(parts, ", ") + "}";
  const std::string indent = "\n" + std::string(size_t{2} * depth, ' ');
  return "{" + indent + "  " + join(parts, "," + indent + "  ") + indent + "}";
}

std::string Printer::array(const Type& type, std::string_view bytes, int depth) {
  const uint64_t size = type.target->size();
  if (type.target->real().name == "char" && style_.format == 0)
    return in_quotes(bytes.substr(0, bytes.find_last_not_of('\0') + 1));
  std::vector<std::string> parts;
  for (uint64_t at = 0; size != 0 && at + size <= bytes.size();) {
    if (elements_left_ == 0 && !parts.empty()) {
      parts.back() += "...";
      break;
    }
    const std::string_view element = bytes.substr(at, size);
    uint64_t count = 1;
    while (bytes.substr(at + count * size, size) == element) ++count;
    const std::string text = stored(*type.target, element, depth + 1);
    const bool is_run = count > style_.most_repeats;
    parts.push_back(is_run ? fmt::format("{} <repeats {} times>", text, count) : text);
    at += size * (is_run ? count : 1);
    if (!type.target->is(Type::Array)) elements_left_ -= elements_left_ != 0;
  }
  return list(parts, style_.is_pretty && !type.target->is_scalar(), depth);
}

std::string Printer::structure(const Type& type, std::string_view bytes, int depth) {
  const Reader own = [&](uint64_t offset, uint64_t size) {
    return std::string(bytes.substr(std::min<size_t>(offset, bytes.size()), size));
  };
  std::vector<std::string> parts;
  for (const Member& member : type.members) {
    const Value value = member_of(Value::at(&type, 0), member);
    const std::string text =
        member.type->is_scalar()
            ? scalar(*member.type, evaluate(term_of(value), own), depth + 1)
            : stored(*member.type, own(member.offset, member.type->size()), depth + 1);
    const std::string name = member.is_base ? "<" + member.type->spelling() + ">" : member.name;
    parts.push_back(name.empty() ? text : name + " = " + text);
  }
  if (parts.empty()) return type.structure_size == 0 ? "<incomplete type>" : "{<No data fields>}";
  return list(parts, style_.is_pretty, depth);
}

std::string Printer::stored(const Type& declared, std::string_view bytes, int depth) {
  const Type& type = declared.real();
  if (type.is_scalar()) return scalar(declared, bits_from(type.scalar, bytes), depth);
  if (style_.is_brief) return "...";
  if (depth > kMostDepth) return "{...}";
  if (type.kind == Type::Array) return array(type, bytes, depth);
  return type.kind == Type::Structure ? structure(type, bytes, depth) : "void";
}

}  // namespace

void check_format(char letter) {
  if (letter != 0 && !contains("xduotzcfas", {&letter, 1}))
    throw Error(fmt::format("Undefined output format \"{}\".", letter));
}

// A float is shown as its bits by /x, /t and /o. An integer of a float's size is shown as one by
// /f.
std::string format_scalar(const Type& declared, uint64_t bits, char format) {
  const Type& type = declared.real();
  const uint8_t size = type.scalar.size;
  const uint64_t raw = bits_from({Scalar::Unsigned, size}, bytes_from(kAddress, bits));
  const auto as = [&](Scalar::Kind kind, uint8_t bytes) {
    return convert(bits, type.scalar, {kind, bytes});
  };
  switch (format) {
    case 'x':
    case 'a':
      return fmt::format("{:#x}", raw);
    case 'z':
      return fmt::format("0x{:0{}x}", raw, 2 * size);
    case 'o':
      return fmt::format("{:#o}", raw);
    case 't':
      return fmt::format("{:b}", raw);
    case 'd':
      return std::to_string(static_cast<int64_t>(as(Scalar::Signed, size)));
    case 'u':
      return std::to_string(as(Scalar::Unsigned, size));
    case 'c':
      return format_plainly({.kind = Type::Character}, as(Scalar::Signed, 1));
    case 'f':
      if (type.kind != Type::Float && size > 1) return format_float({Scalar::Float, size}, raw);
      [[fallthrough]];
    default:
      return format_plainly(type, bits);
  }
}

std::string format_string(uint64_t address, const Reader& read, uint64_t* length) {
  constexpr uint64_t kChunk = 16;
  std::string text;
  try {
    while (text.size() <= kLongestString && text.find('\0') == std::string::npos)
      text += read(address + text.size(), kChunk - (address + text.size()) % kChunk);
  } catch (const Error& error) {
    if (text.empty()) return fmt::format("<error: {}>", error.what());
  }
  text.resize(std::min(text.find('\0'), text.size()));
  if (length != nullptr) *length = text.size();
  return in_quotes(text);
}

std::string format_value(const Value& value, const Reader& read, const Style& style) {
  if (value.kind == Value::Missing) return "<optimized out>";
  Printer printer(read, style);
  const Type& type = value.type->real();
  if (type.is_scalar()) return printer.scalar(*value.type, evaluate(term_of(value), read), 0);
  if (value.kind != Value::Stored) return "void";
  const uint64_t address = evaluate(value.term, read);
  if (type.kind == Type::Array && type.count == 0) return fmt::format("{:#x}", address);
  if (style.is_brief) return "...";
  if (type.size() > kLargestValue)
    throw Error(
        fmt::format("This value has {} bytes, and at most {} MiB are printed. Take a part with @.",
                    type.size(), kLargestValue >> 20));
  return printer.stored(*value.type, read(address, type.size()), 0);
}

std::string format_or_error(const Value& value, const Reader& read, const Style& style) {
  try {
    return format_value(value, read, style);
  } catch (const Error& error) {
    return fmt::format("<error: {}>", error.what());
  }
}

std::string format_type(const Type& declared) {
  const Type& type = declared.real();
  if ((type.kind == Type::Pointer || type.kind == Type::Reference) &&
      type.target->is(Type::Structure))
    return format_type(*type.target) + (type.kind == Type::Pointer ? " *" : " &");
  if (type.kind == Type::Enumeration) {
    std::vector<std::string> names;
    for (const auto& [name, value] : type.enumerators)
      names.push_back(fmt::format("{} = {}", name, value));
    return fmt::format("enum {} {{{}}}", type.name, join(names, ", "));
  }
  if (type.kind != Type::Structure)
    return (declared.kind == Type::Alias ? type : declared).spelling();
  std::string head = "struct " + type.name, body;
  for (const Member& member : type.members) {
    if (member.is_base)
      head += (contains(head, " : ") ? ", " : " : ") + member.type->spelling();
    else
      body += fmt::format("    {}{};\n", member.type->spelling(member.name),
                          member.bits != 0 ? fmt::format(" : {}", member.bits) : "");
  }
  return head + " {\n" + body + "}";
}

}  // namespace softwarp::debug
