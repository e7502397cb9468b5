// What Linux calls this program, its threads, and the file that this code is in.
#pragma once

#include <cstdint>
#include <string>

namespace softwarp::host {

// As it was started, without folders.
std::string program_name();

// A path, not yet resolved, of the shared object or executable that holds this function.
std::string own_file();

std::uint64_t thread_id();
void name_this_thread(const char* name);

}  // namespace softwarp::host
