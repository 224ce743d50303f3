// The first division of frames among states and components.
#pragma once

#include <cstddef>

#include "mhmm/initialize.hpp"
#include "training/points.hpp"

namespace mhmm::detail {

/// Gives a state to each frame of the sample that has -1. The structure's masks must be filled in.
void divide_states(const FrameSample& sample, const Structure& structure, const StartOptions& start,
                   Labels& states, Random& random, const Options& options);

/// Likewise gives each frame a component within its state.
void divide_components(const FrameSample& sample, const Structure& structure,
                       const StartOptions& start, const Labels& states, Labels& components,
                       Random& random, const Options& options);

/// (Q, Q) weighted counts of the steps between consecutive frames.
std::vector<double> count_steps(const FrameSample& sample, const Labels& states,
                                std::size_t n_states);

}  // namespace mhmm::detail
