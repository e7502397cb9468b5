#include "profile/nsight/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <stdexcept>

#include "profile/model/metrics.h"
#include "profile/names.h"
#include "profile/settings.h"
#include "support/text.h"

namespace softwarp::profile::nsight {
namespace {

constexpr std::string_view kElapsed = ".avg.pct_of_peak_sustained_elapsed";
constexpr std::string_view kActive = ".avg.pct_of_peak_sustained_active";
constexpr int kSchedulers = 4;

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

class Builder {
 public:
  Builder(const Measurement& measurement, const Machine& machine, const Estimate& estimate)
      : measurement_(measurement), machine_(machine), estimate_(estimate) {
    for (const Metric& metric : launch_metrics(measurement, machine, estimate))
      values[std::string(metric.name)] = {metric.value, (metric.flags & kEstimate) != 0};
    add_requests();
    add_shared();
    add_launch();
    add_caches();
    add_activity();
  }

  Values values;

 private:
  [[nodiscard]] double of(std::string_view name) const { return values.find(name)->second.number; }
  void count(const std::string& name, double number) {
    values[name] = {number, measurement_.is_sampled()};
  }
  void guess(const std::string& name, double number) { values[name] = {number, true}; }

  void add_requests() {
    constexpr std::tuple<const char*, Memory, Operation> kKinds[] = {
        {"global_op_ld", Memory::Global, Operation::Load},
        {"global_op_st", Memory::Global, Operation::Store},
        {"global_op_atom", Memory::Global, Operation::Atomic},
        {"global_op_red", Memory::Global, Operation::Reduction},
        {"local_op_ld", Memory::Local, Operation::Load},
        {"local_op_st", Memory::Local, Operation::Store}};
    double all_sectors = 0;
    double all_requests = 0;
    for (const auto& [kind, memory, operation] : kKinds) {
      const double sectors = of(fmt::format("l1tex__t_sectors_pipe_lsu_mem_{}.sum", kind));
      const double requests = of(fmt::format("l1tex__t_requests_pipe_lsu_mem_{}.sum", kind));
      count(fmt::format("l1tex__t_bytes_pipe_lsu_mem_{}.sum", kind), sectors * kSectorBytes);
      count(fmt::format("l1tex__average_t_sectors_per_request_pipe_lsu_mem_{}.ratio", kind),
            ratio(sectors, requests));
      Traffic used;
      for (const Site& site : measurement_.sites) {
        if (site.memory != memory || site.operation != operation || is_bulk(site.form)) continue;
        used.add(site.traffic);
      }
      const double per_sector = ratio(used.distinct_bytes, used.units);
      const std::string name = fmt::format("smsp__sass_average_data_bytes_per_sector_mem_{}", kind);
      count(name + ".ratio", per_sector);
      count(name + ".pct", 100 * per_sector / kSectorBytes);
      const std::string_view text = kind;
      count(fmt::format("smsp__inst_executed_op_{}{}.sum", name_of(memory),
                        text.substr(text.rfind('_'))),
            used.requests);
      all_sectors += sectors;
      all_requests += requests;
    }
    count("l1tex__t_sectors.sum", all_sectors);
    count("l1tex__t_requests.sum", all_requests);
    count("l1tex__t_bytes.sum", all_sectors * kSectorBytes);
    count("derived__memory_l2_theoretical_sectors_global_excessive",
          of("memory_l2_theoretical_sectors_global") -
              of("memory_l2_theoretical_sectors_global_ideal"));
  }

  void add_shared() {
    const Traffic shared = measurement_.traffic(Memory::Shared);
    count("l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", shared.units);
    count("l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", shared.units - shared.ideal_units);
    count("derived__memory_l1_wavefronts_shared_excessive", shared.units - shared.ideal_units);
    const double per_wavefront = ratio(shared.distinct_bytes, shared.units);
    count("smsp__sass_average_data_bytes_per_wavefront_mem_shared.ratio", per_wavefront);
    count("smsp__sass_average_data_bytes_per_wavefront_mem_shared.pct",
          100 * per_wavefront / kLineBytes);
    count("smsp__inst_executed_op_branch.sum", of("smsp__sass_branch_targets.sum"));
    count("smsp__thread_inst_executed_per_inst_executed.pct",
          100 * of("smsp__thread_inst_executed_per_inst_executed.ratio") / 32);
  }

  void add_launch() {
    const Shape& shape = measurement_.shape;
    const arch::Occupancy occupancy = arch::occupancy(*machine_.architecture, shape.resources);
    values["launch__sm_count"] = {1.0 * machine_.sms};
    values["launch__thread_count"] = {1.0 * shape.blocks() * shape.resources.threads};
    values["launch__shared_mem_per_block"] = {of("launch__shared_mem_per_block_static") +
                                              of("launch__shared_mem_per_block_dynamic") +
                                              of("launch__shared_mem_per_block_driver")};
    values["sm__maximum_warps_avg_per_active_cycle"] = {1.0 * occupancy.warps,
                                                        shape.registers_estimated};
    values["smsp__warps_launched.sum"] = {1.0 * shape.blocks() * shape.warps_per_block()};
    values["smsp__threads_launched.sum"] = values["launch__thread_count"];
    for (size_t axis = 0; axis < 3; ++axis) {
      values[fmt::format("launch__grid_dim_{}", "xyz"[axis])] = {1.0 * shape.grid[axis]};
      values[fmt::format("launch__block_dim_{}", "xyz"[axis])] = {1.0 * shape.block[axis]};
    }
  }

  void add_caches() {
    const double l2_sectors = of("lts__t_sectors_op_read.sum") + of("lts__t_sectors_op_write.sum");
    guess("lts__t_sectors.sum", l2_sectors);
    guess("lts__t_bytes.sum", l2_sectors * kSectorBytes);
    guess("lts__t_sectors_srcunit_tex_op_read.sum", of("lts__t_sectors_op_read.sum"));
    guess("lts__t_sectors_srcunit_tex_op_write.sum", of("lts__t_sectors_op_write.sum"));
    guess("dram__bytes.sum", of("dram__bytes_read.sum") + of("dram__bytes_write.sum"));
    guess("dram__sectors_read.sum", std::round(of("dram__bytes_read.sum") / kSectorBytes));
    guess("dram__sectors_write.sum", std::round(of("dram__bytes_write.sum") / kSectorBytes));
    for (const char* way : {"read", "write"}) {
      guess(fmt::format("dram__bytes_{}.sum.pct_of_peak_sustained_elapsed", way),
            100 * of(fmt::format("dram__bytes_{}.sum", way)) / estimate_.ns /
                machine_.dram_bytes_per_ns);
    }
  }

  void add_activity() {
    const double elapsed = of("sm__cycles_elapsed.max");
    const double active = (estimate_.ns - kLaunchNs) * machine_.clock_ghz *
                          std::min(1.0, ratio(measurement_.shape.blocks(), machine_.sms));
    // `cycles` is for the average SM.
    const auto share = [&](std::string_view unit, double cycles) {
      guess(fmt::format("{}{}", unit, kElapsed), std::min(100 * ratio(cycles, elapsed), 100.0));
      guess(fmt::format("{}{}", unit, kActive), std::min(100 * ratio(cycles, active), 100.0));
      return cycles;
    };
    const Workload work(measurement_, machine_);
    const auto pipe = [&](std::string_view name, double slots, double lanes) {
      return share(fmt::format("sm__pipe_{}_cycles_active", name),
                   slots * 32 / lanes / machine_.sms);
    };
    const double issue =
        share("smsp__issue_active", work.issue / machine_.issue_slots / machine_.sms);
    const double pipes = std::max({issue, pipe("fma", work.fp32, machine_.fp32_lanes),
                                   pipe("fp64", work.fp64, machine_.fp64_lanes),
                                   pipe("alu", work.integer, machine_.integer_lanes),
                                   share("sm__inst_executed_pipe_xu",
                                         work.special * 32 / machine_.special_lanes / machine_.sms),
                                   pipe("tensor", measurement_.totals()[Counter::TensorWork] / 32.0,
                                        std::max(machine_.tensor_products, 1.0))});
    double requests = 0;
    for (const Site& site : measurement_.sites)
      requests += std::min(site.traffic.requests, site.traffic.cycles);
    share("sm__inst_issued", issue);
    share("sm__instruction_throughput", pipes);
    share("sm__throughput",
          std::max(pipes, share("sm__memory_throughput", requests / machine_.sms)));

    const double dram = of("dram__throughput.avg.pct_of_peak_sustained_elapsed") / 100 * elapsed;
    const double l2 = estimate_.busy_ns[static_cast<size_t>(Resource::L2)] * machine_.clock_ghz *
                      std::min(1.0, ratio(measurement_.shape.blocks(), machine_.sms));
    share("gpu__compute_memory_throughput",
          std::max({share("l1tex__throughput", work.l1_cycles / machine_.sms),
                    share("lts__throughput", l2), share("gpu__dram_throughput", dram)}));
    share("smsp__cycles_active", active);
    share("sm__cycles_active", active);
    guess("sm__cycles_active.sum", active * machine_.sms);
    guess("smsp__cycles_active.sum", active * machine_.sms * kSchedulers);
    guess("sm__cycles_elapsed.sum", elapsed * machine_.sms);
    guess("smsp__cycles_elapsed.sum", elapsed * machine_.sms * kSchedulers);
    guess("gpc__cycles_elapsed.max", elapsed);
    values["gpc__cycles_elapsed.avg.per_second"] = {machine_.clock_ghz * 1e9};
    const double warps = estimate_.achieved_occupancy * machine_.architecture->warps_per_sm;
    guess("sm__warps_active.avg.per_cycle_active", warps);
    guess("smsp__warps_active.avg.per_cycle_active", warps / kSchedulers);
    guess("smsp__issue_active.avg.per_cycle_active", std::min(ratio(issue, active), 1.0));
  }

  const Measurement& measurement_;
  const Machine& machine_;
  const Estimate& estimate_;
};

const Values& any_values() {
  static const Values values = [] {
    const Machine machine(arch::find_gpu(arch::kDefaultGpu));
    Measurement measurement;
    measurement.shape.resources.threads = 32;
    return values_of(measurement, machine, estimate(Workload(measurement, machine), machine));
  }();
  return values;
}

// How many of the unit that a metric names the GPU has, if that is known.
std::optional<double> instances(const Values& values, std::string_view name) {
  const double sms = values.at("launch__sm_count").number;
  if (name.starts_with("gpu__")) return 1;
  if (name.starts_with("smsp__")) return sms * kSchedulers;
  return name.starts_with("sm__") || name.starts_with("l1tex__") ? std::optional(sms)
                                                                 : std::nullopt;
}

}  // namespace

Values values_of(const Measurement& measurement, const Machine& machine, const Estimate& estimate) {
  return Builder(measurement, machine, estimate).values;
}

std::optional<Value> find_value(const Values& values, std::string_view name) {
  if (const auto found = values.find(name); found != values.end()) return found->second;
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return std::nullopt;
  const std::string stem(name.substr(0, dot));
  const std::string_view suffix = name.substr(dot + 1);
  const auto divided = [&](const std::string& whole, double by,
                           bool is_estimate) -> std::optional<Value> {
    const std::optional<Value> value = find_value(values, whole);
    if (!value) return std::nullopt;
    return Value{ratio(value->number, by), value->is_estimate || is_estimate};
  };
  if (stem.ends_with(".sum") || stem.ends_with(".avg")) {
    const auto mean = [&](const char* metric) { return find_value(values, metric).value().number; };
    if (suffix == "per_second") return divided(stem, mean("gpu__time_duration.sum") / 1e9, true);
    if (suffix == "per_cycle_elapsed") return divided(stem, mean("sm__cycles_elapsed.avg"), true);
    if (suffix == "per_cycle_active") return divided(stem, mean("sm__cycles_active.avg"), true);
  }
  const std::optional<double> count = instances(values, name);
  if (count && (suffix == "avg" || (count == 1 && (suffix == "min" || suffix == "max"))))
    return divided(stem + ".sum", *count, false);
  // A sum over the SMs is the sum over their schedulers.
  if (suffix == "sum" && name.starts_with("sm__")) {
    if (const auto found = values.find("smsp" + std::string(name.substr(2))); found != values.end())
      return found->second;
  }
  return std::nullopt;
}

std::vector<std::string> metric_names() {
  std::vector<std::string> names;
  for (const auto& [name, value] : any_values()) names.push_back(name);
  return names;
}

std::vector<std::string> expand_metrics(const std::vector<std::string>& names) {
  std::set<std::string> all;
  std::vector<std::string> missing;
  for (const std::string& name : names) {
    std::vector<std::string> found;
    if (name.starts_with("regex:")) {
      const std::string expression = "^(" + name.substr(name.find(':') + 1) + ")(\\.[a-z]+)?$";
      std::ranges::copy_if(metric_names(), std::back_inserter(found),
                           [&](const std::string& one) { return search(expression, one) == true; });
    }
    for (const char* suffix : {"", ".sum", ".avg", ".min", ".max", ".pct", ".ratio"}) {
      if (find_value(any_values(), name + suffix)) found.push_back(name + suffix);
    }
    if (found.empty()) missing.push_back(name);
    all.insert(found.begin(), found.end());
  }
  if (!missing.empty()) {
    throw std::runtime_error(fmt::format(
        "Softwarp's ncu has no metric {}; `ncu --query-metrics` lists those that it has",
        printable(join(missing, ", "))));
  }
  return {all.begin(), all.end()};
}

std::string unit_of(std::string_view name) {
  // The first that a name contains gives its unit.
  constexpr std::pair<std::string_view, std::string_view> kUnits[] = {
      {"time_duration", "ns"},
      {"per_inst_executed", ""},
      {"bytes_per_sector", "byte/sector"},
      {"spill_bytes", "byte/thread"},
      {"bytes", "byte"},
      {"memory_l", "sectors"},
      {"sectors", "sector"},
      {"registers_per_thread", "register/thread"},
      {"shared_mem_per_block", "byte/block"},
      {"occupancy_limit", "block"},
      {"sm_count", "SM"},
      {"thread_count", "thread"},
      {"threads_launched", "thread"},
      {"warps", "warp"},
      {"inst_executed", "inst"},
      {"cycles", "cycle"}};
  if (contains(name, "pct")) return "%";
  const auto* const found =
      std::ranges::find_if(kUnits, [&](const auto& entry) { return contains(name, entry.first); });
  const std::string unit(found != std::end(kUnits) ? found->second : "");
  if (name.ends_with(".per_second")) return unit == "cycle" ? "hz" : unit + "/s";
  return contains(name, ".per_cycle") && unit != "warp" && !unit.empty() ? unit + "/cycle" : unit;
}

}  // namespace softwarp::profile::nsight
