// printf, assert, malloc and free in kernels.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <string_view>

#include "engine/intrinsics/accessor.h"
#include "engine/services.h"

namespace softwarp::engine::intrinsics {
namespace {

// Longer strings and wider fields are cut to this.
constexpr size_t kLongestText = size_t{1} << 20;
constexpr int kMostArguments = 32;

std::string read_text(Accessor memory, uint32_t lane, uint64_t address,
                      size_t limit = kLongestText) {
  std::string text;
  for (char next = 0; text.size() < limit; text += next) {
    memory.read(lane, address + text.size(), &next, 1);
    if (next == 0) break;
  }
  return text;
}

// One lane's call of printf. The arguments lie in a buffer, each aligned to its size.
class Formatter {
 public:
  Formatter(const WarpCall& call, uint32_t lane, uint64_t arguments)
      : call_(call), arguments_(call, 1), lane_(lane), next_(arguments) {}

  void run(std::string_view format) {
    for (rest_ = format; !rest_.empty();) {
      const std::string_view plain = rest_.substr(0, rest_.find('%'));
      text_ += plain;
      rest_.remove_prefix(plain.size());
      if (!rest_.empty()) convert();
    }
  }

  const std::string& text() const { return text_; }
  int argument_count() const { return count_; }

 private:
  template <class T>
  T argument() {
    T value{};
    if (count_ == kMostArguments || next_ == 0) return value;
    ++count_;
    next_ = (next_ + sizeof value - 1) / sizeof value * sizeof value;
    arguments_.read(lane_, next_, &value, sizeof value);
    next_ += sizeof value;
    return value;
  }

  std::string_view take_any_of(std::string_view characters) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_not_of(characters));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool take(char character) {
    if (!rest_.starts_with(character)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int take_number() {
    constexpr int kMost = kLongestText;
    if (take('*')) return std::clamp(argument<int>(), -kMost, kMost);
    int number = 0;
    for (const char digit : take_any_of("0123456789")) {
      number = std::min(number * 10 + (digit - '0'), kMost);
    }
    return number;
  }

  template <class T>
  void append(const std::string& conversion, T value) {
    const std::string format = fmt::format("%{}*.*{}", flags_, conversion);
    const int size = std::snprintf(nullptr, 0, format.c_str(), width_, precision_, value);
    if (size <= 0) return;
    const size_t start = text_.size();
    text_.resize(start + size);
    std::snprintf(&text_[start], size + 1, format.c_str(), width_, precision_, value);
  }

  void convert() {
    const char* const start = rest_.data();
    take('%');
    flags_ = take_any_of("-+ #0");
    width_ = take_number();
    precision_ = take('.') ? take_number() : -1;
    const std::string_view length = take_any_of("hlzjtL");
    const std::string type(rest_.substr(0, 1));
    rest_.remove_prefix(type.size());
    const auto is_one_of = [&](std::string_view types) {
      return !type.empty() && types.find(type) != std::string_view::npos;
    };

    if (is_one_of("diouxX")) {
      if (length.empty() || length == "h" || length == "hh") {
        append(std::string(length) + type, argument<int>());
      } else {
        append("ll" + type, argument<long long>());
      }
    } else if (is_one_of("fFeEgGaA")) {
      append(type, argument<double>());
    } else if (type == "c") {
      append(type, argument<int>());
    } else if (type == "p") {
      append(type, argument<void*>());
    } else if (type == "s") {
      const auto address = argument<uint64_t>();
      const size_t limit = precision_ < 0 ? kLongestText : precision_;
      append(type, address == 0
                       ? "(null)"
                       : read_text({call_, AccessKind::Read}, lane_, address, limit).c_str());
    } else if (type == "%") {
      text_ += '%';
    } else {
      text_.append(start, rest_.data());
    }
  }

  const WarpCall& call_;
  Accessor arguments_;
  uint32_t lane_;
  uint64_t next_;
  int count_ = 0;
  std::string_view rest_;
  std::string text_;
  std::string_view flags_;
  int width_ = 0;
  int precision_ = -1;
};

}  // namespace

void print_formatted(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint64_t format = call.in<uint64_t>(0)[lane];
    Formatter formatter(call, lane, call.in<uint64_t>(1)[lane]);
    if (format != 0) {
      formatter.run(read_text({call, 0}, lane, format));
      call.launch().services->print(formatter.text());
    }
    call.out<int32_t>(0)[lane] = format == 0 ? -1 : formatter.argument_count();
  }
}

void fail_assertion(const WarpCall& call) {
  const auto text = [&](uint8_t operand, uint32_t lane) {
    const uint64_t address = call.in<uint64_t>(operand)[lane];
    return address == 0 ? "" : read_text({call, operand}, lane, address);
  };
  const Dim3 block = call.block_index();
  for (const uint32_t lane : Lanes(call.mask)) {
    const Dim3 thread = call.thread_index(lane);
    call.launch().services->print_assertion(
        fmt::format("{}:{}: {}: block: [{},{},{}], thread: [{},{},{}] Assertion `{}` failed.\n",
                    text(1, lane), call.in<uint32_t>(2)[lane], text(3, lane), block.x, block.y,
                    block.z, thread.x, thread.y, thread.z, text(0, lane)));
  }
  const uint32_t first = *Lanes(call.mask);
  call.fault(FaultKind::Assert, first, fmt::format("assertion `{}` failed", text(0, first)));
}

void heap_allocate(const WarpCall& call) {
  const bool has_alignment = call.instruction.options.count != 0;
  for (const uint32_t lane : Lanes(call.mask)) {
    call.out<uint64_t>(0)[lane] = call.launch().services->allocate(
        call.in<uint64_t>(0)[lane], has_alignment ? call.in<uint64_t>(1)[lane] : 1);
  }
}

void heap_release(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint64_t address = call.in<uint64_t>(0)[lane];
    if (address != 0 && !call.launch().services->release(address)) {
      call.fault(FaultKind::IllegalAddress, lane,
                 fmt::format("free({:#x}): malloc did not give this address, or it is already free",
                             address));
    }
  }
}

}  // namespace softwarp::engine::intrinsics
