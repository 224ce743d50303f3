#include "training/kmeans.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "mhmm/inference.hpp"

namespace mhmm::detail {
namespace {

constexpr int max_rounds = 12;
constexpr std::size_t table_values = std::size_t{1} << 17U;

/// Calls visit(i, distances) with each point's squared distances to the centres, over the features
/// that it has. They are the log-densities of Gaussians so narrow that the constant is lost.
template <class Visit>
void for_distances(const Points& points, const Points& centres, const Options& options,
                   const Visit& visit) {
  constexpr double variance = 1e-24;
  Parameters mixture;
  mixture.n_states = 1;
  mixture.n_mix = centres.size;
  mixture.n_features = centres.width;
  mixture.covariance = Covariance::spherical;
  mixture.start = mixture.transitions = {1.0};
  mixture.weights.assign(centres.size, 1 / static_cast<double>(centres.size));
  mixture.covariances.assign(centres.size, variance);
  mixture.means = centres.values;
  for (double& mean : mixture.means) mean = std::isnan(mean) ? 0 : mean;
  const Model model(std::move(mixture));
  const std::size_t step = std::min(points.size, table_values / centres.size + 64);
  std::vector<double> table(step * centres.size);
  for (std::size_t begin = 0; begin < points.size; begin += step) {
    const std::size_t size = std::min(step, points.size - begin);
    log_densities_into(model, Sequences(points.row(begin), size, points.width), table.data(),
                       nullptr, options);
    for (double& value : table) value = std::max(-2 * variance * value, 0.0);
    for (std::size_t i = 0; i < size; ++i) visit(begin + i, &table[i * centres.size]);
  }
}

/// Moves each centre to the mean of its points, and returns how many points each has.
std::vector<std::size_t> recentre(const Points& points, const Labels& labels, Points& centres) {
  std::vector<std::size_t> sizes(centres.size);
  std::vector<double> sums(centres.values.size());
  std::vector<double> counts(centres.values.size());
  for (std::size_t i = 0; i < points.size; ++i) {
    if (labels[i] < 0) continue;
    const auto k = static_cast<std::size_t>(labels[i]);
    ++sizes[k];
    for (std::size_t d = 0; d < points.width; ++d) {
      const double value = points.row(i)[d];
      sums[k * points.width + d] += std::isnan(value) ? 0 : value;
      counts[k * points.width + d] += std::isnan(value) ? 0 : 1;
    }
  }
  for (std::size_t i = 0; i < sums.size(); ++i) {
    if (counts[i] > 0) centres.values[i] = sums[i] / counts[i];
  }
  return sizes;
}

/// Draws points with chances in proportion to `weights`, or evenly if those are all 0.
std::vector<std::size_t> draw(const std::vector<double>& weights, std::size_t n, Random& random) {
  std::vector<double> totals(weights.size());
  std::partial_sum(weights.begin(), weights.end(), totals.begin());
  if (!(totals.back() > 0)) std::iota(totals.begin(), totals.end(), 1.0);
  std::vector<std::size_t> drawn(n);
  for (std::size_t& index : drawn) {
    const double target = uniform(random) * totals.back();
    index = std::upper_bound(totals.begin(), totals.end() - 1, target) - totals.begin();
  }
  return drawn;
}

/// Places the centres that have no points: of a few candidates, far from the centres so far, the
/// one that brings the points nearest.
void seed(const Points& points, const std::vector<std::size_t>& sizes, Points& centres, bool greedy,
          Random& random, const Options& options) {
  std::vector<double> nearest(points.size, 1e100);
  std::vector<std::size_t> placed;
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    if (sizes[k] > 0) placed.push_back(k);
  }
  if (!placed.empty() && placed.size() < sizes.size()) {
    for_distances(points, centres.rows(placed), options, [&](std::size_t i, const double* to) {
      nearest[i] = *std::min_element(to, to + placed.size());
    });
  }
  std::vector<double> table;
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    if (sizes[k] > 0) continue;
    const std::size_t n_tries = greedy && (k > 0 || !placed.empty()) ? 4 : 1;
    const Points tries = points.rows(draw(nearest, n_tries, random));
    std::vector<double> costs(n_tries);
    table.resize(n_tries * points.size);
    for_distances(points, tries, options, [&](std::size_t i, const double* to) {
      for (std::size_t j = 0; j < n_tries; ++j) {
        const double distance = greedy || to[j] < 1e-18 ? to[j] : 1;
        costs[j] += table[j * points.size + i] = std::min(nearest[i], distance);
      }
    });
    const auto best = std::min_element(costs.begin(), costs.end()) - costs.begin();
    std::copy_n(tries.row(best), points.width, centres.row(k));
    std::copy_n(&table[best * points.size], points.size, nearest.begin());
  }
}

/// Moves the points that are not `known` to their nearest centres, and counts those that moved.
std::size_t assign(const Points& points, const Points& centres, const Labels& known, Labels& labels,
                   const Options& options) {
  std::size_t n_moved = 0;
  for_distances(points, centres, options, [&](std::size_t i, const double* to) {
    if (known[i] >= 0) return;
    const std::int64_t nearest = std::min_element(to, to + centres.size) - to;
    n_moved += std::exchange(labels[i], nearest) != nearest ? 1 : 0;
  });
  return n_moved;
}

}  // namespace

void cluster(const Points& points, std::size_t n_clusters, Labels& labels, bool refine,
             Random& random, const Options& options) {
  const Labels known = labels;
  Points centres{n_clusters, points.width, std::vector<double>(n_clusters * points.width)};
  // The centres settle on a part of the points, which is plenty for a mean.
  const std::size_t limit = 1024 + 96 * n_clusters;
  const double share = static_cast<double>(limit) / static_cast<double>(points.size);
  std::vector<std::size_t> chosen;
  Labels part_known;
  for (std::size_t i = 0; i < points.size; ++i) {
    if (share < 1 && known[i] < 0 && uniform(random) >= share) continue;
    chosen.push_back(i);
    part_known.push_back(known[i]);
  }
  const Points part = points.rows(chosen);
  Labels part_labels = part_known;
  seed(part, recentre(part, part_labels, centres), centres, refine, random, options);
  for (int round = 0; refine && round < max_rounds; ++round) {
    const std::size_t n_moved = assign(part, centres, part_known, part_labels, options);
    recentre(part, part_labels, centres);
    if (n_moved * 100 <= part.size) break;
  }
  assign(points, centres, known, labels, options);
}

}  // namespace mhmm::detail
