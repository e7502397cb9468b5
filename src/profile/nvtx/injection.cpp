// The library that NVTX_INJECTION64_PATH names. NVTX's headers load it into the program at the
// first annotation, and it spools their ranges and marks.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "profile/spool_writer.h"

namespace softwarp::profile {
namespace {

struct OpenRange {
  std::string name;
  uint64_t start = now_ns();
  uint64_t thread = thread_number();
};

// The handle of a domain or of a registered string points at its text.
struct State {
  explicit State(const char* folder) : spool(folder) {}

  SpoolWriter spool;
  std::mutex mutex;
  std::set<std::string> texts;
  std::map<std::pair<uint64_t, nvtxDomainHandle_t>, std::vector<OpenRange>> stacks;  // by thread
  std::map<nvtxRangeId_t, OpenRange> started;
  nvtxRangeId_t last_id = 0;
};

State* state = nullptr;  // never destroyed: programs annotate until their last moment

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

std::string text_of(const wchar_t* text) {
  std::string utf8;
  for (; text != nullptr && *text != 0; ++text) {
    const auto code = static_cast<uint32_t>(*text);
    const int more = (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
    utf8 += static_cast<char>(more == 0 ? code : 0xff80 >> more | code >> 6 * more);
    for (int i = more - 1; i >= 0; --i) utf8 += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
  }
  return utf8;
}

std::string text_of(const nvtxEventAttributes_t* attributes) {
  if (attributes == nullptr) return "";
  switch (attributes->messageType) {
    case NVTX_MESSAGE_TYPE_ASCII:
      return text_of(attributes->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
      return text_of(attributes->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return text_of(reinterpret_cast<const char*>(attributes->message.registered));
    default:
      return "";
  }
}

std::string name_in(nvtxDomainHandle_t domain, const auto* message) {
  if (domain == nullptr) return text_of(message);
  return text_of(reinterpret_cast<const char*>(domain)) + ": " + text_of(message);
}

void close(const OpenRange& range) {
  state->spool.write({.kind = EventKind::Range,
                      .track = range.thread,
                      .start = range.start,
                      .duration = now_ns() - range.start},
                     range.name);
}

template <class Message>
void mark(nvtxDomainHandle_t domain, const Message* message) {
  state->spool.write({.kind = EventKind::Mark, .track = thread_number(), .start = now_ns()},
                     name_in(domain, message));
}

template <class Message>
nvtxRangeId_t start(nvtxDomainHandle_t domain, const Message* message) {
  const std::scoped_lock lock(state->mutex);
  state->started[++state->last_id] = {name_in(domain, message)};
  return state->last_id;
}

void end(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id) {
  const std::scoped_lock lock(state->mutex);
  if (const auto range = state->started.extract(id)) close(range.mapped());
}

template <class Message>
int push(nvtxDomainHandle_t domain, const Message* message) {
  const std::scoped_lock lock(state->mutex);
  std::vector<OpenRange>& stack = state->stacks[{thread_number(), domain}];
  stack.push_back({name_in(domain, message)});
  return static_cast<int>(stack.size()) - 1;
}

int pop(nvtxDomainHandle_t domain) {
  const std::scoped_lock lock(state->mutex);
  std::vector<OpenRange>& stack = state->stacks[{thread_number(), domain}];
  if (stack.empty()) return -1;
  close(stack.back());
  stack.pop_back();
  return static_cast<int>(stack.size());
}

template <class Character>
const char* intern(nvtxDomainHandle_t /*domain*/, const Character* text) {
  const std::scoped_lock lock(state->mutex);
  return state->texts.insert(text_of(text)).first->c_str();
}

template <auto Function, class... Arguments>
auto in_default_domain(Arguments... arguments) {
  return Function(nullptr, arguments...);
}

class Table {
 public:
  Table(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &entries_, &size_) == 0) size_ = 0;
  }

  template <class Result, class... Arguments>
  void set(unsigned id, Result (*function)(Arguments...)) {
    if (id < size_ && entries_[id] != nullptr) {
      *entries_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
    }
  }

 private:
  NvtxFunctionTable entries_ = nullptr;
  unsigned size_ = 0;
};

template <class Message>
void set_core(Table& core, unsigned mark_id, unsigned start_id, unsigned push_id) {
  core.set(mark_id, &in_default_domain<mark<Message>, const Message*>);
  core.set(start_id, &in_default_domain<start<Message>, const Message*>);
  core.set(push_id, &in_default_domain<push<Message>, const Message*>);
}

void install(const NvtxExportTableCallbacks& callbacks) {
  using Attributes = nvtxEventAttributes_t;
  Table core(callbacks, NVTX_CB_MODULE_CORE);
  set_core<char>(core, NVTX_CBID_CORE_MarkA, NVTX_CBID_CORE_RangeStartA, NVTX_CBID_CORE_RangePushA);
  set_core<wchar_t>(core, NVTX_CBID_CORE_MarkW, NVTX_CBID_CORE_RangeStartW,
                    NVTX_CBID_CORE_RangePushW);
  set_core<Attributes>(core, NVTX_CBID_CORE_MarkEx, NVTX_CBID_CORE_RangeStartEx,
                       NVTX_CBID_CORE_RangePushEx);
  core.set(NVTX_CBID_CORE_RangeEnd, &in_default_domain<end, nvtxRangeId_t>);
  core.set(NVTX_CBID_CORE_RangePop, &in_default_domain<pop>);

  Table domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainMarkEx, &mark<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, &start<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, &end);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, &push<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, &pop);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, &intern<char>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, &intern<wchar_t>);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, &in_default_domain<intern<char>, const char*>);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, &in_default_domain<intern<wchar_t>, const wchar_t*>);
}

}  // namespace
}  // namespace softwarp::profile

// Each library of the program that has annotations calls this once.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t get_table) {
  using namespace softwarp::profile;
  const char* folder = std::getenv(kSpoolVariable);
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (folder == nullptr || callbacks == nullptr) return 0;
  static std::once_flag once;
  std::call_once(once, [&] { state = new State(folder); });
  install(*callbacks);
  return 1;
}
