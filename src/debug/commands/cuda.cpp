// Commands about blocks, warps and threads, as cuda-gdb has them.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "debug/commands/console.h"
#include "engine/warp_call.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::debug {
namespace {

using ir::kWarpSize;
using Rows = std::vector<std::vector<std::string>>;

// "5", "5,1" or "(5,1,0)". What is left out stays as it is.
std::optional<Triple> take_index(std::string& text, Triple index) {
  const bool has_brackets = text.starts_with('(');
  if (!has_brackets && (text.empty() || !std::isdigit(static_cast<unsigned char>(text[0]))))
    return std::nullopt;
  const auto accept = [&](char mark) {
    if (!text.starts_with(mark)) return false;
    text = std::string(trimmed(text.substr(1)));
    return true;
  };
  accept('(');
  size_t count = 0;
  do {
    const std::string word = take_word(text);
    if (count == index.size() ||
        std::from_chars(word.data(), word.data() + word.size(), index[count++]).ec != std::errc() ||
        word.find_first_not_of("0123456789") != std::string::npos)
      throw Error("Coordinates are one to three numbers, as in (5,1,0).");
  } while (accept(','));
  if (has_brackets && !accept(')'))
    throw Error("Coordinates are one to three numbers, as in (5,1,0).");
  return index;
}

uint64_t checked(std::string_view what, Triple index, Triple size) {
  for (size_t at = 0; at < index.size(); ++at)
    if (index[at] >= size[at])
      throw Error(fmt::format("Invalid coordinates: there is no {} {}; the size is {}.", what,
                              text_of(index), text_of(size)));
  return number_in(size, index);
}

void focus(Console& console, const std::string& arguments) {
  Session& session = console.session;
  const Launch& launch = session.launch();
  const Launching& info = launch.info();
  if (arguments.empty()) return console.print_focus("Current focus set to");
  Thread thread = session.focus();
  std::vector<std::string> answers;
  bool switches = false;
  for (std::string text = arguments; !text.empty();) {
    const std::string word = take_word(text);
    const std::map<std::string, Triple> present = {
        {"block", index_in(info.grid, thread.block)},
        {"thread", index_in(info.block, thread.number)},
        {"warp", {thread.warp()}},
        {"lane", {thread.lane()}},
        {"kernel", {static_cast<uint32_t>(info.grid_id - 1)}},
        {"grid", {static_cast<uint32_t>(info.grid_id)}}};
    if (!present.contains(word))
      throw Error(
          "\"cuda\" takes block, thread, warp, lane, kernel and grid, each with or without a "
          "number.");
    const Triple now = present.at(word);
    const std::optional<Triple> index = take_index(text, now);
    answers.push_back(
        word + " " + (word == "block" || word == "thread" ? text_of(now) : std::to_string(now[0])));
    if (!index) continue;
    switches = true;
    const uint64_t number = (*index)[0];
    if (word == "block") {
      thread.block = checked(word, *index, info.grid);
    } else if (word == "thread") {
      thread.number = checked(word, *index, info.block);
    } else if (word == "warp" || word == "lane") {
      const uint64_t wanted =
          word == "warp" ? number * kWarpSize + thread.lane() : thread.in_lane(0).number + number;
      const uint64_t threads = count_of(info.block);
      if (word == "warp" ? number * kWarpSize >= threads : number >= kWarpSize || wanted >= threads)
        throw Error(fmt::format("Invalid coordinates: there is no {} {} in a block of {} threads.",
                                word, number, threads));
      thread.number = std::min(wanted, threads - 1);
    } else if (number != now[0]) {
      throw Error(fmt::format("Only {} {} is running; launches take turns under the debugger.",
                              word, now[0]));
    }
  }
  switches ? console.report(session.set_focus(thread)) : console.print(join(answers, ", "));
}

// In the user's own code, if that is known.
std::string place_text(const Launch& launch, const Group& group) {
  const KernelCode& code = launch.code();
  const std::vector<Frame> frames =
      code.frames(launch.stack(group.first.in_lane(std::countr_zero(group.lanes))).activations);
  const auto own = std::ranges::find_if(frames, [&](const Frame& frame) {
    const SourcePlace place = code.place_of(frame);
    return place.line != 0 && !is_system_source(place.file);
  });
  const SourcePlace place = code.place_of(own != frames.end() ? *own : frames.back());
  return fmt::format("{}:{}", shown_path(place.file), place.line);
}

std::string state_text(const Group& group) {
  if (group.state == Group::AtBarrier) return fmt::format("at barrier {}", group.barrier);
  if (group.state == Group::AtCollective) return "waiting for its warp";
  if (group.state == Group::Running) return "running";
  return group.pc == 0 ? "not started" : "ready";
}

// Threads in a row, counted through the grid, that stand alike.
struct Run {
  uint64_t first, count;
  std::string state, place;
};

// Of the living blocks.
std::vector<Run> runs_of(const Launch& launch, const Groups& all) {
  const uint64_t size = count_of(launch.info().block);
  std::map<uint64_t, std::vector<std::pair<std::string, std::string>>> blocks;
  std::map<uint32_t, std::string> places;  // by pc, where that tells
  for (const Group& group : all.groups) {
    const bool is_plain = launch.code().frames_at(group.pc).back().copy == 0;
    std::string& place = places[group.pc];
    if (place.empty() || !is_plain) place = place_text(launch, group);
    auto& threads =
        blocks.try_emplace(group.first.block, size, std::pair("exited", "")).first->second;
    for (const uint32_t lane : engine::Lanes(group.lanes))
      threads[group.first.number + lane] = {state_text(group), place};
  }
  std::vector<Run> runs;
  for (const auto& [block, threads] : blocks)
    for (uint64_t thread = 0; thread < size; ++thread) {
      const auto& [state, place] = threads[thread];
      if (runs.empty() || runs.back().first + runs.back().count != block * size + thread ||
          runs.back().state != state || runs.back().place != place)
        runs.push_back({block * size + thread, 0, state, place});
      ++runs.back().count;
    }
  return runs;
}

void print_other_blocks(Console& console, const Launch& launch, const Groups& all) {
  std::set<uint64_t> living;
  for (const Group& group : all.groups) living.insert(group.first.block);
  const uint64_t started = all.started_clusters * count_of(launch.info().cluster);
  console.print(fmt::format("Blocks: {} ended, {} running, {} not started.",
                            started - living.size(), living.size(),
                            count_of(launch.info().grid) - started));
}

void info_threads(Console& console, const std::string& /*arguments*/) {
  const Launch& launch = console.session.launch();
  const Groups all = launch.groups();
  const uint64_t size = count_of(launch.info().block);
  const uint64_t own = console.session.focus().block * size + console.session.focus().number;
  Rows rows{{"", "BlockIdx", "ThreadIdx", "To BlockIdx", "To ThreadIdx", "Count", "State", "Line"}};
  for (const auto& [first, count, state, place] : runs_of(launch, all)) {
    const uint64_t last = first + count - 1;
    rows.push_back({own - first < count ? "*" : " ", launch.block_text(first / size),
                    launch.thread_text(first % size), launch.block_text(last / size),
                    launch.thread_text(last % size), std::to_string(count), state, place});
  }
  print_table(console, rows);
  print_other_blocks(console, launch, all);
}

void info_blocks(Console& console, const std::string& /*arguments*/) {
  const Launch& launch = console.session.launch();
  const Groups all = launch.groups();
  std::map<uint64_t, uint32_t> living;
  for (const Group& group : all.groups) living[group.first.block] += std::popcount(group.lanes);
  Rows rows{{"", "BlockIdx", "Living threads"}};
  for (const auto& [block, count] : living)
    rows.push_back({block == console.session.focus().block ? "*" : " ", launch.block_text(block),
                    std::to_string(count)});
  print_table(console, rows);
  print_other_blocks(console, launch, all);
}

void info_warps(Console& console, const std::string& /*arguments*/) {
  const Launch& launch = console.session.launch();
  const Thread own = console.session.focus();
  Rows rows{{"", "Warp", "Lanes", "First ThreadIdx", "State", "Line"}};
  for (const Group& group : launch.groups().groups)
    if (group.first.block == own.block)
      rows.push_back(
          {group.first.warp() == own.warp() && (group.lanes >> own.lane() & 1) ? "*" : " ",
           std::to_string(group.first.warp()), fmt::format("{:#010x}", group.lanes),
           launch.thread_text(group.first.number + std::countr_zero(group.lanes)),
           state_text(group), place_text(launch, group)});
  print_table(console, rows);
}

void info_kernels(Console& console, const std::string& /*arguments*/) {
  if (!console.session.is_stopped()) return console.print("No CUDA kernels.");
  const Launching& info = console.session.launch().info();
  print_table(console, {{"", "Kernel", "Grid", "GridDim", "BlockDim", "Dynamic shared", "Name"},
                        {"*", std::to_string(info.grid_id - 1), std::to_string(info.grid_id),
                         text_of(info.grid), text_of(info.block),
                         std::to_string(info.dynamic_shared_size), display_name(info.name)}});
}

void info_barriers(Console& console, const std::string& /*arguments*/) {
  const Launch& launch = console.session.launch();
  Groups all = launch.groups();
  const uint64_t block = console.session.focus().block, size = count_of(launch.info().block);
  std::erase_if(all.groups, [&](const Group& group) { return group.first.block != block; });
  const auto waits = [](const Group& group) { return group.state >= Group::AtBarrier; };
  if (std::ranges::none_of(all.groups, waits))
    return console.print(
        fmt::format("No thread of block {} waits at a barrier.", launch.block_text(block)));

  std::map<std::string, std::pair<uint64_t, std::vector<std::string>>> parties;
  for (const auto& [first, count, state, place] : runs_of(launch, all)) {
    const bool is_waiting = state.starts_with("at ") || state.starts_with("waiting");
    auto& [sum, ranges] =
        parties[is_waiting
                    ? fmt::format("{} {}, {}", state[0] == 'a' ? "wait" : "are", state, place)
                : state == "exited" ? "have exited"
                                    : "have not arrived, at " + place];
    sum += count;
    ranges.push_back(launch.thread_text(first % size) +
                     (count > 1 ? "-" + launch.thread_text((first + count - 1) % size) : ""));
  }
  constexpr size_t kMostRanges = 8;
  console.print(fmt::format("Block {}, of {} threads:", launch.block_text(block), size));
  for (auto party = parties.rbegin(); party != parties.rend(); ++party) {
    auto& [sum, ranges] = party->second;
    if (ranges.size() > kMostRanges) {
      ranges.resize(kMostRanges);
      ranges.back() = "...";
    }
    console.print(fmt::format("  {} {}: {}", sum, party->first, join(ranges, " ")));
  }
}

// A lane that is elsewhere has the value too, while it is in the same function.
void lanes(Console& console, const std::string& arguments) {
  Session& session = console.session;
  const Launch& launch = session.launch();
  const KernelCode& code = launch.code();
  std::string text = arguments;
  Style style = console.style;
  style.format = take_format(text)[0];
  check_format(style.format);
  const Syntax syntax = parse_expression(text.empty() ? "0" : text);
  session.context().compiler().compile(syntax);

  const Thread own = session.focus();
  const Frame& selected = session.frames()[session.selected()];
  const size_t depth = session.frames().size() - session.selected();
  std::vector<Group> groups = launch.groups().groups;
  std::erase_if(groups, [&](const Group& group) { return !group.first.shares_warp_with(own); });
  const auto group_of = [&](uint32_t lane) {
    return std::ranges::find_if(groups,
                                [&](const Group& group) { return group.lanes >> lane & 1; });
  };
  const uint32_t active = group_of(own.lane())->lanes;
  Rows rows{{"", "Lane", "ThreadIdx", "State", text}};
  for (uint32_t lane = 0;
       lane < kWarpSize && own.in_lane(lane).number < count_of(launch.info().block); ++lane) {
    const Thread thread = own.in_lane(lane);
    auto& row = rows.emplace_back(
        std::vector<std::string>{lane == own.lane() ? "*" : " ", std::to_string(lane),
                                 launch.thread_text(thread.number), "exited", ""});
    if (group_of(lane) == groups.end()) continue;
    row[3] = active >> lane & 1 ? "active" : "inactive, at " + place_text(launch, *group_of(lane));
    const std::vector<Frame> frames = code.frames(launch.stack(thread).activations);
    const Frame& frame = frames[frames.size() - std::min(depth, frames.size())];
    if (text.empty() || !is_same_function(frame, selected, code)) continue;
    const Context context(session.types(), session.history(), launch, frame, thread);
    try {
      row[4] = format_or_error(context.compiler().compile(syntax), context.reader(), style);
    } catch (const Error&) {
      row[4] = "<not in scope>";
    }
  }
  console.print(fmt::format("Block {}, warp {}, active mask {:#010x}", launch.block_text(own.block),
                            own.warp(), active));
  print_table(console, rows);
}

constexpr Command kCommands[] = {
    {"cuda", "", "[block|thread|warp|lane [INDEX]]...",
     "Show the focus, or move it: cuda block 1 thread (5,2)", focus},
    {"lanes", "info cuda lanes", "[/FORMAT] [EXPRESSION]",
     "Print a value for each lane of the warp", lanes},
    {"info cuda threads", "info threads", "", "Show where the threads of the living blocks are",
     info_threads},
    {"info cuda warps", "", "", "The same for the warps of this block", info_warps},
    {"info cuda barriers", "info barriers", "", "Show who waits at which barrier, and for whom",
     info_barriers},
    {"info cuda blocks", "", "", "List the living blocks", info_blocks},
    {"info cuda kernels", "", "", "Show the launch", info_kernels},
};

}  // namespace

std::span<const Command> cuda_commands() { return kCommands; }

}  // namespace softwarp::debug
