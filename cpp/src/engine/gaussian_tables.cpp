#include "engine/gaussian_tables.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "engine/chain_tables.hpp"
#include "message.hpp"
#include "parameter_checks.hpp"

namespace mhmm::detail {
namespace {

using kernels::Form;
using std::size_t;
using Row = Eigen::Map<Eigen::VectorXd>;

/// Whitened values are scaled by this, so that their squares are costs to base 2.
constexpr double root_half_log2_e = 0.8493218002880191;
constexpr double half_log2_two_pi = 1.3257480647361595;

/// z = scale * x + shift loses about as many digits as the shift has. Past these sizes of it,
/// double precision takes each mean off first, and float32 hands over to double precision.
constexpr double largest_shift = 1024;
constexpr double largest_float32_shift = 256;
/// Squares and their sums must stay well inside float32's range.
constexpr double largest_float32_variance = 1e24;

/// The largest magnitude of a value, which may be NaN after an overflow.
double larger(double largest, double value) {
  return std::isnan(value) ? std::numeric_limits<double>::infinity()
                           : std::max(largest, std::abs(value));
}

size_t triangle_size(size_t n_rows) { return n_rows * (n_rows + 3) / 2; }

Row row_of(double* triangle, size_t row, size_t length) {
  return {triangle + triangle_size(row) + 1, static_cast<Eigen::Index>(length)};
}

Form form_of(const Parameters& p) {
  if (p.covariance == Covariance::spherical || p.covariance == Covariance::diag) {
    return Form::diagonal;
  }
  return tied_group(p) > 1 ? Form::shared : Form::triangular;
}

}  // namespace

GaussianTables::GaussianTables(const Parameters& parameters)
    : parameters_(parameters),
      n_components_(parameters.n_states * parameters.n_mix),
      group_(tied_group(parameters)),
      form_(form_of(parameters)) {
  const auto build = [&] {
    lay_out();
    find_centre();
    double reach = 0;
    for (size_t k = 0; k < n_components_; ++k) {
      if (form_ == Form::diagonal) {
        whiten_diagonal(k);
      } else {
        whiten_matrix(k, form_ == Form::shared ? k / group_ : k);
      }
      at(weight_costs_)[k] = -std::log2(parameters.weights[k]);
      at(costs_)[k] = at(unweighted_costs_)[k] + at(weight_costs_)[k];
      const double size = shift(k);
      if (parameters.weights[k] > 0 || size > 1e30) reach = std::max(reach, size);
    }
    return reach;
  };
  const double reach = build();
  fits_float32_ = fits_float32_ && reach <= largest_float32_shift;
  if (reach > largest_shift) {
    far_ = true;
    if (form_ == Form::shared) form_ = Form::triangular;
    build();
  }
}

void GaussianTables::lay_out() {
  const size_t n = parameters_.n_features;
  size_t size = 0;
  const auto take = [&](size_t count) { return std::exchange(size, size + count); };
  centre_ = take(n + kernels::max_lanes);
  zeros_ = take(std::max(n + kernels::max_lanes, n_components_));
  distances_ = take(n_components_);
  costs_ = take(n_components_);
  unweighted_costs_ = take(n_components_);
  weight_costs_ = take(n_components_);
  offsets_ = take(n_components_ * n);
  feature_costs_ = take(form_ == Form::diagonal ? n_components_ * n : 0);
  scales_ = take(form_ == Form::triangular ? 0 : 2 * n_components_ * n);
  const size_t n_triangles = form_ == Form::shared ? n_components_ / group_ : n_components_;
  triangles_ = take(form_ == Form::diagonal ? 0 : n_triangles * triangle_size(n));
  values_.assign(size, 0);
}

double GaussianTables::variance(size_t component, size_t feature) const {
  const size_t n = parameters_.n_features;
  if (parameters_.covariance == Covariance::spherical) return parameters_.covariances[component];
  const size_t index = component * n + feature;
  return parameters_.covariances[form_ == Form::diagonal ? index : index * n + feature];
}

/// The mean of the means, weighted by precision.
void GaussianTables::find_centre() {
  const size_t n = parameters_.n_features;
  for (size_t d = 0; d < n; ++d) {
    double least = std::numeric_limits<double>::infinity();
    double origin = 0;
    for (size_t k = 0; k < n_components_; ++k) {
      const double v = variance(k, d);
      if (v > largest_float32_variance || v < 1 / largest_float32_variance) fits_float32_ = false;
      if (parameters_.weights[k] > 0 && v < least) {
        least = v;
        origin = parameters_.means[k * n + d];
      }
    }
    double total = 0;
    double moment = 0;
    for (size_t k = 0; k < n_components_; ++k) {
      const double share = parameters_.weights[k] > 0 ? least / variance(k, d) : 0;
      total += share;
      moment += share * (parameters_.means[k * n + d] - origin);
    }
    at(centre_)[d] = std::isfinite(moment) ? origin + moment / total : origin;
  }
  for (size_t d = 0; d < kernels::max_lanes; ++d) at(centre_)[n + d] = at(centre_)[d];
}

void GaussianTables::whiten_diagonal(size_t k) {
  for (size_t d = 0, i = k * parameters_.n_features; d < parameters_.n_features; ++d, ++i) {
    at(scales_)[2 * i] = root_half_log2_e / std::sqrt(variance(k, d));
    at(feature_costs_)[i] = half_log2_two_pi + std::log2(variance(k, d)) / 2;
    at(unweighted_costs_)[k] += at(feature_costs_)[i];
  }
}

/// The inverse W of the Cholesky factor L, worked out in the packed triangle that will hold it.
void GaussianTables::whiten_matrix(size_t k, size_t index) {
  const size_t n = parameters_.n_features;
  double* triangle = at(triangles_) + index * triangle_size(n);
  if (k % group_ != 0) {
    at(unweighted_costs_)[k] = at(unweighted_costs_)[k - 1];
    if (form_ == Form::triangular) std::copy(triangle - triangle_size(n), triangle, triangle);
    return;
  }
  const double* matrix = parameters_.covariances.data() + k * n * n;
  for (size_t i = 0; i < n; ++i) {  // L, with the inverses of its diagonal
    double* row = row_of(triangle, i, i + 1).data();
    for (size_t j = 0; j < i; ++j) {
      const double known = row_of(triangle, i, j).dot(row_of(triangle, j, j));
      row[j] = (matrix[i * n + j] - known) * row_of(triangle, j, j + 1).data()[j];
    }
    const double rest = matrix[i * n + i] - row_of(triangle, i, i).squaredNorm();
    if (!(rest > 4 * std::numeric_limits<double>::epsilon() * matrix[i * n + i])) {
      reject("covariances", component_index(parameters_, k), " is not positive definite: feature ",
             i, " has no variance left beyond what the features before it explain");
    }
    row[i] = 1 / std::sqrt(rest);
    at(unweighted_costs_)[k] += half_log2_two_pi + std::log2(rest) / 2;
  }
  for (size_t i = 0; i < n; ++i) {  // W in its place: row i is -L(i, :) W / L(i, i)
    double* row = row_of(triangle, i, i + 1).data();
    const double inverse = row[i];
    for (size_t j = 0; j < i; ++j) {
      const double factor = -inverse * std::exchange(row[j], 0);
      row_of(triangle, i, j + 1) += factor * row_of(triangle, j, j + 1);
    }
  }
  Row(triangle, static_cast<Eigen::Index>(triangle_size(n))) *= root_half_log2_e;
}

/// Sets a component's offsets, shifts and distance, and returns a bound on its shifts' terms.
double GaussianTables::shift(size_t k) {
  const size_t n = parameters_.n_features;
  const double* mean = parameters_.means.data() + k * n;
  double* offsets = at(offsets_) + k * n;
  double* triangle = at(triangles_) + (form_ == Form::shared ? k / group_ : k) * triangle_size(n);
  double bound = 0;
  for (size_t d = 0; d < n; ++d) {
    offsets[d] = mean[d] - frame_centre()[d];
    const size_t length = form_ == Form::diagonal ? 1 : d + 1;
    const Row row = form_ == Form::diagonal ? Row(at(scales_) + 2 * (k * n + d), 1)
                                            : row_of(triangle, d, length);
    const auto terms = row.array() * Row(offsets + d + 1 - length, row.size()).array();
    bound = larger(bound, terms.abs().sum());
    at(distances_)[k] = larger(distance(k), (mean[d] - centre()[d]) * row[row.size() - 1]);
    const double value = far_ ? 0 : -terms.sum();
    if (form_ == Form::triangular) {
      triangle[triangle_size(d)] = value;
    } else {
      if (form_ == Form::shared) at(scales_)[2 * (k * n + d)] = 1;
      at(scales_)[2 * (k * n + d) + 1] = value;
    }
  }
  return bound;
}

double GaussianTables::operations() const {
  const auto n = static_cast<double>(parameters_.n_features);
  if (form_ == Form::triangular) return n * (n + 3) / 2;
  return 2 * n + (form_ == Form::shared ? n * (n + 1) / 2 / static_cast<double>(group_) : 0);
}

template <class Real>
kernels::Gaussians<Real> GaussianTables::view(bool weighted) const {
  const Real* base = nullptr;
  if constexpr (std::is_same_v<Real, double>) {
    base = values_.data();
  } else {
    base = float_values_.get([&] { return std::vector<float>(values_.begin(), values_.end()); })
               .data();
  }
  kernels::Gaussians<Real> g{};
  g.n_components = n_components_;
  g.n_features = parameters_.n_features;
  g.form = form_;
  g.group = group_;
  g.far_flung = far_;
  g.costs = base + (weighted ? costs_ : unweighted_costs_);
  g.weight_costs = base + (weighted ? weight_costs_ : zeros_);
  g.feature_costs = base + feature_costs_;
  g.scales = base + scales_;
  g.triangles = base + triangles_;
  g.offsets = base + offsets_;
  g.covariances = parameters_.covariances.data();
  g.covariance_size = covariance_size(parameters_.covariance, parameters_.n_features);
  return g;
}

template kernels::Gaussians<double> GaussianTables::view(bool) const;
template kernels::Gaussians<float> GaussianTables::view(bool) const;

}  // namespace mhmm::detail
