// Sums over frames, as small matrix products: transition counts, and the components' moments.
#pragma once

#include "kernels/simd.hpp"

namespace mhmm::kernels::MHMM_ISA {

/// A block of this many sums, each a vector, stays in registers.
inline constexpr size_t block_rows = 4;
inline constexpr size_t block_columns = has_32_registers ? 6 : 3;
static_assert(block_columns < max_strip_rows);

/// The sum over lanes of each of N vectors. `out` has room for N rounded up to L.
template <size_t N, class Real>
MHMM_INLINE void sum_each(const Vec<Real>* values, Real* out) {
  constexpr size_t L = lanes<Real>;
  MHMM_UNROLL for (size_t first = 0; first < N; first += L) {
    Vec<Real> block[L];
    MHMM_UNROLL for (size_t l = 0; l < L; ++l) block[l] = values[first + l < N ? first + l : first];
    sum_lanes(block).store(out + first);
  }
}

template <size_t A, size_t B, class Real>
void product_block(Table<Real> a, Table<Real> b, size_t n_vectors, Real* sums) {
  using V = Vec<Real>;
  V total[A * B];
  MHMM_UNROLL for (V& value : total) value = V::of(0);
  for (size_t v = 0; v < n_vectors; ++v) {
    V right[B];
    MHMM_UNROLL for (size_t j = 0; j < B; ++j) right[j] = V::load(at(b, v, j));
    MHMM_UNROLL for (size_t i = 0; i < A; ++i) {
      const V left = in_register(V::load(at(a, v, i)));
      MHMM_UNROLL for (size_t j = 0; j < B; ++j) {
        total[i * B + j] = fma(left, right[j], total[i * B + j]);
      }
    }
  }
  sum_each<A * B>(total, sums);
}

/// Calls `add(i, j, sum)` for the rows of a against at most `block_columns` rows of b.
template <class Real, class Add>
MHMM_INLINE void product_strip(Table<Real> a, size_t a_rows, Table<Real> b, size_t b_rows,
                               size_t n_vectors, const Add& add) {
  with_constant<block_columns>(b_rows, [&](auto columns) {
    in_blocks<block_rows>(a_rows, [&](size_t first, auto rows) {
      constexpr size_t B = decltype(columns)::value;
      Real sums[block_rows * block_columns + max_lanes];
      product_block<rows, B>(from(a, 0, first), b, n_vectors, sums);
      for (size_t i = 0; i < rows; ++i) {
        for (size_t j = 0; j < B; ++j) add(first + i, j, sums[i * B + j]);
      }
    });
  });
}

template <class Real>
void product(Table<Real> a, size_t a_rows, Table<Real> b, size_t b_rows, size_t n_vectors,
             double* out, size_t out_stride) {
  for (size_t first = 0; first < b_rows; first += block_columns) {
    product_strip(
        a, a_rows, from(b, 0, first), b_rows - first, n_vectors,
        [=](size_t i, size_t j, Real value) { out[i * out_stride + first + j] += value; });
  }
}

/// Responsibilities by the products z_i * z_j, which are built a strip at a time to stay in cache.
template <class Real>
void shared_moments(const Moments<Real>& shared) {
  using V = Vec<Real>;
  const Moments<Real> m = shared;
  const size_t n = m.n_features;
  const size_t n_sums = m.full ? (n + 1) * (n + 2) / 2 : 2 * n + 1;
  const Table<Real> strip{m.scratch, block_columns * V::size};
  size_t i = 0;
  size_t j = 0;
  for (size_t first = 0; first < n_sums; first += block_columns) {
    const size_t count = n_sums - first < block_columns ? n_sums - first : block_columns;
    size_t left[block_columns] = {};
    size_t right[block_columns] = {};
    for (size_t s = 0, index = first; s < count; ++s, ++index) {
      left[s] = m.full ? i : index > n ? index - n : index;
      right[s] = m.full ? j : index > n ? index - n : 0;
      j = j == i ? (++i, 0) : j + 1;
    }
    for (size_t v = 0; v < m.n_vectors; ++v) {
      MHMM_UNROLL for (size_t s = 0; s < block_columns; ++s) {
        const V value = V::load(at(m.frames, v, left[s])) * V::load(at(m.frames, v, right[s]));
        value.store(at(strip, v, s));
      }
    }
    product(m.responsibilities, m.n_components, strip, count, m.n_vectors, m.sums + first, n_sums);
  }
}

template <class Real>
void own_full_moments(const Moments<Real> m) {
  using V = Vec<Real>;
  const size_t n = m.n_features + 1;
  const Table<Real> strip{m.scratch, block_columns * V::size};
  for (size_t first = 0; first < n; first += block_columns) {
    const size_t count = n - first < block_columns ? n - first : block_columns;
    for (size_t v = 0; v < m.n_vectors; ++v) {
      const V weight = V::load(at(m.responsibilities, v));
      for (size_t s = 0; s < count; ++s) {
        (V::load(at(m.frames, v, first + s)) * weight).store(at(strip, v, s));
      }
    }
    product_strip(from(m.frames, 0, first), n - first, strip, count, m.n_vectors,
                  [&](size_t i, size_t j, Real value) {
                    if (j <= i) m.sums[(first + i) * (first + i + 1) / 2 + first + j] += value;
                  });
  }
}

template <class Real>
void own_moments(const Moments<Real>& shared) {
  using V = Vec<Real>;
  const Moments<Real> m = shared;
  if (m.full) return own_full_moments(m);
  in_blocks<block_rows>(m.n_features + 1, [&](size_t first, auto size) {
    constexpr size_t R = size;
    V total[2 * R];
    MHMM_UNROLL for (V& value : total) value = V::of(0);
    for (size_t v = 0; v < m.n_vectors; ++v) {
      const V weight = V::load(at(m.responsibilities, v));
      MHMM_UNROLL for (size_t d = 0; d < R; ++d) {
        const V z = V::load(at(m.frames, v, first + d));
        const V weighted = z * weight;
        total[d] = total[d] + weighted;
        total[R + d] = fma(weighted, z, total[R + d]);
      }
    }
    Real sums[2 * R + max_lanes];
    sum_each<2 * R>(total, sums);
    for (size_t d = 0; d < R; ++d) {
      m.sums[first + d] += sums[d];
      if (first + d > 0) m.sums[m.n_features + first + d] += sums[R + d];
    }
  });
}

template <class Real>
size_t significant(Table<Real> responsibilities, size_t n_components, size_t n_vectors, Real* peaks,
                   std::uint16_t* masks) {
  using V = Vec<Real>;
  constexpr Real below_rounding = std::numeric_limits<Real>::epsilon() / 16;
  size_t count = 0;
  for (size_t k = 0; k < n_components; ++k) {
    V peak = V::of(peaks[k]);
    for (size_t v = 0; v < n_vectors; ++v) peak = max(peak, V::load(at(responsibilities, v, k)));
    peaks[k] = eigen::predux_max(peak.raw);
    const V threshold = V::of(peaks[k] * below_rounding);
    for (size_t v = 0; v < n_vectors; ++v) {
      const unsigned mask = greater_lanes(V::load(at(responsibilities, v, k)), threshold);
      masks[k * n_vectors + v] = static_cast<std::uint16_t>(mask);
      count += count_lanes(mask);
    }
  }
  return count;
}

}  // namespace mhmm::kernels::MHMM_ISA
