// The pages of `ncu`, as text and as CSV. What is said about estimates stands outside the tables,
// so that scripts can read them.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "profile/nsight/results.h"
#include "profile/nsight/sections.h"
#include "profile/nsight/text.h"
#include "support/text.h"

namespace softwarp::profile::nsight {
namespace {

constexpr const char* kHost = "127.0.0.1";
constexpr size_t kTextWidth = 110;

struct Scale {
  std::string unit;
  double divisor = 1;
};

Scale scale_for(std::string_view metric, double value, const Style& style) {
  const std::string unit = unit_of(metric);
  const bool is_time = unit == "ns";
  if (style.has_base_units || !(is_time || unit == "hz" || unit.starts_with("byte"))) return {unit};
  constexpr std::array<const char*, 4> kTimes = {"ns", "us", "ms", "s"};
  constexpr std::array<const char*, 5> kPrefixes = {"", "K", "M", "G", "T"};
  size_t step = 0;
  while (step + 1 < (is_time ? kTimes.size() : kPrefixes.size()) &&
         value >= std::pow(1000, step + 1))
    ++step;
  return {is_time ? kTimes[step] : kPrefixes[step] + unit, std::pow(1000, step)};
}

std::string number_text(double value, const Style& style) {
  return grouped(value,
                 value == std::round(value) && !style.has_decimals && !style.is_summary ? 0 : 2);
}

std::string size_text(const std::array<uint32_t, 3>& size) {
  return fmt::format("({}, {}, {})", size[0], size[1], size[2]);
}

std::string paragraph(std::string_view label, const std::string& text) {
  std::string lines = fmt::format("    {:<5}", label);
  size_t used = 0;
  for (const std::string& word : split(printable(text), ' ')) {
    if (used != 0 && used + word.size() >= kTextWidth) {
      lines += "\n         ";
      used = 0;
    }
    lines += " " + word;
    used += word.size() + 1;
  }
  return lines + "\n\n";
}

// One launch, or in a summary all those of a kernel in one configuration.
struct Group {
  size_t id;
  const Launch* first;
  std::vector<const Result*> results;
};

struct Table {
  std::string id;
  std::string title;
  std::vector<Section::Item> items;
};

class Printer {
 public:
  Printer(const Results& results, const Style& style, std::FILE* file)
      : all_(results), style_(style), file_(file) {
    std::set<std::string_view> names(all_.metrics.begin(), all_.metrics.end());
    if (!all_.metrics.empty()) {
      Table& table = tables_.emplace_back(Table{"", "Command line profiler metrics"});
      for (const std::string& metric : all_.metrics) table.items.push_back({metric, metric});
    }
    for (const std::string& id : all_.sections) {
      const Section* section = find_section(id);
      if (section == nullptr) continue;
      tables_.push_back({id, std::string(section->title), section->items});
      for (const Section::Item& item : section->items) names.insert(item.metric);
    }
    if (!style.is_raw) return;
    tables_ = {{}};
    for (const std::string_view name : names) tables_[0].items.push_back({name, name});
  }

  void print() {
    const std::vector<Group> groups = make_groups();
    if (groups.empty()) return;
    if (style_.is_csv && style_.is_raw && !style_.is_summary) return print_columns(groups);
    if (style_.is_csv) write(csv_line(csv_heading(), true));
    for (const Group& group : groups) style_.is_csv ? print_csv(group) : print_text(group);
  }

 private:
  void write(const std::string& text) const { std::fwrite(text.data(), 1, text.size(), file_); }

  [[nodiscard]] std::vector<Group> make_groups() const {
    std::vector<Group> groups;
    std::map<std::tuple<uint32_t, uint32_t, std::string, std::string>, size_t> numbers;
    for (const Launch& launch : all_.launches) {
      const Result& result = all_.results[launch.result];
      size_t number = groups.size();
      if (style_.is_summary) {
        const std::string shape = size_text(result.grid) + size_text(result.block);
        number = numbers.try_emplace({launch.process, launch.device, result.symbol, shape}, number)
                     .first->second;
      }
      if (number == groups.size()) groups.push_back({number, &launch});
      groups[number].results.push_back(&result);
    }
    return groups;
  }

  [[nodiscard]] std::string name_of(const Result& result) const {
    return printable(style_.kernel_names == LaunchFilter::Base::Demangled
                         ? kernel_name(result.symbol)
                         : name_in(style_.kernel_names, result.symbol));
  }

  [[nodiscard]] Row value_headings() const {
    if (style_.is_summary) return {"Metric Name", "Metric Unit", "Minimum", "Maximum", "Average"};
    return {"Metric Name", "Metric Unit", "Metric Value"};
  }

  [[nodiscard]] Row row_of(const Group& group, const Section::Item& item) const {
    const std::string label(style_.has_names ? item.metric : item.label);
    double least = INFINITY, most = 0, sum = 0;
    for (const Result* result : group.results) {
      const std::optional<Value> value = find_value(result->values, item.metric);
      if (!value)
        return style_.is_summary ? Row{label, "", "n/a", "n/a", "n/a"} : Row{label, "", "n/a"};
      least = std::min(least, value->number);
      most = std::max(most, value->number);
      sum += value->number;
    }
    const auto [unit, divisor] = scale_for(item.metric, most, style_);
    Row row{label, unit, number_text(least / divisor, style_)};
    if (!style_.is_summary) return row;
    row.push_back(number_text(most / divisor, style_));
    row.push_back(number_text(sum / group.results.size() / divisor, style_));
    return row;
  }

  [[nodiscard]] bool shows_hints() const {
    return style_.has_hints && !style_.is_summary && !style_.is_raw && !all_.sections.empty();
  }

  [[nodiscard]] std::vector<Hint> hints_in(const Table& table, const Result& result) const {
    const auto home_of = [&](const Hint& hint) {
      const auto home = std::ranges::find_if(all_.sections, [&](const std::string& id) {
        return find_section(id) != nullptr &&
               std::ranges::count(find_section(id)->advice, hint.kind) != 0;
      });
      return home != all_.sections.end() ? *home : all_.sections[0];
    };
    std::vector<Hint> hints;
    for (const Hint& hint : result.hints) {
      if (shows_hints() && home_of(hint) == table.id) hints.push_back(hint);
    }
    return hints;
  }

  [[nodiscard]] Row launch_headings() const {
    if (style_.is_summary) {
      return {"Process ID", "Process Name", "Host Name", "Kernel Name", "Block Size",
              "Grid Size",  "Device",       "CC",        "Invocations"};
    }
    return {"ID",     "Process ID", "Process Name", "Host Name", "Kernel Name", "Context",
            "Stream", "Block Size", "Grid Size",    "Device",    "CC"};
  }

  [[nodiscard]] Row launch_fields(const Group& group) const {
    const Launch& launch = *group.first;
    const Result& result = *group.results[0];
    Row row{std::to_string(launch.process),
            launch.program,
            kHost,
            name_of(result),
            size_text(result.block),
            size_text(result.grid),
            std::to_string(launch.device),
            all_.capability};
    if (style_.is_summary) {
      row.push_back(std::to_string(group.results.size()));
    } else {
      row.insert(row.begin() + 4,
                 {std::to_string(launch.device + 1), std::to_string(launch.stream)});
      row.insert(row.begin(), std::to_string(group.id));
    }
    return row;
  }

  static Row joined(Row row, const Row& more) {
    row.insert(row.end(), more.begin(), more.end());
    return row;
  }

  [[nodiscard]] Row csv_heading() const {
    Row row = joined(joined(launch_headings(), {"Section Name"}), value_headings());
    if (!shows_hints()) return row;
    return joined(row, {"Rule Name", "Rule Type", "Rule Description", "Estimated Speedup Type",
                        "Estimated Speedup"});
  }

  void print_csv(const Group& group) const {
    const Row launch = launch_fields(group);
    for (const Table& table : tables_) {
      for (const Section::Item& item : table.items) {
        Row row = joined(joined(launch, {table.title}), row_of(group, item));
        write(csv_line(joined(row, Row(shows_hints() ? 5 : 0)), true));
      }
      for (const Hint& hint : hints_in(table, *group.results[0])) {
        write(csv_line(joined(launch, {table.id, "", "", "", hint.kind, "OPT", hint.text, "global",
                                       fmt::format("{:.2f}", 100 * hint.gain)}),
                       true));
      }
    }
  }

  // A column for each metric, in the unit that suits the first launch.
  void print_columns(const std::vector<Group>& groups) const {
    const auto number = [](const Group& group, std::string_view metric) {
      return find_value(group.results[0]->values, metric).value_or(Value{}).number;
    };
    Row names = launch_headings();
    Row units(names.size());
    std::vector<double> divisors;
    for (const Section::Item& item : tables_[0].items) {
      const Scale scale = scale_for(item.metric, number(groups[0], item.metric), style_);
      names.emplace_back(item.metric);
      units.push_back(scale.unit);
      divisors.push_back(scale.divisor);
    }
    write(csv_line(names, true) + csv_line(units, true));
    for (const Group& group : groups) {
      Row row = launch_fields(group);
      for (size_t i = 0; i < divisors.size(); ++i) {
        const double value = number(group, tables_[0].items[i].metric) / divisors[i];
        row.push_back(divisors[i] == 1 ? number_text(value, style_) : grouped(value, 6));
      }
      write(csv_line(row, true));
    }
  }

  void print_table(const Group& group, const Table& table) const {
    std::vector<Row> rows{value_headings()};
    Row estimated;
    for (const Section::Item& item : table.items) {
      rows.push_back(row_of(group, item));
      if (find_value(group.results[0]->values, item.metric).value_or(Value{}).is_estimate)
        estimated.push_back(std::to_string(rows.size() - 1));
    }
    const std::vector<size_t> widths = column_widths(rows);
    std::string rule = "   ";
    for (const size_t width : widths) rule += " " + std::string(width, '-');
    std::string text = table.title.empty() ? "" : fmt::format("    Section: {}\n", table.title);
    for (const Row& row : rows) {
      if (&row - rows.data() < 2) text += rule + "\n";
      text += fmt::format("    {:<{}}", row[0], widths[0]);
      for (size_t i = 1; i < row.size(); ++i) text += fmt::format(" {:>{}}", row[i], widths[i]);
      text += "\n";
    }
    write(text + rule + "\n\n");
    // By number, so that a search for a metric's name finds only its row.
    if (estimated.size() == table.items.size()) {
      write(paragraph("INF", "These are Softwarp's estimates."));
    } else if (!estimated.empty()) {
      write(paragraph("INF", fmt::format("Softwarp's estimates are in row{} {}.",
                                         estimated.size() > 1 ? "s" : "", join(estimated, ", "))));
    }
  }

  void print_text(const Group& group) {
    const Launch& launch = *group.first;
    const Result& result = *group.results[0];
    if (std::exchange(process_, launch.process) != launch.process)
      write(fmt::format("[{}] {}@{}\n", launch.process, printable(launch.program), kHost));
    write(fmt::format(
        "  {} {}x{}, {}Device {}, CC {}{}\n", name_of(result), size_text(result.grid),
        size_text(result.block),
        style_.is_summary
            ? ""
            : fmt::format("Context {}, Stream {}, ", launch.device + 1, launch.stream),
        launch.device, all_.capability,
        style_.is_summary ? fmt::format(", Invocations {}", group.results.size()) : ""));
    if (!result.caveat.empty()) write(fmt::format("    Warning: {}\n", printable(result.caveat)));
    for (const Table& table : tables_) {
      print_table(group, table);
      for (const Hint& hint : hints_in(table, result)) {
        const std::string speedup =
            fmt::format("Est. Speedup: {:.0f}%\n          ", 100 * hint.gain);
        write(paragraph("OPT", hint.text).insert(10, speedup));
      }
    }
  }

  const Results& all_;
  const Style& style_;
  std::FILE* file_;
  std::vector<Table> tables_;
  std::optional<uint32_t> process_;
};

}  // namespace

void print(const Results& results, const Style& style, std::FILE* file) {
  Printer(results, style, file).print();
}

}  // namespace softwarp::profile::nsight
