// Greedy k-means++ and Lloyd's rounds, with distances from the density kernels.
#pragma once

#include <cstddef>

#include "mhmm/options.hpp"
#include "training/points.hpp"

namespace mhmm::detail {

/// Gives a cluster to each point whose label is -1. Labelled points seed their clusters and stay
/// in them. Without `refine`, the other centres are just points drawn at random.
void cluster(const Points& points, std::size_t n_clusters, Labels& labels, bool refine,
             Random& random, const Options& options);

}  // namespace mhmm::detail
