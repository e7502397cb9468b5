#include "check/kernel/launch_checker.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "check/host/launch_ends.h"
#include "check/host/watch.h"

namespace softwarp::check {
namespace {

HostWatch::Range range_of(const TouchedPage& page) {
  const Region& region = *page.region;
  const uint64_t start = region.origin() + page.index * kPageBytes;
  return {
      std::max(start, region.begin), std::min(start + page.count * kPageBytes, region.end()),
      std::ranges::any_of(page.touches, [](const Touch& touch) { return touch.use->writes(); })};
}

}  // namespace

void LaunchChecker::begin(const engine::Launch& launch, const ir::Kernel& kernel) {
  const std::scoped_lock lock(study_->mutex);
  if (!study_->code) {
    study_->code = std::make_shared<SsaCode>(kernel);
    study_->facts = std::make_shared<KernelFacts>(*study_->code);
  }
  LaunchState& state = state_.emplace(process_.journal, process_.regions, process_.history,
                                      operation_, launch, kernel, study_->facts);

  ObjectFinder finder(state.objects);
  std::vector<bool> pointers;
  for (size_t at = 0; at + sizeof(uint64_t) <= launch.parameters.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &launch.parameters[at], sizeof word);
    pointers.push_back(state.parameters.emplace_back(finder.pointee(word)) != nullptr);
  }
  if (!study_->plan || study_->plan->pointers() != pointers)
    study_->plan = std::make_shared<ProvenancePlan>(study_->code, std::move(pointers));
  state.plan = study_->plan;
  state.settings = settings_;
  if (state.facts->has_volatile_data)
    state.flags =
        Flags(*state.facts, *state.plan, state.objects, state.parameters, launch.parameters);
  begin_signals();
  rules_ = RuleEntry::begin_launch(state);
}

bool LaunchChecker::run_instead() {
  const bool stands_for_all =
      std::ranges::all_of(rules_, [](const auto& rule) { return rule->is_screened; });
  const char* obstacle = stands_for_all ? study_->screening.find_obstacle(*state_)
                                        : "it needs a rule that the screen does not stand for";
  turn_.emplace(obstacle == nullptr);
  process_.history.keep_values(*operation_);
  if (obstacle != nullptr)
    tell_outcome(*state_, "is not screened", obstacle);
  else
    verdict_ = study_->screening.screen(*state_, *turn_);
  if (!verdict_.clearance) turn_->admit_others();
  return verdict_.has_run;
}

// A launch that has been cleared beforehand runs unobserved.
std::optional<engine::Portion> LaunchChecker::next_portion() {
  if (!verdict_.clearance || std::exchange(verdict_.has_run, true)) return std::nullopt;
  return engine::Portion{{{0, state_->launch.grid.count()}}, false};
}

void LaunchChecker::begin_signals() {
  const KernelFacts& facts = *state_->facts;
  if (!facts.has_strong_writes && !facts.orders_across_blocks && !facts.listens &&
      !facts.calls_runtime) {
    return;
  }
  LaunchOrder& order = state_->order;
  order.outbox = facts.has_strong_writes ? process_.signals.open(operation_)
                                         : std::make_shared<Outbox>(operation_);
  order.inbox.emplace(process_.signals, process_.order, order.outbox);
  post_objects();
}

// Any atomic or volatile write tells its reader that the work before the launch is done. To post
// each would cost more than it is worth.
void LaunchChecker::post_objects() {
  const auto& objects = state_->objects.globals();
  for (; objects_posted_ < objects.size(); ++objects_posted_) {
    const Object& object = *objects[objects_posted_];
    state_->order.outbox->post_unfenced(object.begin, object.begin + object.size);
  }
}

// One thread sees atomic operations in their true order, and makes a small launch's report repeat.
bool LaunchChecker::wants_one_thread() const {
  const engine::Launch& launch = state_->launch;
  const KernelFacts& facts = *state_->facts;
  return facts.orders_across_blocks || facts.has_global_tickets ||
         launch.grid.count() * launch.block.count() <= kSmallLaunch;
}

bool LaunchChecker::watches(const ir::Instruction& instruction) const {
  for (const auto& rule : rules_) {
    if (rule->watches(instruction)) return true;
  }
  return BlockChecker::watches(instruction) || state_->plan->watches(instruction);
}

std::shared_ptr<ClusterState> LaunchChecker::cluster_of(uint32_t block) {
  const uint32_t size = state_->cluster_size();
  if (size == 1) return std::make_shared<ClusterState>(1, state_->shared_end());
  const std::scoped_lock lock(mutex_);
  auto& [entry, missing] = starting_[block / size];
  if (!entry) {
    entry = std::make_shared<ClusterState>(size, state_->shared_end());
    missing = size;
  }
  auto cluster = entry;
  if (--missing == 0) starting_.erase(block / size);
  return cluster;
}

std::unique_ptr<engine::BlockObserver> LaunchChecker::begin_block(
    engine::Dim3 index, const engine::Registers& registers) {
  const uint32_t block = state_->number_of(index);
  return std::make_unique<BlockChecker>(*state_, rules_, cluster_of(block), block, registers);
}

void LaunchChecker::end(const std::optional<engine::Fault>& fault) {
  for (const auto& rule : rules_) rule->end(*state_);
  if (fault) report_unexplained(*fault);
  if (fault && fault->kind != engine::FaultKind::Cancelled) {
    LaunchState& launch = *state_;
    const Finding ending = describe_fault(*fault);
    launch.note(ending.kind, fault->origin, fault->origin, [&](Finding& finding) {
      finding = ending;
      finding.places.push_back(launch.facts->place(fault->origin, "stopped"));
    });
  }
  if (const auto clearance = std::exchange(verdict_, {}).clearance) {
    for (const Imprint& imprint : clearance->imprints) add_to_history(imprint);
    state_->add_constant_reads(clearance->constant_reads);
  }
  if (state_->order.inbox) {
    post_objects();
    state_->order.inbox->close();
  }
  add_to_history();
  add_constants_to_history();
  turn_.reset();
  rules_.clear();
  state_.reset();
}

// The engine has found what no rule did, such as memory of a GPU that is no peer.
void LaunchChecker::report_unexplained(const engine::Fault& fault) {
  LaunchState& launch = *state_;
  Kind kind = Kind::OutOfBounds;
  if (fault.kind == engine::FaultKind::MisalignedAddress) {
    kind = Kind::Misaligned;
  } else if (fault.kind == engine::FaultKind::Deadlock) {
    kind = Kind::Deadlock;
  } else if (fault.kind != engine::FaultKind::IllegalAddress ||
             launch.has_reported(Kind::UseAfterFree)) {
    return;
  }
  if (launch.has_reported(kind)) return;
  launch.note(kind, fault.origin, fault.origin, [&](Finding& finding) {
    finding.message = fault.message;
    finding.places.push_back(launch.facts->place(fault.origin, "stopped"));
  });
}

const UseRef& LaunchChecker::use_of(uint32_t site_number, bool writes, bool may_be_flag,
                                    Phase phase) {
  const auto& facts = state_->facts;
  const Site& site = facts->sites[site_number];
  Use::Kind kind = Use::Kind::Read;
  if (writes) kind = site.op == ir::Op::Store ? Use::Kind::Store : Use::Kind::Write;
  Atomicity atomicity = Atomicity::None;
  // Another kernel, or the host, may poll what a volatile store writes.
  const bool is_data = site.may_be_data && !writes && !may_be_flag;
  if (site.is_strong && !is_data && site.scope >= ir::Scope::Device) {
    atomicity = site.scope == ir::Scope::System ? Atomicity::System : Atomicity::Device;
  }
  const uint64_t release = phase.release == Operation::kWhole ? 0 : phase.release;
  UseRef& use = uses_[uint64_t{site.line} << 32 | release << 18 | phase.epoch << 4 |
                      static_cast<uint32_t>(kind) << 2 | static_cast<uint32_t>(atomicity)];
  if (!use) {
    Use made{operation_, kind, atomicity, settings_.device, facts, site.line};
    made.release = phase.release;
    // A volatile load needs no fence after the flag.
    if (const auto& inbox = state_->order.inbox)
      made.learnt = inbox->knowledge(is_data ? UINT32_MAX : phase.epoch);
    use = std::make_shared<Use>(std::move(made));
  }
  return use;
}

TouchedPage LaunchChecker::summarise(const Region& region, const ShadowPage& page) {
  TouchedPage summary{&region, page.index, {}, page.values_if_any()};
  const RecordFormat format = state_->format;
  const bool may_be_flag = state_->flags.may_overlap(
      ir::Space::Global, region.origin() + page.index * kPageBytes, kPageBytes);
  // Records that agree in these bits belong to one touch.
  const bool has_phases = state_->order.has_phases();
  const Record telling = has_phases ? ~Record{0} << RecordFormat::kSiteShift | RecordFormat::kWarp
                                    : format.site_mask();
  std::vector<PageBytes> bytes_by_touch;
  for (const Planes* planes : {&page.reads, &page.writes}) {
    std::unordered_map<Record, size_t> touches_by_record;
    const auto touch_of = [&](Record record) {
      const auto [entry, is_new] = touches_by_record.try_emplace(record & telling);
      if (is_new) {
        const Phase phase =
            has_phases ? phase_of(state_->order, event_of(format, record)) : Phase{};
        const UseRef& use = use_of(format.site(record), planes == &page.writes, may_be_flag, phase);
        auto& touches = summary.touches;
        entry->second = std::ranges::find(touches, use, &Touch::use) - touches.begin();
        if (entry->second == touches.size()) touches.push_back({use});
        bytes_by_touch.resize(touches.size());
      }
      return bytes_by_touch[entry->second].data();
    };
    for (uint32_t plane = 0; plane < planes->size(); ++plane) {
      const Record* records = planes->planes[plane];
      Record last = ~Record{0};
      uint64_t* bytes = nullptr;
      for (uint32_t word = 0; word < page.words; ++word) {
        const Record record = records[word];
        if (record == 0) continue;
        if ((record & telling) != last) bytes = touch_of(record);
        last = record & telling;
        bytes[word / 16] |= (record & RecordFormat::kBytes) << word % 16 * 4;
      }
    }
  }
  for (size_t i = 0; i < bytes_by_touch.size(); ++i)
    summary.touches[i].bytes = ByteSet(bytes_by_touch[i]);
  return summary;
}

void LaunchChecker::add_constants_to_history() {
  const LaunchState& state = *state_;
  if (state.constant_reads().empty()) return;
  const std::span bank = state.launch.constants;
  for (const uint64_t variable : state.launch.variables) {
    const auto start = static_cast<uint64_t>(device::memory::host_view(variable) - bank.data());
    const RegionRef region = start < bank.size() ? process_.regions.find(variable) : nullptr;
    for (const auto& [origin, read] : state.constant_reads()) {
      if (!region || read.begin - start >= region->size) continue;
      const Use use{operation_,       Use::Kind::Read, Atomicity::None,
                    settings_.device, state.facts,     origin};
      process_.history.add_range(*region, variable + (read.begin - start), read.end - read.begin,
                                 std::make_shared<Use>(use));
    }
  }
}

void LaunchChecker::add_to_history(const Imprint& imprint) {
  Region& region = *imprint.region.lock();
  std::vector<HostWatch::Range> touched;
  TouchedPage page{&region};
  for (const Imprint::Pages& pages : imprint.runs()) {
    page.index = pages.index;
    page.count = pages.count;
    page.values = reinterpret_cast<const uint32_t*>(
        device::memory::host_view(region.begin) +
        static_cast<int64_t>(region.origin() + pages.index * kPageBytes - region.begin));
    page.are_values_in_place = false;
    page.touches.clear();
    const bool may_be_flag = state_->flags.may_overlap(
        ir::Space::Global, region.origin() + page.index * kPageBytes, page.count * kPageBytes);
    for (const Imprint::Part& part : pages.parts) {
      const bool writes =
          part.kind != ir::AccessKind::Read && state_->facts->sites[part.site].op != ir::Op::Load;
      page.touches.push_back({use_of(part.site, writes, may_be_flag), part.bytes});
      page.are_values_in_place |= part.kind == ir::AccessKind::Write && turn_->is_alone();
    }
    process_.history.add(page);
    if (HostWatch::can_watch(region)) touched.push_back(range_of(page));
  }
  imprint.mark_written(region);
  process_.host_watch.guard(operation_, std::move(touched));
}

void LaunchChecker::add_to_history() {
  const auto& objects = state_->objects.globals();
  if (state_->facts->orders_across_blocks) {
    for (const auto& object : objects) {
      if (!HostWatch::can_watch(*object->region)) continue;
      for (const auto& page : object->shadow->pages()) {
        process_.history.look_for_signals(summarise(*object->region, *page));
      }
    }
  }
  for (const auto& object : objects) {
    const Region& region = *object->region;
    std::vector<HostWatch::Range> touched;
    for (auto& page : object->shadow->pages()) {
      const TouchedPage summary = summarise(region, *page);
      process_.history.add(summary);
      if (HostWatch::can_watch(region)) touched.push_back(range_of(summary));
      page.reset();
    }
    process_.host_watch.guard(operation_, std::move(touched));
  }
}

}  // namespace softwarp::check
