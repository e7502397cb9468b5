// Preloaded under `softwarp check`. It stands before the C library's functions that make system
// calls, and has the checker open the pages that they are given for as long as they run.
//
// All of them take up to six integers or pointers in registers, so one wrapper serves.

#include <aio.h>
#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstring>
#include <span>

#include "support/host/io_hooks.h"
#include "support/host/thread_hooks.h"

constinit std::atomic<const softwarp::host::IoHooks*> softwarp_io_hooks{nullptr};

namespace softwarp::shim {
namespace {

using Word = std::uint64_t;
using Arguments = std::array<Word, 6>;
using Function = Word (*)(...);

// Room for any path, for most structures, and for a stream's buffer.
constexpr Word kSmall = 8192;

enum class Shape : std::uint8_t { Small, Bytes, Items, Text, Vector, Message, Messages, Request };

enum class Use : std::uint8_t {
  Unknown,
  Fills,   // as many bytes or items as it returns
  Drains,  // all of them
  Keeps,   // for later calls
  Waits,   // perhaps for another thread
  Sleeps,
};

struct Buffers {
  Use use = Use::Unknown;
  Shape shape = Shape::Small;
  int at = 0;       // the argument that points at them
  int size_at = 0;  // for items, that of one item's size; their number follows
  int small = 0;    // a bit for each other argument that may point at a path or a small structure

  [[nodiscard]] constexpr Buffers and_small(auto... numbers) const {
    return {use, shape, at, size_at, (... | (1 << numbers))};
  }
};

constexpr Buffers small(int first, auto... others) {
  return Buffers{.at = first}.and_small(first, others...);
}

constexpr Buffers waits(Buffers buffers) {
  buffers.use = Use::Waits;
  return buffers;
}

constexpr Buffers sleeps(Buffers buffers) {
  buffers.use = Use::Sleeps;
  return buffers;
}

constexpr Buffers fills(Shape shape, int at, int size = 0) { return {Use::Fills, shape, at, size}; }
constexpr Buffers drains(Shape shape, int at, int size = 0) {
  return {Use::Drains, shape, at, size};
}
constexpr Buffers uses(Shape shape, int at, int size) { return {Use::Unknown, shape, at, size}; }
constexpr Buffers keeps(Shape shape, int at, int size = 0) { return {Use::Keeps, shape, at, size}; }

template <class T>
std::span<const T> array_at(Word address, Word count) {
  if (address == 0 || count > IOV_MAX) return {};  // Linux refuses these
  return {reinterpret_cast<const T*>(address), count};
}

Word word_of(const volatile void* pointer) { return reinterpret_cast<Word>(pointer); }

// `data` gets the address and size of each buffer in order, and `other` those of what else they
// lead Linux to.
void for_each_buffer(Buffers buffers, const Arguments& arguments, auto data, auto other) {
  const Word address = arguments[buffers.at], size = arguments[buffers.size_at];
  const auto vector = [&](Word parts, Word count) {
    other(parts, count * sizeof(iovec));
    for (const iovec& part : array_at<iovec>(parts, count))
      data(word_of(part.iov_base), part.iov_len);
  };
  const auto message = [&](const msghdr& header) {
    other(word_of(&header), sizeof(mmsghdr));
    other(word_of(header.msg_name), header.msg_namelen);
    other(word_of(header.msg_control), header.msg_controllen);
    vector(word_of(header.msg_iov), header.msg_iovlen);
  };
  switch (buffers.shape) {
    case Shape::Small:
      return other(address, kSmall);
    case Shape::Bytes:
      other(address + size, buffers.use == Use::Unknown ? sizeof(long) : 0);  // a message's type
      return data(address, size);
    case Shape::Items:
      return data(address, size * arguments[buffers.size_at + 1]);
    case Shape::Text:
      return data(address, std::strlen(reinterpret_cast<const char*>(address)));
    case Shape::Vector:
      return vector(address, size);
    case Shape::Message:
      for (const msghdr& header : array_at<msghdr>(address, 1)) message(header);
      return;
    case Shape::Messages:
      for (const mmsghdr& each : array_at<mmsghdr>(address, size)) message(each.msg_hdr);
      return;
    case Shape::Request:
      for (const aiocb& request : array_at<aiocb>(address, 1))
        data(word_of(request.aio_buf), request.aio_nbytes);
      return;
  }
}

Word with_open_pages(Buffers buffers, const Arguments& arguments, const void* caller, auto call) {
  const host::IoHooks* hooks = softwarp_io_hooks.load(std::memory_order_acquire);
  if (hooks == nullptr) return call();
  int saved_errno = errno;
  const void* const borrower = buffers.use == Use::Keeps ? nullptr : &arguments;
  bool has_borrowed = false;
  const auto borrow = [&](Word address, Word size) {
    has_borrowed |= hooks->lend(borrower, address, size);
  };
  const auto pass_over = [](Word, Word) {};
  for (std::size_t i = 0; i < arguments.size(); ++i)
    if ((buffers.small >> i & 1) != 0) borrow(arguments[i], kSmall);
  for_each_buffer(buffers, arguments, borrow, borrow);
  // Another thread may get the bytes, and go on, before this one returns.
  const auto drained = [&](Word address, Word size) { hooks->moved(address, size, false, caller); };
  if (has_borrowed && buffers.use == Use::Drains)
    for_each_buffer(buffers, arguments, drained, pass_over);
  errno = saved_errno;

  const bool sleeps = buffers.use == Use::Sleeps && !softwarp_thread_hooks.device.holds(caller);
  if (sleeps) ++softwarp_thread_hooks.sleepers;
  const Word result = call();
  if (sleeps) {
    ++softwarp_thread_hooks.wakes;
    --softwarp_thread_hooks.sleepers;
  }
  if (buffers.use == Use::Fills || buffers.use == Use::Waits) host::note_blind_wait(caller);
  if (!has_borrowed || borrower == nullptr) return result;
  saved_errno = errno;
  if (buffers.use == Use::Fills && static_cast<std::int64_t>(result) > 0) {
    Word left = buffers.shape == Shape::Items ? result * arguments[buffers.size_at] : result;
    const auto filled = [&](Word address, Word size) {
      hooks->moved(address, std::min(size, left), true, caller);
      left -= std::min(size, left);
    };
    for_each_buffer(buffers, arguments, filled, pass_over);
  }
  hooks->take_back(borrower);
  errno = saved_errno;
  return result;
}

// The function of this name that the program would have called without us.
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}

  Function get() {
    if (function_.load(std::memory_order_relaxed) == nullptr)
      function_ = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name_));
    return function_.load(std::memory_order_relaxed);
  }

 private:
  const char* name_;
  std::atomic<Function> function_{nullptr};
};

[[gnu::noinline]] Word forward(Next& next, Buffers buffers, const Arguments& a,
                               const void* caller) {
  return with_open_pages(buffers, a, caller,
                         [&] { return next.get()(a[0], a[1], a[2], a[3], a[4], a[5]); });
}

#define SYSTEM_CALL FUNCTION
#define FUNCTION(name, buffers)                                                            \
  constinit Next next_##name(#name);                                                       \
  extern "C" [[gnu::visibility("default")]] Word wrap_##name(Word, Word, Word, Word, Word, \
                                                             Word) __asm__(#name);         \
  extern "C" Word wrap_##name(Word a, Word b, Word c, Word d, Word e, Word f) {            \
    return forward(next_##name, buffers, {a, b, c, d, e, f}, __builtin_return_address(0)); \
  }
#include "shim/system_calls.inc"
#undef FUNCTION

constinit Next next_syscall("syscall");

// A signal handler may make the first call, and must not need the loader's lock.
[[gnu::constructor]] void find_all() {
#define FUNCTION(name, buffers) next_##name.get();
#include "shim/system_calls.inc"
#undef FUNCTION
  next_syscall.get();
  dlerror();
}
#undef SYSTEM_CALL

Buffers buffers_of(Word number) {
  switch (number) {
#define FUNCTION(name, buffers)
#define SYSTEM_CALL(name, buffers) \
  case SYS_##name:                 \
    return buffers;
#include "shim/system_calls.inc"
    case SYS_futex:
      return waits(small(0));
    default:
      return small(0, 1);
  }
}

extern "C" [[gnu::visibility("default")]] Word wrap_syscall(Word, Word, Word, Word, Word, Word,
                                                            Word) __asm__("syscall");
extern "C" Word wrap_syscall(Word number, Word a, Word b, Word c, Word d, Word e, Word f) {
  return with_open_pages(buffers_of(number), {a, b, c, d, e, f}, __builtin_return_address(0),
                         [&] { return next_syscall.get()(number, a, b, c, d, e, f); });
}

}  // namespace
}  // namespace softwarp::shim
