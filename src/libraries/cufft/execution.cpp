// Running a plan on one GPU. As in cuFFT, the plan decides the types, whichever call is used.
#include "libraries/cufft/plan.h"

namespace softwarp::libraries::cufft {
namespace {

void execute(cufftHandle handle, void* in, void* out, int direction) {
  const auto found = made_plan(handle);
  require(found->gpus.empty(), CUFFT_INVALID_TYPE);
  const auto transform = found->transform;
  const Problem& problem = transform->problem;
  const bool is_forward = checked_direction(problem, direction);
  const uintptr_t addresses = reinterpret_cast<uintptr_t>(in) | reinterpret_cast<uintptr_t>(out);
  require(addresses % (2 * size_of(problem.precision)) == 0);

  Job job;
  const auto work = static_cast<int64_t>(work_size(problem));
  if (found->work_area != nullptr) {
    job.uses("workArea", Role::Scratch, found->work_area, vector(work));
  } else {
    require(work == 0 || found->owns_work_area, CUFFT_NO_WORKSPACE);
  }
  void* const from = job.uses("idata", transform->spoils_input() ? Role::Update : Role::Read, in,
                              problem.extent_of(Side::In, in == out));
  void* const to = job.writes("odata", out, problem.extent_of(Side::Out, in == out));
  job.costs(problem.operations(), problem.precision);
  job.submit(found->stream, [=] { transform->run(from, to, is_forward); });
}

void execute_real(int direction, cufftHandle handle, void* in, void* out) {
  execute(handle, in, out, direction);
}

}  // namespace

bool checked_direction(const Problem& problem, int direction) {
  require(direction == CUFFT_FORWARD || direction == CUFFT_INVERSE);
  const bool is_forward = direction == CUFFT_FORWARD;
  require(!problem.is_real(is_forward ? Side::Out : Side::In));
  return is_forward;
}

SOFTWARP_ENTRY_AS(cufftXtExec, execute);
SOFTWARP_ENTRY_AS(cufftExecC2C, execute);
SOFTWARP_ENTRY_AS(cufftExecZ2Z, execute);
SOFTWARP_ENTRY_AS(cufftExecR2C, execute_real, CUFFT_FORWARD);
SOFTWARP_ENTRY_AS(cufftExecD2Z, execute_real, CUFFT_FORWARD);
SOFTWARP_ENTRY_AS(cufftExecC2R, execute_real, CUFFT_INVERSE);
SOFTWARP_ENTRY_AS(cufftExecZ2D, execute_real, CUFFT_INVERSE);

}  // namespace softwarp::libraries::cufft
