#include "engine/moment_sums.hpp"

#include <algorithm>
#include <utility>

#include "engine/emitter.hpp"
#include "engine/pass.hpp"

namespace mhmm::detail {
namespace {

using kernels::Table;
using std::size_t;

/// All the queues of a job hold about this many frames.
constexpr size_t most_queued = size_t{1} << 15U;

/// From rough cycles per frame and component; 0 where looking for few frames costs more than it
/// saves.
double sparse_share_of(size_t n_features, size_t n_components, bool full, size_t lanes) {
  const auto moments = static_cast<double>(moment_count(n_features, full));
  const auto features = static_cast<double>(n_features);
  const auto width = static_cast<double>(lanes);
  const double shared = moments * (0.55 + 1 / static_cast<double>(n_components)) / width;
  const double queued = 8 + (3.5 * features + (full ? 0.7 * moments : 1.5 * features)) / width;
  return moments < 40 ? 0 : shared / queued;
}

unsigned lowest_bit(unsigned mask) {
#ifdef __GNUC__
  return static_cast<unsigned>(__builtin_ctz(mask));
#else
  unsigned bit = 0;
  while ((mask >> bit & 1U) == 0) ++bit;
  return bit;
#endif
}

}  // namespace

template <class Real>
MomentSums<Real>::MomentSums(const Problem& problem, const Centring& centring, Arena& arena,
                             double* sums)
    : problem_(problem),
      centring_(centring),
      kernels_(kernels_for<Real>()),
      n_components_(problem.n_states() * problem.n_mix()),
      n_features_(problem.data.n_features()),
      n_moments_(moment_count(n_features_, centring.full)),
      sums_(sums),
      sparse_share_(sparse_share_of(n_features_, n_components_, centring.full, kernels_.lanes)),
      frames_(arena.take_frames<Real>(backward_vectors, n_features_)),
      ones_(arena.take_frames<Real>(backward_vectors, n_features_).data),
      scratch_(arena.take_rows<Real>(
          std::max(backward_vectors * kernels::max_strip_rows,
                   missing_rows(problem.model->gaussians.view<Real>().form, n_features_)))),
      peaks_(arena.take<Real>(n_components_)),
      masks_(arena.take<std::uint16_t>(n_components_ * backward_vectors)),
      offset_(arena.take<double>(n_features_)),
      gaps_(arena.take_frames<Real>(backward_vectors, n_features_)),
      incomplete_(arena.take<std::uint16_t>(backward_vectors)),
      capacity_(
          std::clamp<size_t>(most_queued / n_components_ / kernels_.lanes, 2, backward_vectors) *
          kernels_.lanes),
      n_queued_(arena.take<std::uint32_t>(n_components_)),
      queued_frames_(arena.take<const void*>(n_components_ * capacity_)),
      queued_weights_(arena.take<Real>(n_components_ * capacity_)) {
  std::fill_n(peaks_, n_components_, 0);
  std::fill_n(n_queued_, n_components_, 0);
}

template <class Real>
kernels::Moments<Real> MomentSums<Real>::moments(Table<Real> responsibilities, size_t n_components,
                                                 size_t n_vectors, double* sums) const {
  return {responsibilities, frames_,        ones_, n_components, n_features_,
          n_vectors,        centring_.full, sums,  scratch_};
}

template <class Real>
void MomentSums<Real>::set_ones(size_t n_vectors) {
  for (; n_ones_ < n_vectors; ++n_ones_) {
    std::fill_n(ones_ + n_ones_ * frames_.stride, kernels_.lanes, 1);
  }
}

template <class Real>
size_t MomentSums<Real>::find_significant(Table<Real> responsibilities, size_t n_vectors) {
  return kernels_.significant(responsibilities, n_components_, n_vectors, peaks_, masks_);
}

/// A glance at the middle vector.
template <class Real>
bool MomentSums<Real>::may_be_sparse(Table<Real> responsibilities, size_t n_vectors) const {
  if (sparse_share_ == 0) return false;
  const size_t n_values = n_components_ * kernels_.lanes;
  const Real* values = responsibilities.data + n_vectors / 2 * responsibilities.stride;
  const auto count = std::count_if(
      values, values + n_values, [](Real value) { return value > kernels::below_rounding<Real>; });
  return static_cast<double>(count) < (sparse_share_ + 0.1) * static_cast<double>(n_values);
}

template <class Real>
void MomentSums<Real>::add(const Chunk<Real>& chunk) {
  const size_t n_vectors = chunk.n_vectors;
  if (problem_.n_mix() > 1 || !chunk.all_count || problem_.weights != nullptr) {
    kernels_.responsibilities(chunk.tables, problem_.n_states(), problem_.n_mix(), n_vectors);
  }
  const Table<Real> weights = problem_.n_mix() == 1 ? chunk.tables.gamma : chunk.tables.components;
  const kernels::Tile<Real>& tile = chunk.tile;

  const bool masked = !centring_.apart.empty() || may_be_sparse(weights, n_vectors);
  const auto n_pairs = static_cast<double>(n_components_ * n_vectors * kernels_.lanes);
  const bool sparse = masked && static_cast<double>(find_significant(weights, n_vectors)) <=
                                    sparse_share_ * n_pairs;
  bool share = !sparse && centring_.apart.size() < n_components_;
  if (share) {
    for (const size_t k : centring_.apart) {
      enqueue(k, tile, weights);
      for (size_t v = 0; v < n_vectors; ++v) {
        std::fill_n(weights.data + v * weights.stride + k * kernels_.lanes, kernels_.lanes, 0);
      }
      std::fill_n(masks_ + k * n_vectors, n_vectors, 0);
    }
    share = load_shared(tile, weights, masked);
  }
  if (share) {
    set_ones(n_vectors);
    kernels_.shared_moments(moments(weights, n_components_, n_vectors, sums_), chunk.upcoming);
    return;
  }
  if (!masked) find_significant(weights, n_vectors);
  for (size_t k = 0; k < n_components_; ++k) enqueue(k, tile, weights);
}

/// Readies the frames for the shared product, or returns false if they are too large for it.
template <class Real>
bool MomentSums<Real>::load_shared(const kernels::Tile<Real>& tile, Table<Real> weights,
                                   bool masked) {
  const auto load = [&] {
    return kernels_.load(tile, centring_.shared, n_features_, frames_.data);
  };
  const auto clear_gaps = [&] {
    return kernels_.clear_gaps(frames_, n_features_, tile.n_vectors, gaps_, incomplete_);
  };
  if (load()) return true;
  if (std::is_same_v<Real, float> || !clear_gaps()) return false;
  if (!centring_.full &&
      problem_.model->gaussians.template view<Real>().form == kernels::Form::diagonal) {
    gap_counts_.resize(n_components_ * n_features_);
    kernels_.product(weights, n_components_, gaps_, n_features_, tile.n_vectors, gap_counts_.data(),
                     n_features_);
    return true;
  }
  if (!masked) find_significant(weights, tile.n_vectors);
  queue_incomplete(tile, weights);
  load();  // a queue that filled up has overwritten the frames
  return clear_gaps();
}

/// Hands the frames with gaps over to the queues, and leaves them no weight.
template <class Real>
void MomentSums<Real>::queue_incomplete(const kernels::Tile<Real>& tile, Table<Real> weights) {
  for (size_t k = 0; k < n_components_; ++k) {
    for (size_t v = 0; v < tile.n_vectors; ++v) masks_[k * tile.n_vectors + v] &= incomplete_[v];
    enqueue(k, tile, weights);
  }
  for (size_t v = 0; v < tile.n_vectors; ++v) {
    for (unsigned mask = incomplete_[v]; mask != 0; mask &= mask - 1) {
      Real* lane = weights.data + v * weights.stride + lowest_bit(mask);
      for (size_t k = 0; k < n_components_; ++k) lane[k * kernels_.lanes] = 0;
    }
  }
}

/// With a diagonal covariance, a missing value has its component's own mean and variance.
template <class Real>
void MomentSums<Real>::add_gaps() {
  for (size_t i = 0; i < gap_counts_.size(); ++i) {
    if (gap_counts_[i] == 0) continue;
    const size_t k = i / n_features_;
    const size_t d = i % n_features_;
    const double offset = problem_.model->parameters.means[i] - centring_.centres[i];
    double* first = sums_ + k * n_moments_ + 1 + d;
    first[0] += gap_counts_[i] * offset;
    first[n_features_] +=
        gap_counts_[i] * (offset * offset + problem_.model->gaussians.variance(k, d));
  }
}

template <class Real>
void MomentSums<Real>::enqueue(size_t k, const kernels::Tile<Real>& tile, Table<Real> weights) {
  const size_t lanes = kernels_.lanes;
  const size_t step = tile.stride * (tile.is_float32 ? sizeof(float) : sizeof(double));
  const void** frames = queued_frames_ + k * capacity_;
  Real* queued = queued_weights_ + k * capacity_;
  const std::uint16_t* masks = masks_ + k * tile.n_vectors;
  size_t count = n_queued_[k];
  for (size_t v = 0; v < tile.n_vectors; ++v) {
    const Real* row = weights.data + v * weights.stride + k * lanes;
    for (unsigned mask = masks[v]; mask != 0; mask &= mask - 1) {
      const unsigned l = lowest_bit(mask);
      frames[count] = static_cast<const std::byte*>(tile.frames[l]) + v * step;
      queued[count] = row[l];
      if (++count == capacity_) {
        n_queued_[k] = static_cast<std::uint32_t>(std::exchange(count, 0));
        flush(k);
      }
    }
  }
  n_queued_[k] = static_cast<std::uint32_t>(count);
}

template <class Real>
void MomentSums<Real>::flush(size_t k) {
  const size_t count = std::exchange(n_queued_[k], 0);
  if (count == 0) return;
  const size_t lanes = kernels_.lanes;
  const size_t n_vectors = (count + lanes - 1) / lanes;
  const void** frames = queued_frames_ + k * capacity_;
  Real* weights = queued_weights_ + k * capacity_;
  std::fill(frames + count, frames + n_vectors * lanes, frames[0]);
  std::fill(weights + count, weights + n_vectors * lanes, 0);

  set_ones(n_vectors);
  const double* centre = centring_.centres.data() + k * n_features_;
  const auto task = moments({weights, lanes}, 1, n_vectors, sums_ + k * n_moments_);
  if (!kernels_.gather(frames, problem_.data.is_float32(), n_vectors, centre, n_features_,
                       frames_.data)) {
    if (std::is_same_v<Real, float>) throw NeedsDouble();
    const double* mean = problem_.model->parameters.means.data() + k * n_features_;
    for (size_t d = 0; d < n_features_; ++d) offset_[d] = mean[d] - centre[d];
    kernels_.impute(problem_.model->gaussians.template view<Real>(), k, offset_, task, scratch_);
  }
  kernels_.own_moments(task);
}

template <class Real>
void MomentSums<Real>::finish() {
  for (size_t k = 0; k < n_components_; ++k) flush(k);
  add_gaps();
}

template class MomentSums<double>;
template class MomentSums<float>;

}  // namespace mhmm::detail
