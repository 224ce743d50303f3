// The M-step: the next model from the statistics of the current one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "mhmm/model.hpp"
#include "mhmm/sequences.hpp"
#include "mhmm/statistics.hpp"

namespace mhmm {

/// Parameters that an update leaves as they are.
struct Fixed {
  bool start = false;
  bool transitions = false;
  bool weights = false;
  bool means = false;
  bool covariances = false;
};

/// Conjugate priors as pseudo-counts. An empty array is no prior, and one value serves every entry.
/// A probability of zero stays zero, and a count that a negative pseudo-count takes below 0 is 0.
///
///     mean       = (sum of r x + mean_count * means) / (n + mean_count)
///     covariance = (sum of r (x - mean)(x - mean)' + mean_count (mean - means)(mean - means)'
///                   + scatter) / (n + covariance_count)
///
/// A tied covariance sums the numerators and the denominators of its components.
struct Priors {
  std::vector<double> start;             ///< (Q)
  std::vector<double> transitions;       ///< (Q, Q)
  std::vector<double> weights;           ///< (Q, M)
  std::vector<double> means;             ///< (Q, M, D)
  std::vector<double> mean_count;        ///< (Q, M)
  std::vector<double> scatter;           ///< in the shape of the covariances; one value s is s I
  std::vector<double> covariance_count;  ///< (Q, M)
};

struct UpdateOptions {
  Fixed fixed;
  /// The safeguards that keep the model usable. Without them a collapse throws `CollapseError`.
  /// Either way, a row or a component with no counts keeps its parameters.
  bool regularize = true;
  /// The new model's kind; by default the old one's.
  std::optional<Covariance> covariance;
  /// Added to each variance after the division: empty, one value or (D). Spherical adds the mean.
  std::vector<double> added_variance;
  /// (D), in place of the floor that the statistics carry.
  std::vector<double> variance_floor;
  Priors priors;
};

/// One thing that the safeguards did. An index that does not apply is -1.
struct Note {
  enum class Kind : std::uint8_t { starved, floored, shrunk, constant_feature, collinear };
  Kind kind = Kind::starved;
  int state = -1;
  int component = -1;
  int feature = -1;
};

/// What the safeguards did is appended to `notes`.
Model update(const Model& model, const Statistics& statistics, const UpdateOptions& options = {},
             std::vector<Note>* notes = nullptr);

/// The expected complete-data log-likelihood of `model` under the responsibilities in `statistics`.
double expected_log_likelihood(const Model& model, const Statistics& statistics);
/// The log-density of the model under the priors, up to a constant.
double log_prior(const Model& model, const Priors& priors);
/// The number of free parameters. Zeros, absent components and fixed parameters do not count.
std::size_t n_parameters(const Model& model, const Fixed& fixed = {});

/// (D): the least variance that the resolution of each feature supports; 0 for a constant feature.
std::vector<double> variance_floor(const Sequences& data);

}  // namespace mhmm
