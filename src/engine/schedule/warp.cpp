#include "engine/schedule/warp.h"

namespace softwarp::engine {

void Warp::sort_and_join() {
  std::ranges::sort(paths, {}, [](const Path& path) { return std::pair(path.wait, path.pc); });
  for (size_t i = paths.size() - 1; i > 0; --i)
    if (paths[i].wait == Wait::None && paths[i].pc == paths[i - 1].pc) {
      paths[i - 1].mask |= paths[i].mask;
      paths.erase(paths.begin() + static_cast<ptrdiff_t>(i));
    }
}

std::vector<Path> Warp::extract(uint32_t lanes) {
  std::vector<Path> taken;
  for (Path& path : paths)
    if (path.mask & lanes) {
      taken.push_back({path.pc, path.mask & lanes});
      path.mask &= ~lanes;
    }
  std::erase_if(paths, [](const Path& path) { return path.mask == 0; });
  return taken;
}

}  // namespace softwarp::engine
