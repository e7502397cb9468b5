#include "profile/report/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "profile/model/metrics.h"
#include "profile/names.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::profile {
namespace {

using Cell = Comparison::Cell;

constexpr size_t kLongestTitle = 100;

// What one report has of a kernel, or of a library's function, which has no configuration.
struct Entry {
  std::string kernel;
  std::string configuration;
  SavedLaunches counted;

  [[nodiscard]] double sum(std::string_view metric) const {
    const auto found = counted.sums.find(metric);
    return found != counted.sums.end() ? found->second : 0;
  }
  [[nodiscard]] double mean(std::string_view metric) const {
    return sum(metric) / counted.launches;
  }
  [[nodiscard]] const char* mark() const { return counted.is_sampled ? "~" : ""; }
};
using Entries = std::vector<std::optional<Entry>>;  // one for each report

Cell count(const Entry& entry, std::string_view metric) {
  const double value = entry.sum(metric);
  return {value == 0 ? "0" : entry.mark() + format_count(value), value};
}

Cell waste(const Entry& entry, const std::string& metric) {
  const double ideal = entry.sum(metric + "_ideal");
  return {ideal == 0 ? "-" : fmt::format("{:.1f}x", entry.sum(metric) / ideal)};
}

struct Figure {
  const char* title;
  Cell (*of)(const Entry&);
};

// Each sum is over all the launches. A row is left out if no report has anything in it.
constexpr Figure kFigures[] = {
    {"launches",
     [](const Entry& e) -> Cell {
       return {
           fmt::format("{}{}", e.counted.launches, e.counted.has_failed ? ", with a fault" : "")};
     }},
    {"~bound by", [](const Entry& e) -> Cell { return {e.counted.bound}; }},
    {"occupancy",
     [](const Entry& e) -> Cell {
       return {fmt::format("{:.0f}%", e.mean("sm__maximum_warps_per_active_cycle_pct"))};
     }},
    {"registers",
     [](const Entry& e) -> Cell {
       return {fmt::format("{:.0f}", e.mean("launch__registers_per_thread"))};
     }},
    {"instructions", [](const Entry& e) { return count(e, "softwarp__ptx_inst_executed.sum"); }},
    {"active lanes",
     [](const Entry& e) -> Cell {
       return {fmt::format("{:.1f}", e.sum("softwarp__ptx_thread_inst_executed.sum") /
                                         std::max(e.sum("softwarp__ptx_inst_executed.sum"), 1.0))};
     }},
    {"global sectors",
     [](const Entry& e) { return count(e, "memory_l2_theoretical_sectors_global"); }},
    {"  of the ideal",
     [](const Entry& e) { return waste(e, "memory_l2_theoretical_sectors_global"); }},
    {"local sectors",
     [](const Entry& e) { return count(e, "memory_l2_theoretical_sectors_local"); }},
    {"shared wavefronts", [](const Entry& e) { return count(e, "memory_l1_wavefronts_shared"); }},
    {"  of the ideal", [](const Entry& e) { return waste(e, "memory_l1_wavefronts_shared"); }},
    {"~DRAM",
     [](const Entry& e) -> Cell {
       const double bytes = e.sum("dram__bytes_read.sum") + e.sum("dram__bytes_write.sum");
       return {format_bytes(bytes), bytes};
     }},
    {"first advice",
     [](const Entry& e) -> Cell {
       const std::vector<std::string>& kinds = e.counted.advice;
       if (kinds.size() <= 1) return {kinds.empty() ? "-" : kinds[0]};
       return {fmt::format("{} (+{})", kinds[0], kinds.size() - 1)};
     }},
};

void add_row(Comparison::Group& group, std::string title, std::vector<Cell> cells) {
  const auto is_blank = [](const Cell& cell) {
    return cell.text.empty() || cell.text == "-" || cell.text == "0";
  };
  if (std::ranges::all_of(cells, is_blank)) return;
  std::optional<double> first;
  for (Cell& cell : cells) {
    if (!cell.cost) continue;
    if (first > 0 && std::abs(*cell.cost / *first - 1) >= 0.005)
      cell.change = fmt::format(fmt::runtime(*cell.cost < 100 * *first ? "{:.3g}x" : "{:.0f}x"),
                                *cell.cost / *first);
    if (!first) first = cell.cost;
  }
  group.rows.push_back({std::move(title), std::move(cells)});
}

Comparison::Group group_of(const Entries& entries) {
  Comparison::Group group;
  const auto add = [&](const char* title, bool needs_launches, auto cell_of) {
    std::vector<Cell> cells;
    for (const auto& entry : entries) {
      const bool is_known = entry && (!needs_launches || entry->counted.launches != 0);
      cells.push_back(is_known ? cell_of(*entry) : Cell{"-"});
    }
    add_row(group, title, std::move(cells));
  };
  // What all agree on goes in the title.
  const auto name = [&](const char* title, std::string Entry::* part) {
    std::set<std::string> names;
    for (const auto& entry : entries) {
      if (entry) names.insert(shortened_function((*entry).*part, kLongestTitle));
    }
    if (names.size() > 1) {
      add(title, false, [&](const Entry& e) { return Cell{shortened_function(e.*part, 40)}; });
    } else if (!names.begin()->empty()) {
      group.title += (group.title.empty() ? "" : " ") + *names.begin();
    }
  };
  name("kernel", &Entry::kernel);
  if (group.title.empty()) group.title = "The kernel";
  name("configuration", &Entry::configuration);
  add("~time", false,
      [](const Entry& e) { return Cell{format_time(e.sum(kDuration)), e.sum(kDuration)}; });
  for (const Figure& figure : kFigures) add(figure.title, true, figure.of);
  return group;
}

// Launches meet by kernel and configuration. If each report has one configuration of a kernel, or
// one kernel in all, those meet whatever they are called: that is the change to be judged.
std::vector<Entries> match(const std::vector<SavedReport>& reports) {
  const bool has_one_kernel =
      std::ranges::all_of(reports, [](const SavedReport& one) { return one.kernels.size() == 1; });
  const auto key_of = [&](const std::string& kernel) { return has_one_kernel ? "" : kernel; };
  std::set<std::string> varied;
  for (const SavedReport& report : reports) {
    for (const auto& [name, kernel] : report.kernels) {
      if (kernel.configurations.size() > 1) varied.insert(key_of(name));
    }
  }
  std::map<std::pair<std::string, std::string>, Entries> matched;
  for (size_t column = 0; column < reports.size(); ++column) {
    for (const auto& [name, kernel] : reports[column].kernels) {
      const auto put = [&](Entry entry) {
        const std::string key = key_of(entry.kernel);
        Entries& entries = matched[{key, varied.contains(key) ? entry.configuration : ""}];
        entries.resize(reports.size());
        entries[column] = std::move(entry);
      };
      if (kernel.configurations.empty()) put({name, "", {.sums = kernel.sums}});
      for (const auto& [text, launches] : kernel.configurations) put({name, text, launches});
    }
  }
  std::multimap<double, Entries, std::greater<>> by_time;
  for (auto& [key, entries] : matched) {
    double longest = 0;
    for (const auto& entry : entries)
      longest = std::max(longest, entry ? entry->sum(kDuration) : 0);
    by_time.emplace(longest, std::move(entries));
  }
  std::vector<Entries> all;
  for (auto& [ns, entries] : by_time) all.push_back(std::move(entries));
  return all;
}

std::vector<std::string> headings_of(const std::vector<SavedReport>& reports) {
  const auto all_share = [&](std::string SavedReport::* part) {
    return std::ranges::all_of(reports, [&](auto& one) { return one.*part == reports[0].*part; });
  };
  std::set<std::string> paths;
  std::set<std::string> files;
  for (const SavedReport& report : reports) {
    paths.insert(report.path);
    files.insert(std::filesystem::path(report.path).filename());
  }
  std::vector<std::string> headings;
  for (const SavedReport& report : reports) {
    const std::string file = files.size() < paths.size()
                                 ? report.path
                                 : std::filesystem::path(report.path).filename().string();
    std::vector<std::string> parts;
    if (paths.size() > 1 || all_share(&SavedReport::product))
      parts.push_back(file.empty() ? "this run" : file);
    if (!all_share(&SavedReport::product))
      parts.push_back(report.gpu_id.empty() ? report.product : report.gpu_id);
    headings.push_back(join(parts, ", "));
  }
  return headings;
}

std::string whole_text(const Cell& cell) {
  return printable(cell.change.empty() ? cell.text
                                       : fmt::format("{} ({})", cell.text, cell.change));
}

}  // namespace

Comparison::Comparison(const std::vector<SavedReport>& reports) : headings(headings_of(reports)) {
  std::vector<Cell> products;
  std::vector<Cell> times;
  std::vector<Cell> refusals;
  for (const SavedReport& report : reports) {
    double ns = 0;
    for (const auto& [name, kernel] : report.kernels)
      ns += Entry{.counted = {.sums = kernel.sums}}.sum(kDuration);
    products.push_back({report.product});
    times.push_back(report.kernels.empty() ? Cell{"no kernel ran"} : Cell{format_time(ns), ns});
    refusals.push_back({std::to_string(report.refused_launches)});
  }
  Group& whole = groups.emplace_back(Group{"All kernels"});
  add_row(whole, "GPU", std::move(products));
  add_row(whole, "~time", std::move(times));
  add_row(whole, "refused launches", std::move(refusals));
  for (const Entries& entries : match(reports)) groups.push_back(group_of(entries));
}

std::string Comparison::text(size_t most) const {
  const size_t shown = 1 + std::min(groups.size() - 1, most);
  std::vector<size_t> widths;
  for (const std::string& heading : headings) widths.push_back(heading.size());
  for (size_t i = 0; i < shown; ++i) {
    for (const Row& row : groups[i].rows) {
      for (size_t column = 0; column < widths.size(); ++column)
        widths[column] = std::max(widths[column], whole_text(row.cells[column]).size());
    }
  }
  const auto line = [&](std::string_view title, const auto& cells, auto text_of) {
    std::string text = fmt::format("{:<19}", title);
    for (size_t column = 0; column < widths.size(); ++column)
      text += fmt::format("   {:<{}}", text_of(cells[column]), widths[column]);
    return text.erase(text.find_last_not_of(' ') + 1) + "\n";
  };
  std::string text = line("Side by side", headings, printable);
  for (size_t i = 0; i < shown; ++i) {
    text += fmt::format("\n{}\n", printable(groups[i].title));
    for (const Row& row : groups[i].rows) text += line("  " + row.title, row.cells, whole_text);
  }
  if (shown < groups.size())
    text += fmt::format("\nand {} more; --all shows them\n", groups.size() - shown);
  return text;
}

}  // namespace softwarp::profile
