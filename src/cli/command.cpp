#include "cli/command.h"

#include <fmt/core.h>

#include <charconv>
#include <stdexcept>

namespace softwarp::cli {
namespace {

template <typename T>
std::optional<T> number(const Arguments& arguments, const std::string& option, T least, T most,
                        const char* kind) {
  const auto text = arguments.text(option);
  if (!text) return std::nullopt;
  T value{};
  const char* const last = text->data() + text->size();
  const auto [end, error] = std::from_chars(text->data(), last, value);
  if (error != std::errc() || end != last || !(value >= least && value <= most))
    throw std::runtime_error(
        fmt::format("{} takes a {} from {} to {}, not '{}'", option, kind, least, most, *text));
  return value;
}

}  // namespace

std::optional<std::string> Arguments::text(const std::string& option) const {
  const auto values = all(option);
  for (const std::string& value : values)
    if (value != values.front())
      throw std::runtime_error(fmt::format("{} takes one value, but was given '{}' and '{}'",
                                           option, values.front(), value));
  return values.empty() ? std::nullopt : std::optional(values.back());
}

std::vector<std::string> Arguments::all(const std::string& option) const {
  return has(option) ? options.at(option) : std::vector<std::string>();
}

std::optional<long long> Arguments::integer(const std::string& option, long long least,
                                            long long most) const {
  return number(*this, option, least, most, "whole number");
}

std::optional<double> Arguments::real(const std::string& option, double least, double most) const {
  return number(*this, option, least, most, "number");
}

}  // namespace softwarp::cli
