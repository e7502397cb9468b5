#include "engine/jit/lower/function.h"

#include <unordered_set>

namespace softwarp::engine::jit::lower {

std::vector<uint32_t> reached_from(const Function& function, uint32_t entry) {
  std::vector<uint32_t> reached{entry};
  std::unordered_set<uint32_t> is_reached{entry};
  for (size_t i = 0; i < reached.size(); ++i)
    for (const uint32_t target : ir::targets_of(function.blocks[reached[i]].code.back()))
      if (is_reached.insert(target).second) reached.push_back(target);
  return reached;
}

}  // namespace softwarp::engine::jit::lower
