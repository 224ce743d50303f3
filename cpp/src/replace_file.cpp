#include "replace_file.hpp"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <string>
#include <system_error>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

namespace mhmm::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* writing = "cannot write";

struct Close {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, Close>;

#ifdef _WIN32
File open_file(const fs::path& path, bool is_new) {
  return File(_wfopen(path.c_str(), is_new ? L"wbx" : L"wb"));
}
bool reach_disk(std::FILE* file) { return _commit(_fileno(file)) == 0; }
#else
File open_file(const fs::path& path, bool is_new) {
  return File(std::fopen(path.c_str(), is_new ? "wbx" : "wb"));
}
bool reach_disk(std::FILE* file) { return fsync(fileno(file)) == 0; }
#endif

bool write_all(std::FILE* file, std::string_view contents) {
  return std::fwrite(contents.data(), 1, contents.size(), file) == contents.size() &&
         std::fflush(file) == 0;
}

/// The file that `path` stands for, which need not exist yet.
fs::path follow_links(fs::path path) {
  while (fs::is_symlink(path)) path = path.parent_path() / fs::read_symlink(path);
  return path;
}

}  // namespace

void throw_errno(const char* action, const fs::path& path) {
  const std::error_code code(errno, std::generic_category());
  throw fs::filesystem_error(action, path, code);
}

void replace_file(const fs::path& path, std::string_view contents) {
  const fs::file_status old = fs::status(path);  // throws on a loop of links
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    // A pipe or a device has no contents to keep, and must not be replaced by a file.
    const File file = open_file(path, false);
    if (!file || !write_all(file.get(), contents)) throw_errno(writing, path);
    return;
  }
  const fs::path target = follow_links(path);
  const fs::path draft =
      target.parent_path() / (".mhmm-" + std::to_string(std::random_device()()) + ".tmp");
  File file = open_file(draft, true);
  if (!file) throw_errno(writing, path);
  std::error_code ignored;
  try {
    if (fs::exists(old)) fs::permissions(draft, old.permissions(), ignored);  // FAT has none
    if (!write_all(file.get(), contents) || !reach_disk(file.get())) throw_errno(writing, path);
    file.reset();
    fs::rename(draft, target);
  } catch (const fs::filesystem_error& error) {
    file.reset();
    fs::remove(draft, ignored);
    throw fs::filesystem_error(writing, path, error.code());
  }
}

}  // namespace mhmm::detail
