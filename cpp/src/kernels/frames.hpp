// From the caller's rows of features to tables whose lanes are frames.
#pragma once

#include "kernels/simd.hpp"

namespace mhmm::kernels::MHMM_ISA {

#ifdef EIGEN_VECTORIZE_AVX512
/// With masked loads, a transposition beats single moves from this many features on.
template <class Real>
inline constexpr size_t least_transposed = lanes<Real> / 4 + 1;

MHMM_INLINE __m512d load_doubles(const double* from, __mmask8 mask) {
  return _mm512_maskz_loadu_pd(mask, from);
}
MHMM_INLINE __m512d load_doubles(const float* from, __mmask8 mask) {
  return _mm512_cvtps_pd(_mm256_maskz_loadu_ps(mask, from));
}

/// The first `count` values less their centres, subtracted in double precision.
template <class Real, class Value>
MHMM_INLINE Vec<Real> load_centred(const Value* values, const double* centre, size_t count) {
  const auto eight = [&](size_t first) {
    const auto mask = static_cast<__mmask8>(((1U << count) - 1) >> first);
    return _mm512_sub_pd(load_doubles(values + first, mask), load_doubles(centre + first, mask));
  };
  if constexpr (std::is_same_v<Real, double>) {
    return {eight(0)};
  } else {
    const __m512 low = _mm512_castps256_ps512(_mm512_cvtpd_ps(eight(0)));
    return {_mm512_insertf32x8(low, _mm512_cvtpd_ps(eight(8)), 1)};
  }
}
#else
template <class Real>
inline constexpr size_t least_transposed = lanes<Real>;

template <class Real, class Value>
MHMM_INLINE Vec<Real> load_centred(const Value* values, const double* centre, size_t /*count*/) {
  Real centred[lanes<Real>];
  for (size_t l = 0; l < lanes<Real>; ++l) centred[l] = static_cast<Real>(values[l] - centre[l]);
  return Vec<Real>::load(centred);
}
#endif

/// Features [first, first + count) of L frames.
template <class Real, class Value>
MHMM_INLINE void transpose_block(const Value* const* frames, const double* centre, size_t first,
                                 size_t count, Real* out) {
  constexpr size_t L = lanes<Real>;
  Vec<Real> block[L];
  MHMM_UNROLL for (size_t l = 0; l < L; ++l) {
    block[l] = load_centred<Real>(frames[l] + first, centre + first, count);
  }
  transpose(block);
  MHMM_UNROLL for (size_t d = 0; d < L; ++d) {
    if (d < count) block[d].store(out + (first + d) * L);
  }
}

template <class Real, class Value>
MHMM_INLINE void transpose_frames(const Value* const* frames, const double* centre,
                                  size_t n_features, Real* out) {
  constexpr size_t L = lanes<Real>;
  if (n_features < least_transposed<Real>) {
    for (size_t d = 0; d < n_features; ++d) {
      Real row[L];
      MHMM_UNROLL for (size_t l = 0; l < L; ++l) row[l] =
          static_cast<Real>(frames[l][d] - centre[d]);
      Vec<Real>::load(row).store(out + d * L);
    }
  } else if (n_features < L) {
    transpose_block(frames, centre, 0, n_features, out);
  } else {
    for (size_t d = 0; d < n_features; d += L) {  // the last block overlaps the one before it
      transpose_block(frames, centre, d + L <= n_features ? d : n_features - L, L, out);
    }
  }
}

/// False if a value is NaN or infinite, or so large that a sum overflows.
template <class Real>
bool all_finite(Table<Real> table, size_t n_vectors, size_t n_rows) {
  using V = Vec<Real>;
  V total = V::of(0);
  for (size_t v = 0; v < n_vectors; ++v) {
    V part = V::load(at(table, v));
    for (size_t d = 1; d < n_rows; ++d) part = part + V::load(at(table, v, d));
    total = total + part;
  }
  return all_greater(V::of(1), total - total);  // NOLINT(misc-redundant-expression): inf - inf
}

/// `frame_at(type, vector, lane)` points to a frame whose values have the type of its first
/// argument.
template <class Real, class FrameAt>
MHMM_INLINE bool load_frames(bool is_float32, size_t n_vectors, const double* centre,
                             size_t n_features, Table<Real> out, const FrameAt& frame_at) {
  const auto load_all = [&](auto type) {
    for (size_t v = 0; v < n_vectors; ++v) {
      const decltype(type)* frames[lanes<Real>];
      MHMM_UNROLL for (size_t l = 0; l < lanes<Real>; ++l) frames[l] = frame_at(type, v, l);
      transpose_frames(frames, centre, n_features, at(out, v));
    }
  };
  is_float32 ? load_all(float{}) : load_all(double{});
  return all_finite(out, n_vectors, n_features);
}

template <class Real>
bool load(const Tile<Real>& tile, const double* centre, size_t n_features, Table<Real> out) {
  return load_frames(tile.is_float32, tile.n_vectors, centre, n_features, out,
                     [&](auto type, size_t v, size_t l) {
                       return static_cast<const decltype(type)*>(tile.frames[l]) +
                              (v < tile.last[l] ? v : tile.last[l]) * tile.stride;
                     });
}

template <class Real>
bool gather(const void* const* frames, bool is_float32, size_t n_vectors, const double* centre,
            size_t n_features, Table<Real> out) {
  return load_frames(is_float32, n_vectors, centre, n_features, out,
                     [&](auto type, size_t v, size_t l) {
                       return static_cast<const decltype(type)*>(frames[v * lanes<Real> + l]);
                     });
}

template <class Real>
void mark(const Tile<Real>& tile, Table<Real> marks) {
  using V = Vec<Real>;
  const V live = V::load(tile.live);
  const V first = V::load(tile.from);
  const V end = V::load(tile.to);
  const V weight = V::load(tile.weight);
  const V zero = V::of(0);
  V index = zero;
  for (size_t v = 0; v < tile.n_vectors; ++v, index = index + V::of(1)) {
    if_less(index, first, zero, if_less(index, end, weight, zero)).store(at(marks, v, mark_weight));
    if_less(index, live, V::of(unlabelled), V::of(padding)).store(at(marks, v, mark_label));
  }
}

template <class Real>
void add_shifts(Table<Real> marks, size_t n_vectors, double* totals) {
  using V = Vec<Real>;
  const V zero = V::of(0);
  V total = zero;
  for (size_t v = 0; v < n_vectors; ++v) {
    const V weight = V::load(at(marks, v, mark_weight));
    total = total + if_less(zero, weight, V::load(at(marks, v, mark_shift)), zero);
  }
  Real values[lanes<Real>];
  total.store(values);
  for (size_t l = 0; l < lanes<Real>; ++l) totals[l] += values[l];
}

}  // namespace mhmm::kernels::MHMM_ISA
