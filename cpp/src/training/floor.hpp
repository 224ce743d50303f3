// The variance floor, from a sample of frames that depends only on their number.
#pragma once

#include <cstddef>
#include <vector>

#include "mhmm/sequences.hpp"

namespace mhmm::detail {

/// How many of a feature's least distinct values stand in for a sample that tells nothing.
inline constexpr std::size_t floor_fallback_values = 64;

/// The frames, in rising order, that `variance_floor` looks at: all of them, or one per stratum.
std::vector<std::size_t> floor_sample(std::size_t n_frames);

/// (D) floors from those frames of `n_frames` in all. A floor is 0 where the sample is too nearly
/// constant to tell; it is then that of the feature's least distinct values, taken as the data.
std::vector<double> floor_of_sample(const Sequences& sample, std::size_t n_frames);

}  // namespace mhmm::detail
