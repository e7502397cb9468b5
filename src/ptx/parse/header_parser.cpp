#include <fmt/core.h>

#include <charconv>

#include "arch/architecture.h"
#include "ptx/parse/parser.h"

namespace softwarp::ptx {
namespace {

// The last minor version of each major one, from 1 on. The newest major one is still open.
constexpr uint32_t kLastMinor[] = {5, 3, 2, 3, 1, 5, 8, 8};

uint32_t parse_version(Lexer& lexer) {
  const std::string_view text = lexer.peek().text;
  const size_t dot = text.find('.');
  uint32_t major = 0;
  const bool well_formed = lexer.at(TokenKind::Float64) && dot != std::string_view::npos &&
                           dot + 2 == text.size() &&
                           std::from_chars(text.data(), text.data() + dot, major).ec == std::errc{};
  if (!well_formed) lexer.fail_expecting("a version such as 8.0");
  const uint64_t version = uint64_t{major} * 10 + (text.back() - '0');
  if (major > kNewestVersion / 10) {
    lexer.fail(fmt::format("Unsupported .version {}; the newest is {}.x. Build with an older "
                           "toolkit",
                           text, kNewestVersion / 10),
               ErrorKind::UnsupportedVersion);
  }
  if (major == 0 || (major <= std::size(kLastMinor) && version % 10 > kLastMinor[major - 1]))
    lexer.fail(fmt::format("There is no .version {}", text), ErrorKind::UnsupportedVersion);
  lexer.next();
  return static_cast<uint32_t>(version);
}

void read_architecture(const Lexer& lexer, Header& header) {
  const std::string_view name = lexer.peek().text;
  const std::optional<arch::Target> target = arch::parse_target(name);
  if (!target) lexer.fail(fmt::format("Unknown .target '{}'", name));
  header.sm = target->capability;
  header.suffix = target->suffix != arch::Suffix::none ? name.back() : '\0';
  if (header.sm >= 10 && header.sm <= 13 && header.suffix == 0) return;

  const arch::Architecture* architecture = arch::find_architecture(target->capability);
  if (architecture == nullptr || (header.suffix == 'a' && !architecture->has_specific_target) ||
      (header.suffix == 'f' && !architecture->has_family_target)) {
    lexer.fail(fmt::format("Unknown .target '{}'", name));
  }
  uint32_t first = architecture->first_ptx.major * 10 + architecture->first_ptx.minor;
  if (header.suffix != 0) first = std::max(first, header.suffix == 'a' ? 80U : 88U);
  if (header.version < first) {
    lexer.fail(
        fmt::format(".target {} needs .version {}.{} or later", name, first / 10, first % 10));
  }
}

}  // namespace

Lexer open_text(std::string_view text, const std::string& source_name) {
  try {
    Lexer lexer(text, source_name, line_end_of(text));
    if (lexer.at(".version")) return lexer;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): not even a token, so not PTX either
  }
  throw Error(ErrorKind::NotPtx, source_name, 1, "Missing .version directive at the start");
}

Header parse_header(Lexer& lexer) {
  Header header;
  lexer.next();
  header.version = parse_version(lexer);
  if (!lexer.accept(".target")) lexer.fail("Missing .target directive after .version");
  do {
    if (lexer.at("debug")) {
      header.debug = true;
    } else if (lexer.at("texmode_independent")) {
      header.has_samplers = true;
    } else if (!lexer.at("texmode_unified") && !(lexer.at("map_f64_to_f32") && header.sm < 13)) {
      read_architecture(lexer, header);
    }
    lexer.expect(TokenKind::Word, "a target");
  } while (lexer.accept(',') || lexer.accept(".target"));
  if (header.sm == 0) lexer.fail(".target names no architecture");
  return header;
}

Header read_header(std::string_view text) {
  Lexer lexer = open_text(text, Source{}.name);
  return parse_header(lexer);
}

}  // namespace softwarp::ptx
