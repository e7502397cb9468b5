#include "check/report/gather.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "check/report/host_lines.h"
#include "support/file.h"
#include "support/paths.h"
#include "support/process.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::check {
namespace {

// For a frame without a line.
bool is_library_function(const Frame& frame) {
  constexpr std::string_view kPrefixes[] = {"cuda", "__cuda", "thrust::", "cub::", "std::"};
  return std::ranges::any_of(kPrefixes,
                             [&](auto prefix) { return frame.function.starts_with(prefix); });
}

// A status that a function returns is its caller's to read.
bool is_status_read(const Place& call) {
  for (const Frame& frame : call.frames) {
    // Python's frames have no module, and ctypes gives it the status through libffi.
    if (frame.module.empty() || contains(frame.module, "/libffi") ||
        contains(frame.module, "/_ctypes"))
      break;
    const ProcessResult use = run_process({install_root() + "/libexec/softwarp/softwarp-status-use",
                                           frame.module, std::to_string(frame.address)},
                                          {.output = Output::capture});
    if (use.status != 0) return true;  // code that cannot be read gets the benefit of the doubt
    if (use.output != "returned\n") return use.output == "read\n";
  }
  return true;
}

void drop_noticed_errors(std::vector<Finding>& findings) {
  std::set<int> noticed;
  std::erase_if(findings, [&](const Finding& finding) {
    if (finding.error == 0 || noticed.contains(finding.error)) return false;
    if (!is_status_read(finding.places.at(0))) return false;
    if (is_sticky(finding.error)) noticed.insert(finding.error);
    return true;
  });
  std::erase_if(findings, [&](const Finding& finding) {
    return is_sticky(finding.error) && !noticed.insert(finding.error).second;
  });
}

// The host function that passes a launch on has the kernel's name.
void drop_launch_stubs(Place& call, const std::string& kernel) {
  const auto stub = std::ranges::find(call.frames, kernel, &Frame::function);
  if (stub != call.frames.end() && stub->line == 0 && stub + 1 != call.frames.end()) {
    call.frames.erase(call.frames.begin(), stub + 1);
  }
}

// Each way in which the user's code may have come to a place is a place of its own.
void spell_out_alternatives(Finding& finding) {
  const auto lines_of = [](const Place& place) {
    std::string lines;
    for (const Frame& frame : own_frames(place))
      lines += fmt::format("{}:{};", frame.file, frame.line);
    return lines;
  };
  std::vector<Place> places;
  for (Place& place : finding.places) {
    const auto alternatives = std::move(place.alternatives);
    std::set<std::string> known{lines_of(place)};
    places.push_back(place);
    for (const std::vector<Frame>& frames : alternatives) {
      const Place other{"or, as the line information does not say which,", place.kernel,
                        place.ptx_line, frames, place.is_context};
      if (known.insert(lines_of(other)).second) places.push_back(other);
    }
  }
  finding.places = std::move(places);
}

void resolve_places(Finding& finding, HostLines& lines) {
  spell_out_alternatives(finding);
  for (Place& place : finding.places) {
    lines.resolve(place);
    for (const Place& other : finding.places) {
      if (place.kernel.empty() && !other.kernel.empty()) drop_launch_stubs(place, other.kernel);
    }
    for (Frame& frame : place.frames) {
      frame.file = std::filesystem::path(frame.file).lexically_normal();
    }
  }
  std::erase_if(finding.places, [](const Place& place) {
    return place.is_context && place.frames.empty() && place.kernel.empty();
  });
}

}  // namespace

// After a kernel's fault every call fails in the same way, and to notice it once is enough.
bool is_sticky(int error) {
  constexpr int kIllegalAddress = 700, kTimeout = 702, kAssert = 710, kFirstException = 714,
                kLaunchFailed = 719;
  return error == kIllegalAddress || error == kTimeout || error == kAssert ||
         (error >= kFirstException && error <= kLaunchFailed);
}

// These keep pools, and free an array when Python collects it, which it need not do at its exit.
bool is_held_by_package(const Finding& finding) {
  constexpr std::string_view kMakers[] = {"/libc10_cuda.so", "/libtorch_cuda.so", "/cupy_backends/",
                                          "/numba/cuda/", "/pycuda/"};
  if (finding.kind != Kind::Leak || finding.places.empty()) return false;
  const std::vector<Frame>& frames = finding.places[0].frames;
  const auto python = std::ranges::find_if(frames, &std::string::empty, &Frame::module);
  return !frames.empty() && std::ranges::any_of(kMakers, [&](std::string_view maker) {
    return contains(frames[0].module, maker) ||
           (python != frames.end() && contains(python->file, maker));
  });
}

std::string key_of(const Place& place) {
  const std::vector<Frame> frames = own_frames(place);
  if (frames.empty()) return fmt::format("{}:{}", place.kernel, place.ptx_line);
  // Host calls often stand in a helper, and differ only in who called that.
  std::string key;
  for (const Frame& frame : frames) {
    key += frame.line != 0 ? fmt::format("{}:{};", frame.file, frame.line)
                           : fmt::format("{}+{};", frame.module, frame.address);
    if (!place.kernel.empty()) break;
  }
  return key;
}

bool can_end_kernel(const Finding& finding) {
  return finding.kind == Kind::OutOfBounds || finding.kind == Kind::UseAfterFree ||
         finding.kind == Kind::Misaligned || finding.kind == Kind::Deadlock;
}

std::vector<Frame> own_frames(const Place& place) {
  std::vector<Frame> frames;
  for (const Frame& frame : place.frames) {
    if (frame.line != 0 && !is_system_source(frame.file)) frames.push_back(frame);
  }
  if (!frames.empty() || place.frames.empty()) return frames;
  const auto named = std::ranges::find_if_not(place.frames, is_library_function);
  return {named != place.frames.end() ? *named : place.frames.front()};
}

std::vector<Finding> merge(std::vector<Finding> findings) {
  std::vector<Finding> merged;
  std::map<std::pair<Kind, std::set<std::string>>, size_t> positions;
  for (Finding& finding : findings) {
    std::set<std::string> places{std::to_string(finding.error)};
    if (finding.kind == Kind::Unsupported) places.insert(finding.message);
    for (const Place& place : finding.places) {
      if (!place.is_context) places.insert(key_of(place));
    }
    const auto [entry, is_new] = positions.try_emplace({finding.kind, places}, merged.size());
    if (is_new) {
      merged.push_back(std::move(finding));
    } else {
      merged[entry->second].count += finding.count;
      merged[entry->second].bytes += finding.bytes;
    }
  }
  std::vector<Finding> sorted;
  for (const KindInfo& info : all_kinds()) {
    std::ranges::copy_if(merged, std::back_inserter(sorted),
                         [&](const Finding& finding) { return finding.kind == info.kind; });
  }
  return sorted;
}

Gathered gather(const std::string& journal_folder) {
  std::set<std::string> journals;
  for (const auto& entry : std::filesystem::directory_iterator(journal_folder)) {
    if (entry.path().extension() != kLiveCountsSuffix) journals.insert(entry.path());
  }
  HostLines lines;
  std::vector<Finding> all;
  std::set<std::string> kernels, skipped;
  for (const std::string& path : journals) {
    const std::string counts = std::filesystem::path(path).replace_extension(kLiveCountsSuffix);
    auto [findings, names, unwatched] =
        read_journal(read_file(path), std::filesystem::exists(counts) ? read_file(counts) : "");
    kernels.insert(names.begin(), names.end());
    skipped.insert(unwatched.begin(), unwatched.end());
    drop_noticed_errors(findings);
    std::erase_if(findings, is_held_by_package);
    for (Finding& finding : findings) {
      resolve_places(finding, lines);
      const auto has_doubt = [&](const Place& place) {
        return place.kernel.empty() && lines.may_synchronise_unseen(place);
      };
      if (!finding.rests_on_threads || std::ranges::none_of(finding.places, has_doubt))
        all.push_back(std::move(finding));
    }
  }
  const bool is_incomplete = std::ranges::any_of(
      journals, [](const std::string& path) { return path.ends_with(kIncompleteSuffix); });
  const auto take_out = [&](std::string_view mark) {
    return std::erase_if(kernels, [&](const std::string& name) { return name.starts_with(mark); });
  };
  const size_t operators = take_out(kOperatorMark);
  const bool has_graph_copies = take_out(kGraphCopyMark) != 0;
  return {merge(std::move(all)), std::move(kernels), journals.size(), is_incomplete,
          std::move(skipped),    operators,          has_graph_copies};
}

}  // namespace softwarp::check
