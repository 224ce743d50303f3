#include "training/merging.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "message.hpp"
#include "training/matrices.hpp"
#include "training/scatter.hpp"

namespace mhmm::detail {
namespace {

/// Past this many multiplications for all pairs, correlations are left out.
constexpr double most_work = 1e8;

double count_log(double count) { return count > 0 ? count * std::log(count) : 0; }

/// Minus the log-likelihood, but for a constant, of some components' frames under one Gaussian.
double emission_cost(const Statistics& sums, const std::vector<std::size_t>& components,
                     const std::vector<double>& floor, Scatter& scatter) {
  const std::size_t n_features = sums.n_features;
  double count = 0;
  std::vector<double> mean(n_features);
  for (const std::size_t k : components) {
    count += sums.counts[k];
    for (std::size_t d = 0, at = k * n_features; d < n_features; ++d, ++at) {
      mean[d] += sums.counts[k] * sums.centres[at] + sums.first[at];
    }
  }
  if (count < 1e-100) return 0;
  for (double& value : mean) value /= count;
  scatter.clear();
  for (const std::size_t k : components) {
    scatter.add_spread(sums, k);
    scatter.add_shift(sums, k, mean.data());
  }
  scatter.scale(1 / count);
  double log_variances = 0;
  for (std::size_t d = 0; d < n_features; ++d) {
    if (floor[d] == 0) scatter.clear_feature(d);
    // A few frames' worth of diagonal keeps a small component's determinant meaningful.
    scatter.diagonal(d) *= 1 + 1e-9 + (scatter.full() ? 1 / std::max(count, 1.0) : 0);
    scatter.diagonal(d) += floor[d] > 0 ? floor[d] : 1;
    log_variances += std::log(scatter.diagonal(d));
  }
  return 0.5 * (scatter.full() ? gaussian_cost(scatter.data(), nullptr, count, n_features)
                               : count * log_variances);
}

/// The log-likelihood that the path gains when it no longer has to tell state a from state b.
double path_gain(const Statistics& sums, std::size_t a, std::size_t b) {
  const auto joined = [](double x, double y) {
    return count_log(x + y) - count_log(x) - count_log(y);
  };
  if (sums.n_states == 1) return joined(sums.counts[a], sums.counts[b]);
  const std::size_t n = sums.n_states;
  const double* from_a = &sums.transitions[a * n];
  const double* from_b = &sums.transitions[b * n];
  double gain =
      joined(sums.start[a], sums.start[b]) + joined(from_a[a], from_a[b]) +
      joined(from_b[a], from_b[b]) + joined(from_a[a] + from_a[b], from_b[a] + from_b[b]) -
      joined(std::accumulate(from_a, from_a + n, 0.0), std::accumulate(from_b, from_b + n, 0.0));
  for (std::size_t j = 0; j < n; ++j) {
    if (j == a || j == b) continue;
    gain += joined(from_a[j], from_b[j]) +
            joined(sums.transitions[j * n + a], sums.transitions[j * n + b]);
  }
  return gain;
}

}  // namespace

std::vector<double> merge_costs(const Statistics& statistics, const std::vector<double>& floor) {
  statistics.check();
  if (floor.size() != statistics.n_features) reject("variance_floor needs one value per feature");
  const std::size_t n_units = statistics.n_states == 1 ? statistics.n_mix : statistics.n_states;
  const std::size_t width = statistics.counts.size() / n_units;
  const double work = std::pow(static_cast<double>(n_units), 2) *
                      std::pow(static_cast<double>(statistics.n_features), 3) / 6;
  Scatter scatter(statistics.n_features, statistics.full && work < most_work);
  const auto cost_of = [&](std::initializer_list<std::size_t> units) {
    std::vector<std::size_t> components;
    for (const std::size_t unit : units) {
      for (std::size_t m = 0; m < width; ++m) components.push_back(unit * width + m);
    }
    return emission_cost(statistics, components, floor, scatter);
  };
  std::vector<double> alone(n_units);
  std::vector<double> costs(n_units * n_units, HUGE_VAL);
  for (std::size_t a = 0; a < n_units; ++a) {
    alone[a] = cost_of({a});
    for (std::size_t b = 0; b < a; ++b) {
      costs[a * n_units + b] = costs[b * n_units + a] =
          cost_of({a, b}) - alone[a] - alone[b] - path_gain(statistics, a, b);
    }
  }
  return costs;
}

}  // namespace mhmm::detail
