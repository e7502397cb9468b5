#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "cli/advice/json.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "support/file.h"
#include "support/message.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

namespace fs = std::filesystem;

void print_images(const Inspection& file) {
  struct Total {
    std::string kind;
    std::size_t count = 0, size = 0;
  };
  std::map<std::tuple<binary::ImageKind, arch::Target, std::string>, Total> totals;
  for (const ImageReport& image : file.images) {
    Total& total = totals[{image.kind, arch::parse_target(image.target).value(), image.target}];
    total.kind = kind_name(image.kind);
    if (image.kind == binary::ImageKind::ptx) total.kind += " " + image.ptx_version.name();
    total.count += 1;
    total.size += image.size;
  }
  constexpr const char* kLine = "  {:<14}{:<9}{:>7}{:>13}\n";
  fmt::print(kLine, "Target", "Kind", "Images", "Bytes");
  for (const auto& [key, total] : totals)
    fmt::print(kLine, std::get<2>(key), total.kind, total.count, total.size);
}

void print_kernels(const Inspection& file) {
  if (!file.kernels_listed)
    return fmt::print("  This file is large: --kernels lists its kernels.\n");
  constexpr const char* kLine = "  {:<14}{:>9}{:>8}{:>14}  {}\n";
  fmt::print(kLine, "Target", "Registers", "Shared", "Stack+spills", "Kernel");
  std::set<std::string> shown;
  for (const ImageReport& image : file.images)
    for (const binary::KernelResources& kernel : image.kernels) {
      if (image.kind != binary::ImageKind::cubin) continue;
      shown.insert(kernel.name);
      fmt::print(kLine, image.target, kernel.registers, kernel.shared_bytes, kernel.local_bytes,
                 printable(demangled(kernel.name)));
    }
  for (const ImageReport& image : file.images)
    for (const binary::KernelResources& kernel : image.kernels)
      if (shown.insert(kernel.name).second)
        fmt::print(kLine, image.target, "-", "-", "-", printable(demangled(kernel.name)));
}

std::string describe(const Verdict& verdict) {
  const std::string targets = join(verdict.targets, ", ");
  if (verdict.outcome == Outcome::fails)
    return coloured("fails", Colour::red) + ": " + verdict.reason;
  if (verdict.outcome == Outcome::partial)
    return coloured("fails in part", Colour::red) + ", in " + verdict.reason;
  const std::string real =
      verdict.outcome == Outcome::native
          ? fmt::format("{} ({})", coloured("runs natively", Colour::green), targets)
          : fmt::format("{} ({}), from driver {} on", coloured("compiles at start", Colour::yellow),
                        targets, verdict.driver_branch);
  const auto& [emulation, reason, is_examined] = verdict.softwarp;
  if (emulation == Emulation::exact)
    return real + (is_examined ? "; Softwarp runs it" : "; Softwarp finds its PTX, not examined");
  return fmt::format("{}; Softwarp {}: {}", real,
                     emulation == Emulation::partly ? "cannot run all of it" : "cannot run it",
                     printable(reason));
}

// Neighbours with the same answer share a paragraph.
void print_verdicts(const Inspection& file) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < file.verdicts.size(); ++i) {
    const Verdict& verdict = file.verdicts[i];
    names.push_back(verdict.gpu);
    if (i + 1 < file.verdicts.size() && file.verdicts[i + 1].capability == verdict.capability)
      continue;
    constexpr std::size_t kWidth = 30;
    std::string list = join(names, " ");
    if (list.size() > kWidth) list += fmt::format("\n{:{}}", "", 9 + kWidth);
    fmt::print("  {:<7}{:<{}} {}\n", arch::Target{verdict.capability}.real_name(), list, kWidth,
               describe(verdict));
    names.clear();
  }
}

void print_file(const Inspection& file) {
  fmt::print("{}\n", printable(file.path) + (file.images.empty() ? ": no GPU code" : ""));
  if (file.images.empty()) return;
  for (const auto print : {print_images, print_kernels, print_verdicts}) {
    print(file);
    fmt::print("\n");
  }
}

// In a folder, files without GPU code are passed over.
void add_file(std::vector<Inspection>& files, const std::string& path, Question question,
              bool in_folder) {
  try {
    if (fs::exists(path) && !fs::is_regular_file(path))
      throw std::runtime_error("it is not a regular file");
    const MappedFile file(path);
    if (in_folder && binary::file_kind(file.bytes()) == binary::FileKind::unknown) return;
    question.is_privileged = (fs::status(path).permissions() &
                              (fs::perms::set_uid | fs::perms::set_gid)) != fs::perms::none;
    Inspection inspection = inspect_bytes(file.bytes(), question);
    inspection.path = path;
    if (!in_folder || !inspection.images.empty()) files.push_back(std::move(inspection));
  } catch (const std::runtime_error& error) {
    files.push_back({.path = path, .error = error.what()});
  }
}

std::set<std::string> files_under(const std::string& folder) {
  std::set<std::string> paths;
  for (const auto& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied))
    if (!entry.is_symlink() && entry.is_regular_file()) paths.insert(entry.path());
  return paths;
}

int inspect(const Arguments& arguments) {
  std::vector<arch::Gpu> named;
  for (const std::string& name : arguments.all("--gpu")) named.push_back(arch::find_gpu(name));
  Question question{.gpus = named.empty() ? arch::gpus() : std::span<const arch::Gpu>(named),
                    .all_kernels = arguments.has("--kernels")};
  if (const auto name = arguments.text("--driver")) question.driver = arch::find_driver(*name);

  std::vector<Inspection> files;
  for (const std::string& operand : arguments.operands) {
    if (!fs::is_directory(operand))
      add_file(files, operand, question, false);
    else
      for (const std::string& path : files_under(operand)) add_file(files, path, question, true);
  }

  const bool as_json = arguments.has("--json");
  if (as_json) fmt::print("{}\n", to_json(files));
  if (files.empty()) say("found no file with GPU code");
  const bool any_code = std::ranges::any_of(files, [](auto& file) { return !file.images.empty(); });
  int status = any_code ? 0 : kFoundProblem;
  for (const Inspection& file : files) {
    if (!file.error.empty()) {
      say(printable(file.path + ": " + file.error));
      status = kBadInput;
      continue;
    }
    if (!as_json) print_file(file);
    for (const Verdict& verdict : file.verdicts)
      if (!named.empty() && verdict.outcome > Outcome::jit)
        status = std::max(status, kFoundProblem);
  }
  return status;
}

}  // namespace

Command inspect_command() {
  return {.name = "inspect",
          .summary = "Show a binary's GPU code, and which GPUs it runs on",
          .operands = Operands::several,
          .operand_name = "FILE|FOLDER...",
          .options = {{"--gpu", "ID", "Exit with 1 unless it runs on this GPU; may be repeated"},
                      {"--driver", "VERSION", "Judge by this driver, not by the newest"},
                      {"--kernels", "", "List and examine the kernels of a large file too"},
                      {"--json", "", "Print JSON"}},
          .examples = {"softwarp inspect ./a.out",
                       "softwarp inspect dist/ --gpu t4 --gpu rtx5090 --driver 570"},
          .run = inspect};
}

}  // namespace softwarp::cli
