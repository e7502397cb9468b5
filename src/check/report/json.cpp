// The JSON report, and SARIF 2.1.0.
#include <fmt/core.h>

#include <cctype>
#include <nlohmann/json.hpp>

#include "check/report/formats.h"
#include "check/report/gather.h"

namespace softwarp::check {
namespace {

using nlohmann::json;

std::string text_of(const json& document) {
  return document.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
}

// The mistake's own places come first, each followed by the calls that led there.
json locations_of(const Finding& finding) {
  json locations = json::array();
  for (const bool is_context : {false, true}) {
    for (const Place& place : finding.places) {
      if (place.is_context != is_context) continue;
      std::vector<Frame> frames = own_frames(place);
      if (frames.empty()) frames.emplace_back();
      for (const Frame& frame : frames) {
        json location{{"file", frame.file},
                      {"line", frame.line},
                      {"role", &frame == frames.data() ? place.role : "called from"}};
        if (!place.kernel.empty()) {
          location["kernel"] = place.kernel;
          location["ptx_line"] = place.ptx_line;
        }
        if (!frame.function.empty()) location["function"] = frame.function;
        locations.push_back(std::move(location));
      }
    }
  }
  return locations;
}

std::string uri_of(const std::string& file) {
  const std::string path = short_path(file);
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char byte : path) {
    const bool is_plain = std::isalnum(byte) != 0 ||
                          std::string_view("/._-~").find(static_cast<char>(byte)) != uri.npos;
    uri += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

// In SARIF's messages, brackets make links and braces placeholders.
json sarif_message(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '[' || c == ']') escaped += '\\';
    if (c == '{' || c == '}') escaped += c;
    escaped += c;
  }
  return {{"text", escaped}};
}

json sarif_location(const Place& place) {
  json location{{"message", sarif_message(place.role)}};
  const std::vector<Frame> frames = own_frames(place);
  if (!frames.empty() && frames[0].line != 0) {
    location["physicalLocation"] = {{"artifactLocation", {{"uri", uri_of(frames[0].file)}}},
                                    {"region", {{"startLine", frames[0].line}}}};
  }
  const std::string function =
      place.kernel.empty() && !frames.empty() ? frames[0].function : place.kernel;
  if (!function.empty()) {
    location["logicalLocations"] = json::array({{{"name", function}, {"kind", "function"}}});
  }
  return location;
}

json sarif_result(const Finding& finding) {
  json result{{"ruleId", name_of(finding.kind)},
              {"ruleIndex", static_cast<int>(finding.kind)},
              {"level", "error"},
              {"message", sarif_message(finding.message + ". " + finding.fix)},
              {"occurrenceCount", finding.count},
              {"locations", json::array()},
              {"relatedLocations", json::array()}};
  for (size_t i = 0; i < finding.places.size(); ++i) {
    json location = sarif_location(finding.places[i]);
    if (i > 0) location["id"] = i;
    result[i == 0 ? "locations" : "relatedLocations"].push_back(std::move(location));
  }
  return result;
}

}  // namespace

std::string as_json(const Report& report) {
  json findings = json::array();
  for (const Finding& finding : report.findings) {
    findings.push_back({{"kind", name_of(finding.kind)},
                        {"message", finding.message},
                        {"fix", finding.fix},
                        {"count", finding.count},
                        {"locations", locations_of(finding)}});
  }
  return text_of({{"findings", findings},
                  {"hidden", report.hidden},
                  {"processes", report.processes},
                  {"kernels", report.kernels},
                  {"skipped", report.skipped},
                  {"operators", report.operators},
                  {"exit_status", report.exit_status}});
}

std::string as_sarif(const Report& report) {
  json rules = json::array();
  for (const KindInfo& info : all_kinds()) {
    rules.push_back({{"id", info.name}, {"shortDescription", {{"text", info.summary}}}});
  }
  json results = json::array();
  for (const Finding& finding : report.findings) results.push_back(sarif_result(finding));
  const json driver{{"name", "softwarp check"}, {"version", SOFTWARP_VERSION}, {"rules", rules}};
  const json run{{"tool", {{"driver", driver}}}, {"results", results}};
  return text_of({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                  {"version", "2.1.0"},
                  {"runs", json::array({run})}});
}

}  // namespace softwarp::check
