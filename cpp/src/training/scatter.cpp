#include "training/scatter.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <limits>

#include "message.hpp"
#include "training/matrices.hpp"

namespace mhmm::detail {
namespace {

void check_prior(const char* name, const std::vector<double>& values,
                 std::initializer_list<std::size_t> sizes) {
  if (values.size() > 1 && std::find(sizes.begin(), sizes.end(), values.size()) == sizes.end()) {
    reject("priors: ", name, " has ", values.size(), " values, but the model needs 1 or ",
           *sizes.begin());
  }
  for (const double value : values) {
    if (!std::isfinite(value)) reject("priors: ", name, " holds ", value);
  }
}

}  // namespace

void check_statistics(const Parameters& model, const Statistics& statistics, Covariance kind) {
  if (statistics.n_states != model.n_states || statistics.n_mix != model.n_mix ||
      statistics.n_features != model.n_features) {
    reject("the statistics are for ", statistics.n_states, " states, ", statistics.n_mix,
           " components and ", statistics.n_features, " features, but the model has ",
           model.n_states, ", ", model.n_mix, " and ", model.n_features);
  }
  statistics.check();
  if (is_full(kind) && !statistics.full && model.n_features > 1) {
    reject("covariance '", covariance_name(kind),
           "' needs full second moments, but the statistics ",
           "hold diagonals; ask for that covariance in the E-step too");
  }
}

void check_priors(const Parameters& model, const Priors& priors) {
  const std::size_t n_components = model.n_states * model.n_mix;
  const std::size_t n_means = n_components * model.n_features;
  check_prior("start", priors.start, {model.n_states});
  check_prior("transitions", priors.transitions, {model.n_states * model.n_states});
  check_prior("weights", priors.weights, {n_components});
  check_prior("means", priors.means, {n_means});
  check_prior("mean_count", priors.mean_count, {n_components});
  check_prior("scatter", priors.scatter, {n_means, n_components, n_means * model.n_features});
  check_prior("covariance_count", priors.covariance_count, {n_components});
  for (const double count : priors.mean_count) {
    if (count < 0) reject("priors: mean_count holds a negative value, ", count);
    if (count > 0 && priors.means.empty()) reject("priors: mean_count needs means to pull toward");
  }
}

double Scatter::mean_diagonal() {
  double sum = 0;
  for (std::size_t d = 0; d < n_features_; ++d) sum += diagonal(d);
  return sum / static_cast<double>(n_features_);
}

double Scatter::cost(const double* covariance, std::size_t size, double count) const {
  if (full_) return gaussian_cost(covariance, values_.data(), count, n_features_);
  double sum = 0;
  for (std::size_t d = 0; d < n_features_; ++d) {
    const double variance = covariance[size == 1 ? 0 : d];
    sum += count * std::log(variance) + values_[d] / variance;
  }
  return sum;
}

void Scatter::clear() { std::fill(values_.begin(), values_.end(), 0.0); }

void Scatter::scale(double factor) {
  for (double& value : values_) value *= factor;
}

void Scatter::clear_feature(std::size_t d) {
  diagonal(d) = 0;
  for (std::size_t j = 0; full_ && j < n_features_; ++j) {
    values_[d * n_features_ + j] = values_[j * n_features_ + d] = 0;
  }
}

void Scatter::add(const double* matrix, std::size_t size, double weight) {
  if (size == values_.size()) {
    for (std::size_t i = 0; i < size; ++i) values_[i] += weight * matrix[i];
    return;
  }
  std::size_t stride = size == 1 ? 0 : 1;
  if (size > n_features_) stride = n_features_ + 1;
  for (std::size_t d = 0; d < n_features_; ++d) diagonal(d) += weight * matrix[d * stride];
}

void Scatter::add_spread(const Statistics& statistics, std::size_t k) {
  const double count = statistics.counts[k];
  if (count < std::numeric_limits<double>::min()) return;
  const std::size_t size = statistics.second.size() / statistics.counts.size();
  const double* first = &statistics.first[k * n_features_];
  add(&statistics.second[k * size], size, 1);
  add_outer(-count, [&](std::size_t d) { return first[d] / count; });
  // What is left of a point mass is rounding, of either sign.
  const std::size_t stride = statistics.full ? n_features_ + 1 : 1;
  for (std::size_t d = 0; d < n_features_; ++d) {
    if (diagonal(d) <= 1e-14 * statistics.second[k * size + d * stride]) clear_feature(d);
  }
}

void Scatter::add_shift(const Statistics& statistics, std::size_t k, const double* mean) {
  const double count = statistics.counts[k];
  if (count < std::numeric_limits<double>::min()) return;
  const double* centre = &statistics.centres[k * n_features_];
  const double* first = &statistics.first[k * n_features_];
  add_outer(count, [&](std::size_t d) { return (centre[d] - mean[d]) + first[d] / count; });
}

void Scatter::add_prior(const Priors& priors, const Parameters& model, std::size_t k) {
  if (const double count = entry(priors.mean_count, k); count > 0) {
    add_outer(count, [&](std::size_t d) {
      return model.means[k * n_features_ + d] - entry(priors.means, k * n_features_ + d);
    });
  }
  if (priors.scatter.size() == 1) {
    add(priors.scatter.data(), 1, 1);
  } else if (!priors.scatter.empty()) {
    const std::size_t size = priors.scatter.size() / (model.n_states * model.n_mix);
    add(&priors.scatter[k * size], size, 1);
  }
}

}  // namespace mhmm::detail
