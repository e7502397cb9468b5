// What the front end accepts. Input beyond these is refused, with the limit in the message.
#pragma once

#include <cstdint>

namespace softwarp::ptx {

inline constexpr uint64_t kMaxTextBytes = 256 << 20;
inline constexpr uint64_t kMaxInitialBytes = 256 << 20;  // of all of a module's initialisers
inline constexpr uint64_t kMaxVariableBytes = uint64_t{1} << 40;
inline constexpr uint32_t kMaxNesting = 200;                // of scopes, expressions or dimensions
inline constexpr uint32_t kMaxRegisterRange = 1 << 22;      // the N of %r<N>
inline constexpr uint64_t kMaxModuleRegisters = 1 << 26;    // up to the highest used of each range
inline constexpr uint64_t kMaxNumberedNameBytes = 4 << 20;  // of the other names written as a<N>
inline constexpr uint32_t kMaxOperands = 1024;              // in one instruction or list
inline constexpr uint32_t kMaxOpcodeLength = 256;
inline constexpr uint32_t kMaxPathLength = 8192;
inline constexpr uint32_t kMaxAlignment = 1 << 23;
inline constexpr uint32_t kMaxParameterBytes = 32764;  // of a kernel
inline constexpr uint32_t kMaxConstantBytes = 64 << 10;
inline constexpr uint32_t kMaxFrameBytes = 16 << 20;  // a function's .local and .param variables
inline constexpr uint32_t kMaxSharedBytes = 8 << 20;
// Summed over kernels: the uses of shared variables that each reaches, and the calls on the way.
inline constexpr uint64_t kMaxSharedUses = 1 << 24;
inline constexpr uint64_t kMaxKernelOperations = 1 << 22;  // IR instructions, after inlining

}  // namespace softwarp::ptx
