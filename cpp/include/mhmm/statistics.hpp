// The E-step: expected sufficient statistics, which add across shards of data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "mhmm/model.hpp"
#include "mhmm/options.hpp"
#include "mhmm/sequences.hpp"

namespace mhmm {

/// With r a frame's responsibility times its sequence's weight, and c a component's centre.
/// Missing values enter through their conditional means and covariances.
struct Statistics {
  std::size_t n_states = 0;
  std::size_t n_mix = 0;
  std::size_t n_features = 0;
  bool full = false;  ///< whether `second` holds matrices or only their diagonals

  double log_likelihood = 0;  ///< weighted, as are the two counts below
  double n_frames = 0;
  double n_sequences = 0;
  std::vector<double> start;        ///< (Q) expected counts of first states
  std::vector<double> transitions;  ///< (Q, Q) expected counts
  std::vector<double> counts;       ///< (Q, M): the sum of r
  std::vector<double> centres;      ///< (Q, M, D): c, near enough to the data that nothing cancels
  std::vector<double> first;        ///< (Q, M, D): the sum of r (x - c)
  std::vector<double> second;       ///< (Q, M, D, D): the sum of r (x - c)(x - c)', or (Q, M, D)
  std::vector<double> variance_floor;  ///< (D) of the data that was summed, or empty

  /// Throws `InputError` unless the arrays fit the sizes and hold finite values.
  void check() const;
  /// Adds the statistics of other data, moving both to common centres.
  Statistics& operator+=(const Statistics& other);
  /// Weights all the data by a factor.
  Statistics& operator*=(double factor);
};

Statistics operator+(Statistics left, const Statistics& right);

/// What is known about the data beyond its frames, and what to sum.
struct Evidence {
  const std::int64_t* labels = nullptr;      ///< (T) known states, -1 for unknown
  const double* sequence_weights = nullptr;  ///< (N), not negative
  bool viterbi = false;  ///< count along the likeliest path alone, and report its log-probability
  /// The kind that the update will give, if it is not the model's.
  std::optional<Covariance> covariance;
};

/// Throws `InputError`, naming the sequence, if one is impossible under the model and its labels.
Statistics statistics(const Model& model, const Sequences& data, const Evidence& evidence = {},
                      const Options& options = {});

}  // namespace mhmm
