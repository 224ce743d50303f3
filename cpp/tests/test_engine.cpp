// The engine against textbook formulas, with no Python: for sanitizers, emulators and other CPUs.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <limits>
#include <mhmm/mhmm.hpp>
#include <numeric>
#include <utility>
#include <vector>

#include "check.hpp"
#include "random_model.hpp"

namespace {

using Values = std::vector<double>;
constexpr double impossible = -std::numeric_limits<double>::infinity();

double log_add(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == impossible ? a : a + std::log1p(std::exp(b - a));
}

/// By the chain rule: each feature given those before it, which is Gaussian elimination.
double log_density(const mhmm::Parameters& model, std::size_t component, const double* frame) {
  const std::size_t d = model.n_features;
  const std::size_t size = mhmm::covariance_size(model.covariance, d);
  const double* stored = &model.covariances[component * size];
  Values matrix(d * d);
  Values offset(d);
  if (size > d) std::copy_n(stored, size, matrix.begin());
  for (std::size_t i = 0; i < d; ++i) {
    if (size <= d) matrix[i * d + i] = stored[i % size];
    offset[i] = frame[i] - model.means[component * d + i];
  }
  double sum = 0;
  for (std::size_t i = 0; i < d; ++i) {
    if (std::isnan(frame[i])) continue;
    const double variance = matrix[i * d + i];
    sum -= 0.5 * (std::log(2 * std::acos(-1.0) * variance) + offset[i] * offset[i] / variance);
    for (std::size_t j = i + 1; j < d; ++j) {
      const double slope = matrix[j * d + i] / variance;
      offset[j] -= slope * offset[i];
      for (std::size_t k = i + 1; k < d; ++k) matrix[j * d + k] -= slope * matrix[i * d + k];
    }
  }
  return sum;
}

Values state_log_densities(const mhmm::Parameters& model, const double* frames,
                           std::size_t length) {
  Values table(length * model.n_states, impossible);
  for (std::size_t t = 0; t < length; ++t) {
    for (std::size_t component = 0; component < model.weights.size(); ++component) {
      double& entry = table[t * model.n_states + component / model.n_mix];
      entry = log_add(entry, std::log(model.weights[component]) +
                                 log_density(model, component, frames + t * model.n_features));
    }
  }
  return table;
}

struct Reference {
  Values scores;
  Values best_paths;
  Values posteriors;
};

/// Forward-backward and Viterbi on logarithms, appended to `result`.
void add_reference(const mhmm::Parameters& model, const Values& table, Reference& result) {
  const std::size_t q = model.n_states;
  Values alpha(table.size(), impossible);
  Values best(table.size(), impossible);
  Values beta(table.size() - q, impossible);
  beta.resize(table.size(), 0);
  for (std::size_t i = 0; i < q; ++i) alpha[i] = best[i] = std::log(model.start[i]) + table[i];
  for (std::size_t now = q; now < table.size(); now += q) {
    const std::size_t back = table.size() - now;
    for (std::size_t pair = 0; pair < q * q; ++pair) {
      const std::size_t from = pair / q;
      const std::size_t to = pair % q;
      const double step = std::log(model.transitions[pair]);
      alpha[now + to] = log_add(alpha[now + to], alpha[now - q + from] + step + table[now + to]);
      best[now + to] = std::max(best[now + to], best[now - q + from] + step + table[now + to]);
      beta[back - q + from] =
          log_add(beta[back - q + from], step + table[back + to] + beta[back + to]);
    }
  }
  const auto last = static_cast<std::ptrdiff_t>(q);
  const double score = std::accumulate(alpha.end() - last, alpha.end(), impossible, log_add);
  result.scores.push_back(score);
  result.best_paths.push_back(*std::max_element(best.end() - last, best.end()));
  for (std::size_t i = 0; i < table.size(); ++i) {
    result.posteriors.push_back(std::exp(alpha[i] + beta[i] - score));
  }
}

void inference_matches_the_formulas(const mhmm::Model& model, const Values& frames,
                                    const std::vector<std::size_t>& lengths) {
  const mhmm::Sequences data(frames.data(), lengths, model.n_features());
  Reference expected;
  for (std::size_t n = 0; n < lengths.size(); ++n) {
    const double* first = &frames[data.offset(n) * model.n_features()];
    add_reference(model.parameters(), state_log_densities(model.parameters(), first, lengths[n]),
                  expected);
  }
  check_close(mhmm::score(model, data), expected.scores, 1e-11, "scores");
  check_close(mhmm::decode(model, data).log_prob, expected.best_paths, 1e-11, "best paths");
  check_close(mhmm::posteriors(model, data), expected.posteriors, 1e-8, "posteriors");

  const mhmm::Statistics sums = mhmm::statistics(model, data);
  Values counts(model.n_states());
  Values expected_counts(model.n_states());
  for (std::size_t i = 0; i < sums.counts.size(); ++i) counts[i / model.n_mix()] += sums.counts[i];
  for (std::size_t i = 0; i < expected.posteriors.size(); ++i) {
    expected_counts[i % model.n_states()] += expected.posteriors[i];
  }
  check_close(counts, expected_counts, 1e-8, "expected counts");

  mhmm::Options single;
  single.precision = mhmm::Precision::float32;
  check_close(mhmm::score(model, data, single), expected.scores, 1e-4, "float32 scores");
}

void training_raises_the_likelihood_alike_on_any_threads(const mhmm::Model& model,
                                                         const mhmm::Sequences& data) {
  mhmm::Options one;
  mhmm::Options three;
  one.threads = 1;
  three.threads = 3;
  const mhmm::Statistics sums = mhmm::statistics(model, data, {}, one);
  const mhmm::Model next = mhmm::update(model, sums);
  check(mhmm::statistics(next, data).log_likelihood > sums.log_likelihood, "EM climbs");
  const mhmm::Model again = mhmm::update(model, mhmm::statistics(model, data, {}, three));
  check(mhmm::to_json(again) == mhmm::to_json(next), "the same bits on one thread and on three");
}

mhmm::Model left_right(mhmm::Parameters parameters) {
  const std::size_t q = parameters.n_states;
  parameters.start.assign(q, 0);
  parameters.start[0] = 1;
  parameters.transitions.assign(q * q, 0);
  for (std::size_t i = 0; i < q; ++i) {
    parameters.transitions[i * q + i] += 0.9;
    parameters.transitions[i * q + std::min(i + 1, q - 1)] += 0.1;
  }
  return mhmm::Model(std::move(parameters));
}

void check_model(const mhmm::Model& model) {
  const std::vector<std::size_t> lengths{1, 2, 7, 33, 64, 5, 129, 17, 3, 300};
  Values frames = mhmm::sample(model, lengths, 1).frames;
  inference_matches_the_formulas(model, frames, lengths);
  training_raises_the_likelihood_alike_on_any_threads(
      model, mhmm::Sequences(frames.data(), lengths, model.n_features()));
  // Gaps, and outliers far enough that scaling alone would lose states.
  for (std::size_t i = 5; i < frames.size(); i += 37) frames[i] = std::nan("");
  for (std::size_t i = 11; i < frames.size(); i += 401) frames[i] = 300;
  inference_matches_the_formulas(model, frames, lengths);
  inference_matches_the_formulas(left_right(model.parameters()), frames, lengths);
}

}  // namespace

int main() {
  using mhmm::Covariance;
  std::printf("kernels: %s\n", mhmm::instruction_set());
  const std::array<std::array<std::size_t, 3>, 4> sizes{
      {{1, 3, 2}, {2, 1, 1}, {3, 2, 5}, {11, 1, 3}}};
  for (const Covariance kind : {Covariance::spherical, Covariance::diag, Covariance::full,
                                Covariance::tied, Covariance::tied_state}) {
    for (const auto& [n_states, n_mix, n_features] : sizes) {
      std::fprintf(stderr, "%s, %zu x %zu x %zu\n", mhmm::covariance_name(kind), n_states, n_mix,
                   n_features);
      check_model(mhmm::Model(random_parameters(n_states, n_mix, n_features, kind)));
    }
  }
}
