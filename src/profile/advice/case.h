// One launch, as the rules of advice see it.
#pragma once

#include <string>
#include <vector>

#include "profile/advice/advice.h"
#include "profile/model/time_model.h"

namespace softwarp::profile {

inline constexpr double kLeastWaste = 1.1;  // an access this close to the ideal is left alone

struct Case {
  Case(const KernelInfo& kernel, const Measurement& measurement, const Machine& machine);

  // The share of the time that would be saved if only `less` had to be done.
  [[nodiscard]] double gain_of(const Workload& less) const;
  [[nodiscard]] Workload with_instructions_scaled(double factor) const;
  // The share of lanes that the block's size leaves in use.
  [[nodiscard]] double warp_fill() const;
  // The place with the most of `counter`.
  [[nodiscard]] uint32_t busiest_place(Counter counter) const;
  // "line 12"
  [[nodiscard]] std::string line(uint32_t place) const;
  void add_if_worthwhile(Advice item, double least_gain = 0.02);

  const KernelInfo& kernel;
  const Measurement& measurement;
  const Shape& shape;
  const Machine& machine;
  const Counts totals;
  const Workload work;
  const Estimate before;
  std::vector<Advice> advice;
};

// "4" or "4.5"
std::string figure(double value);

// Where the lanes go in memory.
void advise_on_accesses(Case& launch);
// What the threads compute, and how often they fetch the same data for it.
void advise_on_work(Case& launch);
// The grid and its blocks. The program makes this launch `repeats` times.
void advise_on_shape(Case& launch, uint64_t repeats);

}  // namespace softwarp::profile
