#include "ptx/module.h"

namespace softwarp::ptx {

CallShape shape_of(const Signature& signature) {
  const auto words = [](const Formal& formal) { return std::max((formal.size + 3) / 4, 1U); };
  CallShape shape;
  for (const Formal& result : signature.results) shape.push_back(words(result));
  shape.push_back(0);
  for (const Formal& parameter : signature.parameters) shape.push_back(words(parameter));
  return shape;
}

}  // namespace softwarp::ptx
