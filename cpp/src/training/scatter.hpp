// Sums of squares and products about a mean, from the data and from the priors.
#pragma once

#include <cstddef>
#include <vector>

#include "mhmm/model.hpp"
#include "mhmm/statistics.hpp"
#include "mhmm/update.hpp"

namespace mhmm::detail {

inline bool is_full(Covariance kind) {
  return kind != Covariance::spherical && kind != Covariance::diag;
}

/// Entry i of an array of pseudo-counts, which may be empty or hold one value for all.
inline double entry(const std::vector<double>& values, std::size_t i) {
  return values.empty() ? 0 : values[values.size() == 1 ? 0 : i];
}

/// Throws unless the statistics suit the model, and can give covariances of this kind.
void check_statistics(const Parameters& model, const Statistics& statistics, Covariance kind);
void check_priors(const Parameters& model, const Priors& priors);

/// A symmetric (D, D) matrix, or only its diagonal. Components are numbered k = state * M + m.
class Scatter {
 public:
  Scatter(std::size_t n_features, bool full)
      : n_features_(n_features), full_(full), values_(n_features * (full ? n_features : 1)) {}

  [[nodiscard]] std::size_t n_features() const { return n_features_; }
  [[nodiscard]] bool full() const { return full_; }
  [[nodiscard]] const std::vector<double>& values() const { return values_; }
  [[nodiscard]] double* data() { return values_.data(); }
  [[nodiscard]] double& diagonal(std::size_t d) { return values_[full_ ? d * n_features_ + d : d]; }
  [[nodiscard]] double mean_diagonal();
  /// count * log det(C) + trace(C^-1 this), for a covariance C of `size` values: twice what `count`
  /// frames with this scatter lose in log-density under C, but for a constant.
  [[nodiscard]] double cost(const double* covariance, std::size_t size, double count) const;

  void clear();
  void scale(double factor);
  /// Zeroes a feature's row and column.
  void clear_feature(std::size_t d);
  /// Adds weight times a spherical, diagonal or full matrix, told apart by its `size`.
  void add(const double* matrix, std::size_t size, double weight);
  /// Adds weight * v v', where v[d] = offset(d).
  template <class Offset>
  void add_outer(double weight, const Offset& offset);

  /// Adds the scatter of component k's frames about their own mean.
  void add_spread(const Statistics& statistics, std::size_t k);
  /// Adds what it takes to move that scatter to another mean.
  void add_shift(const Statistics& statistics, std::size_t k, const double* mean);
  /// Adds the pseudo-scatter of the priors for component k of a model with these means.
  void add_prior(const Priors& priors, const Parameters& model, std::size_t k);

 private:
  std::size_t n_features_;
  bool full_;
  std::vector<double> values_;
  std::vector<double> offsets_;
};

template <class Offset>
void Scatter::add_outer(double weight, const Offset& offset) {
  if (!full_) {
    for (std::size_t d = 0; d < n_features_; ++d) values_[d] += weight * offset(d) * offset(d);
    return;
  }
  offsets_.resize(n_features_);
  for (std::size_t d = 0; d < n_features_; ++d) offsets_[d] = offset(d);
  for (std::size_t i = 0; i < n_features_; ++i) {
    double* row = &values_[i * n_features_];
    const double factor = offsets_[i];
    // The brackets keep the matrix symmetric to the bit.
    for (std::size_t j = 0; j < n_features_; ++j) row[j] += weight * (factor * offsets_[j]);
  }
}

}  // namespace mhmm::detail
