// Which states, or which components of a mixture, are the cheapest to merge.
#pragma once

#include <vector>

#include "mhmm/statistics.hpp"

namespace mhmm::detail {

/// For each pair of states, or of components if there is one state, the expected complete-data
/// log-likelihood that merging them would lose. Each is taken as one Gaussian. The diagonal is inf.
std::vector<double> merge_costs(const Statistics& statistics, const std::vector<double>& floor);

}  // namespace mhmm::detail
