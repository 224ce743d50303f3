// Writing a file so that readers see the old contents or the new, never a part.
#pragma once

#include <filesystem>
#include <string_view>

namespace mhmm::detail {

/// Throws `std::filesystem::filesystem_error` for the current value of `errno`.
[[noreturn]] void throw_errno(const char* action, const std::filesystem::path& path);

/// Keeps the permissions of an existing file, and writes through a symbolic link.
void replace_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace mhmm::detail
