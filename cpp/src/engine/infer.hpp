// Inference for the engine's own use.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/chunk.hpp"
#include "engine/problem.hpp"

namespace mhmm::detail {

/// Writes a frame's Q filtered probabilities.
template <class Real>
void write_filter(const Chunk<Real>& chunk, std::size_t n_states, std::size_t piece,
                  std::size_t time, double* out);

void decode_problem(Problem problem, std::int64_t* states, double* log_prob,
                    const Options& options);

}  // namespace mhmm::detail
