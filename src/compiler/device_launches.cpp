#include "compiler/device_launches.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "compiler/ir_text.h"

namespace softwarp::compiler {
namespace {

// The toolkit's inline functions, as clang's launches call them.
constexpr std::string_view kGetBuffer = "@_ZL22cudaGetParameterBuffermm(";
constexpr std::string_view kLaunch = "@_ZL16cudaLaunchDevice";

// The arguments are gathered on the stack, since the runtime's buffer comes only with the shape.
constexpr std::string_view kLauncher = R"(
define internal i32 @softwarp.launch(ptr %kernel, ptr %arguments, ptr byval(%struct.dim3) align 4 %grid, ptr byval(%struct.dim3) align 4 %block, i32 %shared, ptr %stream, i64 %size) alwaysinline convergent {{
  %buffer = call ptr @__cudaCDP2GetParameterBufferV2(ptr %kernel, ptr byval(%struct.dim3) align 4 %grid, ptr byval(%struct.dim3) align 4 %block, i32 %shared)
  %refused = icmp eq ptr %buffer, null
  br i1 %refused, label %done, label %launch
launch:
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %buffer, ptr align 16 %arguments, i64 %size, i1 false)
  %status = call i32 {}(ptr %buffer, ptr %stream)
  ret i32 %status
done:
  ret i32 0
}})";

// "ptr noundef %3" gives "%3".
std::string value_of(const std::string& argument) { return split_words(argument).back(); }

struct Buffer {
  size_t line;
  std::string size;
};

}  // namespace

void adapt_device_launches(Words& lines) {
  std::set<std::string, std::less<>> kernels, declared;
  std::map<std::string, Buffer> buffers;  // of the current function, by their value
  size_t function_start = 0;
  for (size_t index = 0; index < lines.size(); ++index) {
    std::string& line = lines[index];
    if (line.starts_with("declare ")) declared.emplace(first_symbol(line));
    if (line.starts_with("define ")) {
      function_start = index;
      buffers.clear();
    }
    const size_t callee = std::min(line.find(kGetBuffer), line.find(kLaunch));
    if (callee == std::string::npos || !line.starts_with("  ")) continue;
    const size_t open = line.find('(', callee), close = closing_parenthesis(line, open);
    const Words arguments = split_outside_brackets(line.substr(open + 1, close - open - 1), ',');
    if (contains(line, kGetBuffer)) {
      buffers[split_words(line)[0]] = {index, value_of(arguments[1])};
      continue;
    }
    const auto buffer = buffers.find(value_of(arguments[1]));
    if (buffer == buffers.end()) continue;  // the program's own call
    const auto& [value, source] = *buffer;
    const std::string slot = fmt::format("%softwarp.arguments.{}", index);
    lines[function_start] += fmt::format("\n  {} = alloca [{} x i8], align 64", slot, source.size);
    lines[source.line] = fmt::format("  {} = getelementptr i8, ptr {}, i64 0", value, slot);
    kernels.emplace(first_symbol(arguments[0]));
    line.insert(close, ", i64 " + source.size).replace(callee, open - callee, "@softwarp.launch");
  }
  if (kernels.empty()) return;

  bool is_per_thread = false;
  for (std::string& line : lines) {
    is_per_thread = is_per_thread || contains(line, "@__cudaCDP2LaunchDevice_ptsz(");
    // Clang declares a kernel of another file as a plain function, which nvlink refuses.
    if (line.starts_with("declare ") && kernels.contains(first_symbol(line))) {
      replace_first(line, " void ", " ptx_kernel void ");
    }
  }
  const std::string launch =
      is_per_thread ? "@__cudaCDP2LaunchDeviceV2_ptsz" : "@__cudaCDP2LaunchDeviceV2";
  lines.push_back(fmt::format(kLauncher, launch));
  for (const std::string& declaration :
       {"declare i32 " + launch + "(ptr, ptr)",
        std::string("declare ptr @__cudaCDP2GetParameterBufferV2(ptr, ptr byval(%struct.dim3) "
                    "align 4, ptr byval(%struct.dim3) align 4, i32)")}) {
    if (!declared.contains(first_symbol(declaration))) lines.push_back(declaration);
  }
}

}  // namespace softwarp::compiler
