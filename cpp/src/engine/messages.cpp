// The backward messages and the posteriors of pairs, which the fused pass never forms.
#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/chain_tables.hpp"
#include "message.hpp"
#include "mhmm/inference.hpp"

namespace mhmm {
namespace {

using std::size_t;

constexpr double lowest = std::numeric_limits<double>::lowest();
constexpr size_t most_pairs = size_t{1} << 31U;

/// Turns logs into probabilities that sum to `total`, and returns the log of their sum before.
double normalize_logs(double* values, size_t count, double total) {
  const double top = std::max(*std::max_element(values, values + count), lowest);
  double sum = 0;
  for (size_t i = 0; i < count; ++i) sum += values[i] = std::exp2(values[i] - top);
  for (size_t i = 0; sum > 0 && i < count; ++i) values[i] *= total / sum;
  return top + std::log2(sum);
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

  const auto& a = chain.tables().view<double>(kernels::Scaling::log).transitions;
  Messages out{
      std::vector<double>(n_frames * n),
      std::vector<double>((n_frames - 1) * n * n, -std::numeric_limits<double>::infinity())};
  std::vector<double> log_beta = chain.tables().log_end();
  log_beta.resize(n);
  for (size_t t = n_frames - 1;; --t) {
    std::copy(log_beta.begin(), log_beta.end(), &out.backward[t * n]);
    const double scale = normalize_logs(&out.backward[t * n], n, 1);
    if (t == 0) return out;
    const double* emissions = log_densities + t * n;
    const double best = *std::max_element(emissions, emissions + n);
    double* pairs = &out.pairs[(t - 1) * n * n];
    for (size_t j = 0; j < n; ++j) {
      const double ahead = (emissions[j] - best) * detail::log2_e + (log_beta[j] - scale);
      for (size_t e = a.first_edge[j]; e < a.first_edge[j + 1]; ++e) {
        pairs[a.sources[e] * n + j] = a.logs[e] + ahead;
      }
    }
    for (size_t i = 0; i < n; ++i)
      log_beta[i] = normalize_logs(pairs + i * n, n, gamma[(t - 1) * n + i]);
  }
}

}  // namespace mhmm
