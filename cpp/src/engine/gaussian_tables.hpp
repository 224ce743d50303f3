// A model's Gaussians, factorised into the layouts that the density kernels read.
#pragma once

#include <cstddef>
#include <vector>

#include "engine/lazy.hpp"
#include "kernels/kernels.hpp"
#include "mhmm/model.hpp"

namespace mhmm::detail {

class GaussianTables {
 public:
  /// `parameters` must outlive the tables. Throws if a covariance is not positive definite.
  explicit GaussianTables(const Parameters& parameters);

  /// Without `weighted`, each component's density is its own, even if it is absent.
  template <class Real>
  [[nodiscard]] kernels::Gaussians<Real> view(bool weighted = true) const;

  /// (D): a point among the components, nearest to the tightest of them.
  [[nodiscard]] const double* centre() const { return at(centre_); }
  /// (D): what is taken off the frames for the densities; the centre, or 0 if the model is
  /// far-flung.
  [[nodiscard]] const double* frame_centre() const { return at(far_ ? zeros_ : centre_); }
  /// How many standard deviations, along any one feature, a component lies from the centre.
  [[nodiscard]] double distance(std::size_t component) const { return at(distances_)[component]; }
  [[nodiscard]] double variance(std::size_t component, std::size_t feature) const;
  /// Whether float32 has the range and the digits for this model.
  [[nodiscard]] bool fits_float32() const { return fits_float32_; }
  /// The multiply-adds in one component's density for one frame.
  [[nodiscard]] double operations() const;

 private:
  [[nodiscard]] const double* at(std::size_t offset) const { return values_.data() + offset; }
  double* at(std::size_t offset) { return values_.data() + offset; }
  void lay_out();
  void find_centre();
  void whiten_diagonal(std::size_t k);
  void whiten_matrix(std::size_t k, std::size_t index);
  double shift(std::size_t k);

  const Parameters& parameters_;
  std::size_t n_components_;
  std::size_t group_;
  kernels::Form form_;
  bool far_ = false;
  bool fits_float32_ = true;

  /// One allocation, which holds the tables at the offsets below.
  std::vector<double> values_;
  std::size_t centre_ = 0, zeros_ = 0, distances_ = 0, costs_ = 0, unweighted_costs_ = 0,
              weight_costs_ = 0, feature_costs_ = 0, scales_ = 0, triangles_ = 0, offsets_ = 0;
  Lazy<std::vector<float>> float_values_;
};

}  // namespace mhmm::detail
