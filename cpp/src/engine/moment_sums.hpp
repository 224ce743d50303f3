// One job's sums of responsibilities, frames and their squares.
//
// There are two ways to sum. Components that share a centre can share one matrix product, which is
// fastest while most frames matter to most of them. Otherwise each component queues the frames
// that matter to it and sums those alone: about any centre, and with missing values filled in.
// In the shared product a missing value is 0, and what it should have added is made up separately.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/arena.hpp"
#include "engine/chunk.hpp"

namespace mhmm::detail {

/// What the moments are taken about.
struct Centring {
  bool full = false;
  const double* shared = nullptr;  ///< (D), as `Kernels::load` takes it
  std::vector<double> centres;     ///< (K, D)
  std::vector<std::size_t> apart;  ///< the components whose centre is not `shared`
};

/// The sums per component, in the order of `kernels::Moments`.
inline std::size_t moment_count(std::size_t n_features, bool full) {
  return full ? (n_features + 1) * (n_features + 2) / 2 : 2 * n_features + 1;
}

template <class Real>
class MomentSums {
 public:
  MomentSums(const Problem& problem, const Centring& centring, Arena& arena, double* sums);

  /// The chunk's `gamma` is used up.
  void add(const Chunk<Real>& chunk);
  /// Sums what is still queued.
  void finish();

 private:
  [[nodiscard]] kernels::Moments<Real> moments(kernels::Table<Real> responsibilities,
                                               std::size_t n_components, std::size_t n_vectors,
                                               double* sums) const;
  void set_ones(std::size_t n_vectors);
  [[nodiscard]] bool may_be_sparse(kernels::Table<Real> responsibilities,
                                   std::size_t n_vectors) const;
  std::size_t find_significant(kernels::Table<Real> responsibilities, std::size_t n_vectors);
  bool load_shared(const kernels::Tile<Real>& tile, kernels::Table<Real> weights, bool masked);
  void queue_incomplete(const kernels::Tile<Real>& tile, kernels::Table<Real> weights);
  void add_gaps();
  void enqueue(std::size_t k, const kernels::Tile<Real>& tile, kernels::Table<Real> weights);
  void flush(std::size_t k);

  const Problem& problem_;
  const Centring& centring_;
  const kernels::Kernels<Real>& kernels_;
  std::size_t n_components_;
  std::size_t n_features_;
  std::size_t n_moments_;
  double* sums_;
  /// The share of frames below which queueing is the faster way.
  double sparse_share_;

  kernels::Table<Real> frames_;
  Real* ones_;
  std::size_t n_ones_ = 0;
  Real* scratch_;
  Real* peaks_;
  std::uint16_t* masks_;
  double* offset_;

  kernels::Table<Real> gaps_;
  std::uint16_t* incomplete_;
  /// (K, D), or empty: the responsibility for missing values that are independent of the others.
  std::vector<double> gap_counts_;

  std::size_t capacity_;
  std::uint32_t* n_queued_;
  const void** queued_frames_;
  Real* queued_weights_;
};

}  // namespace mhmm::detail
