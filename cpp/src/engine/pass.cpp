#include "engine/pass.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "message.hpp"

namespace mhmm::detail {
namespace {

using kernels::Scaling;
using std::size_t;

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();
/// A forward chunk's tables should fit in this, to stay in the level 1 cache.
constexpr size_t chunk_bytes = size_t{28} << 10U;

constexpr size_t operations_per_poll = size_t{1} << 17U;

template <class Real>
size_t forward_vectors_for(const Problem& problem) {
  const auto& kernels = kernels_for<Real>();
  const size_t n_rows =
      problem.data.n_features() + problem.n_states() * (problem.n_mix() + 1) + kernels::n_marks;
  const size_t fitting = chunk_bytes / (n_rows * kernels.lanes * sizeof(Real));
  return std::clamp(fitting - fitting % kernels.tile_vectors, kernels.tile_vectors, size_t{72});
}

}  // namespace

template <class Real>
Pass<Real>::Pass(const Problem& problem, const Plan& plan, size_t job, Seams& seams, double* scores,
                 Arena& arena, const Worker& worker)
    : problem_(problem),
      plan_(plan),
      job_(job),
      seams_(seams),
      scores_(scores),
      arena_(arena),
      worker_(worker),
      kernels_(kernels_for<Real>()),
      forward_vectors_(forward_vectors_for<Real>(problem)),
      vectors_per_poll_(operations_per_poll /
                        (problem.chain.n_edges() +
                         problem.n_states() * problem.n_mix() * (16 + problem.data.n_features()))) {
  if (problem.model != nullptr) {
    emitter_.emplace(*problem.model, arena, forward_vectors_);
  } else {
    given_ = arena.take_frames<Real>(forward_vectors_, problem.n_states()).data;
  }
}

template <class Real>
void Pass<Real>::run(const Visit& forward, const Visit& backward, double* edge_counts) {
  edge_counts_ = edge_counts;
  const Arena::Position bottom = arena_.position();
  for (batch_ = plan_.job_starts[job_]; batch_ < plan_.job_starts[job_ + 1]; ++batch_) {
    const Batch& batch = plan_.batches[batch_];
    Scaling scaling =
        problem_.goal == Goal::viterbi ? Scaling::log : problem_.chain.first_scaling();
    for (bool exact = false; !exact; scaling = Scaling::wide) {
      arena_.rewind(bottom);
      lay_out(batch, scaling);
      exact = sweep_forward(forward);
    }
    finish_forward(batch);
    if (backward) sweep_backward(backward);
  }
}

template <class Real>
void Pass<Real>::lay_out(const Batch& batch, Scaling scaling) {
  const size_t lanes = kernels_.lanes;
  const size_t n_states = problem_.n_states();
  chunk_.pieces = &plan_.pieces[batch.first_piece];
  chunk_.n_pieces = batch.n_pieces;
  chunk_.lanes = lanes;
  chunk_.single = batch.single;
  chunk_.scaling = scaling;
  chunk_.all_count = false;
  chunk_.log_steps = 0;
  while (batch.single && (size_t{1} << chunk_.log_steps) < lanes) ++chunk_.log_steps;
  chain_ = &problem_.chain.view<Real>(scaling);
  n_vectors_ = ((chunk_.pieces[0].length - 1) >> chunk_.log_steps) + 1;

  window_ =
      std::min(n_vectors_, window_vectors(kept_rows(problem_, scaling), lanes * sizeof(Real)));
  if (window_ < n_vectors_) {  // the checkpoints must not outgrow the window
    window_ = std::max(window_, static_cast<size_t>(std::sqrt(static_cast<double>(n_vectors_))));
  }
  const auto table = [&](bool kept, size_t n_rows) {
    return arena_.take_table<Real>(kept ? window_ : std::min(window_, forward_vectors_), n_rows);
  };
  const bool returns = problem_.goal != Goal::forward;
  tables_ = {};
  tables_.marks = arena_.take_table<Real>(
      std::min(window_, std::max(forward_vectors_, backward_vectors)), kernels::n_marks);
  tables_.alpha = table(returns, n_states);
  tables_.emission =
      smooths() || scaling == Scaling::wide ? table(smooths(), n_states) : tables_.alpha;
  tables_.components = problem_.n_mix() == 1
                           ? tables_.emission
                           : table(problem_.goal == Goal::components, n_states * problem_.n_mix());
  if (scaling == Scaling::wide) {
    tables_.alpha_exponent = table(returns, n_states);
    tables_.emission_exponent = table(smooths(), n_states);
  }
  if (smooths())
    tables_.gamma = arena_.take_table<Real>(std::min(window_, backward_vectors), n_states);

  carry_size_ = (2 * n_states + 1) * lanes;
  carry_ = arena_.take<Real>(carry_size_);
  backward_carry_ = arena_.take<Real>(carry_size_);
  checkpoints_ = arena_.take<Real>((n_vectors_ - 1) / window_ * carry_size_ + carry_size_);
  const size_t n_counts = scaling == Scaling::wide && edge_counts_ ? problem_.chain.n_edges() : 0;
  scratch_ = arena_.take<Real>(std::max(2 * (n_states + kernels::panel_width) * lanes,
                                        n_counts * (batch.single ? 1 : lanes)));
}

/// Points the chunk at some vectors. Tables that are not kept start again at each chunk.
template <class Real>
void Pass<Real>::select(size_t first_vector, size_t n_vectors) {
  unpolled_vectors_ += n_vectors;
  if (unpolled_vectors_ >= vectors_per_poll_) {
    unpolled_vectors_ = 0;
    worker_.poll();
  }
  chunk_.first_vector = first_vector;
  chunk_.n_vectors = n_vectors;
  chunk_.tables = tables_;
  if (problem_.goal == Goal::forward) return;
  const size_t offset = first_vector < window_ ? first_vector : first_vector % window_;
  const auto advance = [=](kernels::Table<Real>& table) { table.data += offset * table.stride; };
  kernels::Tables<Real>& tables = chunk_.tables;
  advance(tables.alpha);
  advance(tables.alpha_exponent);
  if (smooths() || tables_.emission.data == tables_.alpha.data) advance(tables.emission);
  if (smooths()) advance(tables.emission_exponent);
  if (problem_.n_mix() == 1) {
    tables.components = tables.emission;
  } else if (problem_.goal == Goal::components) {
    advance(tables.components);
  }
}

template <class Real>
kernels::Recursion<Real> Pass<Real>::recursion(bool at_edge, Real* carry) const {
  const size_t n_steps = chunk_.n_vectors << chunk_.log_steps;
  return {chain_->transitions, chunk_.tables, 0, n_steps, chunk_.single, at_edge, carry, scratch_,
          edge_counts_};
}

/// A piece that begins at a cut, and an idle lane, start with all states alike.
template <class Real>
void Pass<Real>::set_start() {
  const size_t n_states = problem_.n_states();
  const size_t n_rows = chunk_.scaling == Scaling::wide ? 2 * n_states : n_states;
  for (size_t l = 0; l < (chunk_.single ? 1 : chunk_.lanes); ++l) {
    const bool known = l < chunk_.n_pieces && chunk_.pieces[l].begin == 0;
    for (size_t row = 0; row < n_rows; ++row) {
      const Real alike = chunk_.scaling != Scaling::log && row < n_states ? 1 : 0;
      carry_[row * chunk_.lanes + l] = known ? chain_->start[row] : alike;
    }
  }
}

template <class Real>
void Pass<Real>::read_table(const kernels::Tile<Real>& tile) {
  const kernels::Table<Real> out = chunk_.tables.components;
  const size_t n_states = problem_.n_states();
  auto* zeros = reinterpret_cast<double*>(scratch_);
  std::fill_n(zeros, n_states + kernels::max_lanes, 0);
  const size_t n_values = n_states * chunk_.lanes;
  kernels_.load(tile, zeros, n_states, given_);
  for (size_t v = 0; v < tile.n_vectors; ++v) {
    std::transform(given_ + v * n_values, given_ + (v + 1) * n_values, out.data + v * out.stride,
                   [](Real value) { return value * static_cast<Real>(log2_e); });
  }
}

/// Folds labels, padding and the end factors into the components' log-densities.
template <class Real>
void Pass<Real>::apply_evidence(const kernels::Tile<Real>& tile) {
  const size_t n_mix = problem_.n_mix();
  const std::vector<double>& log_end = problem_.chain.log_end();
  const bool ends = problem_.use_end && !log_end.empty();
  for (size_t p = 0; (ends || problem_.labels) && p < chunk_.n_pieces; ++p) {
    const Piece& piece = chunk_.pieces[p];
    if (problem_.labels != nullptr) {
      const auto* labels = problem_.labels + problem_.data.offset(piece.sequence) + piece.begin;
      for (size_t t = chunk_.begin(); t < std::min(chunk_.end(), piece.length); ++t) {
        chunk_.mark(kernels::mark_label, p, t) = static_cast<Real>(labels[t]);
      }
    }
    if (ends && chunk_.holds(piece.length - 1) &&
        piece.begin + piece.length == problem_.data.length(piece.sequence)) {
      Real* cell = chunk_.cell(chunk_.tables.components, p, piece.length - 1);
      for (size_t k = 0; k < log_end.size() * n_mix; ++k) {
        cell[k * chunk_.lanes] += static_cast<Real>(log_end[k / n_mix]);
      }
    }
  }
  // The last lane is the first to run out.
  if (problem_.labels != nullptr ||
      tile.live[chunk_.lanes - 1] < static_cast<Real>(tile.n_vectors)) {
    kernels_.apply_labels(chunk_.tables, problem_.n_states(), n_mix, tile.n_vectors);
  }
}

template <class Real>
void Pass<Real>::mark() {
  if (!chunk_.find_frames(problem_)) kernels_.mark(chunk_.tile, chunk_.tables.marks);
}

template <class Real>
void Pass<Real>::emit() {
  mark();
  const size_t next = chunk_.first_vector + chunk_.n_vectors;
  chunk_.upcoming.bytes = 0;
  if (next < n_vectors_) {
    chunk_.look_ahead(problem_, plan_, plan_.batches[batch_], next, forward_vectors_);
  } else if (batch_ + 1 < plan_.job_starts[job_ + 1]) {
    chunk_.look_ahead(problem_, plan_, plan_.batches[batch_ + 1], 0, forward_vectors_);
  }
  const kernels::Tile<Real>& tile = chunk_.tile;
  if (!emitter_) {
    read_table(tile);
  } else if (!emitter_->emit(tile, chunk_.upcoming, chunk_.tables.components)) {
    reject_infinite(problem_.data);
  }
  apply_evidence(tile);
  kernels_.mix(chunk_.tables, problem_.n_states(), problem_.n_mix(), tile.n_vectors,
               chunk_.scaling);
}

template <class Real>
bool Pass<Real>::step_forward() {
  const kernels::Recursion<Real> steps = recursion(chunk_.first_vector == 0, carry_);
  if (chunk_.scaling == Scaling::plain) return kernels_.forward(steps);
  (chunk_.scaling == Scaling::wide ? kernels_.forward_wide : kernels_.viterbi)(steps);
  return true;
}

template <class Real>
template <class After>
bool Pass<Real>::forward_window(size_t window, const After& after) {
  const size_t end = std::min(n_vectors_, (window + 1) * window_);
  for (size_t first = window * window_; first < end; first += forward_vectors_) {
    select(first, std::min(forward_vectors_, end - first));
    emit();
    if (!step_forward()) return false;
    after();
  }
  return true;
}

template <class Real>
bool Pass<Real>::sweep_forward(const Visit& visit) {
  totals_.fill(0);
  at_seams_.clear();
  set_start();
  const auto after = [&] {
    kernels_.add_shifts(chunk_.tables.marks, chunk_.n_vectors, totals_.data());
    note_bounds();
    if (visit) visit(chunk_);
  };
  for (size_t window = 0; window * window_ < n_vectors_; ++window) {
    if (window_ < n_vectors_) std::copy_n(carry_, carry_size_, checkpoints_ + window * carry_size_);
    if (!forward_window(window, after)) return false;
  }
  return true;
}

template <class Real>
double Pass<Real>::log_mass(size_t piece, size_t time) const {
  if (chunk_.scaling != Scaling::log) {
    return std::log2(static_cast<double>(chunk_.mark(kernels::mark_mass, piece, time)));
  }
  const Real* best = chunk_.cell(chunk_.tables.alpha, piece, time);
  for (size_t j = 0; j < problem_.n_states(); ++j) {
    if (best[j * chunk_.lanes] == 0) return 0;
  }
  return minus_infinity;
}

template <class Real>
std::vector<double> Pass<Real>::log_alpha(size_t piece, size_t time) const {
  std::vector<double> logs(problem_.n_states());
  for (size_t j = 0; j < logs.size(); ++j) {
    const size_t row = j * chunk_.lanes;
    logs[j] = chunk_.cell(chunk_.tables.alpha, piece, time)[row];
    if (chunk_.scaling == Scaling::log) continue;
    logs[j] = std::log2(logs[j] / chunk_.mark(kernels::mark_mass, piece, time));
    if (chunk_.scaling == Scaling::wide) {
      logs[j] += chunk_.cell(chunk_.tables.alpha_exponent, piece, time)[row];
    } else if (std::isinf(logs[j])) {
      logs[j] = std::numeric_limits<double>::quiet_NaN();
    }
  }
  return logs;
}

/// Reads the recursion at the frames where each piece starts and stops counting.
template <class Real>
void Pass<Real>::note_bounds() {
  for (size_t p = 0; p < chunk_.n_pieces; ++p) {
    const Piece& piece = chunk_.pieces[p];
    if (piece.from > 0 && chunk_.holds(piece.from - 1)) {
      totals_[p] -= log_mass(p, piece.from - 1);
      if (piece.seam_before != no_seam) {
        at_seams_.emplace_back(piece.seam_before, log_alpha(p, piece.from - 1));
      }
    }
    if (chunk_.holds(piece.to - 1)) {
      last_mass_[p] = log_mass(p, piece.to - 1);
      if (piece.seam_after != no_seam) {
        at_seams_.emplace_back(piece.seam_after, log_alpha(p, piece.to - 1));
      }
    }
  }
}

template <class Real>
void Pass<Real>::finish_forward(const Batch& batch) {
  if (chunk_.single) totals_[0] = std::accumulate(totals_.begin(), totals_.end(), 0.0);
  for (size_t p = 0; p < chunk_.n_pieces; ++p) {
    const Piece& piece = chunk_.pieces[p];
    double& score = scores_[batch.first_piece + p];
    score = totals_[p] + last_mass_[p];
    if (std::isfinite(score)) continue;
    score = minus_infinity;
    if (std::is_same_v<Real, float>) throw NeedsDouble();
    if (problem_.require_possible) {
      reject("sequence ", piece.sequence, " is impossible under the model",
             problem_.labels != nullptr ? " and its labels" : "",
             ": no path through the allowed starts, transitions and ends explains it");
    }
    if (piece.seam_before != no_seam || piece.seam_after != no_seam) throw SeamMismatch();
  }
  for (auto& [seam, logs] : at_seams_) seams_.meet(seam, Seams::Side::forward, std::move(logs));
}

template <class Real>
void Pass<Real>::step_backward() {
  mark();
  const bool last = chunk_.first_vector + chunk_.n_vectors == n_vectors_;
  (chunk_.scaling == Scaling::plain ? kernels_.backward
                                    : kernels_.backward_wide)(recursion(last, backward_carry_));
  const auto meet = [&](std::uint32_t seam, size_t piece, size_t time) {
    if (seam == no_seam || !chunk_.holds(time)) return;
    std::vector<double> gamma(problem_.n_states());
    const Real* cell = chunk_.cell(chunk_.tables.gamma, piece, time);
    for (size_t j = 0; j < gamma.size(); ++j) gamma[j] = cell[j * chunk_.lanes];
    seams_.meet(seam, Seams::Side::backward, std::move(gamma));
  };
  for (size_t p = 0; p < chunk_.n_pieces; ++p) {
    meet(chunk_.pieces[p].seam_before, p, chunk_.pieces[p].from - 1);
    meet(chunk_.pieces[p].seam_after, p, chunk_.pieces[p].to - 1);
  }
}

template <class Real>
void Pass<Real>::sweep_backward(const Visit& visit) {
  const size_t n_windows = (n_vectors_ - 1) / window_ + 1;
  const size_t most = backward_vectors_for(problem_);
  for (size_t window = n_windows; window-- > 0;) {
    if (window + 1 < n_windows) {
      std::copy_n(checkpoints_ + window * carry_size_, carry_size_, carry_);
      forward_window(window, [] {});
    }
    const size_t begin = window * window_;
    size_t end = std::min(n_vectors_, begin + window_);
    for (size_t n_chunks = (end - begin - 1) / most + 1; n_chunks > 0; --n_chunks) {
      const size_t n_vectors = (end - begin) / n_chunks;  // equal chunks, so none is short
      end -= n_vectors;
      select(end, n_vectors);
      if (smooths()) step_backward();
      chunk_.upcoming.bytes = 0;
      // The moments load the frames again, and those of long ago have left the cache.
      if (problem_.n_sums > 0 && end > 0 &&
          (n_vectors_ - end) * kernels_.lanes * problem_.frame_bytes() > cached_bytes) {
        const size_t count = std::min(end, n_vectors + 1);
        chunk_.look_ahead(problem_, plan_, plan_.batches[batch_], end - count, count);
      }
      visit(chunk_);
    }
  }
}

template class Pass<double>;
template class Pass<float>;

}  // namespace mhmm::detail
