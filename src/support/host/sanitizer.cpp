#include "support/host/sanitizer.h"

#include <utility>

#define SOFTWARP_IMPORT(symbol) __asm__(#symbol) __attribute__((weak, visibility("default")))
// Despite their names, the first two hide writes as well.
extern "C" void begin_hiding(const char*, int) SOFTWARP_IMPORT(AnnotateIgnoreReadsBegin);
extern "C" void end_hiding(const char*, int) SOFTWARP_IMPORT(AnnotateIgnoreReadsEnd);
extern "C" void acquire_clock(void* address) SOFTWARP_IMPORT(__tsan_acquire);
extern "C" void release_clock(void* address) SOFTWARP_IMPORT(__tsan_release);

namespace softwarp::host {
namespace {

// Softwarp's own build with the sanitizer wants to hear of everything.
bool is_sanitized() { return !__has_feature(thread_sanitizer) && begin_hiding != nullptr; }

// The sanitizer keeps a clock for each address.
char own_code_began, program_code_ended;

thread_local constinit int depth = 0;

}  // namespace

void enter_own_code() {
  if (!is_sanitized()) return;
  release_clock(&own_code_began);
  if (depth++ == 0) begin_hiding(__FILE__, __LINE__);
}

void leave_own_code() {
  if (!is_sanitized()) return;
  if (--depth == 0) end_hiding(__FILE__, __LINE__);
  acquire_clock(&program_code_ended);
}

ProgramCode::ProgramCode() : depth_(std::exchange(depth, 0)) {
  if (depth_ == 0) return;
  end_hiding(__FILE__, __LINE__);
  acquire_clock(&own_code_began);
  acquire_clock(&program_code_ended);
}

ProgramCode::~ProgramCode() {
  if (depth_ == 0) return;
  release_clock(&program_code_ended);
  begin_hiding(__FILE__, __LINE__);
  depth = depth_;
}

}  // namespace softwarp::host
