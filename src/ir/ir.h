// The warp IR. A kernel is one control-flow graph without calls, over registers that hold one
// value for each lane; only active lanes are written. Lowering assigns a register many times, and
// so does the code that the interpreter runs. In between, passes and analyses have it in SSA form.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/call_options.h"
#include "ir/cost_class.h"

namespace softwarp::ir {

inline constexpr uint32_t kWarpSize = 32;
inline constexpr uint32_t kAllLanes = ~0U;

// Registers hold bits and instructions give them a type. Narrower data lives in 32 bits.
enum class Width : uint8_t { Pred, B32, B64 };
enum class Type : uint8_t { Pred, U32, S32, U64, S64, F32, F64 };

constexpr Width width_of(Type type) {
  if (type == Type::Pred) return Width::Pred;
  return type == Type::U32 || type == Type::S32 || type == Type::F32 ? Width::B32 : Width::B64;
}
constexpr bool is_float(Type type) { return type == Type::F32 || type == Type::F64; }
constexpr bool is_signed(Type type) { return type == Type::S32 || type == Type::S64; }
constexpr Type unsigned_type(Width width) {
  if (width == Width::Pred) return Type::Pred;
  return width == Width::B32 ? Type::U32 : Type::U64;
}

// A register, or a constant.
struct Value {
  uint64_t bits = 0;  // the register's number, or the constant, zero-extended
  Width width = Width::B32;
  bool is_constant = true;

  uint32_t reg() const { return static_cast<uint32_t>(bits); }
  bool operator==(const Value&) const = default;
};

constexpr Value constant(Width width, uint64_t bits) {
  if (width == Width::Pred) return {bits & 1, width, true};
  return {width == Width::B32 ? bits & 0xffffffffU : bits, width, true};
}

enum class Op : uint8_t {
#define SOFTWARP_OP(name, ...) name,
#include "ir/ops.inc"
#undef SOFTWARP_OP
};

enum Traits : uint8_t {
  kPure = 0,
  kEffect = 1,      // must run even if no result is used
  kSeesLanes = 2,   // the outcome depends on other lanes, or on which are active
  kCollective = 4,  // see ops.inc
  kTerminator = 8,
  kPolls = 16,  // an intrinsic that reads what another thread may change; its loops must yield
  kOnlyObserved = 32,  // an intrinsic that does nothing, but means something to observers
  kWholeWarp = 64,     // an intrinsic that all 32 lanes run together
};

enum class Rounding : uint8_t { Nearest, Zero, Down, Up };

// Bits: 1 less, 2 equal, 4 greater, 8 unordered. Integers use only the first six.
enum class Comparison : uint8_t {
  Lt = 1,
  Eq,
  Le,
  Gt,
  Ne,
  Ge,
  Ordered,
  Unordered,
  LtU,
  EqU,
  LeU,
  GtU,
  NeU,
  GeU
};

// A Shared or Cluster address is an offset into the block's shared memory; in Cluster, the top
// byte may hold another block's rank plus one. In the generic window of shared memory it holds what
// the program sees: see Special::SharedBase. Const and Param addresses are offsets into the
// module's constant bank and the kernel's parameters, and Local ones into the thread's stack.
enum class Space : uint8_t { Generic, Global, Shared, Cluster, Local, Const, Param };

constexpr Width address_width(Space space) {
  return space == Space::Generic || space == Space::Global ? Width::B64 : Width::B32;
}

// The generic address of offset 0 of a space. Each window is 2^32 bytes long.
constexpr uint64_t window_of(Space space) {
  if (space == Space::Generic || space == Space::Global) return 0;
  if (space == Space::Cluster) space = Space::Shared;
  return 0x0f00'0000'0000 + (uint64_t{static_cast<uint8_t>(space)} << 32);
}
inline constexpr uint32_t kClusterRankShift = 24;
inline constexpr uint32_t kMostRanks = 16;
// Shared variables start here, after the part that the system reserves.
inline constexpr uint32_t kSharedStart = 1024;

enum class Order : uint8_t {
  Weak,
  Volatile,
  Relaxed,
  Acquire,
  Release,
  AcquireRelease,
  Sequential
};
enum class Scope : uint8_t { Block, Cluster, Device, System };
enum class AccessKind : uint8_t { Read, Write, Atomic };

// An f32 Add flushes denormals in global memory only, as on the GPU.
enum class Combine : uint8_t { Add, Min, Max, And, Or, Xor, Increment, Decrement, Exchange, Cas };

// Count waits like Sync, and gives the number of threads whose predicate held.
enum class BarrierKind : uint8_t { Sync, Arrive, Count };
enum class TrapKind : uint8_t { Trap, StackOverflow, BadCallTarget };

enum class Special : uint8_t {
  ThreadX,
  ThreadY,
  ThreadZ,
  Lane,
  Warp,
  BlockX,
  BlockY,
  BlockZ,
  Sm,  // the same for a whole block
  // What the program's addresses of the block's shared memory have in their top byte: its rank if
  // the kernel has ranked addresses, and else 0.
  SharedBase,
  BlockSizeX,
  BlockSizeY,
  BlockSizeZ,  // from here on, the same for a whole launch
  GridSizeX,
  GridSizeY,
  GridSizeZ,
  ClusterSizeX,
  ClusterSizeY,
  ClusterSizeZ,
  IsExplicitCluster,
  SmCount,
  WarpsPerSm,
  DynamicSharedSize,
  StackSize,
  GridId,         // 64 bits
  GridWorkspace,  // 64 bits: the address that a cooperative launch passes in %envreg1 and 2
};

enum Flags : uint8_t {
  kActiveOnly = 1,  // see the collectives in ops.inc
  kAligned = 2,     // all threads of a barrier, or the whole warp of an access, come here together
  kAnyNan = 4,      // set by a pass: nobody can see which NaN this gives
  kReadOnly = 8,    // a load from memory that the kernel promises not to write
  kOneLane = 16,    // set by a pass: no other lane is active, so the results are scalars
  kKeepsDenormals = 32,  // set by a pass: unlike the rest of its kernel
};

// What holds of an instruction in the blocks that some compiled code is for; see analysis/facts.h.
// The instruction keeps its operands, as the interpreter may have to run it.
enum class Fact : uint8_t {
  None,
  IsFalse,
  IsTrue,
  IsFormer,  // a Min, Max, Select or Rem gives the last operand but one
  IsLatter,  // or the last; a Rem, their difference
  IsSmall,   // a widened value is far from the ends of its type
  IsInside,  // an access is aligned, and stays in its memory and within 2 GB
  // An access is aligned, and a global one is made from a pointer into the launch's main memory.
  // A divisor is a multiple of 32.
  IsAligned,
};

enum class Intrinsic : uint16_t;

// Its row in the table (ir/op_table.h) says which of the options count.
struct Instruction {
  Op op = Op::Move;
  Type type = Type::U32;
  Type source_type = Type::U32;
  Rounding rounding = Rounding::Nearest;
  Comparison comparison = Comparison::Eq;
  Space space = Space::Generic;
  Order order = Order::Weak;
  Scope scope = Scope::Device;
  Combine combine = Combine::Add;
  BarrierKind barrier = BarrierKind::Sync;
  TrapKind trap = TrapKind::Trap;
  Special special = Special::Lane;
  uint8_t size = 0;  // of an element in memory, in bytes
  uint8_t flags = 0;
  Fact fact = Fact::None;
  Intrinsic intrinsic{};
  CallOptions options;
  uint32_t index = 0;   // of AddressOf's symbol, or of the barrier from which a Barrier counts
  uint32_t origin = 0;  // in Kernel::origins
  int64_t offset = 0;   // that an access adds to its address
  std::array<uint32_t, 2> targets{};
  std::vector<Value> results;
  std::vector<Value> operands;
};

struct Block {
  std::vector<Instruction> code;  // ends with its only terminator
  // In SSA form these do the work of phi nodes. The first block's parameters are undefined.
  std::vector<Value> parameters;
  std::array<std::vector<Value>, 2> arguments;  // for the parameters of each target
};

// A variable that the kernel names.
struct Symbol {
  std::string name;
  Space space = Space::Global;
  uint32_t location = 0;  // Global: the index among the module's variables; else the offset
  uint64_t size = 0;      // 0 if unknown, as for dynamic shared memory
};

struct SourceLine {
  uint32_t file = 0;  // in Kernel::files
  uint32_t line = 0;  // 0 without line information
};

// The PTX instruction that IR instructions came from. Each inlined copy has its own.
struct Origin {
  std::string opcode;  // with its modifiers, for people: "fma.rn.f32"
  uint32_t ptx_line = 0;
  SourceLine source;
  std::vector<SourceLine> inlined_at;  // innermost call first
  Work work;
};

struct Kernel {
  std::string name;
  std::vector<Block> blocks;  // starts at blocks[0]
  std::vector<Width> registers;
  std::vector<Symbol> symbols;
  std::vector<Origin> origins;
  std::vector<std::string> files;
  uint32_t parameter_size = 0;
  uint32_t static_shared_size = 0;    // from kSharedStart to where dynamic shared memory begins
  uint32_t local_size = 0;            // the frames whose depth is known
  bool has_dynamic_stack = false;     // recursion or alloca: needs the launch's stack size as well
  bool lock_step = false;             // the target is older than Volta
  bool has_ranked_addresses = false;  // it can tell the blocks of a cluster apart
  bool flushes_denormals = false;     // set by a pass: the CPU must flush them while it runs
  std::string unsupported;            // if not empty, why the kernel cannot be launched

  Value add_register(Width width) {
    registers.push_back(width);
    return {registers.size() - 1, width, false};
  }
};

std::string_view name_of(Op op);
std::string_view name_of(Intrinsic intrinsic);
std::string_view name_of(Space space);
uint8_t traits_of(const Instruction& instruction);

// What is wrong with the kernel, or nothing.
std::string verify(const Kernel& kernel);

// "app.cu:12", or "PTX line 40" without line information.
std::string describe_origin(const Kernel& kernel, uint32_t origin);

}  // namespace softwarp::ir
