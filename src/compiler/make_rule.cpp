#include "compiler/make_rule.h"

namespace softwarp::compiler {

Words prerequisites(std::string_view rule) {
  Words files(1);
  for (size_t at = rule.find(": ") + 1; at < rule.size(); ++at) {
    const std::string_view pair = rule.substr(at, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      files.back() += rule[++at];
    } else if (rule[at] != ' ' && rule[at] != '\n' && pair != "\\\n") {
      files.back() += rule[at];
    } else if (!files.back().empty()) {
      files.emplace_back();
    }
  }
  std::erase(files, "");
  return files;
}

std::string escaped_for_make(std::string_view path) {
  std::string text;
  for (const char c : path) {
    if (c == ' ' || c == '#') text += '\\';
    if (c == '$') text += '$';
    text += c;
  }
  return text;
}

std::string make_rule(std::string_view target, const Words& files, bool with_phony) {
  std::string rule = std::string(target) + ":", phony;
  for (const std::string& file : files) {
    const bool is_first = &file == files.data();
    rule += (is_first ? " " : " \\\n  ") + escaped_for_make(file);
    if (with_phony && !is_first) phony += "\n" + escaped_for_make(file) + ":\n";
  }
  return rule + "\n" + phony;
}

}  // namespace softwarp::compiler
