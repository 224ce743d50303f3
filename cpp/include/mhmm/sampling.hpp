// Random draws and forecasts. The same seed gives the same draws for any number of threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mhmm/model.hpp"
#include "mhmm/options.hpp"
#include "mhmm/sequences.hpp"

namespace mhmm {

struct Sample {
  std::vector<double> frames;            ///< (T, D), the sequences end to end
  std::vector<std::int64_t> states;      ///< (T)
  std::vector<std::int64_t> components;  ///< (T): the component within the state
};
Sample sample(const Model& model, const std::vector<std::size_t>& lengths, std::uint64_t seed,
              const Options& options = {});

/// (T, n_paths) state paths drawn from the posterior.
std::vector<std::int64_t> sample_paths(const Model& model, const Sequences& data,
                                       std::size_t n_paths, std::uint64_t seed,
                                       const Options& options = {});

/// The distribution of each of the next frames of each sequence.
struct Forecast {
  std::vector<double> states;      ///< (N, steps, Q)
  std::vector<double> mean;        ///< (N, steps, D)
  std::vector<double> covariance;  ///< (N, steps, D, D)
};
Forecast forecast(const Model& model, const Sequences& data, std::size_t steps,
                  const Options& options = {});

/// (Q): the long-run share of each state, for the chain started from the model's start.
std::vector<double> stationary(const Model& model);

}  // namespace mhmm
