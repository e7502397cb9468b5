// What the debugger and its agent in the program's process say to each other.
//
// The agent announces a launch and waits. The debugger asks what it likes, and ends with Resume or
// Seek; the agent answers those with a Stop, after which it waits again, or with Finished.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "debug/wire/term.h"
#include "ir/ir.h"

namespace softwarp::debug {

// Names the folder that holds the debugger's socket, and so turns the agent on.
inline constexpr const char* kFolderVariable = "SOFTWARP_DEBUG_FOLDER";

using Triple = std::array<uint32_t, 3>;

constexpr uint64_t count_of(Triple size) { return uint64_t{size[0]} * size[1] * size[2]; }
constexpr uint64_t number_in(Triple size, Triple index) {
  return (uint64_t{index[2]} * size[1] + index[1]) * size[0] + index[0];
}
constexpr Triple index_in(Triple size, uint64_t number) {
  return {static_cast<uint32_t>(number % size[0]),
          static_cast<uint32_t>(number / size[0] % size[1]),
          static_cast<uint32_t>(number / size[0] / size[1])};
}

// Clusters start in the order of these numbers. Without clusters, each block is one.
constexpr uint64_t cluster_of(Triple grid, Triple cluster, uint64_t block) {
  const auto divided = [&](Triple a) {
    return Triple{a[0] / cluster[0], a[1] / cluster[1], a[2] / cluster[2]};
  };
  return number_in(divided(grid), divided(index_in(grid, block)));
}

struct Thread {
  uint64_t block = 0;   // its number in the grid
  uint32_t number = 0;  // in the block

  uint32_t warp() const { return number / ir::kWarpSize; }
  uint32_t lane() const { return number % ir::kWarpSize; }
  Thread in_lane(uint32_t other) const { return {block, number - lane() + other}; }
  bool shares_warp_with(Thread other) const { return in_lane(0) == other.in_lane(0); }
  bool operator==(const Thread&) const = default;
};

// All that a thread has is at some address: memory at its generic one, and the rest in these
// windows. A register takes 8 bytes. `saved` is 0, or counts back through the recursive calls.
inline constexpr uint64_t kBuiltInWindow = 0xfdULL << 56, kRegisterWindow = 0xfeULL << 56;

constexpr uint64_t register_address(uint32_t reg, uint32_t saved = 0) {
  return kRegisterWindow + (uint64_t{saved} << 32) + uint64_t{reg} * 8;
}

struct BuiltIns {
  Triple thread_index, block_index, block_size, grid_size;
  uint32_t lane, warp;
  uint32_t shared_base;  // see ir::Special
  uint32_t visits;       // how often the warp has run the instruction at which the thread stands
  uint32_t recursion;    // how many recursive calls it is in
};

inline Term built_in_term(size_t offset) {
  return Term::load({Scalar::Unsigned, 4}, Term::constant(kAddress, kBuiltInWindow + offset));
}

// Stops lanes that are about to run one of these instructions.
struct Site {
  uint32_t id = 0;
  std::vector<uint32_t> pcs;
  Term condition;
  bool is_bound = false;  // to this thread:
  Thread thread;
  bool watches_value = false;  // it stops when the condition's value has changed
};

// Stops lanes that touch these bytes.
struct Watch {
  uint32_t id = 0;
  uint64_t address = 0, size = 0;
  Thread owner;  // of shared or local memory
  bool on_read = false, on_write = true;
};

// From the agent.

struct Hello {
  uint64_t process = 0;           // unlike its id, this changes with exec
  bool takes_interrupts = false;  // such a connection carries nothing else
};

struct Launching {
  uint32_t library = 0;  // a number that is its own within the process
  uint32_t kernel = 0;   // among the library's
  std::string name;
  uint64_t grid_id = 0;
  Triple grid{}, block{}, cluster{};
  uint32_t dynamic_shared_size = 0;
};

struct Hit {
  uint32_t id = 0;
  uint32_t lanes = 0;
  bool writes = false;
  std::string earlier, later;  // what a watch saw, on both sides of the instruction
  std::string error;           // in a condition
};

struct Stop {
  enum Reason : uint8_t {
    Hits,
    Findings,
    Fault,
    Interrupted,
    ThreadEnded,  // the one that was followed; this is the next to run
    LaunchEnds,
    NoHistory,
    Arrived,  // at the time that was sought
  };

  Reason reason = Hits;
  uint64_t time = 0;  // how many instructions the launch has run
  Thread thread;      // one of the lanes that have stopped
  uint32_t lanes = 0;
  std::vector<Hit> hits;
  std::vector<std::string> findings;  // as lines of a journal
  std::string message;                // of a fault
  bool has_diverged = false;          // a replay did not do what the launch had done
};

struct Finished {};

struct Sources {
  struct Module {
    std::string name, options, text;
    bool is_assembled = false;
  };
  std::vector<Module> modules;
  bool is_whole_program = false;
  std::vector<std::string> provided;
};

struct Addresses {
  std::vector<uint64_t> variables;
};

struct Bytes {
  std::string bytes;
};

// One function of PTX that a thread is in.
struct Activation {
  uint32_t origin = 0;  // of the instruction at which it stands, or of its call
  uint32_t saved = 0;   // see register_address
};
struct Stack {
  uint32_t pc = 0;
  std::vector<Activation> activations;  // innermost first; none if the thread is not alive
};

// Lanes of a warp at one instruction.
struct Group {
  enum State : uint8_t { Running, Ready, AtBarrier, AtCollective };

  Thread first;  // in lane 0
  uint32_t lanes = 0;
  uint32_t pc = 0;
  State state = Ready;
  uint32_t barrier = 0;
};
struct Groups {
  std::vector<Group> groups;  // of all living blocks
  uint64_t started_clusters = 0;
};

struct Refusal {
  std::string cause;
};

// From the debugger.

struct Question {
  enum Topic : uint8_t { OfSources, OfAddresses, OfStack, OfGroups };

  Topic topic = OfSources;
  Thread thread;
};

struct Read {
  Thread thread;
  uint64_t address = 0, size = 0;
};

struct Write {
  Thread thread;
  uint64_t address = 0;
  std::string bytes;
};

// With nothing to stop at, a launch that has not begun runs compiled.
struct Resume {
  std::vector<Site> sites;
  std::vector<Watch> watches;
  bool goes_back = false;
  bool stops_at_findings = true;
  bool stops_at_end = false;    // before the launch's last instruction
  bool follows_thread = false;  // no further than the start or the end of this one:
  Thread thread;
};

struct Seek {
  uint64_t time = 0;
};

struct Interrupt {};

using Message = std::variant<Hello, Launching, Stop, Finished, Sources, Addresses, Bytes, Stack,
                             Groups, Refusal, Question, Read, Write, Resume, Seek, Interrupt>;

}  // namespace softwarp::debug
