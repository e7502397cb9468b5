// The statuses of cuFFT for plans and calls that are wrong, or only look so.
// nvcc: -arch=sm_90 -lcufft
#include <cufftXt.h>

#include "support.h"

using Sizes = std::vector<long long>;
size_t bytes;

cufftHandle blank() {
  cufftHandle plan;
  MUST(cufftCreate(&plan));
  return plan;
}

int many(Sizes n, Sizes in, int istride, int idist, Sizes out, int ostride, int odist,
         cufftType type = CUFFT_C2C, int batch = 2) {
  return cufftMakePlanMany64(blank(), n.size(), n.data(), in.empty() ? nullptr : in.data(), istride,
                             idist, out.empty() ? nullptr : out.data(), ostride, odist, type, batch,
                             &bytes);
}

int typed(long long n, cudaDataType in, cudaDataType out, cudaDataType execution, int stride = 1) {
  return cufftXtMakePlanMany(blank(), 1, &n, &n, stride, n * stride, in, &n, stride, n * stride,
                             out, 2, &bytes, execution);
}

void plans() {
  cufftHandle plan;
  int n[] = {4, 4, 4, 4};
  SHOW(cufftCreate(nullptr));
  SHOW(cufftPlan1d(nullptr, 8, CUFFT_C2C, 1));
  SHOW(cufftPlan1d(&plan, 0, CUFFT_C2C, 1));
  SHOW(cufftPlan1d(&plan, -8, CUFFT_C2C, 1));
  SHOW(cufftPlan1d(&plan, 8, CUFFT_C2C, 0));
  SHOW(cufftPlan1d(&plan, 8, CUFFT_C2C, -1));
  SHOW(cufftPlan1d(&plan, 8, cufftType(3), 1));
  SHOW(cufftPlan3d(&plan, 1, 1, 1, CUFFT_C2R));
  SHOW(cufftPlanMany(&plan, 0, n, nullptr, 1, 1, nullptr, 1, 1, CUFFT_C2C, 1));
  SHOW(cufftPlanMany(&plan, 4, n, nullptr, 1, 1, nullptr, 1, 1, CUFFT_C2C, 1));
  SHOW(cufftPlanMany(&plan, 1, nullptr, nullptr, 1, 1, nullptr, 1, 1, CUFFT_C2C, 1));
  SHOW(cufftMakePlan1d(12345, 8, CUFFT_C2C, 1, &bytes));
  SHOW(cufftMakePlan1d(blank(), 8, CUFFT_C2C, 1, nullptr));
  SHOW(cufftEstimate1d(8, CUFFT_C2C, 1, nullptr));
  SHOW(cufftEstimate1d(0, CUFFT_C2C, 1, &bytes));
  SHOW(cufftEstimate2d(8, 8, cufftType(3), &bytes));
  SHOW(cufftGetSize1d(12345, 8, CUFFT_C2C, 1, &bytes));
  SHOW(cufftGetSize1d(blank(), 8, CUFFT_C2C, 1, &bytes));
  SHOW(many({8}, {8}, 0, 8, {8}, 1, 8));
  SHOW(many({8}, {8}, -1, 8, {8}, 1, 8));
  SHOW(many({8}, {8}, 1, 8, {8}, 0, 8));
  SHOW(many({8}, {8}, 1, 0, {8}, 1, 8));
  SHOW(many({8}, {8}, 1, 8, {8}, 1, 0));
  SHOW(many({8}, {8}, 1, -8, {8}, 1, 8));
  SHOW(many({8}, {8}, 1, 0, {8}, 1, 0, CUFFT_C2C, 1));
  SHOW(many({8}, {4}, 1, 8, {0}, 1, 8));
  SHOW(many({8}, {4}, 1, 8, {4}, 1, 8));
  SHOW(many({8}, {8}, 2, 16, {}, 1, 8));
  SHOW(many({8}, {}, 0, 0, {}, 0, 0));
  SHOW(many({8, 8}, {8, 4}, 1, 64, {8, 8}, 1, 64));
  SHOW(many({8, 8}, {8, 8}, 1, 64, {8, 4}, 1, 64));
  SHOW(many({8, 8}, {8, 0}, 1, 64, {8, 8}, 1, 64));
  SHOW(many({8, 8}, {1, 8}, 1, 64, {1, 8}, 1, 64));
  SHOW(many({8, 8}, {8, 8}, 1, 64, {8, 5}, 1, 40, CUFFT_R2C));
  SHOW(many({8, 8}, {8, 8}, 1, 64, {8, 4}, 1, 40, CUFFT_R2C));
  SHOW(many({0, 8}, {}, 1, 1, {}, 1, 1));
  SHOW(many({8}, {}, 1, 1, {}, 1, 1, CUFFT_C2C, 0));
  SHOW(many({8}, {}, 1, 8, {8}, 1, 8));
  SHOW(typed(8, CUDA_R_32F, CUDA_R_32F, CUDA_C_32F));
  SHOW(typed(8, CUDA_C_32F, CUDA_C_64F, CUDA_C_64F));
  SHOW(typed(8, CUDA_C_32F, CUDA_C_32F, CUDA_C_64F));
  SHOW(typed(8, CUDA_R_32F, CUDA_C_32F, CUDA_R_32F));
  SHOW(typed(8, CUDA_C_32F, CUDA_R_32F, CUDA_R_32F));
  SHOW(typed(8, CUDA_C_32F, CUDA_C_32F, CUDA_R_32F));
  SHOW(typed(8, CUDA_C_16F, CUDA_C_16F, CUDA_C_32F));
  SHOW(typed(8, CUDA_C_8I, CUDA_C_8I, CUDA_C_8I));
  SHOW(typed(12, CUDA_C_16F, CUDA_C_16F, CUDA_C_16F));
  SHOW(typed(12, CUDA_C_16BF, CUDA_C_16BF, CUDA_C_16BF));
  SHOW(typed(1, CUDA_C_16F, CUDA_C_16F, CUDA_C_16F));
  SHOW(typed(8, CUDA_C_16F, CUDA_C_16F, CUDA_C_16F, 2));
  SHOW(typed(8, CUDA_R_16F, CUDA_C_16F, CUDA_C_16F, 2));
}

void calls() {
  Array<float2> a(4096), b(4096);
  const auto real = reinterpret_cast<float*>(a.get());
  const auto wide = reinterpret_cast<double2*>(a.get());
  cufftHandle plan, forward, inverse;
  MUST(cufftPlan1d(&plan, 8, CUFFT_C2C, 1)), MUST(cufftPlan1d(&forward, 8, CUFFT_R2C, 1));
  MUST(cufftPlan1d(&inverse, 8, CUFFT_C2R, 1));
  SHOW(cufftMakePlan1d(plan, 8, CUFFT_C2C, 1, &bytes));
  SHOW(cufftExecC2C(12345, a, b, CUFFT_FORWARD));
  SHOW(cufftExecC2C(blank(), a, b, CUFFT_FORWARD));
  SHOW(cufftExecC2C(plan, a, b, 0));
  SHOW(cufftExecC2C(plan, a, b, 2));
  SHOW(cufftExecC2C(plan, reinterpret_cast<float2*>(real + 1), b, CUFFT_FORWARD));
  SHOW(cufftExecR2C(forward, real + 1, b));
  SHOW(cufftExecC2R(inverse, b, real + 1));
  SHOW(cufftExecR2C(plan, real, b));
  SHOW(cufftExecC2R(forward, b, real));
  SHOW(cufftExecC2C(forward, a, b, CUFFT_FORWARD));
  SHOW(cufftExecZ2Z(plan, wide, wide, CUFFT_FORWARD));
  SHOW(cufftXtExec(forward, a, b, CUFFT_INVERSE));
  SHOW(cufftXtExec(inverse, a, b, CUFFT_FORWARD));
  SHOW(cufftXtExec(plan, a, b, 0));
  SHOW(cufftGetSize(blank(), &bytes));
  SHOW(cufftGetSize(plan, nullptr));
  SHOW(cufftSetStream(12345, nullptr));
  SHOW(cufftSetStream(blank(), nullptr));
  SHOW(cufftSetWorkArea(blank(), a));
  SHOW(cufftSetWorkArea(plan, nullptr));
  SHOW(cufftSetAutoAllocation(plan, 0));
  void* routine = a;
  SHOW(cufftXtSetCallback(plan, &routine, CUFFT_CB_LD_COMPLEX, nullptr));
  long long value = -1;
  const cufftHandle patient = blank();
  const auto jit = NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT;
  const auto threads = NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS;
  SHOW(cufftGetPlanPropertyInt64(patient, jit, &value)), SHOW(value);
  SHOW(cufftSetPlanPropertyInt64(patient, jit, 1));
  SHOW(cufftGetPlanPropertyInt64(patient, jit, &value)), SHOW(value);
  SHOW(cufftResetPlanProperty(patient, jit));
  SHOW(cufftSetPlanPropertyInt64(patient, threads, 2));
  SHOW(cufftSetPlanPropertyInt64(patient, cufftProperty(0), 1));
  SHOW(cufftSetPlanPropertyInt64(plan, jit, 1));
  int number, gpus[] = {0, 99};
  SHOW(cufftXtSetGPUs(blank(), 1, gpus));
  SHOW(cufftXtSetGPUs(blank(), 2, gpus));
  SHOW(cufftXtSetGPUs(blank(), 2, nullptr));
  SHOW(cufftGetProperty(libraryPropertyType(3), &number));
  cufftHandle large = blank();
  MUST(cufftSetAutoAllocation(large, 0));
  MUST(cufftMakePlan1d(large, 1 << 20, CUFFT_C2C, 1, &bytes));
  SHOW(cufftExecC2C(large, a, b, CUFFT_FORWARD));
  SHOW(cufftDestroy(plan)), SHOW(cufftDestroy(plan)), SHOW(cufftDestroy(0));
  SHOW(cufftDestroy(CUFFT_PLAN_NULL));
}

int main() {
  plans(), calls();
  return finish();
}
