// State paths from the posterior: forward filtering, then sampling backwards.
#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/run.hpp"
#include "message.hpp"
#include "mhmm/sampling.hpp"
#include "random.hpp"

namespace mhmm {
namespace detail {
namespace {

using std::size_t;

constexpr size_t most_path_values = size_t{1} << 31U;

class PathSampler {
 public:
  PathSampler(const Problem& problem, size_t n_paths, std::uint64_t seed, std::int64_t* paths)
      : problem_(problem),
        n_paths_(n_paths),
        seed_(seed),
        paths_(paths),
        cumulative_(problem.chain.n_edges() + problem.n_states()),
        summed_at_(problem.n_states(), SIZE_MAX) {}

  void draw(const Chunk<double>& chunk) {
    if (chunk.holds(chunk.pieces[0].length - 1)) {
      randoms_.clear();
      for (size_t p = 0; p < chunk.n_pieces; ++p)
        randoms_.emplace_back(seed_, chunk.pieces[p].sequence);
    }
    for (size_t p = 0; p < chunk.n_pieces; ++p) {
      const size_t offset = problem_.data.offset(chunk.pieces[p].sequence);
      const Span span = chunk.counted(p);
      for (size_t t = span.end; t-- > span.begin;) draw_frame(chunk, p, t, offset + t);
    }
  }

 private:
  void draw_frame(const Chunk<double>& chunk, size_t p, size_t t, size_t frame) {
    const ChainTables& chain = problem_.chain;
    std::int64_t* states = paths_ + frame * n_paths_;
    if (t + 1 == chunk.pieces[p].length) {
      double* sums = cumulative_.data() + chain.n_edges();
      sum_up(chunk, p, t, nullptr, 0, problem_.n_states(), sums);
      for (size_t i = 0; i < n_paths_; ++i) {
        states[i] = static_cast<std::int64_t>(pick(sums, problem_.n_states(), p));
      }
      return;
    }
    for (size_t i = 0; i < n_paths_; ++i) {
      const auto next = static_cast<size_t>(states[n_paths_ + i]);
      const size_t first = chain.first_edge()[next];
      const size_t count = chain.first_edge()[next + 1] - first;
      if (std::exchange(summed_at_[next], frame) != frame) {
        sum_up(chunk, p, t, chain.sources().data() + first, first, count, &cumulative_[first]);
      }
      states[i] = chain.sources()[first + pick(&cumulative_[first], count, p)];
    }
  }

  /// Running sums of alpha times the transitions from `sources` or, if that is null, of alpha.
  void sum_up(const Chunk<double>& chunk, size_t p, size_t t, const std::uint32_t* sources,
              size_t first_edge, size_t count, double* sums) const {
    const auto row = [&](size_t i) { return (sources != nullptr ? sources[i] : i) * chunk.lanes; };
    const auto of_edge = [&](const double* values, size_t i, double otherwise) {
      return sources != nullptr ? values[first_edge + i] : otherwise;
    };
    const double* alpha = chunk.cell(chunk.tables.alpha, p, t);
    double total = 0;
    if (chunk.scaling == kernels::Scaling::plain) {
      const double* probabilities = problem_.chain.probabilities().data();
      for (size_t i = 0; i < count; ++i)
        sums[i] = total += alpha[row(i)] * of_edge(probabilities, i, 1);
      return;
    }
    const auto& a = problem_.chain.view<double>(kernels::Scaling::wide).transitions;
    const double* exponents = chunk.cell(chunk.tables.alpha_exponent, p, t);
    for (size_t i = 0; i < count; ++i) sums[i] = exponents[row(i)] + of_edge(a.exponents, i, 0);
    const double top = *std::max_element(sums, sums + count);
    for (size_t i = 0; i < count; ++i) {
      sums[i] = total += alpha[row(i)] * of_edge(a.mantissas, i, 1) * std::exp2(sums[i] - top);
    }
  }

  /// The threshold is above 0 and at most the total, so an entry of weight 0 is never picked.
  size_t pick(const double* sums, size_t count, size_t piece) {
    const double threshold = (1 - randoms_[piece].uniform()) * sums[count - 1];
    return static_cast<size_t>(std::lower_bound(sums, sums + count - 1, threshold) - sums);
  }

  const Problem& problem_;
  size_t n_paths_;
  std::uint64_t seed_;
  std::int64_t* paths_;
  std::vector<Random> randoms_;
  std::vector<double> cumulative_;
  std::vector<size_t> summed_at_;  ///< the frame that each state's running sums are for
};

}  // namespace
}  // namespace detail

std::vector<std::int64_t> sample_paths(const Model& model, const Sequences& data,
                                       std::size_t n_paths, std::uint64_t seed,
                                       const Options& options) {
  detail::Problem problem(model, data);
  problem.goal = detail::Goal::paths;
  problem.require_possible = true;
  if (n_paths > detail::most_path_values / std::max<std::size_t>(data.n_frames(), 1)) {
    detail::reject(n_paths, " paths of ", data.n_frames(), " frames are over the limit of ",
                   detail::most_path_values, " states in one call");
  }
  std::vector<std::int64_t> paths(data.n_frames() * n_paths);
  detail::run<double>(problem, options, nullptr, [&](detail::Pass<double>& pass, double*) {
    detail::PathSampler sampler(problem, n_paths, seed, paths.data());
    pass.run({}, [&](const detail::Chunk<double>& chunk) { sampler.draw(chunk); });
  });
  return paths;
}

}  // namespace mhmm
