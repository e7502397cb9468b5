// The rules for make that compilers write with -M.
#pragma once

#include <string>
#include <string_view>

#include "compiler/text.h"

namespace softwarp::compiler {

// The files after the colon of one rule.
Words prerequisites(std::string_view rule);

std::string escaped_for_make(std::string_view path);

// `target` is written as it is. `with_phony` adds an empty rule for each file but the first.
std::string make_rule(std::string_view target, const Words& files, bool with_phony);

}  // namespace softwarp::compiler
