// The regions that copies, fills and library calls declare: what they define, touch and overrun.
#pragma once

#include <span>
#include <vector>

#include "check/history.h"
#include "check/host/watch.h"
#include "check/journal.h"
#include "check/region.h"
#include "device/stream/transfer.h"

namespace softwarp::check {

class Operands {
 public:
  Operands(Journal& journal, const Regions& regions, History& history)
      : journal_(journal), regions_(regions), history_(history) {}

  std::vector<HostWatch::Range> host_ranges(std::span<const device::Region> operands) const;
  // `record` is the work's place in the order of streams.
  void perform(const device::Operation& work, const OperationRef& record);
  void touch(const device::Operation& work, const device::Region& operand,
             const OperationRef& record);
  // The call in progress has been refused for its pointers.
  void explain_refusal(const device::Operation& work);
  void report_freed(const Region& region, const std::string& use, const Stack* stack);

 private:
  struct Caller;

  // Whether the operand lies in living memory. If not, that is reported.
  bool check_bounds(const Caller& caller, const device::Region& operand);
  void check_written(const Caller& caller, const device::Region& operand);
  void add_to_history(const Caller& caller, const device::Region& operand, const UseRef& use);
  void carry_definedness(const Caller& caller, const device::Copy& copy);

  Journal& journal_;
  const Regions& regions_;
  History& history_;
};

}  // namespace softwarp::check
