#include "ptx/load/load.h"

#include <fmt/core.h>

#include <charconv>

#include "front_end_id.h"
#include "ptx/limits.h"
#include "ptx/load/encoding.h"
#include "ptx/lower/validation.h"
#include "ptx/parse/parser.h"
#include "support/cache.h"

namespace softwarp::ptx {
namespace {

// A shorter text is checked in a few milliseconds.
constexpr size_t kSmallestCached = 128 << 10;

// The word after any of `names` in a command line, whether a space or '=' stands between.
std::string_view option_value(std::string_view options,
                              std::initializer_list<std::string_view> names) {
  constexpr std::string_view kSeparators = " =\t\n";
  std::string_view value;
  bool follows_name = false;
  for (size_t start = 0;
       (start = options.find_first_not_of(kSeparators, start)) < options.size();) {
    std::string_view word =
        options.substr(start, options.find_first_of(kSeparators, start) - start);
    start += word.size();
    if (follows_name) value = word;
    while (word.starts_with('-')) word.remove_prefix(1);
    follows_name = std::ranges::count(names, word) != 0;
  }
  return value;
}

void apply_options(Module& module) {
  const std::string_view options = module.options;
  const std::string_view fmad = option_value(options, {"fmad"});
  const bool is_optimised = option_value(options, {"O", "opt-level"}) != "0" &&
                            options.find("-O0") == std::string_view::npos;
  module.may_contract = is_optimised && fmad != "false" && fmad != "0";
  const std::string_view limit = option_value(options, {"maxrregcount"});
  std::from_chars(limit.data(), limit.data() + limit.size(), module.max_registers);
}

void check_and_index(Module& module, std::string_view text) {
  lower::Validator validator;
  parse_module(module, text, [&](const Function& function) { validator.check(module, function); });
  module.text = pack_text(text);
}

void index_with_cache(Module& module, std::string_view text) {
  const CacheEntry entry(CacheKind::modules,
                         {kFrontEndId, module.is_assembled ? "assembled" : "", text});
  if (const std::optional<std::string> bytes = entry.read()) return decode_index(*bytes, module);
  check_and_index(module, text);
  entry.write(encode_index(module));
}

}  // namespace

std::unique_ptr<Module> load_module(const Source& source) {
  auto module = std::make_unique<Module>(Module{source.name, source.options, source.is_assembled});
  if (source.text.size() > kMaxTextBytes) {
    module->refuse(0, fmt::format("A module may have at most {} MiB of text", kMaxTextBytes >> 20));
  }
  apply_options(*module);
  (source.text.size() < kSmallestCached ? check_and_index : index_with_cache)(*module, source.text);
  module->outer_symbols.reserve(module->symbols.size());
  for (uint32_t index = 0; index < module->symbols.size(); ++index) {
    const Symbol& symbol = module->symbols[index];
    if (!symbol.is_inner) module->outer_symbols.emplace(symbol.name, index);
  }
  return module;
}

}  // namespace softwarp::ptx
