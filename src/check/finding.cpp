#include "check/finding.h"

#include <array>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>

namespace softwarp::check {

using nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Frame, file, line, function, module, address)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, role, kernel, ptx_line, frames, is_context, alternatives)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, kind, message, fix, places, count, bytes, error,
                                   is_explained, rests_on_threads)

namespace {

constexpr std::array<KindInfo, 17> kKinds{{
    {Kind::OutOfBounds, "out-of-bounds", "An access leaves the object that its pointer came from."},
    {Kind::UseAfterFree, "use-after-free", "Memory is used after it was freed."},
    {Kind::Misaligned, "misaligned", "An address is not a multiple of the size of the access."},
    {Kind::Race, "race", "Nothing orders two accesses to one place, and one of them writes."},
    {Kind::BarrierDivergence, "barrier-divergence",
     "The threads of a block wait at different __syncthreads() calls."},
    {Kind::BadWarpMask, "bad-warp-mask", "A warp operation's mask does not fit its lanes."},
    {Kind::Deadlock, "deadlock", "No thread of a block can move."},
    {Kind::Uninitialized, "uninitialized", "A value that nothing wrote is used."},
    {Kind::ApiError, "api-error", "A CUDA call failed and the program never looked."},
    {Kind::Leak, "leak", "An allocation is never freed."},
    {Kind::HostAccess, "host-access", "Host code reads or writes device memory."},
    {Kind::Nan, "nan", "Arithmetic made a NaN or an infinity, and it was stored."},
    {Kind::KernelFault, "kernel-fault", "An assertion, a trap or another fault ended a kernel."},
    {Kind::Timeout, "timeout", "A kernel was stopped by --timeout."},
    {Kind::Unsupported, "unsupported", "A kernel did not run, as Softwarp cannot run its code."},
    {Kind::Unfinished, "unfinished", "The process ended before a kernel had."},
    {Kind::NothingChecked, "nothing-checked", "No kernel ran on the virtual GPU."},
}};

std::string as_line(const json& object) {
  return object.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
}

}  // namespace

std::span<const KindInfo> all_kinds() { return kKinds; }

std::string_view name_of(Kind kind) { return kKinds.at(static_cast<size_t>(kind)).name; }

std::optional<Kind> kind_named(std::string_view name) {
  for (const KindInfo& info : kKinds) {
    if (info.name == name) return info.kind;
  }
  return std::nullopt;
}

std::string journal_entry(uint64_t number, const Finding& finding) {
  json object = finding;
  object["number"] = number;
  return as_line(object);
}

std::string journal_update(uint64_t number, uint64_t count) {
  return as_line({{"number", number}, {"count", count}});
}

std::string journal_kernel(const std::string& name, bool is_watched) {
  return as_line({{"kernel", name}, {"watched", is_watched}});
}

JournalContents read_journal(std::string_view text, std::string_view live_counts) {
  JournalContents contents;
  std::map<uint64_t, Finding> numbered;
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
       text.remove_prefix(end + 1)) {
    const json object = json::parse(text.substr(0, end), nullptr, false);
    if (!object.is_object()) continue;
    if (object.contains("kernel")) {
      (object.value("watched", true) ? contents.kernels : contents.skipped)
          .push_back(object.at("kernel"));
      continue;
    }
    const auto number = object.at("number").get<uint64_t>();
    if (object.contains("kind")) {
      numbered[number] = object.get<Finding>();
    } else if (const auto known = numbered.find(number); known != numbered.end()) {
      known->second.count = object.at("count").get<uint64_t>();
    }
  }
  for (auto& [number, finding] : numbered) {
    const size_t at = std::min(number, kLiveCounts - 1) * sizeof(uint32_t);
    if (finding.kind == Kind::Unfinished) {
      uint32_t count = 0;
      if (at + sizeof count <= live_counts.size())
        std::memcpy(&count, &live_counts[at], sizeof count);
      finding.count = count;
    }
    finding.bytes *= finding.count;
    if (finding.count > 0) contents.findings.push_back(std::move(finding));
  }
  return contents;
}

}  // namespace softwarp::check
