#include "compiler/text.h"

#include <cctype>

namespace softwarp::compiler {

Words split_list(std::string_view text) {
  Words items(1);
  bool quoted = false;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (text.substr(at).starts_with("\\,")) {
      items.back() += text[++at];
    } else if (c == ',' && !quoted && depth <= 0) {
      items.emplace_back();
    } else {
      if (c == '"') quoted = !quoted;
      if (c == '[' || c == '(') ++depth;
      if (c == ']' || c == ')') --depth;
      items.back() += c;
    }
  }
  std::erase(items, "");
  return items;
}

Words split_words(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  Words words;
  bool in_word = false;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    const char next = at + 1 < text.size() ? text[at + 1] : '\0';
    const bool escapes = quote == 0 ? next != ',' && next != '\0'
                                    : quote == '"' && (next == '"' || next == '\\' || next == '$');
    if (c == '\\' && escapes) {
      words.back() += text[++at];
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (c == quote) {
      quote = 0;
    } else {
      words.back() += c;
    }
  }
  return words;
}

}  // namespace softwarp::compiler
