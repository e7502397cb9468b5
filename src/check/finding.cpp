#include "check/finding.h"

#include <array>
#include <map>
#include <nlohmann/json.hpp>

namespace softwarp::check {

using nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Frame, file, line, function, module, address)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Place, role, kernel, ptx_line, frames, is_context)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, kind, message, fix, places, count, error)

namespace {

constexpr std::array<KindInfo, 10> kKinds{{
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

std::vector<Finding> read_journal(std::string_view text) {
  std::map<uint64_t, Finding> numbered;
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
       text.remove_prefix(end + 1)) {
    const json object = json::parse(text.substr(0, end), nullptr, false);
    if (!object.is_object()) continue;
    const auto number = object.at("number").get<uint64_t>();
    if (object.contains("kind")) {
      numbered[number] = object.get<Finding>();
    } else if (const auto known = numbered.find(number); known != numbered.end()) {
      known->second.count = object.at("count").get<uint64_t>();
    }
  }
  std::vector<Finding> findings;
  for (auto& [number, finding] : numbered) {
    if (finding.count > 0) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace softwarp::check
