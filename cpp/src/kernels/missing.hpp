// Frames with missing values: marginal densities, and conditional moments of what is missing.
// Each lane has its own pattern, so a covariance is eliminated per vector, with masks.
#pragma once

#include "kernels/powers.hpp"

namespace mhmm::kernels::MHMM_ISA {

/// One Gaussian, conditioned on the observed features of one vector of frames.
template <class Real>
class Conditional {
 public:
  using V = Vec<Real>;

  Conditional(const Gaussians<Real>& g, Real* scratch)
      : g_(g),
        observed_(reinterpret_cast<V*>(scratch)),
        residual_(observed_ + g.n_features),
        column_(residual_ + g.n_features),
        covariance_(column_ + g.n_features) {}

  /// Notes which features are there, and returns 1 in the lanes where all are.
  V observe(const Real* x) {
    V complete = V::of(1);
    for (size_t d = 0; d < g_.n_features; ++d) {
      observed_[d] = if_nan(V::load(x + d * V::size), V::of(0), V::of(1));
      complete = min(complete, observed_[d]);
    }
    return complete_ = complete;
  }

  /// The cost of the observed features under a diagonal component.
  V diagonal_cost(size_t k, const Real* x) const {
    V squares = V::of(0);
    V constants = V::of(0);
    for (size_t d = 0, i = k * g_.n_features; d < g_.n_features; ++d, ++i) {
      const V z = deviation(x, d, g_.offsets[i]) * V::of(g_.scales[2 * i]);
      squares = fma(z, z, squares);
      constants = fma(observed_[d], V::of(g_.feature_costs[i]), constants);
    }
    return squares + constants;
  }

  /// Eliminates the observed features from a full covariance, and returns their cost. With `Whole`
  /// it also updates the rows already passed, as `mean` and `covariance` need. The results hold
  /// only in the lanes that lack something.
  template <bool Whole, class Offset>
  V eliminate(size_t k, const Real* x, const Offset* offset) {
    constexpr Real half_log2_e = 0.7213475204444817;
    constexpr Real two_pi = 6.283185307179586;
    const size_t n = g_.n_features;
    const double* matrix = g_.covariances + k * g_.covariance_size;
    for (size_t i = 0; i < n; ++i) {
      residual_[i] = deviation(x, i, static_cast<Real>(offset[i]));
      for (size_t j = 0; j <= i; ++j) entry(i, j) = V::of(static_cast<Real>(matrix[i * n + j]));
    }
    V squares = V::of(0);
    V determinant = V::of(1);
    V exponent = V::of(0);
    for (size_t p = 0; p < n; ++p) {
      if (greater_lanes(observed_[p], complete_) == 0) continue;
      const auto rounding = static_cast<Real>(matrix[p * n + p] * 1e-17);
      const V pivot = max(entry(p, p), V::of(rounding));
      const V inverse = observed_[p] / pivot;
      squares = fma(residual_[p] * inverse, residual_[p], squares);
      determinant = determinant * if_less(V::of(0), observed_[p], pivot * V::of(two_pi), V::of(1));
      exponent = exponent + exponent_of(determinant);
      determinant = determinant * inverse_power(determinant);
      subtract_column(p, Whole ? 0 : p + 1, inverse);
    }
    return fma(squares, V::of(half_log2_e), (log2(determinant) + exponent) * V::of(0.5));
  }

  /// A missing feature's conditional mean, less the component's mean.
  V mean(size_t d) const { return g_.form == Form::diagonal ? V::of(0) : V::of(0) - residual_[d]; }

  /// The conditional covariance of features i >= j, which is 0 where either is observed.
  V covariance(size_t k, size_t i, size_t j) {
    const V both = (V::of(1) - observed_[i]) * (V::of(1) - observed_[j]);
    if (g_.form != Form::diagonal) return both * entry(i, j);
    const double variance = g_.covariances[k * g_.covariance_size + i % g_.covariance_size];
    return both * V::of(i == j ? static_cast<Real>(variance) : 0);
  }

 private:
  V& entry(size_t i, size_t j) { return covariance_[i * (i + 1) / 2 + j]; }

  static V deviation(const Real* x, size_t d, Real offset) {
    const V value = V::load(x + d * V::size);
    return if_nan(value, V::of(0), value - V::of(offset));
  }

  void subtract_column(size_t p, size_t first, V inverse) {
    const size_t n = g_.n_features;
    const V residual = residual_[p];
    for (size_t i = first; i < n; ++i) column_[i] = i < p ? entry(p, i) : entry(i, p);
    for (size_t i = first; i < n; ++i) {
      const V factor = V::of(0) - column_[i] * inverse;
      residual_[i] = fma(factor, residual, residual_[i]);
      V* row = &entry(i, 0);
      for (size_t j = first; j <= i; ++j) row[j] = fma(factor, column_[j], row[j]);
    }
  }

  const Gaussians<Real>& g_;
  V* observed_;
  V* residual_;
  V* column_;
  V* covariance_;
  V complete_ = V::of(0);
};

template <class Real>
bool marginalize(const Gaussians<Real>& g, Table<Real> x, size_t n_vectors, Table<Real> out,
                 Real* scratch) {
  using V = Vec<Real>;
  Conditional<Real> conditional(g, scratch);
  unsigned infinite = 0;
  for (size_t v = 0; v < n_vectors; ++v) {
    const Real* frame = at(x, v);
    for (size_t d = 0; d < g.n_features; ++d) {
      const V value = V::load(frame + d * V::size);
      infinite |= greater_lanes(max(value, V::of(0) - value), V::of(-lowest<Real>));
    }
    const V complete = conditional.observe(frame);
    if (all_greater(complete, V::of(0))) continue;
    for (size_t k = 0; k < g.n_components; ++k) {
      const V cost = g.form == Form::diagonal ? conditional.diagonal_cost(k, frame)
                                              : conditional.template eliminate<false>(
                                                    k, frame, g.offsets + k * g.n_features);
      const V marginal = V::of(-g.weight_costs[k]) - if_nan(cost, V::of(infinity<Real>), cost);
      if_less(V::of(0), complete, V::load(at(out, v, k)), marginal).store(at(out, v, k));
    }
  }
  return infinite == 0;
}

template <class Real>
bool clear_gaps(Table<Real> frames, size_t n_features, size_t n_vectors, Table<Real> gaps,
                std::uint16_t* incomplete) {
  using V = Vec<Real>;
  const V zero = V::of(0);
  V squares = zero;
  for (size_t v = 0; v < n_vectors; ++v) {
    V any = zero;
    for (size_t d = 0; d < n_features; ++d) {
      const V given = V::load(at(frames, v, d));
      const V gap = if_nan(given, V::of(1), zero);
      const V value = if_nan(given, zero, given);
      gap.store(at(gaps, v, d));
      value.store(at(frames, v, d));
      any = max(any, gap);
      squares = fma(value, value, squares);
    }
    incomplete[v] = static_cast<std::uint16_t>(greater_lanes(any, zero));
  }
  return all_greater(V::of(infinity<Real>), squares);
}

template <class Real>
void impute(const Gaussians<Real>& g, size_t k, const double* offset, const Moments<Real>& m,
            Real* scratch) {
  using V = Vec<Real>;
  const size_t n = g.n_features;
  Conditional<Real> conditional(g, scratch);
  for (size_t v = 0; v < m.n_vectors; ++v) {
    Real* frame = at(m.frames, v);
    if (all_greater(conditional.observe(frame), V::of(0))) continue;
    if (g.form != Form::diagonal) conditional.template eliminate<true>(k, frame, offset);
    const V weight = V::load(at(m.responsibilities, v));
    for (size_t i = 0; i < n; ++i) {
      const V value = V::load(frame + i * V::size);
      if (all_greater(value, V::of(-infinity<Real>))) continue;
      const V expected = V::of(static_cast<Real>(offset[i])) + conditional.mean(i);
      if_nan(value, expected, value).store(frame + i * V::size);
      double* row = m.full ? m.sums + (i + 1) * (i + 2) / 2 + 1 : m.sums + 1 + n;
      for (size_t j = m.full ? 0 : i; j <= i; ++j) {
        row[j] += sum(weight * conditional.covariance(k, i, j));
      }
    }
  }
}

}  // namespace mhmm::kernels::MHMM_ISA
