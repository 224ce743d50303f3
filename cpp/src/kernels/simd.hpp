// A vector of the instruction set's width, or one scalar, with the arithmetic that the kernels
// need.
#pragma once

#include <Eigen/Core>
#include <cstring>
#include <limits>
#include <type_traits>

#include "kernels/kernels.hpp"

#ifdef __GNUC__
#define MHMM_UNROLL _Pragma("GCC unroll 32")
#define MHMM_INLINE [[gnu::always_inline]] inline
#define MHMM_FLATTEN [[gnu::flatten]]
#else
#define MHMM_FLATTEN
#define MHMM_UNROLL
#define MHMM_INLINE inline
#endif

namespace mhmm::kernels::MHMM_ISA {

namespace eigen = Eigen::internal;
using std::size_t;

#if defined(EIGEN_VECTORIZE_AVX512) || defined(__aarch64__)
inline constexpr bool has_32_registers = true;
#else
inline constexpr bool has_32_registers = false;
#endif
/// Kernels work on this many vectors at once, so that their chains of operations overlap.
inline constexpr size_t tile_vectors = has_32_registers ? max_tile_vectors : 3;

template <class Real>
inline constexpr Real infinity = std::numeric_limits<Real>::infinity();
template <class Real>
inline constexpr Real lowest = std::numeric_limits<Real>::lowest();
template <class Real>
inline constexpr Real least_normal = std::numeric_limits<Real>::min();

template <class R, bool IsVector>
struct Pack {
  using Real = R;
  using Raw = std::conditional_t<IsVector, typename eigen::packet_traits<R>::type, R>;
  static constexpr size_t size = sizeof(Raw) / sizeof(R);
  Raw raw;

  MHMM_INLINE static Pack of(Real value) { return {eigen::pset1<Raw>(value)}; }
  MHMM_INLINE static Pack load(const Real* from) { return {eigen::ploadu<Raw>(from)}; }
  MHMM_INLINE void store(Real* to) const { eigen::pstoreu(to, raw); }

  MHMM_INLINE friend Pack operator+(Pack a, Pack b) { return {eigen::padd(a.raw, b.raw)}; }
  MHMM_INLINE friend Pack operator-(Pack a, Pack b) { return {eigen::psub(a.raw, b.raw)}; }
  MHMM_INLINE friend Pack operator*(Pack a, Pack b) { return {eigen::pmul(a.raw, b.raw)}; }
  MHMM_INLINE friend Pack operator/(Pack a, Pack b) { return {eigen::pdiv(a.raw, b.raw)}; }
  MHMM_INLINE friend Pack fma(Pack a, Pack b, Pack c) {
    return {eigen::pmadd(a.raw, b.raw, c.raw)};
  }
  MHMM_INLINE friend Pack max(Pack a, Pack b) { return {eigen::pmax(a.raw, b.raw)}; }
  MHMM_INLINE friend Pack min(Pack a, Pack b) { return {eigen::pmin(a.raw, b.raw)}; }
};

template <class Real>
using Vec = Pack<Real, true>;
template <class Real>
using Scalar = Pack<Real, false>;
template <class Real>
inline constexpr size_t lanes = Vec<Real>::size;

/// Row `row` of vector `vector`.
template <class Real>
MHMM_INLINE Real* at(Table<Real> table, size_t vector, size_t row = 0) {
  return table.data + vector * table.stride + row * lanes<Real>;
}

/// The table from that vector and row on.
template <class Real>
MHMM_INLINE Table<Real> from(Table<Real> table, size_t vector, size_t row = 0) {
  return {at(table, vector, row), table.stride};
}

#ifdef EIGEN_VECTORIZE_AVX512
/// Eigen turns each mask into a vector and back; this takes half the instructions.
template <int Predicate, class P>
MHMM_INLINE P blend(P a, P b, P then, P otherwise) {
  if constexpr (P::size == 8) {
    return {
        _mm512_mask_mov_pd(otherwise.raw, _mm512_cmp_pd_mask(a.raw, b.raw, Predicate), then.raw)};
  } else {
    return {
        _mm512_mask_mov_ps(otherwise.raw, _mm512_cmp_ps_mask(a.raw, b.raw, Predicate), then.raw)};
  }
}
#endif

template <class P>
MHMM_INLINE P if_less(P a, P b, P then, P otherwise) {
#ifdef EIGEN_VECTORIZE_AVX512
  if constexpr (P::size > 1) return blend<_CMP_LT_OQ>(a, b, then, otherwise);
#endif
  return {eigen::pselect(eigen::pcmp_lt(a.raw, b.raw), then.raw, otherwise.raw)};
}

template <class P>
MHMM_INLINE P if_equal(P a, P b, P then, P otherwise) {
#ifdef EIGEN_VECTORIZE_AVX512
  if constexpr (P::size > 1) return blend<_CMP_EQ_OQ>(a, b, then, otherwise);
#endif
  return {eigen::pselect(eigen::pcmp_eq(a.raw, b.raw), then.raw, otherwise.raw)};
}

template <class P>
MHMM_INLINE P if_nan(P x, P then, P otherwise) {
  return if_equal(x, x, otherwise, then);
}

template <class P>
MHMM_INLINE typename P::Real sum(P x) {
  return eigen::predux(x.raw);
}

template <class P>
MHMM_INLINE P nearest_integer(P x) {
  return {eigen::print(x.raw)};
}

/// Bit l is set where a > b in lane l.
template <class P>
MHMM_INLINE unsigned greater_lanes(P a, P b) {
#ifdef EIGEN_VECTORIZE_AVX512
  if constexpr (P::size == 8) return _mm512_cmp_pd_mask(a.raw, b.raw, _CMP_GT_OQ);
  if constexpr (P::size == 16) return _mm512_cmp_ps_mask(a.raw, b.raw, _CMP_GT_OQ);
#elif defined(EIGEN_VECTORIZE_AVX)
  if constexpr (P::size == 4) return _mm256_movemask_pd(eigen::pcmp_lt(b.raw, a.raw));
  if constexpr (P::size == 8) return _mm256_movemask_ps(eigen::pcmp_lt(b.raw, a.raw));
#endif
  typename P::Real left[P::size];
  typename P::Real right[P::size];
  a.store(left);
  b.store(right);
  unsigned mask = 0;
  for (size_t l = 0; l < P::size; ++l) mask |= static_cast<unsigned>(left[l] > right[l]) << l;
  return mask;
}

/// False if any lane is NaN.
template <class P>
MHMM_INLINE bool all_greater(P a, P b) {
  return greater_lanes(a, b) == (1U << P::size) - 1;
}

#ifdef EIGEN_VECTORIZE_AVX512
/// The even or the odd lanes of a, and then those of b.
template <class V>
MHMM_INLINE V alternate_lanes(V a, V b, int odd) {
  if constexpr (V::size == 8) {
    const __m512i even = _mm512_set_epi64(14, 12, 10, 8, 6, 4, 2, 0);
    return {_mm512_permutex2var_pd(a.raw, _mm512_add_epi64(even, _mm512_set1_epi64(odd)), b.raw)};
  } else {
    const __m512i even =
        _mm512_set_epi32(30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0);
    return {_mm512_permutex2var_ps(a.raw, _mm512_add_epi32(even, _mm512_set1_epi32(odd)), b.raw)};
  }
}
#endif

template <class Real>
MHMM_INLINE void transpose(Vec<Real>* rows) {
  constexpr size_t L = lanes<Real>;
#ifdef EIGEN_VECTORIZE_AVX512
  MHMM_UNROLL for (size_t span = 1; span < L; span *= 2) {
    Vec<Real> dealt[L];
    MHMM_UNROLL for (size_t l = 0; l < L; ++l) {
      dealt[l] = alternate_lanes(rows[2 * l % L], rows[2 * l % L + 1], 2 * l >= L);
    }
    MHMM_UNROLL for (size_t l = 0; l < L; ++l) rows[l] = dealt[l];
  }
#else
  if constexpr (L > 1) {
    eigen::PacketBlock<typename Vec<Real>::Raw, L> block;
    MHMM_UNROLL for (size_t l = 0; l < L; ++l) block.packet[l] = rows[l].raw;
    eigen::ptranspose(block);
    MHMM_UNROLL for (size_t l = 0; l < L; ++l) rows[l].raw = block.packet[l];
  }
#endif
}

/// Lane l of the result is the sum over the lanes of rows[l].
template <class Real>
MHMM_INLINE Vec<Real> sum_lanes(Vec<Real>* rows) {
#ifdef EIGEN_VECTORIZE_AVX512
  // Each round adds neighbouring lanes and packs two rows into one: half of a transposition.
  MHMM_UNROLL for (size_t count = lanes<Real> / 2; count > 0; count /= 2) {
    MHMM_UNROLL for (size_t i = 0; i < count; ++i) {
      rows[i] = alternate_lanes(rows[2 * i], rows[2 * i + 1], 0) +
                alternate_lanes(rows[2 * i], rows[2 * i + 1], 1);
    }
  }
#else
  transpose(rows);
  MHMM_UNROLL for (size_t l = 1; l < lanes<Real>; ++l) rows[0] = rows[0] + rows[l];
#endif
  return rows[0];
}

MHMM_INLINE unsigned count_lanes(unsigned mask) {
#if defined(__GNUC__) && defined(EIGEN_VECTORIZE_AVX)
  return static_cast<unsigned>(__builtin_popcount(mask));
#else
  unsigned count = 0;
  for (; mask != 0; mask &= mask - 1) ++count;
  return count;
#endif
}

/// Keeps the compiler from loading a value again for each use, which makes loads the bottleneck.
template <class P>
MHMM_INLINE P in_register(P x) {
#if defined(__GNUC__) && defined(EIGEN_VECTORIZE_AVX)
  asm("" : "+v"(x.raw));
#endif
  return x;
}

/// Calls `body` with `count`, which is 1 to Most, as a compile-time constant.
template <size_t Most, class Body>
MHMM_INLINE void with_constant(size_t count, const Body& body) {
  if constexpr (Most > 1) {
    if (count < Most) return with_constant<Most - 1>(count, body);
  }
  return body(std::integral_constant<size_t, Most>{});
}

/// Calls `body(first, size)` for blocks of [0, count), each size a constant of at most Most.
template <size_t Most, class Body>
MHMM_INLINE void in_blocks(size_t count, const Body& body) {
  for (size_t first = 0; first < count; first += Most) {
    with_constant<Most>(count - first, [&](auto size) { body(first, size); });
  }
}

/// Calls `body(first, size)` for whole tiles of vectors, and then for the rest one by one.
template <class Body>
MHMM_INLINE void in_tiles(size_t n_vectors, const Body& body) {
  size_t v = 0;
  for (; v + tile_vectors <= n_vectors; v += tile_vectors) {
    body(v, std::integral_constant<size_t, tile_vectors>{});
  }
  for (; v < n_vectors; ++v) body(v, std::integral_constant<size_t, 1>{});
}

}  // namespace mhmm::kernels::MHMM_ISA
