// An editor sees one thread, the one in focus. Its console takes the terminal's commands, so
// `cuda thread 5` and `lanes x` work there.
#include "debug/dap/adapter.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <deque>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "debug/commands/breaking.h"
#include "debug/dap/transport.h"
#include "debug/dap/variables.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::debug {
namespace {

using nlohmann::json;

constexpr int kThread = 1;
constexpr int kPtxReference = 1;
constexpr int kMillisecondsBetweenLooks = 100;
constexpr uint64_t kPreviewElements = 32;
constexpr int kMostJsonDepth = 64;

// Clients send null for what they leave out.
template <class T>
T field(const json& object, const char* name, T fallback = {}) {
  const auto found = object.find(name);
  if (found == object.end() || found->is_null()) return fallback;
  try {
    return found->get<T>();
  } catch (const json::type_error&) {
    throw Error(fmt::format("\"{}\" cannot be a JSON {}.", name, found->type_name()));
  }
}

// For "x is {x}".
std::vector<std::string> log_commands(std::string_view message) {
  std::vector<std::string> commands;
  for (;;) {
    const size_t open = message.find('{'), close = message.find('}', open);
    std::string text;
    for (const char letter : message.substr(0, close == std::string_view::npos ? close : open))
      text += letter == '%'                     ? "%%"
              : letter == '"' || letter == '\\' ? std::string{'\\', letter}
                                                : std::string{letter};
    commands.push_back(
        fmt::format("printf \"{}{}\"", text, close == std::string_view::npos ? "\\n" : ""));
    if (close == std::string_view::npos) return commands;
    commands.push_back(fmt::format("output {}", message.substr(open + 1, close - open - 1)));
    message.remove_prefix(close + 1);
  }
}

class Adapter {
 public:
  explicit Adapter(std::function<Setup(const LaunchRequest&)> make_setup)
      : make_setup_(std::move(make_setup)) {}

  void run();

 private:
  using Handler = json (Adapter::*)(const json&);

  std::optional<json> next_request(bool may_wait);
  void serve(const json& request);
  void respond(const json& request, const std::function<json()>& answer);
  bool look_while_running();
  void tell(const Event& event);
  void carry_out(const std::string& command);
  Session& session();
  size_t level_in(const json& arguments);

  json initialize(const json& arguments);
  json launch(const json& arguments);
  json configuration_done(const json& arguments);
  json set_breakpoints(const json& arguments);
  json set_function_breakpoints(const json& arguments);
  json data_breakpoint_info(const json& arguments);
  json set_data_breakpoints(const json& arguments);
  json replace_breakpoints(const std::string& owner, const json& arguments,
                           const std::function<Breakpoint(const json&)>& make);
  json threads(const json& arguments);
  json stack_trace(const json& arguments);
  json scopes(const json& arguments);
  json variables(const json& arguments);
  json set_variable(const json& arguments);
  json evaluate(const json& arguments);
  json source(const json& arguments);
  json exception_info(const json& arguments);
  json describe(const VariableTree::Item& item, const json& arguments, const char* value_name);
  json describe_source(const std::string& file);

  std::function<Setup(const LaunchRequest&)> make_setup_;
  Transport transport_;
  std::optional<Session> session_;
  std::optional<Console> console_;
  std::optional<VariableTree> tree_;

  std::deque<json> waiting_;                            // requests that came while the program ran
  std::string command_;                                 // to run once the request has been answered
  std::string printed_;                                 // by the console, and not yet sent
  std::map<std::string, std::vector<uint32_t>> owned_;  // breakpoints, by their file or kind
  std::map<std::string, Breakpoint> watchable_;         // by data id
  int first_line_ = 1;
  bool stops_on_entry_ = false, is_entry_ = false, has_left_ = false;
  std::string exception_;
};

Session& Adapter::session() {
  if (!session_) throw Error("No program has been launched.");
  return *session_;
}

// Frames are numbered from 1.
size_t Adapter::level_in(const json& arguments) {
  const auto id = field<size_t>(arguments, "frameId");
  return id != 0 ? id - 1 : session().selected();
}

json Adapter::initialize(const json& arguments) {
  first_line_ = field(arguments, "linesStartAt1", true) ? 1 : 0;
  json capabilities;
  for (const char* name :
       {"ConfigurationDoneRequest", "FunctionBreakpoints", "ConditionalBreakpoints",
        "HitConditionalBreakpoints", "LogPoints", "DataBreakpoints", "StepBack", "SetVariable",
        "EvaluateForHovers", "ValueFormattingOptions", "ExceptionInfoRequest", "TerminateRequest",
        "SteppingGranularity"})
    capabilities[std::string("supports") + name] = true;
  return capabilities;
}

json Adapter::launch(const json& arguments) {
  if (session_) throw Error("A program has been launched already.");
  LaunchRequest request{field<std::string>(arguments, "program")};
  if (!field<json>(arguments, "args").is_null())
    request.arguments = field<std::vector<std::string>>(arguments, "args");
  for (const auto& [name, option] :
       {std::pair("gpu", "--gpu"), {"compiler", "--compiler"}, {"compileFlags", "--compile-flags"}})
    if (const auto value = field<std::string>(arguments, name); !value.empty())
      request.options[option] = value;
  if (field<bool>(arguments, "check")) request.options["--check"] = "1";
  if (const auto folder = field<std::string>(arguments, "cwd"); !folder.empty())
    std::filesystem::current_path(folder);
  for (const auto& [name, value] : field<std::map<std::string, std::string>>(arguments, "env"))
    setenv(name.c_str(), value.c_str(), 1);
  stops_on_entry_ = field<bool>(arguments, "stopOnEntry");

  session_.emplace(make_setup_(request));
  session_->attention = {transport_.descriptor(), kMillisecondsBetweenLooks,
                         [this] { return look_while_running(); }};
  const auto keep = [this](std::string_view text) { printed_ += text; };
  console_.emplace(*session_, keep, keep);
  console_->shows_places = false;
  console_->on_event = [this](const Event& event) { tell(event); };
  tree_.emplace(*session_);
  return json::object();
}

json Adapter::configuration_done(const json& /*arguments*/) {
  if (session().is_running()) throw Error("The program has been started already.");
  is_entry_ = stops_on_entry_;
  command_ = stops_on_entry_ ? "start" : "run";
  return json::object();
}

json Adapter::replace_breakpoints(const std::string& owner, const json& arguments,
                                  const std::function<Breakpoint(const json&)>& make) {
  Breakpoints& breakpoints = session().breakpoints();
  for (const uint32_t id : std::exchange(owned_[owner], {})) breakpoints.all().erase(id);
  json answers = json::array();
  for (const json& wanted : field(arguments, "breakpoints", json::array())) {
    try {
      Breakpoint breakpoint = make(wanted);
      if (std::string count = field<std::string>(wanted, "hitCondition"); !count.empty()) {
        const bool is_above = count.starts_with('>') && !count.starts_with(">=");
        count.erase(0, count.find_first_not_of(">= "));
        breakpoint.ignored = std::max<int64_t>(session().context().integer(count) - !is_above, 0);
      }
      if (const auto message = field<std::string>(wanted, "logMessage"); !message.empty()) {
        breakpoint.is_silent = true;
        breakpoint.commands = log_commands(message);
      }
      const Breakpoint& added = breakpoints.add(std::move(breakpoint));
      owned_[owner].push_back(added.id);
      // Where kernels are compiled as the program runs, nothing speaks against a line.
      const bool is_placed = added.kind != Breakpoint::AtCode || !added.function.empty() ||
                             session().survey().is_empty();
      json& answer = answers.emplace_back(json{{"id", added.id}, {"verified", is_placed}});
      if (!is_placed) answer["message"] = "No device code is known here.";
      if (const uint32_t line = added.place.line != 0 ? added.place.line : added.spot.line)
        answer["line"] = line - 1 + first_line_;
    } catch (const Error& error) {
      answers.push_back({{"verified", false}, {"message", error.what()}});
    }
  }
  return {{"breakpoints", answers}};
}

json Adapter::set_breakpoints(const json& arguments) {
  const json source = field(arguments, "source", json::object());
  const std::string file = field<int>(source, "sourceReference") == kPtxReference
                               ? kPtxFile
                               : field(source, "path", field<std::string>(source, "name"));
  return replace_breakpoints("file " + file, arguments, [&](const json& wanted) {
    const int line = field<int>(wanted, "line") + 1 - first_line_;
    if (line < 1) throw Error("A breakpoint needs a line.");
    return make_breakpoint(*console_, {file, static_cast<uint32_t>(line)},
                           field<std::string>(wanted, "condition"));
  });
}

json Adapter::set_function_breakpoints(const json& arguments) {
  return replace_breakpoints("functions", arguments, [&](const json& wanted) {
    return make_breakpoint(*console_, console_->parse_spot(field<std::string>(wanted, "name")),
                           field<std::string>(wanted, "condition"));
  });
}

json Adapter::data_breakpoint_info(const json& arguments) {
  try {
    Session& own = session();
    VariableTree::Item item{.expression = field<std::string>(arguments, "name"),
                            .level = level_in(arguments)};
    if (const auto parent = field<size_t>(arguments, "variablesReference"))
      item = tree_->child(parent, item.expression);
    own.context(item.level);
    const std::string id = std::to_string(watchable_.size() + 1);
    const Breakpoint& watch = watchable_[id] = own.breakpoints().make_watch(
        Breakpoint::OnWrite, item.expression, own.launch(), own.frames()[item.level], own.focus());
    return {{"dataId", id},
            {"description", item.expression},
            {"accessTypes",
             watch.watch ? json::array({"write", "read", "readWrite"}) : json::array({"write"})}};
  } catch (const Error& error) {
    return {{"dataId", nullptr}, {"description", error.what()}};
  }
}

json Adapter::set_data_breakpoints(const json& arguments) {
  return replace_breakpoints("data", arguments, [&](const json& wanted) {
    const auto found = watchable_.find(field<std::string>(wanted, "dataId"));
    if (found == watchable_.end()) throw Error("This data is from an earlier session.");
    Breakpoint watch = found->second;
    const auto access = field<std::string>(wanted, "accessType", "write");
    watch.condition = field<std::string>(wanted, "condition");
    if (!watch.watch || access == "write") return watch;
    watch.kind = access == "read" ? Breakpoint::OnRead : Breakpoint::OnAccess;
    watch.watch->on_read = true;
    watch.watch->on_write = access != "read";
    return watch;
  });
}

json Adapter::threads(const json& /*arguments*/) {
  const bool is_stopped = session_ && session_->is_stopped();
  return {{"threads",
           json::array(
               {{{"id", kThread},
                 {"name", is_stopped ? session_->launch().describe(session_->focus()) : "GPU"}}})}};
}

json Adapter::describe_source(const std::string& file) {
  if (file == kPtxFile) return {{"name", "kernel.ptx"}, {"sourceReference", kPtxReference}};
  const std::string path = console_->sources.locate(file);
  return {{"name", std::filesystem::path(file).filename()}, {"path", path.empty() ? file : path}};
}

json Adapter::stack_trace(const json& arguments) {
  const size_t total = session().is_stopped() ? session_->frames().size() : 0;
  const auto start = field<size_t>(arguments, "startFrame"),
             most = field<size_t>(arguments, "levels");
  json frames = json::array();
  for (size_t level = start; level < total && (most == 0 || frames.size() < most); ++level) {
    const KernelCode& code = session_->launch().code();
    const Frame& frame = session_->frames()[level];
    const SourcePlace place = code.place_of(frame);
    json& item = frames.emplace_back(json{
        {"id", level + 1}, {"name", code.function_of(frame).name}, {"line", 0}, {"column", 0}});
    if (place.line == 0) continue;
    item.update({{"source", describe_source(place.file)},
                 {"line", place.line - 1 + first_line_},
                 {"column", 1}});
    if (is_system_source(place.file)) item["source"]["presentationHint"] = "deemphasize";
  }
  return {{"stackFrames", frames}, {"totalFrames", total}};
}

json Adapter::scopes(const json& arguments) {
  using enum VariableTree::Group;
  const size_t level = level_in(arguments);
  session().context(level);
  json all = json::array();
  for (const auto& [name, group] :
       {std::pair("Locals", Locals), {"Thread", BuiltIns}, {"Registers", Registers}})
    all.push_back({{"name", name},
                   {"variablesReference", tree_->add_scope(group, level)},
                   {"expensive", group == Registers}});
  all[0]["presentationHint"] = "locals";
  all[2]["presentationHint"] = "registers";
  return {{"scopes", all}};
}

json Adapter::describe(const VariableTree::Item& item, const json& arguments,
                       const char* value_name) {
  const Style style{
      .format = field<bool>(field(arguments, "format", json::object()), "hex") ? 'x' : '\0',
      .most_elements = kPreviewElements};
  json result{{value_name, format_or_error(item.value, session().context().reader(), style)},
              {"type", item.value.type->spelling()},
              {"variablesReference", tree_->add(item)}};
  if (item.value.type->is(Type::Array)) result["indexedVariables"] = item.value.type->real().count;
  return result;
}

json Adapter::variables(const json& arguments) {
  session();
  json all = json::array();
  const auto filter = field<std::string>(arguments, "filter");
  for (const VariableTree::Item& item :
       tree_->children(field<size_t>(arguments, "variablesReference"),
                       field<uint64_t>(arguments, "start"), field<uint64_t>(arguments, "count"))) {
    if (filter == (item.name.starts_with('[') ? "named" : "indexed")) continue;
    all.emplace_back(describe(item, arguments, "value"))
        .update({{"name", item.name}, {"evaluateName", item.expression}});
  }
  return {{"variables", all}};
}

json Adapter::set_variable(const json& arguments) {
  session();
  const VariableTree::Item item = tree_->child(field<size_t>(arguments, "variablesReference"),
                                               field<std::string>(arguments, "name"));
  const Context context = session_->context(item.level);
  context.assign(item.value, context.evaluate(field<std::string>(arguments, "value")));
  session_->note_assignment();
  return describe(item, arguments, "value");
}

json Adapter::evaluate(const json& arguments) {
  std::string text(trimmed(field<std::string>(arguments, "expression")));
  const size_t level = level_in(arguments);
  if (session().is_stopped()) session_->select(level);
  const Context context = session_->context();
  // The marks with which other adapters take commands.
  const size_t mark = text.starts_with("-exec ") ? 6 : text.starts_with('`') ? 1 : 0;
  text.erase(0, mark);
  const bool may_be_command = mark != 0 || (field<std::string>(arguments, "context") == "repl" &&
                                            Console::is_command(text));
  if (mark == 0) {
    try {
      const Syntax syntax = parse_expression(text);
      const Value value = without_reference(context.evaluate(syntax));
      if (syntax.kind == Syntax::Assignment) session_->note_assignment();
      format_value(value, context.reader(), {.is_brief = true});
      return describe({text, text, value, level}, arguments, "result");
    } catch (const Error&) {
      if (!may_be_command) throw;
    }
  }
  console_->execute(text);
  std::string result = std::exchange(printed_, {});
  if (result.ends_with('\n')) result.pop_back();
  return {{"result", result}, {"variablesReference", 0}};
}

json Adapter::source(const json& arguments) {
  const int reference = field(field(arguments, "source", json::object()), "sourceReference",
                              field<int>(arguments, "sourceReference"));
  if (reference != kPtxReference) throw Error("This source file is not on the machine.");
  return {{"content", session().launch().code().copies()[0].symbols.text}};
}

json Adapter::exception_info(const json& /*arguments*/) {
  if (exception_.empty()) throw Error("The program has not stopped at a fault or a finding.");
  return {{"exceptionId", "CUDA"}, {"description", exception_}, {"breakMode", "always"}};
}

void Adapter::tell(const Event& event) {
  tree_->clear();
  transport_.flush_printed();
  if (!printed_.empty()) transport_.send_output("console", std::exchange(printed_, {}));
  if (event.kind == Event::Exited) {
    transport_.send_event("exited", {{"exitCode", event.end.exit_status}});
    return transport_.send_event("terminated", json::object());
  }
  const Stop& stop = event.stop;
  exception_ = stop.message;
  for (const std::string& entry : stop.findings)
    exception_ += session_->setup().describe_finding(entry);
  exception_.erase(0, exception_.find_first_not_of('\n'));
  json body{{"reason", std::exchange(is_entry_, false) ? "entry" : "step"},
            {"threadId", kThread},
            {"allThreadsStopped", true}};
  for (const Event::Trigger& trigger : event.triggers) {
    const Breakpoint& one = trigger.breakpoint;
    body["reason"] = one.kind != Breakpoint::AtCode ? "data breakpoint"
                     : one.spot.line != 0           ? "breakpoint"
                                                    : "function breakpoint";
  }
  if (event.kind == Event::InHostCode || stop.reason == Stop::Interrupted) body["reason"] = "pause";
  if (!exception_.empty()) body.update({{"reason", "exception"}, {"text", exception_}});
  transport_.send_event("stopped", body);
}

// An editor waits for a stop even after a motion that was refused.
void Adapter::carry_out(const std::string& command) {
  if (console_->attempt(command)) return;
  tell({.kind = session_->is_stopped()   ? Event::Stopped
                : session_->is_running() ? Event::InHostCode
                                         : Event::Exited,
        .end = {1}});
}

void Adapter::respond(const json& request, const std::function<json()>& answer) {
  json response{{"type", "response"},
                {"request_seq", field<json>(request, "seq")},
                {"command", field<json>(request, "command")}};
  try {
    response.update({{"success", true}, {"body", answer()}});
  } catch (const std::exception& error) {
    response.update({{"success", false}, {"message", error.what()}, {"body", json::object()}});
  }
  transport_.flush_printed();
  transport_.send(std::move(response));
}

void Adapter::serve(const json& request) {
  static const std::map<std::string, Handler> kHandlers = {
      {"initialize", &Adapter::initialize},
      {"launch", &Adapter::launch},
      {"configurationDone", &Adapter::configuration_done},
      {"setBreakpoints", &Adapter::set_breakpoints},
      {"setFunctionBreakpoints", &Adapter::set_function_breakpoints},
      {"dataBreakpointInfo", &Adapter::data_breakpoint_info},
      {"setDataBreakpoints", &Adapter::set_data_breakpoints},
      {"threads", &Adapter::threads},
      {"stackTrace", &Adapter::stack_trace},
      {"scopes", &Adapter::scopes},
      {"variables", &Adapter::variables},
      {"setVariable", &Adapter::set_variable},
      {"evaluate", &Adapter::evaluate},
      {"source", &Adapter::source},
      {"exceptionInfo", &Adapter::exception_info}};
  static const std::map<std::string, std::string> kMotions = {
      {"continue", "continue"},     {"next", "next"},
      {"stepIn", "step"},           {"stepOut", "finish"},
      {"stepBack", "reverse-next"}, {"reverseContinue", "reverse-continue"},
      {"terminate", "kill"}};
  const bool was_launched = session_.has_value();
  respond(request, [&]() -> json {
    const auto name = field<std::string>(request, "command");
    const json arguments = field(request, "arguments", json::object());
    if (const auto handler = kHandlers.find(name); handler != kHandlers.end())
      return (this->*handler->second)(arguments);
    if (const auto motion = kMotions.find(name); motion != kMotions.end()) {
      if (!session().is_running()) throw Error("The program is not being run.");
      command_ = motion->second;
      if (field<std::string>(arguments, "granularity") == "instruction" && name != "stepOut")
        command_ = name == "stepBack" ? "reverse-stepi" : "stepi";
      if (session_->is_stopped()) session_->select(0);
      return name == "continue" ? json{{"allThreadsContinued", true}} : json::object();
    }
    if (name == "disconnect") has_left_ = true;
    if (name == "setExceptionBreakpoints") return {{"breakpoints", json::array()}};
    if (name != "disconnect" && name != "pause")
      throw Error(fmt::format("Softwarp's debugger has no request \"{}\".", name));
    return json::object();
  });
  if (session_ && !was_launched) transport_.send_event("initialized", json::object());
  if (!command_.empty()) carry_out(std::exchange(command_, {}));
}

std::optional<json> Adapter::next_request(bool may_wait) {
  while (const std::optional<std::string> text = transport_.receive(may_wait)) {
    const auto is_shallow = [](int depth, json::parse_event_t, json&) {
      return depth < kMostJsonDepth;
    };
    json request = json::parse(*text, is_shallow, false);
    if (request.is_object()) return request;
    transport_.send_output("console", "A message that is no JSON object was ignored.\n");
  }
  return std::nullopt;
}

// Says whether to interrupt the program.
bool Adapter::look_while_running() {
  if (!printed_.empty()) transport_.send_output("console", std::exchange(printed_, {}));
  bool interrupts = false;
  while (const std::optional<json> request = next_request(false)) {
    const json name = field<json>(*request, "command");
    interrupts = interrupts || name == "pause" || name == "disconnect" || name == "terminate";
    if (name == "pause" || name == "threads" || name == "setBreakpoints" ||
        name == "setFunctionBreakpoints")
      serve(*request);
    else
      waiting_.push_back(*request);
  }
  return interrupts || transport_.is_closed();
}

void Adapter::run() {
  // Some clients configure before they launch, without waiting to be asked.
  std::deque<json> early;
  while (!has_left_) {
    if (session_) std::ranges::move(std::exchange(early, {}), std::back_inserter(waiting_));
    if (waiting_.empty()) {
      std::optional<json> request = next_request(true);
      if (!request) return;
      waiting_.push_back(std::move(*request));
    }
    const json request = std::move(waiting_.front());
    waiting_.pop_front();
    const json name = field<json>(request, "command");
    if (!session_ && (name == "setBreakpoints" || name == "setFunctionBreakpoints" ||
                      name == "configurationDone"))
      early.push_back(request);
    else
      serve(request);
  }
}

}  // namespace

int run_adapter(const std::function<Setup(const LaunchRequest&)>& make_setup) {
  const int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
  try {
    Adapter(make_setup).run();
  } catch (const std::exception&) {
    dup2(errors, STDERR_FILENO);
    throw;
  }
  return 0;
}

}  // namespace softwarp::debug
