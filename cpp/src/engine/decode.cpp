// Viterbi paths, traced back through the best scores of each frame.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "engine/infer.hpp"
#include "engine/run.hpp"
#include "mhmm/inference.hpp"

namespace mhmm {
namespace detail {
namespace {

using std::size_t;

/// Results go to memory that is not in the cache. Asking early hides the wait.
void prepare_to_write([[maybe_unused]] const std::int64_t* values, [[maybe_unused]] size_t count) {
#ifdef __GNUC__
  for (size_t i = 0; i < count; i += 8) __builtin_prefetch(values + i, 1);
#endif
}

template <class Real>
class Tracer {
 public:
  Tracer(const Problem& problem, Seams& seams, std::int64_t* states)
      : problem_(problem),
        chain_(problem.chain.view<Real>(kernels::Scaling::log)),
        seams_(seams),
        states_(states) {}

  void trace(const Chunk<Real>& chunk) {
    for (size_t p = 0; p < chunk.n_pieces; ++p) {
      const Piece& piece = chunk.pieces[p];
      if (chunk.begin() >= piece.length) continue;
      const size_t n_steps = std::min(chunk.end(), piece.length) - chunk.begin();
      const Span span = chunk.counted(p);
      std::int64_t* out = states_ + problem_.data.offset(piece.sequence) + piece.begin;
      prepare_to_write(out + chunk.begin(), n_steps);
      trace_piece(chunk, p, n_steps);
      if (span.begin < span.end) {
        std::copy_n(&path_[span.begin - chunk.begin()], span.end - span.begin, out + span.begin);
      }
      meet(chunk, piece.seam_before, piece.from - 1);
      meet(chunk, piece.seam_after, piece.to - 1);
    }
  }

 private:
  void trace_piece(const Chunk<Real>& chunk, size_t p, size_t n_steps) {
    const size_t lanes = chunk.lanes;
    const Real* first = chunk.cell(chunk.tables.alpha, p, chunk.begin());
    const size_t stride = chunk.tables.alpha.stride;
    if (!chunk.single)
      return trace_steps(chunk, p, n_steps, [=](size_t i) { return first + i * stride; });
    trace_steps(chunk, p, n_steps, [=, bits = chunk.log_steps](size_t i) {
      return first + (i >> bits) * stride + (i & (lanes - 1));
    });
  }

  /// `scores(i)` is the first row of the chunk's step i.
  template <class Scores>
  void trace_steps(const Chunk<Real>& chunk, size_t p, size_t n_steps, Scores scores) {
    const size_t lanes = chunk.lanes;
    std::uint32_t state = next_[p];
    size_t i = n_steps;
    if (chunk.holds(chunk.pieces[p].length - 1)) {
      --i;
      path_[i] = state = best_state(scores(i), lanes);
    }
    while (i > 0) {
      // A path mostly stays, and one comparison shows that, with no wait for the step after it.
      const Real bound = chain_.stay_above[state];
      for (; i > 0 && scores(i - 1)[state * lanes] > bound; --i) path_[i - 1] = state;
      if (i == 0) break;
      --i;
      path_[i] = state = best_source(scores(i), lanes, state);
    }
    next_[p] = state;
  }

  std::uint32_t best_state(const Real* scores, size_t lanes) const {
    std::uint32_t best = 0;
    for (std::uint32_t j = 1; j < problem_.n_states(); ++j) {
      if (scores[j * lanes] > scores[best * lanes]) best = j;
    }
    return best;
  }

  std::uint32_t best_source(const Real* scores, size_t lanes, std::uint32_t state) const {
    const kernels::Transitions<Real>& a = chain_.transitions;
    std::uint32_t best = 0;
    Real top = -std::numeric_limits<Real>::infinity();
    for (size_t e = a.first_edge[state]; e < a.first_edge[state + 1]; ++e) {
      const Real score = scores[a.sources[e] * lanes] + a.logs[e];
      const std::uint32_t better = -static_cast<std::uint32_t>(score > top);  // without a branch
      best ^= (best ^ a.sources[e]) & better;
      top = std::max(top, score);
    }
    return best;
  }

  void meet(const Chunk<Real>& chunk, std::uint32_t seam, size_t time) {
    if (seam == no_seam || !chunk.holds(time)) return;
    seams_.meet(seam, Seams::Side::backward, {static_cast<double>(path_[time - chunk.begin()])});
  }

  const Problem& problem_;
  const ChainView<Real>& chain_;
  Seams& seams_;
  std::int64_t* states_;
  /// Each piece's state in the frame after the chunk.
  std::array<std::uint32_t, kernels::max_lanes> next_{};
  std::array<std::uint32_t, backward_vectors * kernels::max_lanes> path_{};
};

Decoding decode_to_vectors(const Problem& problem, const Options& options) {
  Decoding decoding{std::vector<std::int64_t>(problem.data.n_frames()),
                    std::vector<double>(problem.data.size())};
  decode_problem(problem, decoding.states.data(), decoding.log_prob.data(), options);
  return decoding;
}

}  // namespace

void decode_problem(Problem problem, std::int64_t* states, double* log_prob,
                    const Options& options) {
  problem.goal = Goal::viterbi;
  with_precision(problem, options, [&](auto real) {
    using Real = decltype(real);
    run<Real>(problem, options, log_prob, [&](Pass<Real>& pass, double*) {
      Tracer<Real> tracer(problem, pass.seams(), states);
      pass.run({}, [&](const Chunk<Real>& chunk) { tracer.trace(chunk); });
    });
  });
  for (size_t s = 0; s < problem.data.size(); ++s) {
    if (std::isinf(log_prob[s])) {
      std::fill_n(states + problem.data.offset(s), problem.data.length(s), -1);
    }
  }
}

}  // namespace detail

Decoding decode(const Model& model, const Sequences& data, const Options& options) {
  return detail::decode_to_vectors({model, data}, options);
}

void decode_into(const Model& model, const Sequences& data, std::int64_t* states, double* log_prob,
                 const Options& options) {
  detail::decode_problem({model, data}, states, log_prob, options);
}

void decode_into(const Chain& chain, const Sequences& log_densities, std::int64_t* states,
                 double* log_prob, const Options& options) {
  detail::decode_problem({chain, log_densities}, states, log_prob, options);
}

}  // namespace mhmm
