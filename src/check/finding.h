// What the checker found, as it travels from the checked processes to the reports.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::check {

// Names the folder in which each checked process keeps its journal, and so turns the checker on.
inline constexpr const char* kJournalVariable = "SOFTWARP_CHECK_JOURNALS";
// A journal that has lost entries gets this at the end of its name.
inline constexpr const char* kIncompleteSuffix = ".incomplete";

enum class Kind : uint8_t {
  OutOfBounds,
  UseAfterFree,
  Misaligned,
  Race,
  BarrierDivergence,
  BadWarpMask,
  Deadlock,
  Uninitialized,
  ApiError,
  Leak,
  HostAccess,
  Nan,
  // The rest say that some of the program's work was not examined.
  KernelFault,
  Timeout,
  Unsupported,
  Unfinished,
  NothingChecked,
};

constexpr bool is_gap(Kind kind) { return kind >= Kind::KernelFault; }

struct KindInfo {
  Kind kind;
  std::string_view name;
  std::string_view summary;
};

std::span<const KindInfo> all_kinds();
std::string_view name_of(Kind kind);
std::optional<Kind> kind_named(std::string_view name);

struct Frame {
  std::string file;
  uint32_t line = 0;  // 0 if the program has no line information here
  std::string function;
  std::string module;    // host code: the executable or library,
  uint64_t address = 0;  // and the return address in it, as it was linked
};

// One side of a finding.
struct Place {
  std::string role;    // what happened here
  std::string kernel;  // empty in host code
  uint32_t ptx_line = 0;
  std::vector<Frame> frames;  // innermost first
  bool is_context = false;    // helps the reader, but is no part of the mistake
  // What `frames` may be instead, where the line information does not say.
  std::vector<std::vector<Frame>> alternatives;
};

struct Finding {
  Kind kind = Kind::Race;
  std::string message;
  std::string fix;
  std::vector<Place> places;
  uint64_t count = 1;
  uint64_t bytes = 0;  // that have leaked: in a journal each time, and then in all
  // What a failed call returned. It is no finding if the code at its first place reads that.
  int error = 0;
  // A kernel's end that a finding of another kind explains. It is shown if that one is hidden.
  bool is_explained = false;
  // A race that an order between host threads would remove, if the program has one that is unseen.
  bool rests_on_threads = false;
};

// A journal lists work that is examined, but is no kernel, under a name with one of these before
// it.
inline constexpr std::string_view kOperatorMark = "operator: ", kGraphCopyMark = "graph's copy: ";

struct JournalContents {
  std::vector<Finding> findings;
  std::vector<std::string> kernels;  // that ran
  std::vector<std::string> skipped;  // that ran unwatched
};

// A journal has a JSON object on each line: a numbered finding, a new count for one, or a kernel.
std::string journal_entry(uint64_t number, const Finding& finding);
std::string journal_update(uint64_t number, uint64_t count);
std::string journal_kernel(const std::string& name, bool is_watched);

// Counts that change with every launch are in a file with this ending: a word for each finding's
// number. Later numbers share the last word.
inline constexpr const char* kLiveCountsSuffix = ".counts";
inline constexpr uint64_t kLiveCounts = 4096;

// Leaves out findings whose count went back to 0, and a line that a crash cut short.
JournalContents read_journal(std::string_view text, std::string_view live_counts = {});

}  // namespace softwarp::check
