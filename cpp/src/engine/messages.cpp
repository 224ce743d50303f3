// The backward messages and the posteriors of pairs, which the fused pass never forms.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/chain_tables.hpp"
#include "message.hpp"
#include "mhmm/inference.hpp"

namespace mhmm {
namespace {

using std::size_t;

constexpr double lowest = std::numeric_limits<double>::lowest();
/// Terms that underflowed are below rounding in a sum above this.
constexpr double least_safe_sum = 1e-150;
constexpr size_t most_pairs = size_t{1} << 31U;

/// Turns logs into probabilities that sum to `total`, and returns the log of their sum before.
double normalize_logs(double* values, size_t count, double total) {
  const double top = std::max(*std::max_element(values, values + count), lowest);
  double sum = 0;
  for (size_t i = 0; i < count; ++i) sum += values[i] = std::exp2(values[i] - top);
  for (size_t i = 0; sum > 0 && i < count; ++i) values[i] *= total / sum;
  return top + std::log2(sum);
}

std::vector<double> dense_matrix(const detail::ChainTables& chain) {
  const size_t n = chain.n_states();
  std::vector<double> matrix(n * n);
  for (size_t j = 0; j < n; ++j) {
    for (size_t e = chain.first_edge()[j]; e < chain.first_edge()[j + 1]; ++e) {
      matrix[chain.sources()[e] * n + j] = chain.probabilities()[e];
    }
  }
  return matrix;
}

}  // namespace

Messages messages(const Chain& chain, const double* log_densities, size_t n_frames) {
  const size_t n = chain.n_states();
  const Sequences table(log_densities, n_frames, n);
  if (n_frames > most_pairs / (n * n)) {
    detail::reject("log_densities has ", n_frames,
                   " frames, whose pairs are over the limit of 2^31");
  }
  std::vector<double> gamma(n_frames * n);
  Outputs outputs;
  outputs.posteriors = gamma.data();
  infer(chain, table, outputs);

  const std::vector<double> transitions = dense_matrix(chain.tables());
  Messages out{std::vector<double>(n_frames * n), std::vector<double>((n_frames - 1) * n * n)};
  std::vector<double> log_beta = chain.tables().log_end();
  log_beta.resize(n);
  std::vector<double> log_ahead(n);
  std::vector<double> ahead(n);
  for (size_t t = n_frames - 1;; --t) {
    std::copy(log_beta.begin(), log_beta.end(), &out.backward[t * n]);
    const double scale = normalize_logs(&out.backward[t * n], n, 1);
    if (t == 0) return out;
    const double* emissions = log_densities + t * n;
    const double best = *std::max_element(emissions, emissions + n);
    for (size_t j = 0; j < n; ++j) {
      ahead[j] = log_ahead[j] = (emissions[j] - best) * detail::log2_e + (log_beta[j] - scale);
    }
    const double shift = normalize_logs(ahead.data(), n, 1);
    for (size_t i = 0; i < n; ++i) {
      const double* row = &transitions[i * n];
      double* pairs = &out.pairs[((t - 1) * n + i) * n];
      const double total = gamma[(t - 1) * n + i];
      const double sum = std::inner_product(ahead.begin(), ahead.end(), row, 0.0);
      if (sum > least_safe_sum) {
        for (size_t j = 0; j < n; ++j) pairs[j] = row[j] * ahead[j] * (total / sum);
        log_beta[i] = shift + std::log2(sum);
      } else {
        for (size_t j = 0; j < n; ++j) pairs[j] = std::log2(row[j]) + log_ahead[j];
        log_beta[i] = normalize_logs(pairs, n, total);
      }
    }
  }
}

}  // namespace mhmm
