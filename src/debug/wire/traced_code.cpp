#include "debug/wire/traced_code.h"

#include <algorithm>

namespace softwarp::debug {

TracedCode::TracedCode(const ptx::Program& program, size_t kernel)
    : form(ir::as_lowered(program.lower(kernel, &map))),
      first_pcs(form.kernel.origins.size(), kNone) {
  // In execution order, the first instruction of an origin comes before those that it leads to.
  for (const ir::Block& block : form.kernel.blocks)
    for (const ir::Instruction& in : block.code) {
      first_pcs[in.origin] = std::min<uint32_t>(first_pcs[in.origin], origins.size());
      origins.push_back(in.origin);
    }
  const ir::LiveRange always{0, ir::writing_at(origins.size())};
  for (const ptx::MappedCopy& copy : map.copies)
    std::fill(form.lifetimes.begin() + copy.first_register,
              form.lifetimes.begin() + copy.end_register, always);
  if (!map.stack_pointer.is_constant) form.lifetimes[map.stack_pointer.reg()] = always;
}

uint32_t TracedCode::copy_of(uint32_t origin) const {
  return std::ranges::upper_bound(map.copies, origin, {}, &ptx::MappedCopy::first_origin) -
         map.copies.begin() - 1;
}

}  // namespace softwarp::debug
