// What Softwarp says on standard error from inside a program.
#pragma once

#include <string_view>

namespace softwarp {

// Prints "softwarp: TEXT" as one line, in one write.
void say(std::string_view text);

// The same, unless this process has said TEXT before.
void say_once(std::string_view text);

}  // namespace softwarp
