#include "engine/interp/collectives.h"

#include <algorithm>
#include <utility>

#include "engine/combine.h"
#include "engine/warp_call.h"

namespace softwarp::engine::interp {
namespace {

template <class T = uint32_t>
T* lanes_at(const Frame& frame, Place place) {
  return reinterpret_cast<T*>(frame.at(place));
}

}  // namespace

// The first to come also leaves the registers of absent lanes, which a shuffle may read.
void Offers::add(const Code& code, const Frame& frame) {
  const uint32_t mask = present_ ? frame.mask : ir::kAllLanes;
  present_ |= frame.mask;
  if (code.op == ir::Op::SyncWarp) return;
  const auto copy = [&](const auto* from) {
    if (mask == ir::kAllLanes)
      std::copy_n(from, ir::kWarpSize, values_);
    else
      for (const uint32_t lane : Lanes(mask)) values_[lane] = from[lane];
  };
  if (code.op == ir::Op::Ballot)
    votes_ |= *lanes_at(frame, code.operands[1]) & frame.mask;
  else if (code.instruction->operands[1].width == ir::Width::B64)
    copy(lanes_at<uint64_t>(frame, code.operands[1]));
  else
    copy(lanes_at(frame, code.operands[1]));
}

uint32_t Offers::reduce(const ir::Instruction& in, uint32_t members) const {
  if (members == 0) return 0;
  return with_integer(in.type, [&]<class T>(T total) -> uint32_t {
    total = values_[*Lanes(members)];
    for (const uint32_t lane : Lanes(members & (members - 1)))
      total = combine<T>(in.combine, total, values_[lane]);
    return total;
  });
}

uint32_t Offers::match(uint64_t value) const {
  uint32_t same = 0;
  for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
    same |= uint32_t{values_[lane] == value} << lane;
  return same;
}

void Offers::deliver(const Code& code, const Frame& frame) const {
  if (code.op == ir::Op::SyncWarp) return;
  const ir::Instruction& in = *code.instruction;
  uint32_t* results = lanes_at(frame, code.results[0]);
  const uint32_t* named = lanes_at(frame, code.operands[0]);
  // A loop without gaps becomes vector code.
  const auto give = [&](const auto& result_of) {
    if (frame.mask == ir::kAllLanes)
      for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane) results[lane] = result_of(lane);
    else
      for (const uint32_t lane : Lanes(frame.mask)) results[lane] = result_of(lane);
  };
  if (code.op == ir::Op::Shuffle) {
    const uint32_t* sources = lanes_at(frame, code.operands[2]);
    return give([&](uint32_t lane) { return values_[sources[lane] % ir::kWarpSize]; });
  }
  const uint32_t unnamed = in.flags & ir::kActiveOnly ? ir::kAllLanes : 0;
  if (code.op == ir::Op::Ballot)
    return give([=, votes = votes_](uint32_t lane) { return votes & (named[lane] | unnamed); });
  uint32_t reduced_over = 0;
  uint32_t reduced = 0;
  give([&](uint32_t lane) {
    const uint32_t members = (named[lane] | unnamed) & present_;
    if (code.op == ir::Op::Match) return match(values_[lane]) & members;
    if (std::exchange(reduced_over, members) != members) reduced = reduce(in, members);
    return reduced;
  });
}

}  // namespace softwarp::engine::interp
