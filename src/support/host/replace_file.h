// Writes a user's file so that it is either the old one or the whole new one. Failures throw
// std::system_error, whose message names the file.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace softwarp::host {

// Where `path` leads, through links. Nothing for a stream: a device, a pipe, or a file that this
// process has been given open, as in /dev/stdout. A stream is appended to.
std::optional<std::string> file_to_replace(const std::string& path);

// Throws if replace_file would, as far as that can be known. Changes nothing.
void check_replaceable(const std::string& path);

// An old file's permissions stay. A file that is mounted, or whose folder is closed to us, can only
// be written in place.
void replace_file(const std::string& path, std::string_view contents);

}  // namespace softwarp::host
