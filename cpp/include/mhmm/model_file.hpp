// The model file: versioned JSON, exact to the bit.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "mhmm/model.hpp"

namespace mhmm {

/// Replaces `path` atomically. A failure of the system throws `std::filesystem::filesystem_error`.
void save(const Model& model, const std::filesystem::path& path);
/// A damaged file, or one from a newer release, throws `InputError`.
Model load(const std::filesystem::path& path);

std::string to_json(const Model& model);
Model from_json(std::string_view text);

}  // namespace mhmm
