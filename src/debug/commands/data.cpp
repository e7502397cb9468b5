// Commands that look at values, and change them.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "debug/commands/console.h"
#include "support/text.h"

namespace softwarp::debug {
namespace {

constexpr uint64_t kMostExamined = 1 << 20;

char take_letter(std::string& text) {
  const std::string letters = take_format(text);
  if (letters.size() > 1) throw Error(fmt::format("Undefined output format \"{}\".", letters));
  check_format(letters[0]);
  return letters[0];
}

Value evaluate_for_user(Console& console, std::string_view text) {
  const Syntax syntax = parse_expression(text);
  Value value = console.session.context().evaluate(syntax);
  if (syntax.kind == Syntax::Assignment && !syntax.operands[0].text.starts_with('$'))
    console.session.note_assignment();
  return value;
}

void print(Console& console, const std::string& arguments) {
  std::string text = arguments;
  const char format = take_letter(text);
  console.print_value(evaluate_for_user(console, text.empty() ? "$" : text), format);
}

void output(Console& console, const std::string& arguments) {
  std::string text = arguments;
  Style style = console.style;
  style.format = take_letter(text);
  console.write(
      format_value(evaluate_for_user(console, text), console.session.context().reader(), style));
}

void set_variable(Console& console, const std::string& arguments) {
  if (!contains(arguments, "=") && !contains(arguments, "++") && !contains(arguments, "--"))
    throw Error(fmt::format(
        "\"set {}\" is neither an assignment nor a setting that exists here; try \"help set\".",
        arguments));
  evaluate_for_user(console, arguments);
}

const Type* type_in(Console& console, const std::string& text) {
  const Context context = console.session.context();
  try {
    return context.compiler().compile(parse_expression(text)).type;
  } catch (const Error& error) {
    try {
      return context.compiler().resolve(parse_type(text));
    } catch (const Error&) {
      throw error;
    }
  }
}

void print_all(Console& console, const std::vector<NamedValue>& all, std::string_view if_none) {
  const Reader read = console.session.context().reader();
  for (const auto& [name, value] : all)
    console.print(name + " = " + format_or_error(value, read, console.style));
  if (all.empty()) console.print(if_none);
}

void info_locals(Console& console, const std::string& /*arguments*/) {
  Session& session = console.session;
  const KernelCode& code = session.launch().code();
  const bool has_variables =
      code.copies()[session.frames()[session.selected()].copy].symbols.has_variables;
  print_all(console, session.context().locals(),
            has_variables
                ? "No locals."
                : "No locals. Build with -G for variables; `info registers` shows PTX's.");
}

void info_args(Console& console, const std::string& /*arguments*/) {
  print_all(console, console.session.context(console.session.selected()).parameters(),
            "No arguments.");
}

void info_registers(Console& console, const std::string& arguments) {
  const Context context = console.session.context(console.session.selected());
  std::vector<NamedValue> all = arguments.empty() ? context.registers() : std::vector<NamedValue>();
  for (const std::string& word : split(arguments, ' ')) {
    const std::string name = word.starts_with('$') || word.starts_with('%') ? word.substr(1) : word;
    if (!name.empty()) all.push_back({"%" + name, context.find("%" + name)});
  }
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, value] : all)
    if (value.kind != Value::Missing || !arguments.empty())
      rows.push_back({name, format_or_error(value, context.reader(), {.format = 'x'}),
                      format_or_error(value, context.reader(), {})});
  print_table(console, rows);
}

void display(Console& console, const std::string& arguments) {
  if (arguments.empty()) {
    for (const Console::Display& one : console.displays) console.print_display(one);
    return;
  }
  std::string text = arguments;
  const char format = take_letter(text);
  const Syntax syntax = parse_expression(text);
  if (console.session.is_stopped()) console.session.context().compiler().compile(syntax);
  console.print_display(
      console.displays.emplace_back(Console::Display{++console.last_display, text, format}));
}

void undisplay(Console& console, const std::string& arguments) {
  if (arguments.empty()) console.displays.clear();
  for (std::string text = arguments; !text.empty();) {
    const std::string word = take_word(text);
    if (std::erase_if(console.displays,
                      [&](auto& one) { return std::to_string(one.id) == word; }) == 0)
      throw Error(fmt::format("No display number {}.", word));
  }
}

void info_display(Console& console, const std::string& /*arguments*/) {
  if (console.displays.empty()) console.print("There are no auto-display expressions now.");
  for (const auto& one : console.displays)
    console.print(fmt::format("{}: {}", one.id, one.expression));
}

// x/4fw
struct Examination {
  uint64_t count = 1;
  char format = 0;
  uint8_t size = 0;
};

Examination parse_examination(const std::string& letters) {
  Examination result;
  const char* rest =
      std::from_chars(letters.data(), letters.data() + letters.size(), result.count).ptr;
  if (result.count > kMostExamined)
    throw Error(fmt::format("x shows at most {} items.", kMostExamined));
  for (const char letter : std::string_view(rest)) {
    if (const size_t power = std::string_view("bhwg").find(letter); power < 4) {
      result.size = 1 << power;
    } else {
      check_format(letter);
      result.format = letter;
    }
  }
  return result;
}

void examine(Console& console, const std::string& arguments) {
  std::string text = arguments, last = console.next_examination;
  const std::string letters = take_format(text), last_letters = take_format(last);
  auto [count, format, size] =
      parse_examination(letters.empty() && text.empty() ? last_letters : letters);
  if (text.empty() && last.empty()) throw Error("Argument required (starting display address).");
  const Context context = console.session.context();
  const Reader read = context.reader();
  const Value pointer = context.compiler().scalar(context.evaluate(text.empty() ? last : text));
  uint64_t address = convert(evaluate(pointer.term, read), pointer.term.type, kAddress);
  // What it points to decides what the user has left open.
  const Type* element =
      pointer.type->is(Type::Pointer) ? &pointer.type->real().target->real() : nullptr;
  while (element != nullptr && element->kind == Type::Array) element = &element->target->real();
  const bool is_float = element != nullptr && element->kind == Type::Float;
  if (format == 0) format = parse_examination(last_letters).format;
  if (format == 0) format = 'x';
  if (size == 0)
    size = format == 'c'               ? 1
           : format == 'a'             ? 8
           : format == 'f' && is_float ? element->scalar.size
                                       : 4;

  const Scalar form = format == 'f' && is_float && element->scalar.size == size
                          ? element->scalar
                          : Scalar{Scalar::Signed, size};
  const uint64_t in_row = format == 's' ? 1 : size == 8 ? 2 : size == 4 ? 4 : 8;
  for (uint64_t done = 0; done < count; done += in_row) {
    std::string line = fmt::format("{:#x}:", address);
    for (uint64_t item = done; item < std::min(count, done + in_row); ++item) {
      uint64_t length = size - 1;
      line += "\t" + (format == 's' ? format_string(address, read, &length)
                                    : format_scalar(*console.session.types().of(form),
                                                    bits_from(form, read(address, size)),
                                                    format == 'x' ? 'z' : format));
      address += length + 1;
    }
    console.print(line);
  }
  console.next_examination =
      fmt::format("/{}{}{} {:#x}", count, format, "bhwg"[std::countr_zero(size)], address);
}

std::string unescaped(std::string_view text) {
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool is_escape = text[at] == '\\' && at + 1 < text.size();
    const char letter = text[at += is_escape];
    result += is_escape && letter == 'n' ? '\n' : is_escape && letter == 't' ? '\t' : letter;
  }
  return result;
}

// At the commas that are outside all brackets.
std::vector<std::string> split_values(std::string_view text) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (const char letter : text) {
    depth += (letter == '(' || letter == '[') - (letter == ')' || letter == ']');
    if (letter == ',' && depth == 0)
      parts.emplace_back();
    else
      parts.back() += letter;
  }
  return parts;
}

// `flags` are those between the % and the length.
std::string format_one(const Context& context, const std::string& flags, bool is_long, char letter,
                       const std::string& expression) {
  const Term term = context.compiler().scalar(context.evaluate(expression)).term;
  const uint64_t bits = evaluate(term, context.reader());
  char buffer[1024];
  const auto as_text = [&](const std::string& conversion, auto value) {
    std::snprintf(buffer, sizeof buffer, ("%" + flags + conversion).c_str(), value);
    return std::string(buffer);
  };
  const auto as = [&](Scalar::Kind kind) {
    return convert(bits, term.type, {kind, static_cast<uint8_t>(is_long ? 8 : 4)});
  };
  if (contains("fFeEgGaA", {&letter, 1})) return as_text({letter}, as_double(term.type, bits));
  if (letter == 'd' || letter == 'i') return as_text("ld", as(Scalar::Signed));
  if (contains("uxXo", {&letter, 1})) return as_text({'l', letter}, as(Scalar::Unsigned));
  if (letter == 'c') return as_text("c", static_cast<int>(bits));
  if (letter == 'p') return fmt::format("{:#x}", bits);
  if (letter != 's')
    throw Error(fmt::format("Unrecognized format specifier '{}' in printf", letter));
  uint64_t length = 0;
  format_string(bits, context.reader(), &length);
  return as_text("s", context.reader()(bits, length).c_str());
}

void print_formatted(Console& console, const std::string& arguments) {
  size_t end = 1;
  while (end < arguments.size() && arguments[end] != '"') end += arguments[end] == '\\' ? 2 : 1;
  if (!arguments.starts_with('"') || end >= arguments.size())
    throw Error("Bad format string: it needs quotes.");
  const std::string format = unescaped(arguments.substr(1, end - 1));
  const std::vector<std::string> values = split_values(arguments.substr(end + 1));
  const Context context = console.session.context();
  std::string text;
  size_t used = 0;
  for (size_t at = 0; at < format.size(); ++at) {
    if (format[at] != '%' || format[at + 1] == '%') {
      text += format[at += format[at] == '%'];
      continue;
    }
    const size_t length = format.find_first_not_of("-+ #.0123456789", at + 1);
    const size_t letter = format.find_first_not_of("hlz", length);
    if (letter == std::string::npos)
      throw Error("Incomplete format specifier at end of format string");
    if (++used == values.size()) break;
    text +=
        format_one(context, format.substr(at + 1, length - at - 1),
                   format[length] == 'l' || format[length] == 'z', format[letter], values[used]);
    at = letter;
  }
  if (used + 1 != values.size())
    throw Error("Wrong number of arguments for specified format-string");
  console.write(text);
}

uint64_t limit_in(Console& console, const std::string& text) {
  const int64_t limit = text == "unlimited" ? 0 : console.session.context().integer(text);
  if (limit < 0) throw Error("A limit cannot be negative.");
  return limit == 0 ? ~uint64_t{0} : limit;
}

constexpr Command kCommands[] = {
    {"print", "p,inspect,call", "[/FORMAT] EXPRESSION", "Print a value; a[0]@8 is an array of 8",
     print, true},
    {"output", "", "[/FORMAT] EXPRESSION", "Print it and nothing else", output},
    {"printf", "", "\"FORMAT\", VALUES", "Print as C does", print_formatted},
    {"echo", "", "TEXT", "Print the text",
     [](Console& console, const std::string& text) { console.write(unescaped(text)); }},
    {"x", "", "[/COUNT FORMAT SIZE] ADDRESS", "Examine memory, as in x/8fw p", examine, true},
    {"info locals", "info lo", "", "Print the local variables", info_locals},
    {"info args", "", "", "Print the function's arguments", info_args},
    {"info registers", "info r,info all-registers", "[NAMES]", "Print PTX's registers",
     info_registers},
    {"whatis", "", "EXPRESSION", "Print its type",
     [](Console& console, const std::string& text) {
       console.print("type = " + type_in(console, text)->spelling());
     }},
    {"ptype", "", "EXPRESSION|TYPE", "The same, with members",
     [](Console& console, const std::string& text) {
       console.print("type = " + format_type(*type_in(console, text)));
     }},
    {"display", "disp", "[/FORMAT] EXPRESSION", "Print it at every stop", display},
    {"undisplay", "delete display", "[NUMBERS]", "Stop that", undisplay},
    {"info display", "", "", "List what is displayed", info_display},
    {"set variable", "set var,set", "TARGET = VALUE",
     "Change a variable, memory or a $name of your own", set_variable},
    {"set print elements", "", "N|unlimited", "How many elements a value shows (1024)",
     [](Console& console, const std::string& text) {
       console.style.most_elements = limit_in(console, text);
     }},
    {"set print repeats", "", "N|unlimited", "How many equal ones are written out (10)",
     [](Console& console, const std::string& text) {
       console.style.most_repeats = limit_in(console, text);
     }},
    {"set print pretty", "set print array", "on|off", "Give each member and each row a line",
     [](Console& console, const std::string& text) {
       console.style.is_pretty = text != "off" && text != "0";
     }},
};

}  // namespace

std::span<const Command> data_commands() { return kCommands; }

}  // namespace softwarp::debug
