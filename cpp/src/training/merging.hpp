// Which states, or which components of a mixture, are the cheapest to merge or to group.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mhmm/statistics.hpp"

namespace mhmm::detail {

/// For each pair of states, or of components if there is one state, the expected complete-data
/// log-likelihood that merging them would lose. Each is taken as one Gaussian. The diagonal is inf.
std::vector<double> merge_costs(const Statistics& statistics, const std::vector<double>& floor);

/// Deals the states into groups of the given sizes, such that the chain loses least when it knows
/// only which group it is in. Returns each state's group: the best of some climbs by swaps.
std::vector<std::size_t> group_states(const Statistics& statistics,
                                      const std::vector<std::size_t>& sizes, std::uint64_t seed);

}  // namespace mhmm::detail
