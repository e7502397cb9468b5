#include "compiler/ir_text.h"

#include <cctype>

#include "compiler/error.h"

namespace softwarp::compiler {

std::string_view first_symbol(std::string_view text) {
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') quoted = !quoted;
    if (quoted || text[at] != '@') continue;
    size_t end = at + 1;
    if (text.substr(end).starts_with('"')) return text.substr(at, text.find('"', end + 1) + 1 - at);
    while (end < text.size() && (std::isalnum(static_cast<unsigned char>(text[end])) != 0 ||
                                 contains("_.$-", text.substr(end, 1)))) {
      ++end;
    }
    return text.substr(at, end - at);
  }
  return {};
}

std::string map_symbols(std::string_view line,
                        const std::function<std::string(std::string_view)>& rename) {
  std::string result;
  for (auto symbol = first_symbol(line); !symbol.empty(); symbol = first_symbol(line)) {
    result.append(line.begin(), symbol.begin());
    result += rename(symbol);
    line = {symbol.end(), line.end()};
  }
  return result.append(line);
}

std::string with_suffix(std::string_view symbol, std::string_view suffix) {
  return std::string(symbol).insert(symbol.size() - (symbol.ends_with('"') ? 1 : 0), suffix);
}

Words split_outside_brackets(std::string_view text, char separator) {
  Words parts(1);
  int depth = 0;
  bool quoted = false;
  for (const char c : text) {
    if (c == '"') quoted = !quoted;
    if (!quoted) depth += int{contains("([{<", {&c, 1})} - int{contains(")]}>", {&c, 1})};
    if (c == separator && !quoted && depth == 0) {
      parts.emplace_back();
    } else if (c != ' ' || !parts.back().empty()) {
      parts.back() += c;
    }
  }
  for (std::string& part : parts) part.erase(part.find_last_not_of(' ') + 1);
  return parts;
}

size_t closing_parenthesis(std::string_view text, size_t open) {
  int depth = 0;
  bool quoted = false;
  for (size_t at = open; at < text.size(); ++at) {
    if (text[at] == '"') quoted = !quoted;
    if (quoted) continue;
    if (text[at] == '(') ++depth;
    if (text[at] == ')' && --depth == 0) return at;
  }
  throw Error("clang wrote IR with unbalanced parentheses");
}

}  // namespace softwarp::compiler
