#include "training/merging.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "message.hpp"
#include "training/matrices.hpp"
#include "training/points.hpp"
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

/// States in groups, and the counts of steps between the groups. Row `n_groups` is the start.
class Grouping {
 public:
  Grouping(const Statistics& sums, std::vector<std::size_t> groups, std::size_t n_groups)
      : sums_(&sums),
        groups_(std::move(groups)),
        n_groups_(n_groups),
        steps_((n_groups + 1) * n_groups) {
    for (std::size_t j = 0; j < groups_.size(); ++j) {
      step(n_groups, groups_[j]) += sums.start[j];
      for (std::size_t i = 0; i < groups_.size(); ++i) step(groups_[i], groups_[j]) += count(i, j);
    }
  }

  [[nodiscard]] const std::vector<std::size_t>& groups() const { return groups_; }

  /// Makes swaps while they help, and returns `value`.
  double climb() {
    constexpr int most_sweeps = 6;
    const double least_gain = 1e-7 * sums_->n_frames;
    double best = value();
    double before = -HUGE_VAL;
    for (int sweep = 0; sweep < most_sweeps && best > std::exchange(before, best); ++sweep) {
      for (std::size_t a = 0; a < groups_.size(); ++a) {
        for (std::size_t b = 0; b < a; ++b) {
          if (groups_[a] == groups_[b]) continue;
          swap(a, b);
          if (const double tried = value(); tried > best + least_gain) {
            best = tried;
          } else {
            swap(a, b);
          }
        }
      }
    }
    return best;
  }

 private:
  double& step(std::size_t from, std::size_t to) { return steps_[from * n_groups_ + to]; }

  [[nodiscard]] double count(std::size_t from, std::size_t to) const {
    return sums_->transitions[from * groups_.size() + to];
  }

  void add(std::size_t i, double sign) {
    step(n_groups_, groups_[i]) += sign * sums_->start[i];
    for (std::size_t j = 0; j < groups_.size(); ++j) {
      step(groups_[i], groups_[j]) += sign * count(i, j);
      if (j != i) step(groups_[j], groups_[i]) += sign * count(j, i);
    }
  }

  void swap(std::size_t a, std::size_t b) {
    for (const auto& [i, group] : {std::pair{a, groups_[b]}, std::pair{b, groups_[a]}}) {
      add(i, -1);
      groups_[i] = group;
      add(i, 1);
    }
  }

  /// The log-likelihood of the path of groups and of the states within them, but for a constant.
  double value() {
    double sum = 0;
    for (std::size_t g = 0; g < n_groups_; ++g) {
      double leaving = 0;
      double entering = step(n_groups_, g);
      sum += count_log(entering);
      for (std::size_t h = 0; h < n_groups_; ++h) {
        sum += count_log(step(g, h));
        leaving += step(g, h);
        entering += step(h, g);
      }
      sum -= count_log(leaving) + count_log(entering);
    }
    return sum;
  }

  const Statistics* sums_;
  std::vector<std::size_t> groups_;
  std::size_t n_groups_;
  std::vector<double> steps_;
};

}  // namespace

std::vector<std::size_t> group_states(const Statistics& statistics,
                                      const std::vector<std::size_t>& sizes, std::uint64_t seed) {
  constexpr int n_climbs = 4;
  statistics.check();
  if (std::accumulate(sizes.begin(), sizes.end(), std::size_t{0}) != statistics.n_states) {
    reject("the groups' sizes must add up to the number of states");
  }
  std::vector<std::size_t> groups;
  for (std::size_t g = 0; g < sizes.size(); ++g) groups.insert(groups.end(), sizes[g], g);
  Random random(seed);
  std::vector<std::size_t> best = groups;
  double most = -HUGE_VAL;
  for (int climb = 0; climb < n_climbs; ++climb) {
    for (std::size_t i = 0; i < groups.size(); ++i)
      std::swap(groups[i], groups[random() % (i + 1)]);
    Grouping grouping(statistics, groups, sizes.size());
    if (const double value = grouping.climb(); value > most + 1e-7 * statistics.n_frames) {
      most = value;
      best = grouping.groups();
    }
  }
  return best;
}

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
