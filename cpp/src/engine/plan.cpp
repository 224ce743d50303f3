#include "engine/plan.hpp"

#include <algorithm>
#include <utility>

namespace mhmm::detail {
namespace {

using kernels::Scaling;
using std::size_t;

constexpr size_t window_bytes = size_t{10} << 20U;
/// With one state a cut costs nothing, so pieces are short enough to stay in the level 2 cache.
constexpr size_t mixture_window_bytes = size_t{256} << 10U;

/// What outgrows this makes a slow trip through the level 3 cache.
constexpr size_t level_2_bytes = size_t{768} << 10U;
constexpr double level_3_bytes_per_cycle = 12;

/// With many batches, an overlap that proves too short wastes little, so a shorter one is tried.
constexpr size_t bold_overlap = 32;
constexpr size_t least_overlap = 96;
constexpr size_t many_batches = 8;
constexpr size_t least_piece_per_overlap = 8;
constexpr size_t usual_piece_per_overlap = 40;
constexpr size_t overlap_growth = 4;
constexpr int n_attempts_with_cuts = 5;
/// Cuts aim to give this many threads something to do.
constexpr size_t nominal_threads = 8;

/// Sharing work among threads is worth this much more of it.
constexpr double worth_of_threads = 1.4;

constexpr double least_job_cycles = 6e4;
constexpr double most_jobs = 128;

size_t divide_up(size_t a, size_t b) { return (a + b - 1) / b; }

/// Rough cycles per frame of the forward pass.
struct Costs {
  double batch;
  double single;
};

Costs costs_of(const Problem& problem, size_t lanes) {
  const auto width = static_cast<double>(lanes);
  const auto states = static_cast<double>(problem.n_states());
  const auto edges = static_cast<double>(problem.chain.n_edges());
  const double each = problem.model != nullptr ? problem.model->gaussians.operations() : 0;
  const double emissions = (states * static_cast<double>(problem.n_mix()) * (each + 16) / 2 +
                            3 * static_cast<double>(problem.data.n_features()) + 12) /
                           width;
  const bool dense = problem.goal == Goal::viterbi
                         ? problem.chain.dense()
                         : problem.chain.first_scaling() == Scaling::plain;
  const double step = dense ? 12 + 2 * states + states * states / 2 : 16 + 6 * states + 4 * edges;
  const double per_state = states > 8 ? 7 : 3;  // a few states stay in registers
  const double single_step = dense ? 10 + per_state * states + states * states / width : 1.1 * step;
  return {emissions + step / width, emissions + single_step};
}

class Planner {
 public:
  Planner(const Problem& problem, size_t first, size_t end, size_t lanes)
      : problem_(problem),
        first_(first),
        end_(end),
        lanes_(lanes),
        costs_(costs_of(problem, lanes)) {}

  /// Cuts each sequence into equal parts of about `most` frames, which `before` and `after`
  /// extend. The counts are rounded so that they add up, and the batches come out full.
  Plan plan(size_t most, size_t before, size_t after) {
    Plan plan;
    plan.pieces.reserve(end_ - first_);
    size_t n_frames_cut = 0;
    for (size_t s = first_; s < end_; ++s) {
      if (problem_.weights != nullptr && problem_.weights[s] == 0) continue;
      const size_t length = problem_.data.length(s);
      if (length <= most + before + after) {
        plan.pieces.push_back({problem_.frame(s, 0), s, 0, length, 0, length, no_seam, no_seam});
      } else {
        const size_t n_earlier = divide_up(n_frames_cut, most);
        n_frames_cut += length;
        cut(plan, s, divide_up(n_frames_cut, most) - n_earlier, before, after);
      }
    }
    const auto longer = [](const Piece& a, const Piece& b) { return a.length > b.length; };
    if (!std::is_sorted(plan.pieces.begin(), plan.pieces.end(), longer)) {
      std::stable_sort(plan.pieces.begin(), plan.pieces.end(), longer);
    }
    make_batches(plan, 1);
    make_jobs(plan);
    return plan;
  }

  /// A few long sequences in one batch would leave threads idle, so they may run one by one.
  [[nodiscard]] Plan spread(Plan plan) const {
    if (plan.pieces.size() < 2 || plan.pieces.size() >= 4 * lanes_ ||
        cycles_of(plan, plan.batches[0]) < 4 * least_job_cycles)
      return plan;
    plan.batches.clear();
    plan.job_starts.clear();
    make_batches(plan, worth_of_threads);
    make_jobs(plan);
    return plan;
  }

  /// Cycles on `nominal_threads` threads, counting the recomputation of what outgrows a window.
  [[nodiscard]] double duration(const Plan& plan, size_t window, size_t kept_bytes) const {
    double total = 0;
    double longest = 0;
    for (const Batch& batch : plan.batches) {
      const size_t n_vectors = plan.pieces[batch.first_piece].length / (batch.single ? lanes_ : 1);
      const size_t spilled = n_vectors * kept_bytes > level_2_bytes ? n_vectors * kept_bytes : 0;
      const double cycles = cycles_of(plan, batch) * (n_vectors > window ? 1.5 : 1) +
                            static_cast<double>(spilled) / level_3_bytes_per_cycle;
      total += cycles;
      longest = std::max(longest, cycles);
    }
    return total / nominal_threads + longest / 4;
  }

 private:
  void cut(Plan& plan, size_t s, size_t n_parts, size_t before, size_t after) const {
    const size_t length = problem_.data.length(s);
    const auto bound = [&](size_t i) {
      return length / n_parts * i + std::min(i, length % n_parts);
    };
    for (size_t i = 0; i < n_parts; ++i) {
      const size_t begin = bound(i) - std::min(bound(i), before);
      const size_t end = std::min(length, bound(i + 1) + after);
      Piece piece{problem_.frame(s, begin), s,       begin,  end - begin, bound(i) - begin,
                  bound(i + 1) - begin,     no_seam, no_seam};
      if (problem_.n_states() > 1) {
        if (i > 0) piece.seam_before = static_cast<std::uint32_t>(plan.n_seams - 1);
        if (i + 1 < n_parts) piece.seam_after = static_cast<std::uint32_t>(plan.n_seams++);
      }
      plan.pieces.push_back(piece);
    }
  }

  [[nodiscard]] double cycles_of(const Plan& plan, const Batch& batch) const {
    const size_t length = plan.pieces[batch.first_piece].length;
    const size_t padded = length + lanes_ / 2;
    return 300 + (batch.single ? static_cast<double>(padded) * costs_.single
                               : static_cast<double>(length * lanes_) * costs_.batch);
  }

  void make_batches(Plan& plan, double penalty) const {
    plan.batches.reserve(plan.pieces.size() / lanes_ + lanes_);
    for (size_t first = 0; first < plan.pieces.size(); first += plan.batches.back().n_pieces) {
      const Batch together{first, std::min(lanes_, plan.pieces.size() - first), false};
      double apart = 0;
      for (size_t i = 0; i < together.n_pieces; ++i) apart += cycles_of(plan, {first + i, 1, true});
      const double cycles = cycles_of(plan, together);
      plan.batches.push_back(cycles * penalty <= apart ? together : Batch{first, 1, true});
    }
  }

  void make_jobs(Plan& plan) const {
    double total = 0;
    for (const Batch& batch : plan.batches) total += cycles_of(plan, batch);
    const double enough =
        std::max({least_job_cycles, total / most_jobs, 40 * static_cast<double>(problem_.n_sums)});
    double cycles = enough;
    for (size_t b = 0; b < plan.batches.size(); ++b) {
      if (cycles >= enough) {
        plan.job_starts.push_back(b);
        cycles = 0;
      }
      cycles += cycles_of(plan, plan.batches[b]);
    }
    plan.job_starts.push_back(plan.batches.size());
  }

  const Problem& problem_;
  size_t first_;
  size_t end_;
  size_t lanes_;
  Costs costs_;
};

}  // namespace

size_t kept_rows(const Problem& problem, Scaling scaling) {
  const size_t per_table = problem.n_states() * (scaling == Scaling::wide ? 2 : 1);
  if (problem.goal == Goal::forward) return 0;
  if (problem.goal == Goal::viterbi || problem.goal == Goal::paths) return per_table;
  const bool shares = problem.goal == Goal::components && problem.n_mix() > 1;
  return 2 * per_table + (shares ? problem.n_states() * problem.n_mix() : 0);
}

size_t window_vectors(size_t n_rows, size_t vector_bytes) {
  return n_rows == 0 ? SIZE_MAX : std::max<size_t>(1, window_bytes / (n_rows * vector_bytes));
}

size_t backward_vectors_for(const Problem& problem) {
  const size_t n_components = problem.n_states() * problem.n_mix();
  return n_components > 8 && n_components <= 12 ? 32 : backward_vectors;
}

Plan make_plan(const Problem& problem, size_t first, size_t end, size_t lanes, size_t vector_bytes,
               int attempt) {
  Planner planner(problem, first, end, lanes);
  const size_t n_frames = problem.data.offset(end) - problem.data.offset(first);
  const size_t n_rows = kept_rows(
      problem, problem.goal == Goal::viterbi ? Scaling::log : problem.chain.first_scaling());
  if (problem.n_states() == 1 && problem.goal != Goal::paths) {
    const size_t cached = mixture_window_bytes / (std::max<size_t>(n_rows, 1) * vector_bytes);
    const size_t n_vectors = std::clamp<size_t>(cached / 48, 2, 20) * 48;
    return planner.plan(std::clamp<size_t>(divide_up(n_frames, lanes), 16, n_vectors - 1), 1, 0);
  }

  Plan whole = planner.plan(n_frames, 0, 0);
  if (problem.chain.one_way() || problem.goal == Goal::paths || attempt >= n_attempts_with_cuts ||
      whole.pieces.empty() ||
      whole.pieces[0].length < 2 * least_piece_per_overlap * least_overlap) {
    return planner.spread(std::move(whole));
  }
  const size_t window = window_vectors(n_rows, vector_bytes);
  size_t wanted = std::min(n_frames / (lanes * nominal_threads), window / 10 * 9);
  const bool bold = n_frames >= many_batches * lanes * usual_piece_per_overlap * bold_overlap;
  size_t overlap = bold ? bold_overlap : least_overlap;
  // With nothing kept for the way back, long pieces cost nothing.
  if (problem.goal == Goal::forward)
    overlap = std::max(overlap, wanted / usual_piece_per_overlap / 2);
  for (int i = 0; i < attempt; ++i) overlap *= overlap_growth;
  if (problem.goal != Goal::forward) wanted = std::min(wanted, usual_piece_per_overlap * overlap);
  // Whole batches, and an even number of them if there are several.
  const size_t n_batches = n_frames / (lanes * std::max(wanted, least_piece_per_overlap * overlap));
  const size_t most = divide_up(n_frames, lanes * std::max<size_t>(1, n_batches / 2 * 2));
  if (most < 2 * overlap) return planner.spread(std::move(whole));
  Plan cut = planner.plan(most, overlap, problem.goal == Goal::forward ? 0 : overlap);
  const auto duration = [&](const Plan& plan) {
    return planner.duration(plan, window, n_rows * vector_bytes);
  };
  if (duration(cut) < 0.8 * duration(whole)) return cut;
  return planner.spread(std::move(whole));
}

}  // namespace mhmm::detail
