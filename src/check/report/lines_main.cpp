// softwarp-lines [MODULE ADDRESS]...: prints the place in the user's own code that a stack of
// return addresses stands for. It keeps the reading of debug information out of the user's program.
#include <fmt/core.h>

#include <cstdlib>

#include "check/report/formats.h"
#include "check/report/gather.h"
#include "check/report/host_lines.h"
#include "support/source_names.h"

int main(int argc, char** argv) {
  using namespace softwarp::check;
  Place place;
  for (int i = 1; i + 1 < argc; i += 2)
    place.frames.push_back({.module = argv[i], .address = std::strtoull(argv[i + 1], nullptr, 10)});
  HostLines().resolve(place);
  const std::vector<Frame> frames = own_frames(place);
  if (frames.empty() || softwarp::is_system_source(frames[0].file)) return 0;
  if (frames[0].line != 0) {
    fmt::print("at {}:{}", short_path(frames[0].file), frames[0].line);
  } else if (!frames[0].function.empty()) {
    fmt::print("in {}", frames[0].function);
  }
}
