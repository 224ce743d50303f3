// Runs a problem: plans it, shares its jobs among threads, and adds up their results in order.
#pragma once

#include <functional>
#include <vector>

#include "engine/pass.hpp"
#include "engine/problem.hpp"

namespace mhmm::detail {

/// Calls `Pass::run`, and adds to `problem.n_sums` zeros. It may see the same frames again, in
/// another plan, and then only its later sums are used.
template <class Real>
using JobBody = std::function<void(Pass<Real>& pass, double* sums)>;

/// Returns the total of the jobs' sums. `scores`, unless null, gets (N) natural log-likelihoods.
template <class Real>
std::vector<double> run(const Problem& problem, const Options& options, double* scores,
                        const JobBody<Real>& body);

}  // namespace mhmm::detail
