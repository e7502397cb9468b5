#include "support/host/identity.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>

namespace softwarp::host {
namespace {

// Unlike a function with a public name, this cannot stand for another library's copy.
void anchor() {}

}  // namespace

std::string program_name() { return program_invocation_short_name; }

std::string own_file() {
  Dl_info info;
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&anchor), &info, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  return *object->l_name ? object->l_name : "/proc/self/exe";
}

std::uint64_t thread_id() { return gettid(); }

void name_this_thread(const char* name) { pthread_setname_np(pthread_self(), name); }

}  // namespace softwarp::host
