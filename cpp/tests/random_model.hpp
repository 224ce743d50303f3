// Seeded models of any size and kind, for the tests and the benchmark.
#pragma once

#include <cstddef>
#include <mhmm/model.hpp>
#include <random>
#include <vector>

/// In (0, 1). The standard fixes the generator's bits, but not what its distributions make of them.
inline double uniform(std::mt19937& random) {
  return (static_cast<double>(random()) + 0.5) * 0x1p-32;
}

inline std::vector<double> random_rows(std::size_t n_rows, std::size_t size, std::mt19937& random) {
  std::vector<double> rows(n_rows * size);
  for (std::size_t first = 0; first < rows.size(); first += size) {
    double sum = 0;
    for (std::size_t i = 0; i < size; ++i) sum += rows[first + i] = 0.1 + uniform(random);
    for (std::size_t i = 0; i < size; ++i) rows[first + i] /= sum;
  }
  return rows;
}

/// Appends one covariance. A matrix is a positive diagonal plus an outer product.
inline void add_covariance(mhmm::Parameters& parameters, std::mt19937 random) {
  const std::size_t d = parameters.n_features;
  const std::size_t size = mhmm::covariance_size(parameters.covariance, d);
  std::vector<double> factor(d);
  for (double& value : factor) value = uniform(random) - 0.5;
  for (std::size_t i = 0; i < size; ++i) {
    const bool is_variance = size <= d || i / d == i % d;
    parameters.covariances.push_back((size > d ? factor[i / d] * factor[i % d] : 0) +
                                     (is_variance ? 0.5 + uniform(random) : 0));
  }
}

inline mhmm::Parameters random_parameters(std::size_t n_states, std::size_t n_mix,
                                          std::size_t n_features, mhmm::Covariance kind,
                                          unsigned seed = 0) {
  std::mt19937 random(seed);
  mhmm::Parameters parameters;
  parameters.n_states = n_states;
  parameters.n_mix = n_mix;
  parameters.n_features = n_features;
  parameters.covariance = kind;
  parameters.start = random_rows(1, n_states, random);
  parameters.transitions = random_rows(n_states, n_states, random);
  parameters.weights = random_rows(n_states, n_mix, random);
  parameters.means.resize(n_states * n_mix * n_features);
  for (double& mean : parameters.means) mean = 4 * uniform(random) - 2;
  std::size_t n_sharing = 1;
  if (kind == mhmm::Covariance::tied) n_sharing = n_states * n_mix;
  if (kind == mhmm::Covariance::tied_state) n_sharing = n_mix;
  for (std::size_t component = 0; component < n_states * n_mix; ++component) {
    add_covariance(parameters, std::mt19937(seed + 1 + component / n_sharing));
  }
  return parameters;
}
