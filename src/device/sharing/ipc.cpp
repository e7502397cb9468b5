#include "device/sharing/ipc.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "device/base/device.h"
#include "device/memory/memory.h"
#include "device/memory/shared_file.h"
#include "device/stream/polling.h"
#include "device/stream/stream_context.h"

namespace softwarp::device::ipc {
namespace {

// What a handle's bytes hold.
struct Ticket {
  FileName file;
  uint64_t offset = 0;
  uint64_t size = 0;
};

template <class Handle>
Handle to_handle(const Ticket& ticket) {
  static_assert(sizeof(Ticket) <= sizeof(Handle));
  Handle handle{};
  std::memcpy(&handle, &ticket, sizeof ticket);
  return handle;
}

template <class Handle>
Ticket to_ticket(const Handle& handle) {
  Ticket ticket;
  std::memcpy(static_cast<void*>(&ticket), &handle, sizeof ticket);
  require(ticket.file.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
  return ticket;
}

struct Import {
  Ticket ticket;
  StreamContext* context;
  std::unique_ptr<FileMapping> pages;
  uint32_t opens = 1;
};

struct Imports {
  std::mutex mutex;
  std::map<uint64_t, Import> by_address;
};

Imports& imports() {
  static auto* const instance = new Imports;
  return *instance;
}

void drop_import(uint64_t address) {
  const std::lock_guard lock(imports().mutex);
  if (const auto import = imports().by_address.extract(address)) memory::release(address);
}

// Counts the recordings of an event, in a page that all its processes map.
class Counters {
 public:
  explicit Counters(SharedFile file)
      : file_(std::move(file)),
        page_(static_cast<Page*>(mmap(nullptr, sizeof(Page), PROT_READ | PROT_WRITE, MAP_SHARED,
                                      file_.descriptor(), 0))) {
    require(page_ != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  }
  Counters(const Counters&) = delete;
  Counters& operator=(const Counters&) = delete;
  ~Counters() { munmap(page_, sizeof(Page)); }

  static SharedFile new_file() { return SharedFile::create(kLabel, sizeof(Page)); }
  const SharedFile& file() const { return file_; }
  uint64_t record() { return ++page_->recorded; }
  uint64_t latest() const { return page_->recorded; }
  bool has_reached(uint64_t number) const { return page_->reached >= number; }
  void reach(uint64_t number) {
    uint64_t seen = page_->reached;
    while (seen < number && !page_->reached.compare_exchange_weak(seen, number)) {
    }
  }

  static constexpr const char* kLabel = "event";

 private:
  struct Page {
    std::atomic<uint64_t> recorded, reached;
  };

  const SharedFile file_;
  Page* const page_;
};

// The base class serves recordings of this process, so that observers see their order.
class SharedEvent final : public Event {
 public:
  SharedEvent(StreamContext& context, unsigned flags, SharedFile file)
      : Event(context, flags), counters_(std::make_shared<Counters>(std::move(file))) {}

  const SharedFile& file() const { return counters_->file(); }

  void record_in(Stream& stream) override {
    stream.submit(internal_operation([counters = counters_, number = counters_->record()](
                                         const Execution&) { counters->reach(number); }));
    Event::record_in(stream);
  }
  void hold_back(Stream& stream) override {
    Event::hold_back(stream);
    const uint64_t number = counters_->latest();
    if (counters_->has_reached(number)) return;
    stream.submit(internal_operation([counters = counters_, number](const Execution& run) {
      run.wait_until([&] { return counters->has_reached(number); });
    }));
  }
  bool query() override { return Event::query() && counters_->has_reached(counters_->latest()); }
  void synchronize() override {
    const uint64_t number = counters_->latest();
    Event::synchronize();
    poll_until(context(), {}, [&] { return counters_->has_reached(number); });
  }

 private:
  const std::shared_ptr<Counters> counters_;
};

}  // namespace

CUipcMemHandle export_memory(uint64_t address) {
  const std::optional<Allocation> allocation = memory::find(address);
  require(allocation && allocation->kind == MemoryKind::Device);
  const memory::SharedPages pages = memory::share(allocation->address);
  if (stream_observer != nullptr) stream_observer->exported(*allocation);
  return to_handle<CUipcMemHandle>({name_of_file(pages.file), pages.offset, allocation->size});
}

uint64_t open_memory(StreamContext& context, const CUipcMemHandle& handle) {
  const Ticket ticket = to_ticket(handle);
  std::unique_lock lock(imports().mutex);
  for (auto& [address, import] : imports().by_address) {
    if (import.context == &context && import.ticket.file.inode == ticket.file.inode &&
        import.ticket.offset == ticket.offset) {
      ++import.opens;
      return address;
    }
  }
  const SharedFile file = SharedFile::open(ticket.file);
  const uint64_t size = file.size();
  require(ticket.offset < size && ticket.size <= size - ticket.offset);
  const int device = context.device().ordinal();
  auto pages = std::make_unique<FileMapping>(file, 0, size, device);
  const uint64_t address = pages->address() + ticket.offset;
  for (int peer = 0; peer < device_count(); ++peer) {
    if (peer == device || !device_at(peer).can_access(context.device())) continue;
    memory::set_access(pages->address(), round_up(size, kPageSize), peer, Access::ReadWrite);
  }
  memory::adopt({address, ticket.size, MemoryKind::Imported, device});
  const void* key = pages.get();
  imports().by_address.emplace(address, Import{ticket, &context, std::move(pages)});
  lock.unlock();
  context.on_destroy(key, [address] { drop_import(address); });
  return address;
}

void close_memory(uint64_t address) {
  std::unique_lock lock(imports().mutex);
  const auto found = imports().by_address.find(address);
  require(found != imports().by_address.end());
  if (--found->second.opens > 0) return;
  StreamContext& context = *found->second.context;
  const void* key = found->second.pages.get();
  lock.unlock();
  context.drain();
  context.forget(key);
  drop_import(address);
}

std::shared_ptr<Event> make_event(StreamContext& context, unsigned flags) {
  return std::make_shared<SharedEvent>(context, flags, Counters::new_file());
}

CUipcEventHandle export_event(const Event& event) {
  const auto* shared = dynamic_cast<const SharedEvent*>(&event);
  require(shared != nullptr, CUDA_ERROR_INVALID_HANDLE);
  return to_handle<CUipcEventHandle>({name_of_file(shared->file().descriptor())});
}

std::shared_ptr<Event> open_event(StreamContext& context, const CUipcEventHandle& handle) {
  SharedFile file = SharedFile::open(to_ticket(handle).file);
  require(file.label() == Counters::kLabel);
  return std::make_shared<SharedEvent>(context, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING,
                                       std::move(file));
}

}  // namespace softwarp::device::ipc
