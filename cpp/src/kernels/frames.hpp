// From the caller's rows of features to tables whose lanes are frames.
#pragma once

#include "kernels/simd.hpp"

namespace mhmm::kernels::MHMM_ISA {

/// Frames are transposed and centred in double precision, this many lanes at a time.
inline constexpr size_t width = lanes<double>;

#ifdef EIGEN_VECTORIZE_AVX512
/// With masked loads, a transposition beats single moves from this many values on.
inline constexpr size_t least_transposed = 3;

MHMM_INLINE Vec<double> load_doubles(const double* from, size_t count) {
  return {_mm512_maskz_loadu_pd(static_cast<__mmask8>((1U << count) - 1), from)};
}
MHMM_INLINE Vec<double> load_doubles(const float* from, size_t count) {
  return {_mm512_cvtps_pd(_mm256_maskz_loadu_ps(static_cast<__mmask8>((1U << count) - 1), from))};
}
#else
inline constexpr size_t least_transposed = width;

template <class Value>
MHMM_INLINE Vec<double> load_doubles(const Value* from, size_t /*count*/) {
  double doubles[width];
  for (size_t l = 0; l < width; ++l) doubles[l] = from[l];
  return Vec<double>::load(doubles);
}
#endif

MHMM_INLINE void store_as(Vec<double> values, double* to) { values.store(to); }
MHMM_INLINE void store_as(Vec<double> values, float* to) {
  double doubles[width];
  values.store(doubles);
  for (size_t l = 0; l < width; ++l) to[l] = static_cast<float>(doubles[l]);
}

/// Fills `width` lanes of `n_rows` rows, each lane from consecutive frames. However few the
/// features, that is the transposition of one wide matrix. Returns the sum of the squares.
/// `step` is `width` modulo the number of features.
template <class Real, class Value>
MHMM_INLINE Vec<double> transpose_runs(const Value* const* runs, const double* centre,
                                       size_t n_features, size_t step, size_t n_rows, Real* out) {
  using V = Vec<double>;
  V total = V::of(0);
  const auto write_block = [&](size_t first, size_t count, V centres) {
    V block[width];
    MHMM_UNROLL for (size_t l = 0; l < width; ++l) block[l] =
        load_doubles(runs[l] + first, count) - centres;
    transpose(block);
    V squares = V::of(0);
    MHMM_UNROLL for (size_t i = 0; i < width; ++i) {
      if (i < count) store_as(block[i], out + (first + i) * lanes<Real>);
      squares = fma(block[i], block[i], squares);
    }
    total = total + squares;
  };

  size_t row = 0;
  size_t feature = 0;
  for (; row + width <= n_rows; row += width) {
    write_block(row, width, V::load(centre + feature));
    feature += feature + step < n_features ? step : step - n_features;
  }
  if (n_rows - row >= least_transposed) {
    write_block(row, n_rows - row, load_doubles(centre + feature, n_rows - row));
    return total;
  }
  for (; row < n_rows; ++row, ++feature) {
    double column[width];
    MHMM_UNROLL for (size_t l = 0; l < width; ++l) column[l] = runs[l][row];
    const V centred = V::load(column) - V::of(centre[feature]);
    store_as(centred, out + row * lanes<Real>);
    total = fma(centred, centred, total);
  }
  return total;
}

/// One sequence of one feature is in the order of the lanes already.
template <class Real, class Value>
MHMM_INLINE Vec<double> copy_series(const Value* values, double centre, size_t n_vectors,
                                    Real* out) {
  using V = Vec<double>;
  V total = V::of(0);
  for (size_t i = 0; i < n_vectors * lanes<Real>; i += width) {
    const V centred = load_doubles(values + i, width) - V::of(centre);
    store_as(centred, out + i);
    total = fma(centred, centred, total);
  }
  return total;
}

/// How the frames of the first vectors lie in memory.
struct Order {
  size_t n_vectors;
  bool series;  ///< as for `copy_series`; otherwise each lane's frames follow one another
};

/// `frame_at(type, vector, lane)` points to a frame whose values have the type of its first
/// argument. False if a value is NaN or huge.
template <class Real, class FrameAt>
MHMM_INLINE bool load_frames(bool is_float32, size_t n_vectors, Order order, const double* centre,
                             size_t n_features, Real* out, const FrameAt& frame_at) {
  using V = Vec<double>;
  V squares = V::of(0);
  const size_t step = n_features > width ? width : width % n_features;
  const auto load_all = [&](auto type) {
    size_t v = 0;
    size_t count = order.n_vectors;
    if (order.series) {
      squares = copy_series(frame_at(type, 0, 0), centre[0], count, out);
      v = count;
      count = 1;
    }
    for (; v < n_vectors; v += count, count = 1) {
      for (size_t lane = 0; lane < lanes<Real>; lane += width) {
        const decltype(type)* runs[width];
        MHMM_UNROLL for (size_t l = 0; l < width; ++l) runs[l] = frame_at(type, v, lane + l);
        squares = squares + transpose_runs(runs, centre, n_features, step, count * n_features,
                                           out + v * n_features * lanes<Real> + lane);
      }
    }
  };
  is_float32 ? load_all(float{}) : load_all(double{});
  return all_greater(V::of(std::is_same_v<Real, float> ? 1e76 : infinity<double>), squares);
}

template <class Real>
MHMM_FLATTEN bool load(const Tile<Real>& tile, const double* centre, size_t n_features, Real* out) {
  const bool batch = tile.stride == n_features;
  Order order{batch ? tile.n_vectors : 1, !batch && n_features == 1};
  if (order.series) order.n_vectors = static_cast<size_t>(tile.live[lanes<Real> - 1]);
  for (size_t l = 0; batch && l < lanes<Real>; ++l) {
    if (tile.last[l] < order.n_vectors) order.n_vectors = tile.last[l] + 1;
  }
  return load_frames(tile.is_float32, tile.n_vectors, order, centre, n_features, out,
                     [&](auto type, size_t v, size_t l) {
                       return static_cast<const decltype(type)*>(tile.frames[l]) +
                              (v < tile.last[l] ? v : tile.last[l]) * tile.stride;
                     });
}

template <class Real>
MHMM_FLATTEN bool gather(const void* const* frames, bool is_float32, size_t n_vectors,
                         const double* centre, size_t n_features, Real* out) {
  return load_frames(is_float32, n_vectors, {1, false}, centre, n_features, out,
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
