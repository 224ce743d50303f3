// Components' log-densities, to base 2, for a run of vectors.
#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>

#include "engine/arena.hpp"
#include "engine/problem.hpp"

namespace mhmm::detail {

/// Rows of scratch that the kernels for missing values need.
inline std::size_t missing_rows(kernels::Form form, std::size_t n_features) {
  return 3 * n_features + (form == kernels::Form::diagonal ? 0 : n_features * (n_features + 1) / 2);
}

template <class Real>
class Emitter {
 public:
  Emitter(const ModelState& model, Arena& arena, std::size_t n_vectors, bool weighted = true)
      : kernels_(kernels_for<Real>()),
        gaussians_(model.gaussians.view<Real>(weighted)),
        centre_(model.gaussians.frame_centre()),
        frames_(arena.take_frames<Real>(n_vectors, gaussians_.n_features)),
        scratch_(
            arena.take_rows<Real>(std::max(kernels::max_tile_vectors * gaussians_.n_features,
                                           missing_rows(gaussians_.form, gaussians_.n_features)))) {
  }

  /// Both return false if a value may be infinite.
  bool emit(const kernels::Tile<Real>& tile, const kernels::Upcoming& upcoming,
            kernels::Table<Real> out) {
    const bool finite = kernels_.load(tile, centre_, gaussians_.n_features, frames_.data);
    return densities(finite, tile.n_vectors, upcoming, out);
  }

  bool emit(const void* const* frames, bool is_float32, std::size_t n_vectors,
            kernels::Table<Real> out) {
    const bool finite = kernels_.gather(frames, is_float32, n_vectors, centre_,
                                        gaussians_.n_features, frames_.data);
    static constexpr kernels::Upcoming nothing{};
    return densities(finite, n_vectors, nothing, out);
  }

 private:
  bool densities(bool finite, std::size_t n_vectors, const kernels::Upcoming& upcoming,
                 kernels::Table<Real> out) {
    if (!finite && std::is_same_v<Real, float>) throw NeedsDouble();
    kernels_.densities(gaussians_, frames_, n_vectors, out, scratch_, upcoming);
    return finite || kernels_.marginalize(gaussians_, frames_, n_vectors, out, scratch_);
  }

  const kernels::Kernels<Real>& kernels_;
  kernels::Gaussians<Real> gaussians_;
  const double* centre_;
  kernels::Table<Real> frames_;
  Real* scratch_;
};

}  // namespace mhmm::detail
