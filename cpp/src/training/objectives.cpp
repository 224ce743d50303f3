// What an update maximises, and how many parameters it has to do so with.
#include <algorithm>
#include <cmath>

#include "mhmm/update.hpp"
#include "training/scatter.hpp"

namespace mhmm {
namespace {

using detail::entry;
using detail::Scatter;

constexpr double log_two_pi = 1.8378770664093453;

/// The sum of count * log(probability), where no count is no term.
double log_probability(const std::vector<double>& probabilities, const std::vector<double>& counts,
                       bool skip_zeros) {
  double sum = 0;
  for (std::size_t i = 0; i < probabilities.size() && !counts.empty(); ++i) {
    const double count = entry(counts, i);
    if (count != 0 && !(skip_zeros && probabilities[i] == 0)) {
      sum += count * std::log(probabilities[i]);
    }
  }
  return sum;
}

/// The log-density, but for its constant, of `count` frames with this scatter about mean k.
double log_gaussian(const Parameters& model, std::size_t k, const Scatter& scatter, double count) {
  const std::size_t size = covariance_size(model.covariance, model.n_features);
  return -0.5 * scatter.cost(&model.covariances[k * size], size, count);
}

std::size_t n_positive(const std::vector<double>& values) {
  return static_cast<std::size_t>(
      std::count_if(values.begin(), values.end(), [](double value) { return value > 0; }));
}

}  // namespace

double expected_log_likelihood(const Model& model, const Statistics& statistics) {
  const Parameters& parameters = model.parameters();
  detail::check_statistics(parameters, statistics, parameters.covariance);
  double sum = log_probability(parameters.start, statistics.start, false) +
               log_probability(parameters.transitions, statistics.transitions, false) +
               log_probability(parameters.weights, statistics.counts, false);
  Scatter scatter(parameters.n_features, detail::is_full(parameters.covariance));
  for (std::size_t k = 0; k < statistics.counts.size(); ++k) {
    const double count = statistics.counts[k];
    if (count == 0) continue;
    scatter.clear();
    scatter.add_spread(statistics, k);
    scatter.add_shift(statistics, k, &parameters.means[k * parameters.n_features]);
    sum += log_gaussian(parameters, k, scatter, count) -
           0.5 * count * static_cast<double>(parameters.n_features) * log_two_pi;
  }
  return sum;
}

double log_prior(const Model& model, const Priors& priors) {
  const Parameters& parameters = model.parameters();
  detail::check_priors(parameters, priors);
  double sum = log_probability(parameters.start, priors.start, true) +
               log_probability(parameters.transitions, priors.transitions, true) +
               log_probability(parameters.weights, priors.weights, true);
  if (priors.mean_count.empty() && priors.scatter.empty() && priors.covariance_count.empty()) {
    return sum;
  }
  Scatter scatter(parameters.n_features, detail::is_full(parameters.covariance));
  for (std::size_t k = 0; k < parameters.weights.size(); ++k) {
    if (parameters.weights[k] == 0) continue;
    scatter.clear();
    scatter.add_prior(priors, parameters, k);
    sum += log_gaussian(parameters, k, scatter, entry(priors.covariance_count, k));
  }
  return sum;
}

std::size_t n_parameters(const Model& model, const Fixed& fixed) {
  const Parameters& parameters = model.parameters();
  const std::size_t n_states = parameters.n_states;
  const std::size_t n_features = parameters.n_features;
  const std::size_t n_components = n_positive(parameters.weights);
  const Covariance kind = parameters.covariance;
  std::size_t n_covariances = kind == Covariance::tied_state ? n_states : n_components;
  if (kind == Covariance::tied) n_covariances = 1;
  const std::size_t per_covariance =
      detail::is_full(kind) ? n_features * (n_features + 1) / 2 : covariance_size(kind, n_features);
  return (fixed.start ? 0 : n_positive(parameters.start) - 1) +
         (fixed.transitions ? 0 : n_positive(parameters.transitions) - n_states) +
         (fixed.weights ? 0 : n_components - n_states) +
         (fixed.means ? 0 : n_components * n_features) +
         (fixed.covariances ? 0 : n_covariances * per_covariance);
}

}  // namespace mhmm
