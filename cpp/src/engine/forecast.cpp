// Where the chain goes without further data: a few steps ahead, and in the long run.
#include <Eigen/Core>
#include <algorithm>

#include "engine/infer.hpp"
#include "engine/run.hpp"
#include "message.hpp"
#include "mhmm/sampling.hpp"

namespace mhmm {
namespace detail {
namespace {

using Eigen::Index;
using std::size_t;
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using ConstMap = Eigen::Map<const Matrix>;

constexpr double most_forecast_values = 2147483648.0;

/// (N, Q): the filter at each sequence's last frame.
std::vector<double> last_filters(Problem problem, const Options& options) {
  problem.use_end = false;
  problem.require_possible = true;
  const size_t n_states = problem.n_states();
  std::vector<double> filters(problem.data.size() * n_states);
  const auto keep_last = [&](const Chunk<double>& chunk) {
    for (size_t p = 0; p < chunk.n_pieces; ++p) {
      const Piece& piece = chunk.pieces[p];
      if (chunk.holds(piece.to - 1) &&
          piece.begin + piece.to == problem.data.length(piece.sequence)) {
        write_filter(chunk, n_states, p, piece.to - 1, &filters[piece.sequence * n_states]);
      }
    }
  };
  run<double>(problem, options, nullptr,
              [&](Pass<double>& pass, double*) { pass.run(keep_last, {}); });
  return filters;
}

void advance(const ChainTables& chain, const double* now, double* next) {
  for (size_t j = 0; j < chain.n_states(); ++j) {
    next[j] = 0;
    for (size_t e = chain.first_edge()[j]; e < chain.first_edge()[j + 1]; ++e) {
      next[j] += now[chain.sources()[e]] * chain.probabilities()[e];
    }
  }
}

/// The mean and covariance of a frame whose state has the given probabilities.
void mix_moments(const Parameters& p, const double* states, double* mean_out,
                 double* covariance_out) {
  const auto n = static_cast<Index>(p.n_features);
  const auto n_components = static_cast<Index>(p.weights.size());
  Eigen::VectorXd shares(n_components);
  for (size_t k = 0; k < p.weights.size(); ++k) {
    shares[static_cast<Index>(k)] = states[k / p.n_mix] * p.weights[k];
  }
  const ConstMap means(p.means.data(), n_components, n);
  Eigen::Map<Eigen::RowVectorXd> mean(mean_out, n);
  mean = shares.transpose() * means;
  const Matrix spread = shares.cwiseSqrt().asDiagonal() * (means.rowwise() - mean);
  Eigen::Map<Matrix> covariance(covariance_out, n, n);
  covariance = spread.transpose() * spread;

  const auto each = static_cast<Index>(covariance_size(p.covariance, p.n_features));
  const Eigen::VectorXd within =
      ConstMap(p.covariances.data(), n_components, each).transpose() * shares;
  if (each == 1) {
    covariance.diagonal().array() += within[0];
  } else if (each == n) {
    covariance.diagonal() += within;
  } else {
    covariance += ConstMap(within.data(), n, n);
  }
}

}  // namespace
}  // namespace detail

Forecast forecast(const Model& model, const Sequences& data, std::size_t steps,
                  const Options& options) {
  const detail::Problem problem(model, data);
  const std::size_t n_states = model.n_states();
  const std::size_t n = model.n_features();
  if (static_cast<double>(steps) * static_cast<double>(data.size()) *
          static_cast<double>(n_states + n + n * n) >
      detail::most_forecast_values) {
    detail::reject("steps is ", steps, ", which makes a forecast over the limit of 2^31 values");
  }
  const std::vector<double> filters = detail::last_filters(problem, options);
  const std::size_t n_rows = data.size() * steps;
  Forecast out{std::vector<double>(n_rows * n_states), std::vector<double>(n_rows * n),
               std::vector<double>(n_rows * n * n)};
  const std::size_t per_job = 256 / std::max<std::size_t>(steps, 1) + 1;
  detail::parallel_for((data.size() + per_job - 1) / per_job, options,
                       [&](std::size_t job, const detail::Worker& worker) {
                         const std::size_t end = std::min(data.size(), (job + 1) * per_job) * steps;
                         for (std::size_t row = job * per_job * steps; row < end; ++row) {
                           if (row % 256 == 255) worker.poll();
                           double* states = &out.states[row * n_states];
                           const double* before = row % steps == 0
                                                      ? &filters[row / steps * n_states]
                                                      : states - n_states;
                           detail::advance(problem.chain, before, states);
                           detail::mix_moments(model.parameters(), states, &out.mean[row * n],
                                               &out.covariance[row * n * n]);
                         }
                       });
  return out;
}

/// Squaring the lazy chain (I + A) / 2 reaches the limit for periodic and reducible chains too, and
/// subtracts nothing, so tiny transitions keep their digits.
std::vector<double> stationary(const Model& model) {
  const Parameters& p = model.parameters();
  const auto n = static_cast<Eigen::Index>(p.n_states);
  const detail::SubnormalMode mode(true);
  detail::Matrix power =
      detail::ConstMap(p.transitions.data(), n, n) + detail::Matrix::Identity(n, n);
  constexpr int most_squarings = 1100;  // enough to feel the smallest probability
  for (int i = 0; i < most_squarings; ++i) {
    const Eigen::VectorXd totals = power.rowwise().sum();
    power = totals.cwiseInverse().asDiagonal() * power;
    detail::Matrix next = power * power;
    const bool settled = ((next - power).array().abs() <= 1e-10 * next.array() + 1e-300).all();
    power.swap(next);
    if (settled) break;
  }
  std::vector<double> shares(p.n_states);
  Eigen::Map<Eigen::RowVectorXd> out(shares.data(), n);
  out = detail::ConstMap(p.start.data(), 1, n) * power;
  out /= out.sum();
  return shares;
}

}  // namespace mhmm
