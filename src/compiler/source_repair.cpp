#include "compiler/source_repair.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "compiler/text.h"

namespace softwarp::compiler {
namespace {

using Tokens = std::vector<std::string_view>;

bool is_name_character(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || byte >= 0x80;
}

size_t end_of_literal(std::string_view text, size_t at) {
  const char quote = text[at++];
  while (at < text.size() && text[at] != quote && text[at] != '\n') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

size_t after(std::string_view text, std::string_view end, size_t from) {
  const size_t found = text.find(end, from);
  return found == std::string_view::npos ? text.size() : found + end.size();
}

// Names, literals and single marks, as views of the text. Comments are dropped.
Tokens tokens_of(std::string_view text) {
  Tokens tokens;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const size_t start = at;
    if (rest.starts_with("//") || rest.starts_with("/*")) {
      at = after(text, rest[1] == '/' ? "\n" : "*/", at + 2);
      continue;
    }
    if (std::isspace(static_cast<unsigned char>(rest[0])) != 0 || rest[0] == '\\') {
      ++at;
      continue;
    }
    if (rest.starts_with("R\"")) {
      at = after(text, fmt::format("){}\"", rest.substr(2, rest.find('(') - 2)), at);
    } else if (rest[0] == '"' || rest[0] == '\'') {
      at = end_of_literal(text, at);
    } else if (is_name_character(rest[0])) {
      const bool is_number = std::isdigit(static_cast<unsigned char>(rest[0])) != 0;
      while (at < text.size() && (is_name_character(text[at]) || (is_number && text[at] == '\'')))
        ++at;
    } else {
      ++at;
    }
    tokens.push_back(text.substr(start, at - start));
  }
  return tokens;
}

// The first token that does not end before `offset`.
size_t token_at(const Tokens& tokens, std::string_view text, size_t offset) {
  const auto ends_before = [&](std::string_view token) {
    return static_cast<size_t>(token.data() - text.data()) + token.size() <= offset;
  };
  return std::ranges::partition_point(tokens, ends_before) - tokens.begin();
}

// Is this the first of three such marks, of which only the first two touch?
bool starts_split_bracket(const Tokens& tokens, size_t at, std::string_view mark) {
  return at + 2 < tokens.size() && tokens[at] == mark && tokens[at + 1] == mark &&
         tokens[at + 2] == mark && tokens[at].end() == tokens[at + 1].begin() &&
         tokens[at + 1].end() != tokens[at + 2].begin();
}

int nesting_change(std::string_view token) {
  if (token == "(" || token == "[" || token == "{") return 1;
  return token == ")" || token == "]" || token == "}" ? -1 : 0;
}

// The names that a declaration declares: in each declarator, the last that no bracket encloses.
Words declared_names(const Tokens& tokens, size_t first, size_t semicolon) {
  Words names(1);
  int depth = 0, angles = 0;
  for (size_t at = first; at < semicolon; ++at) {
    const std::string_view token = tokens[at];
    depth += nesting_change(token);
    if (depth != 0) continue;
    if (token == "<") ++angles;
    if (token == ">") --angles;
    if (angles != 0) continue;
    if (token == "=") return {};
    if (token == ",") names.emplace_back();
    if (is_name_character(token[0]) && tokens[at + 1] != "(") names.back() = token;
  }
  return names;
}

// Is this the "~" of "~Name()"?
bool starts_destructor(const Tokens& tokens, size_t at) {
  return at >= 2 && at + 2 < tokens.size() && tokens[at] == "~" && tokens[at + 2] == "(";
}

bool is_qualified(const Tokens& tokens, size_t at) {
  return tokens[at - 1] == ":" && tokens[at - 2] == ":";
}

}  // namespace

bool join_launch_brackets(std::string& source) {
  const std::string original = source;
  const Tokens tokens = tokens_of(original);
  const auto close_up = [&](size_t at) {
    const auto offset = [&](auto position) { return position - original.data(); };
    const auto third = source.begin() + offset(tokens[at + 2].data());
    std::rotate(source.begin() + offset(tokens[at + 1].data() + 1), third, third + 1);
  };
  bool in_launch = false;
  for (size_t at = 1; at + 3 < tokens.size(); ++at) {
    if (tokens[at] == "<" && tokens[at + 1] == "<" && tokens[at + 2] == "<" &&
        tokens[at - 1] != "operator") {
      in_launch = true;
      if (starts_split_bracket(tokens, at, "<")) close_up(at);
    }
    if (tokens[at] == ";") in_launch = false;
    if (in_launch && starts_split_bracket(tokens, at, ">") && tokens[at + 3] == "(") close_up(at);
  }
  return source != original;
}

bool wrap_shared_declaration(std::string& source, size_t offset) {
  const Tokens tokens = tokens_of(source);
  const auto offset_of = [&](size_t at) {
    return static_cast<size_t>(tokens[at].data() - source.data());
  };
  size_t semicolon = token_at(tokens, source, offset);
  size_t keyword = semicolon;
  while (semicolon < tokens.size() && tokens[semicolon] != ";") ++semicolon;
  if (semicolon == tokens.size()) return false;
  while (keyword > 0 && tokens[keyword] != "__shared__" && tokens[keyword] != ";") --keyword;
  if (tokens[keyword] != "__shared__") return false;

  // Specifiers before the keyword belong to the declaration if they stand on its line.
  size_t first = keyword;
  while (first > 0 && !contains(";{}", tokens[first - 1]) &&
         source.find('\n', offset_of(first - 1)) > offset_of(keyword)) {
    --first;
  }
  const size_t line_start = source.rfind('\n', offset_of(keyword)) + 1;
  if (contains(source.substr(line_start, offset_of(keyword) - line_start), "define "))
    first = keyword;

  const Words names = declared_names(tokens, keyword + 1, semicolon);
  if (names.empty()) return false;
  const size_t begin = offset_of(first), end = offset_of(semicolon);
  std::string members = source.substr(begin, end - begin);
  for (size_t at = first; at < semicolon; ++at) {
    const std::string_view token = tokens[at];
    if (token == "__shared__" || token == "static" || token == "__device__") {
      members.replace(offset_of(at) - begin, token.size(), token.size(), ' ');
    }
  }
  std::string text = fmt::format(
      "struct __{0}_members {{ {1}; }}; static __shared__ __softwarp_uninitialized<__{0}_members> "
      "{0}_storage",
      names[0], members);
  for (const std::string& name : names) {
    text += fmt::format("; [[maybe_unused]] static constexpr auto& {} = {}_storage.__members.{}",
                        name, names[0], name);
  }
  source.replace(begin, end - begin, text);
  return true;
}

bool escape_asm_registers(std::string& source, size_t offset) {
  const std::string original = source;
  const Tokens tokens = tokens_of(original);
  const auto is_string = [&](size_t at) { return tokens[at].ends_with('"'); };
  size_t first = token_at(tokens, original, offset);
  if (first == tokens.size() || !is_string(first)) return false;
  size_t last = first;
  while (first > 0 && is_string(first - 1)) --first;
  while (last + 1 < tokens.size() && is_string(last + 1)) ++last;

  const size_t begin = tokens[first].data() - original.data();
  const size_t end = tokens[last].data() + tokens[last].size() - original.data();
  std::string text;
  for (size_t at = begin; at < end; ++at) {
    text += original[at];
    if (original[at] != '%') continue;
    const char next = original[at + 1];
    if (next == '%') ++at;
    if (next == '%' || std::isalpha(static_cast<unsigned char>(next)) != 0) text += '%';
  }
  source.replace(begin, end - begin, text);
  return source != original;
}

bool drop_unroll_pragma(std::string& source, size_t offset) {
  const Tokens tokens = tokens_of(source);
  for (size_t at = token_at(tokens, source, offset); at-- > 2 && !contains(";{}", tokens[at]);) {
    if (tokens[at - 2] != "#" || tokens[at - 1] != "pragma" || !tokens[at].ends_with("unroll"))
      continue;
    source.insert(tokens[at - 2].data() - source.data(), "// ");
    return true;
  }
  return false;
}

bool add_execution_space(std::string& source, size_t offset, std::string_view spaces) {
  const Tokens tokens = tokens_of(source);
  size_t name = token_at(tokens, source, offset);
  if (name == tokens.size()) return false;
  // Back over the qualifiers, as in Box<T>::size.
  while (name >= 3 && is_qualified(tokens, name)) {
    name -= 3;
    for (int angles = tokens[name] == ">" ? 1 : 0; angles != 0 && name >= 2;) {
      const std::string_view token = tokens[--name];
      if (token == ">") ++angles;
      if (token == "<" && --angles == 0) --name;
    }
  }
  if (name > 0 && spaces.ends_with(tokens[name - 1])) return false;
  source.insert(tokens[name].data() - source.data(), fmt::format("{} ", spaces));
  return true;
}

DestructorSpaces device_destructors(std::string_view preprocessed) {
  const Tokens tokens = tokens_of(preprocessed);
  DestructorSpaces spaces;
  bool on_host = false, on_device = false;  // of the current declaration
  for (size_t at = 2; at < tokens.size(); ++at) {
    if (contains(";{}", tokens[at])) on_host = on_device = false;
    const bool is_attribute = tokens[at - 1] == "(" && tokens[at - 2] == "(";
    on_host = on_host || (is_attribute && tokens[at] == "host");
    on_device = on_device || (is_attribute && tokens[at] == "device");
    if (on_device && starts_destructor(tokens, at) && !is_qualified(tokens, at)) {
      spaces.emplace(tokens[at + 1], on_host ? "__host__ __device__" : "__device__");
    }
  }
  return spaces;
}

void complete_destructors(std::string& source, const DestructorSpaces& spaces) {
  const std::string original = source;
  const Tokens tokens = tokens_of(original);
  for (size_t at = tokens.size(); at-- > 0;) {  // from the end, so the other offsets stay true
    if (!starts_destructor(tokens, at) || !is_qualified(tokens, at)) continue;
    const auto found = spaces.find(tokens[at + 1]);
    const auto close = std::find(tokens.begin() + static_cast<long>(at), tokens.end(), ")");
    const bool is_call = tokens.end() - close < 2 || contains(";,)", close[1]);
    if (found == spaces.end() || is_call) continue;
    add_execution_space(source, tokens[at].data() - original.data(), found->second);
  }
}

}  // namespace softwarp::compiler
