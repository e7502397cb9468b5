#include "cli/advice/json.h"

#include <nlohmann/json.hpp>

namespace softwarp::cli {
namespace {

using Json = nlohmann::ordered_json;

// Paths and names need not be UTF-8.
std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

Json image_json(const ImageReport& image, bool with_kernels) {
  Json json = {{"module", image.module},
               {"kind", kind_name(image.kind)},
               {"target", image.target},
               {"bytes", image.size},
               {"relocatable", image.relocatable}};
  if (!image.member.empty()) json["member"] = image.member;
  if (image.kind == binary::ImageKind::ptx) json["ptx_version"] = image.ptx_version.name();
  if (with_kernels) json["kernels"] = Json::array();
  for (const binary::KernelResources& kernel : image.kernels) {
    Json& entry = json["kernels"].emplace_back(Json{{"name", kernel.name}});
    if (image.kind != binary::ImageKind::cubin) continue;
    entry["registers"] = kernel.registers;
    entry["shared_bytes"] = kernel.shared_bytes;
    entry["local_bytes"] = kernel.local_bytes;
  }
  return json;
}

Json verdict_json(const Verdict& verdict) {
  constexpr const char* kOutcomes[] = {"native", "jit", "partial", "fails"};
  constexpr const char* kEmulations[] = {"yes", "partly", "nearest", "no"};
  Json json = {{"gpu", verdict.gpu},
               {"capability", arch::capability_name(verdict.capability)},
               {"runs", verdict.outcome <= Outcome::jit},
               {"outcome", kOutcomes[static_cast<int>(verdict.outcome)]},
               {"targets", verdict.targets},
               {"softwarp", kEmulations[static_cast<int>(verdict.softwarp.emulation)]}};
  if (verdict.outcome == Outcome::jit) json["first_driver"] = verdict.driver_branch;
  if (!verdict.reason.empty()) json["reason"] = verdict.reason;
  if (!verdict.softwarp.is_examined) json["softwarp_examined"] = false;
  if (!verdict.softwarp.reason.empty()) json["softwarp_reason"] = verdict.softwarp.reason;
  return json;
}

}  // namespace

std::string to_json(const std::vector<Inspection>& files) {
  Json list = Json::array();
  for (const Inspection& file : files) {
    Json json = {{"path", file.path}, {"images", Json::array()}, {"gpus", Json::array()}};
    if (!file.error.empty()) json["error"] = file.error;
    for (const ImageReport& image : file.images)
      json["images"].push_back(image_json(image, file.kernels_listed));
    for (const Verdict& verdict : file.verdicts) json["gpus"].push_back(verdict_json(verdict));
    list.push_back(std::move(json));
  }
  return text_of({{"files", std::move(list)}});
}

std::string to_json(const Coverage& coverage) {
  if (!coverage.conflict.empty()) return text_of({{"error", coverage.conflict}});
  Json cubins = Json::array();
  for (const arch::Target target : coverage.cubins) cubins.push_back(target.real_name());
  return text_of({{"cubins", cubins},
                  {"ptx", coverage.cubins.back().virtual_name()},
                  {"nvcc", coverage.nvcc_flags},
                  {"cmake", coverage.cmake_architectures},
                  {"torch", coverage.torch_list},
                  {"first_toolkit", coverage.first_cuda.name()},
                  {"last_toolkit", coverage.last_cuda ? Json(coverage.last_cuda->name()) : Json()},
                  {"driver", coverage.driver}});
}

std::string to_json(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"severity", severity_name(finding.severity)},
                    {"topic", finding.topic},
                    {"message", finding.message}});
    if (!finding.fix.empty()) list.back()["fix"] = finding.fix;
  }
  return text_of({{"findings", list}});
}

const char* kind_name(binary::ImageKind kind) {
  if (kind == binary::ImageKind::lto) return "lto";
  return kind == binary::ImageKind::ptx ? "ptx" : "cubin";
}

const char* severity_name(Severity severity) {
  constexpr const char* kNames[] = {"ok", "warning", "problem"};
  return kNames[static_cast<int>(severity)];
}

}  // namespace softwarp::cli
