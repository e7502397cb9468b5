#include "engine/jit/lower/homes.h"

#include <utility>

namespace softwarp::engine::jit::lower {

Homes::Homes(Builder& b, const Plan& plan, const RegisterFile& file)
    : b_(b),
      function_(b.function()),
      kernel_(plan.kernel),
      held_in_(kernel_.registers.size(), ir::kNone),
      mask_offsets_(kernel_.blocks.size(), ir::kNone) {
  function_.homes.assign(kernel_.registers.size(), ir::kNone);
  const auto give_home = [&](Value value) {
    if (plan.shape_of(value).is_vector()) function_.homes[value.reg()] = file.offsets[value.reg()];
  };
  for (uint32_t block = 0; block < kernel_.blocks.size(); ++block) {
    std::ranges::for_each(kernel_.blocks[block].parameters, give_home);
    const uint32_t end = ir::reading_at(plan.liveness.pc_of(block + 1));
    for (const ir::Instruction& in : kernel_.blocks[block].code)
      for (const Value result : in.results)
        if (plan.liveness.ranges()[result.reg()].last >= end) give_home(result);
  }

  Image& image = function_.image;
  image.homes_size = image.frame_size = file.size;
  for (const ir::BlockLanes& lanes : plan.divergence.blocks)
    for (const uint32_t block : lanes.frontier) mask_offsets_[block] = 0;
  for (uint32_t& offset : mask_offsets_)
    if (offset == 0) offset = std::exchange(image.frame_size, image.frame_size + kScalarSize);
  image.masks_size = image.frame_size - image.homes_size;
}

void Homes::fetch(Value value, uint32_t block) {
  if (has_home(value) && std::exchange(held_in_[value.reg()], block) != block)
    b_.emit(Kind::Restore, {value}, {}).number = function_.homes[value.reg()];
}

void Homes::write(Value target, Value source, Value mask) {
  const uint32_t home = function_.homes[target.reg()];
  const Value lanes = b_.fresh(target.width, {});
  const Value old = mask == kTrue ? Value() : b_.vector(Kind::Restore, target.width, {});
  if (mask != kTrue) b_.last().number = home;
  b_.assign(lanes, source);
  if (mask != kTrue) {
    b_.last().op = ir::Op::Select;
    b_.last().operands = {mask, source, old};
  }
  b_.emit(Kind::Save, {}, {lanes}).number = home;
}

void Homes::keep(Value value, uint32_t block, Value mask) {
  if (!has_home(value)) return;
  held_in_[value.reg()] = block;
  write(value, value, mask);
}

void Homes::pass_arguments(ir::Edge edge, Value mask) {
  const ir::Block& from = kernel_.blocks[edge.from];
  const std::vector<Value>& arguments = from.arguments[edge.side];
  const std::vector<Value>& parameters =
      kernel_.blocks[from.code.back().targets[edge.side]].parameters;
  const auto is_in_place = [&](size_t i) {
    return has_home(arguments[i]) &&
           function_.homes[arguments[i].reg()] == function_.homes[parameters[i].reg()];
  };
  // Into registers of their own, since another side of the branch may not come this way.
  std::vector<Value> sources = arguments;
  for (size_t i = 0; i < arguments.size(); ++i)
    if (!is_in_place(i) && has_home(arguments[i]) && held_in_[arguments[i].reg()] != edge.from) {
      sources[i] = b_.vector(Kind::Restore, arguments[i].width, {});
      b_.last().number = function_.homes[arguments[i].reg()];
    }
  for (size_t i = 0; i < arguments.size(); ++i)
    if (!is_in_place(i) && has_home(parameters[i])) write(parameters[i], sources[i], mask);
}

Value Homes::lanes_at(uint32_t block) {
  const Value mask = b_.vector(Kind::Restore, ir::Width::Pred, {});
  b_.last().number = mask_offsets_[block];
  return mask;
}

void Homes::set_lanes_at(uint32_t block, Value mask) {
  const Value bits = b_.to_bits(mask);
  b_.emit(Kind::Save, {}, {bits}).number = mask_offsets_[block];
}

}  // namespace softwarp::engine::jit::lower
