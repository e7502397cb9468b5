// What passes between the engine and the compiler process.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/block_state.h"
#include "engine/launch.h"
#include "ir/form.h"

namespace softwarp::engine::jit {

using ir::Form;
using ir::kMaxGroups;
using ir::kShortGrid;
using ir::Pattern;

// What a kernel's code is specialised on.
struct Specialization {
  Dim3 block;
  bool has_long_grid = false;
  bool enters_loops = false;    // a warp can leave the interpreter at the head of any loop
  bool interruptible = false;   // every loop looks at BlockState::stop
  bool is_tangled = false;      // for tests: it is lowered so, whatever it is like
  std::vector<ir::Fact> facts;  // by pc, or none

  uint64_t modes() const {
    return (has_long_grid ? 1 : 0) | (enters_loops ? 2 : 0) | (interruptible ? 4 : 0) |
           (is_tangled ? 8 : 0);
  }
  bool operator==(const Specialization&) const = default;
};

struct Request {
  ir::Kernel kernel;  // optimised, in SSA form
  Specialization specialization;
};

// From so many instructions on, a kernel is compiled in parts.
inline constexpr uint32_t kLongKernel = 900;

// The parts of a kernel that LLVM is to optimise. The others get the quick tier.
struct Effort {
  bool optimizes_all = false;
  std::vector<uint32_t> hot_parts;  // ascending

  bool is_quick() const { return !optimizes_all && hot_parts.empty(); }
  bool optimizes(uint32_t part) const {
    return optimizes_all || std::ranges::binary_search(hot_parts, part);
  }
};

struct Job {
  std::string entry;  // the path at which the cache is to have the image
  Effort effort;
  std::string request;  // encoded
};

// A load, store or atomic whose addresses have a Form.
struct AffineAccess {
  uint64_t pc;
  Form form;
};

struct SavedRegister {
  uint32_t reg = 0;     // the interpreter's
  uint32_t offset = 0;  // in the warp's frame
  uint32_t form = 0;    // in Image::forms
};

enum class PointKind : uint8_t {
  Entry,         // the start of the kernel, or the head of a loop
  PlainBarrier,  // after barrier 0 of the whole block
  OtherBarrier,  // after any other; BlockState::barrier_operands says which
  Yield,
  Handover,  // no way back in: the lanes must wait apart, which the interpreter does
  Abort,     // the launch ends, at a Trap or because it has been stopped
};

// Some lanes at a Handover.
struct PendingLanes {
  uint32_t pc = 0;
  uint32_t offset = 0;  // of their mask in the frame
  std::vector<SavedRegister> registers;
};

// A place where compiled code can leave a warp. The first is the kernel's start.
struct Point {
  PointKind kind = PointKind::Entry;
  uint32_t pc = 0;         // of the next instruction
  bool needs_all = false;  // the code after it counts on no lane having exited
  std::vector<SavedRegister> registers;
  std::vector<PendingLanes> pending;
};

// The least that an image can run.
enum class Extent : uint8_t {
  // Its entry runs warp `first` from its point until it stops. If `more` is not 0, it goes on to
  // the later warps and through plain barriers, until a warp stops for another reason (then those
  // before it stand at the barrier) or all have exited.
  Warp,
  // Its entry runs the block whose x is `first`, from start to end. `more` is the next x.
  Block,
  Row,  // the same, for all blocks from `first` up to `more`
};

// Returns the number of the warp that has stopped.
using Entry = uint32_t (*)(BlockState*, uint32_t first, uint32_t more);
inline constexpr uint32_t kBlockFinished = ~0U;

// A span slot that follows a pointer among the kernel's parameters; it is set once for a launch.
struct ParameterSpan {
  uint32_t slot = 0;
  uint32_t parameter_offset = 0;
  bool for_writing = false;
};

// Quick code counts the instructions that warps run in it: in a uint64_t for each part, which end
// where BlockState::frames begins.
struct Part {
  uint32_t size = 0;  // in the kernel's instructions
  bool is_quick = false;
};

// A compiled kernel. The code is position-independent, and needs nothing linked.
struct Image {
  std::string code;
  uint32_t entry = 0;
  Extent extent = Extent::Warp;
  uint32_t frame_size = 0;
  // A tangled kernel's frame starts with the interpreter's registers, which no point lists. Then
  // come the masks of `waiting`, which are the other lanes at any Handover. They start as 0.
  uint32_t homes_size = 0, masks_size = 0;
  std::vector<PendingLanes> waiting;
  std::vector<Part> parts;
  std::vector<Form> forms;
  std::vector<Point> points;
  std::vector<ParameterSpan> parameter_spans;
};

// Slots below this belong to parameters; the runtime moves the others to follow their accesses.
inline constexpr uint32_t kFirstMovingSlot = kSpanSlots / 2;
// The last two of them serve the reads and the writes that have a fact.
inline constexpr uint32_t kMainSlot = kFirstMovingSlot - 2;
// Reads use the even moving slots, writes the odd ones.
constexpr uint32_t moving_slot(uint32_t pc, bool for_writing) {
  return kFirstMovingSlot + (pc * 2654435761U >> 28) * 2 + (for_writing ? 1 : 0);
}

// Compiled code checks only where a warp's access starts, so its spans end this much early, and
// start on a boundary that suits every access.
inline constexpr uint64_t kSpanMargin = 1024;

inline Span usable_part(Span span) {
  const uint64_t skipped = -span.begin % 32;
  if (span.size < skipped + kSpanMargin) return {span.begin, 0, span.host};
  return {span.begin + skipped, span.size - skipped - kSpanMargin, span.host + skipped};
}

// A request is only read by the build that wrote it, and an image only as the answer to its
// request. The bytes end with a checksum; what fails it, or is cut short, decodes to nothing.
std::string encode(const ir::Kernel& kernel, const Specialization& specialization);
std::string encode(const Image& image, std::string_view request);
std::string encode(const Job& job);
std::optional<Job> decode_job(std::string_view bytes);
std::optional<Request> decode_request(std::string_view bytes);
std::optional<Image> decode_image(std::string_view bytes, std::string_view request);

}  // namespace softwarp::engine::jit
