// The checks on a model's parameters. They also remove typed rounding, and are idempotent.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "mhmm/model.hpp"

namespace mhmm::detail {

void check_chain(std::vector<double>& start, std::vector<double>& transitions,
                 const std::vector<double>& end);
/// Everything but whether full covariances are positive definite, which factorising them shows.
void check_parameters(Parameters& parameters);

/// "[state, component]".
std::string component_index(const Parameters& parameters, std::size_t component);
/// The number of consecutive components that share a covariance.
std::size_t tied_group(const Parameters& parameters);

}  // namespace mhmm::detail
