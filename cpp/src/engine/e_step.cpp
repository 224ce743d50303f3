// The expected sufficient statistics.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/infer.hpp"
#include "engine/moment_sums.hpp"
#include "engine/run.hpp"
#include "message.hpp"
#include "mhmm/statistics.hpp"
#include "mhmm/update.hpp"
#include "sequence_cache.hpp"

namespace mhmm {
namespace detail {
namespace {

using std::size_t;

/// A variance summed about a point this many standard deviations away loses its square in ulps.
template <class Real>
constexpr double farthest_shared = std::is_same_v<Real, double> ? 100 : 8;
/// The data may be far from where the model has it. Sums that lost more than this are redone.
template <class Real>
constexpr double worst_cancellation = std::is_same_v<Real, double> ? 1e6 : 1e3;
constexpr int most_recentrings = 3;

/// Where each part starts in a job's sums, after the counts of first states.
struct Layout {
  Layout(const Problem& problem, bool full)
      : pairs(problem.n_states()),
        edges(pairs +
              (problem.chain.first_scaling() == kernels::Scaling::plain ? pairs * pairs : 0)),
        moments(edges + problem.chain.n_edges()),
        size(moments + pairs * problem.n_mix() * moment_count(problem.data.n_features(), full)) {}

  size_t pairs;  ///< (Q, Q) from plain scaling, still to be multiplied by the transitions
  size_t edges;  ///< from wide scaling
  size_t moments;
  size_t size;
};

template <class Real>
void sum_job(const Problem& problem, const Centring& centring, const Layout& layout,
             Pass<Real>& pass, double* sums) {
  const size_t n_states = problem.n_states();
  MomentSums<Real> moments(problem, centring, pass.arena(), sums + layout.moments);
  const auto add = [&](const Chunk<Real>& chunk) {
    for (size_t p = 0; chunk.first_vector == 0 && p < chunk.n_pieces; ++p) {
      const double weight = chunk.mark(kernels::mark_weight, p, 0);
      const Real* gamma = chunk.cell(chunk.tables.gamma, p, 0);
      for (size_t j = 0; j < n_states; ++j) sums[j] += weight * gamma[j * chunk.lanes];
    }
    if (chunk.scaling == kernels::Scaling::plain) {
      kernels_for<Real>().product(chunk.tables.alpha, n_states, chunk.tables.emission, n_states,
                                  chunk.n_vectors, sums + layout.pairs, n_states);
    }
    moments.add(chunk);
  };
  pass.run({}, std::cref(add), sums + layout.edges);
  moments.finish();
}

void unpack_chain(const Problem& problem, const Layout& layout, const double* sums,
                  Statistics& out) {
  const size_t n_states = problem.n_states();
  const ChainTables& chain = problem.chain;
  out.start.assign(sums, sums + n_states);
  out.transitions.assign(n_states * n_states, 0);
  for (size_t j = 0; j < n_states; ++j) {
    for (size_t e = chain.first_edge()[j]; e < chain.first_edge()[j + 1]; ++e) {
      const size_t index = chain.sources()[e] * n_states + j;
      const double pairs = layout.edges > layout.pairs ? sums[layout.pairs + index] : 0;
      out.transitions[index] = sums[layout.edges + e] + pairs * chain.probabilities()[e];
    }
  }
}

void unpack_moments(const double* sums, Statistics& out) {
  const size_t n_components = out.n_states * out.n_mix;
  const size_t n = out.n_features;
  out.counts.resize(n_components);
  out.first.resize(n_components * n);
  out.second.resize(n_components * n * (out.full ? n : 1));
  for (size_t k = 0; k < n_components; ++k) {
    out.counts[k] = *sums++;
    if (!out.full) {
      std::copy_n(sums, n, &out.first[k * n]);
      std::copy_n(sums + n, n, &out.second[k * n]);
      sums += 2 * n;
      continue;
    }
    double* second = &out.second[k * n * n];
    for (size_t i = 0; i < n; ++i) {
      out.first[k * n + i] = *sums++;
      for (size_t j = 0; j <= i; ++j) second[j * n + i] = second[i * n + j] = *sums++;
    }
  }
}

template <class Real>
Centring first_centring(const ModelState& model, bool full) {
  const size_t n = model.parameters.n_features;
  Centring centring{full, model.gaussians.centre(), model.parameters.means, {}};
  for (size_t k = 0; k < model.parameters.weights.size(); ++k) {
    if (model.gaussians.distance(k) > farthest_shared<Real>) {
      centring.apart.push_back(k);
    } else {
      std::copy_n(centring.shared, n, &centring.centres[k * n]);
    }
  }
  return centring;
}

/// Moves the centres of the components whose variances cancelled to their new means.
template <class Real>
bool recentre(const Statistics& s, Centring& centring) {
  constexpr double epsilon = std::numeric_limits<Real>::epsilon();
  const size_t n = s.n_features;
  bool moved = false;
  for (size_t k = 0; k < s.counts.size(); ++k) {
    bool cancelled = false;
    for (size_t d = 0, i = k * n; s.counts[k] > 1e-6 && d < n; ++d, ++i) {
      const double offset = s.first[i] / s.counts[k];
      const double square = s.second[s.full ? i * n + d : i] / s.counts[k];
      // No centre does better than rounding, and nothing below the data's resolution matters.
      const double variance = std::max(square - offset * offset, 1e-6 * s.variance_floor[d]);
      cancelled = cancelled || (!(square <= worst_cancellation<Real> * variance) &&
                                std::abs(offset) > 4 * epsilon * std::abs(centring.centres[i]));
    }
    if (!cancelled) continue;
    for (size_t i = k * n; i < (k + 1) * n; ++i) centring.centres[i] += s.first[i] / s.counts[k];
    if (std::count(centring.apart.begin(), centring.apart.end(), k) == 0)
      centring.apart.push_back(k);
    moved = true;
  }
  return moved;
}

template <class Real>
void accumulate(Problem problem, const Options& options, double* scores, Statistics& out) {
  const Layout layout(problem, out.full);
  problem.n_sums = layout.size;
  Centring centring = first_centring<Real>(*problem.model, out.full);
  const auto job = [&](Pass<Real>& pass, double* sums) {
    sum_job(problem, centring, layout, pass, sums);
  };
  std::vector<double> sums;
  for (int round = 0;; ++round) {
    sums = run<Real>(problem, options, scores, std::cref(job));
    unpack_moments(sums.data() + layout.moments, out);
    if (round == most_recentrings || !recentre<Real>(out, centring)) break;
  }
  if (!std::all_of(sums.begin(), sums.end(), [](double sum) { return std::isfinite(sum); })) {
    if (std::is_same_v<Real, float>) throw NeedsDouble();
    reject("data has values so far apart that their squares overflow; rescale it");
  }
  unpack_chain(problem, layout, sums.data(), out);
  out.centres = std::move(centring.centres);
}

void check_labels(const Problem& problem) {
  const auto n_states = static_cast<std::int64_t>(problem.n_states());
  for (size_t i = 0; problem.labels != nullptr && i < problem.data.n_frames(); ++i) {
    if (problem.labels[i] >= -1 && problem.labels[i] < n_states) continue;
    const size_t s = problem.data.sequence_of(i);
    reject("labels holds ", problem.labels[i], " at sequence ", s, ", frame ",
           i - problem.data.offset(s), "; a label is a state from 0 to ", n_states - 1,
           ", or -1 for unknown");
  }
}

/// Returns the power of two that the weights were divided by, to bring them to at most 1.
double scale_weights(const double* weights, size_t count, std::vector<double>& scaled) {
  double largest = 0;
  for (size_t s = 0; s < count; ++s) {
    if (!(weights[s] >= 0 && weights[s] < 1e100)) {
      reject("sequence_weights[", s, "] is ", weights[s], "; a weight must be from 0 to 1e100");
    }
    largest = std::max(largest, weights[s]);
  }
  int exponent = 0;
  std::frexp(largest, &exponent);
  scaled.resize(count);
  for (size_t s = 0; s < count; ++s) scaled[s] = std::ldexp(weights[s], -exponent);
  return std::ldexp(1.0, exponent);
}

}  // namespace
}  // namespace detail

Statistics statistics(const Model& model, const Sequences& data, const Evidence& evidence,
                      const Options& options) {
  detail::Problem problem(model, data);
  problem.goal = detail::Goal::components;
  problem.require_possible = true;
  problem.labels = evidence.labels;
  detail::check_labels(problem);
  std::vector<double> weights;
  double weight_scale = 1;
  if (evidence.sequence_weights != nullptr) {
    weight_scale = detail::scale_weights(evidence.sequence_weights, data.size(), weights);
    problem.weights = weights.data();
  }
  std::vector<double> scores(data.size());
  std::vector<std::int64_t> path(evidence.viterbi ? data.n_frames() : 0);
  if (evidence.viterbi) {
    detail::decode_problem(problem, path.data(), scores.data(), options);
    problem.labels = path.data();
  }

  const Covariance kind = evidence.covariance.value_or(model.covariance());
  check_sizes(model.n_states(), model.n_mix(), model.n_features(), kind);
  Statistics out;
  out.n_states = model.n_states();
  out.n_mix = model.n_mix();
  out.n_features = model.n_features();
  out.full = kind != Covariance::spherical && kind != Covariance::diag;
  out.variance_floor = data.cache().variance_floor.get([&] { return variance_floor(data); });
  detail::with_precision(problem, options, [&](auto real) {
    detail::accumulate<decltype(real)>(problem, options, scores.data(), out);
  });
  for (std::size_t s = 0; s < data.size(); ++s) {
    const double weight = weights.empty() ? 1 : weights[s];
    out.log_likelihood += weight * scores[s];
    out.n_frames += weight * static_cast<double>(data.length(s));
    out.n_sequences += weight;
  }
  if (weight_scale != 1) out *= weight_scale;
  return out;
}

}  // namespace mhmm
