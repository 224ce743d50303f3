// Sums over frames, as small matrix products: transition counts, and the components' moments.
#pragma once

#include "kernels/prefetch.hpp"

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

/// A table's rows as they are.
template <class Real>
struct Rows {
  Table<Real> table;
  MHMM_INLINE Vec<Real> operator()(size_t v, size_t j) const {
    return Vec<Real>::load(at(table, v, j));
  }
};

/// Where z_i is in the first vector.
template <class Real>
MHMM_INLINE const Real* row_of_z(const Moments<Real>& m, size_t i) {
  return i == 0 ? m.ones : at(m.frames, 0, i - 1);
}

/// B products of pairs of rows with one stride. With `Keep`, each goes to `strip` as it is made.
template <size_t B, bool Keep, class Real>
struct RowProducts {
  size_t stride;
  Real* strip;
  const Real* left[B];
  const Real* right[B];
  MHMM_INLINE Vec<Real> operator()(size_t v, size_t j) const {
    using V = Vec<Real>;
    const V value = V::load(left[j] + v * stride) * V::load(right[j] + v * stride);
    if constexpr (Keep) value.store(strip + (v * B + j) * V::size);
    return value;
  }
};

/// out[i * out_stride + j] += the sum over frames of a_i * b_j, for A by B of them.
template <size_t A, size_t B, class Real, class Columns>
void product_block(Table<Real> a, const Columns& columns, size_t n_vectors, double* out,
                   size_t out_stride) {
  using V = Vec<Real>;
  const Columns b = columns;
  V total[A * B];
  MHMM_UNROLL for (V& value : total) value = V::of(0);
  for (size_t v = 0; v < n_vectors; ++v) {
    V right[B];
    MHMM_UNROLL for (size_t j = 0; j < B; ++j) right[j] = b(v, j);
    MHMM_UNROLL for (size_t i = 0; i < A; ++i) {
      const V left = in_register(V::load(at(a, v, i)));
      MHMM_UNROLL for (size_t j = 0; j < B; ++j) {
        total[i * B + j] = fma(left, right[j], total[i * B + j]);
      }
    }
  }
  Real sums[A * B + max_lanes];
  sum_each<A * B>(total, sums);
  MHMM_UNROLL for (size_t i = 0; i < A; ++i) {
    double row[B];  // a copy, so that the additions may go in vectors
    MHMM_UNROLL for (size_t j = 0; j < B; ++j) row[j] = out[i * out_stride + j] + sums[i * B + j];
    MHMM_UNROLL for (size_t j = 0; j < B; ++j) out[i * out_stride + j] = row[j];
  }
}

template <class Real>
void product(Table<Real> a, size_t a_rows, Table<Real> b, size_t b_rows, size_t n_vectors,
             double* out, size_t out_stride) {
  in_blocks<block_columns>(b_rows, [&](size_t j, auto columns) {
    const Rows<Real> strip{from(b, 0, j)};
    in_blocks<block_rows>(a_rows, [&](size_t i, auto rows) {
      product_block<rows, decltype(columns)::value>(from(a, 0, i), strip, n_vectors,
                                                    out + i * out_stride + j, out_stride);
    });
  });
}

/// Responsibilities by the products z_i * z_j, which are made B at a time to stay in cache. The
/// first A components make them as they go, and with `Keep` leave them in a strip for the others.
template <size_t A, size_t B, bool Keep, class Real>
void moments_by_strips(const Moments<Real> m, const Upcoming& upcoming) {
  const size_t n = m.n_features;
  const size_t n_sums = m.full ? (n + 1) * (n + 2) / 2 : 2 * n + 1;
  const Table<Real> strip{m.scratch, B * lanes<Real>};
  RowProducts<B, Keep, Real> products{m.frames.stride, strip.data, {}, {}};
  Prefetcher<Real> prefetcher(upcoming, (n_sums - 1) / B + 1);
  size_t i = 0;
  size_t j = 0;
  for (size_t first = 0; first < n_sums; first += B) {
    const size_t count = n_sums - first < B ? n_sums - first : B;
    for (size_t s = 0, index = first; s < count; ++s, ++index) {
      products.left[s] = row_of_z(m, m.full ? i : index > n ? index - n : index);
      products.right[s] = row_of_z(m, m.full ? j : index > n ? index - n : 0);
      j = j == i ? (++i, 0) : j + 1;
    }
    const size_t done = count == B ? A : 0;
    if (count == B) {
      product_block<A, B>(m.responsibilities, products, m.n_vectors, m.sums + first, n_sums);
    } else {
      for (size_t s = 0; s < count; ++s) {
        for (size_t v = 0; v < m.n_vectors; ++v) products(v, s).store(at(strip, v, s));
      }
    }
    prefetcher.take_turn();
    if (done == m.n_components) continue;
    product(from(m.responsibilities, 0, done), m.n_components - done, strip, count, m.n_vectors,
            m.sums + done * n_sums + first, n_sums);
  }
}

/// A strip costs a trip through the cache, so a few components go in one tall block without it.
template <class Real>
void shared_moments(const Moments<Real>& m, const Upcoming& upcoming) {
  constexpr size_t n_totals = block_rows * block_columns;
  if (m.n_components > n_totals / 2) {
    return moments_by_strips<block_rows, block_columns, true>(m, upcoming);
  }
  with_constant<n_totals / 2>(m.n_components, [&](auto rows) {
    moments_by_strips<rows, (rows > block_rows ? n_totals / rows : block_columns), false>(m,
                                                                                          upcoming);
  });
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
        (V::load(row_of_z(m, first + s) + v * m.frames.stride) * weight).store(at(strip, v, s));
      }
    }
    if (first == 0)
      product(Table<Real>{m.ones, m.frames.stride}, 1, strip, 1, m.n_vectors, m.sums, 1);
    for (size_t top = first > 0 ? first : 1; top < n; top += block_rows) {
      const size_t n_rows = n - top < block_rows ? n - top : block_rows;
      double block[block_rows * block_columns] = {};
      product(from(m.frames, 0, top - 1), n_rows, strip, count, m.n_vectors, block, block_columns);
      for (size_t i = top; i < top + n_rows; ++i) {
        for (size_t s = 0; s < count && first + s <= i; ++s) {
          m.sums[i * (i + 1) / 2 + first + s] += block[(i - top) * block_columns + s];
        }
      }
    }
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
        const V z = V::load(row_of_z(m, first + d) + v * m.frames.stride);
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
  size_t count = 0;
  for (size_t k = 0; k < n_components; ++k) {
    V peak = V::of(peaks[k]);
    for (size_t v = 0; v < n_vectors; ++v) peak = max(peak, V::load(at(responsibilities, v, k)));
    peaks[k] = eigen::predux_max(peak.raw);
    const V threshold = V::of(peaks[k] * below_rounding<Real>);
    for (size_t v = 0; v < n_vectors; ++v) {
      const unsigned mask = greater_lanes(V::load(at(responsibilities, v, k)), threshold);
      masks[k * n_vectors + v] = static_cast<std::uint16_t>(mask);
      count += count_lanes(mask);
    }
  }
  return count;
}

}  // namespace mhmm::kernels::MHMM_ISA
