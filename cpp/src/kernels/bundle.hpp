// The same row of several vectors, as one value. Each operation goes through all of them before the
// next begins, so a long formula keeps the processor busy instead of waiting for its own results.
#pragma once

#include "kernels/powers.hpp"

namespace mhmm::kernels::MHMM_ISA {

template <class R, size_t N>
struct Bundle {
  using Real = R;
  static constexpr size_t size = lanes<R>;
  Vec<R> parts[N];

  template <class Part>
  MHMM_INLINE static Bundle from_parts(const Part& part) {
    Bundle bundle;
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) bundle.parts[v] = part(v);
    return bundle;
  }
  MHMM_INLINE static Bundle of(Real value) {
    return from_parts([&](size_t) { return Vec<R>::of(value); });
  }
  MHMM_INLINE static Bundle load(Table<Real> table, size_t row) {
    return from_parts([&](size_t v) { return Vec<R>::load(at(table, v, row)); });
  }
  MHMM_INLINE void store(Table<Real> table, size_t row) const {
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) parts[v].store(at(table, v, row));
  }

  MHMM_INLINE friend Bundle operator+(Bundle a, Bundle b) {
    return from_parts([&](size_t v) { return a.parts[v] + b.parts[v]; });
  }
  MHMM_INLINE friend Bundle operator-(Bundle a, Bundle b) {
    return from_parts([&](size_t v) { return a.parts[v] - b.parts[v]; });
  }
  MHMM_INLINE friend Bundle operator*(Bundle a, Bundle b) {
    return from_parts([&](size_t v) { return a.parts[v] * b.parts[v]; });
  }
  MHMM_INLINE friend Bundle operator/(Bundle a, Bundle b) {
    return from_parts([&](size_t v) { return a.parts[v] / b.parts[v]; });
  }
  MHMM_INLINE friend Bundle fma(Bundle a, Bundle b, Bundle c) {
    return from_parts([&](size_t v) { return fma(a.parts[v], b.parts[v], c.parts[v]); });
  }
  MHMM_INLINE friend Bundle max(Bundle a, Bundle b) {
    return from_parts([&](size_t v) { return max(a.parts[v], b.parts[v]); });
  }
  MHMM_INLINE friend Bundle scale(Bundle a, Bundle b) {
    return from_parts([&](size_t v) { return scale(a.parts[v], b.parts[v]); });
  }
  MHMM_INLINE friend Bundle nearest_integer(Bundle a) {
    return from_parts([&](size_t v) { return nearest_integer(a.parts[v]); });
  }
  MHMM_INLINE friend Bundle exponent_of(Bundle a) {
    return from_parts([&](size_t v) { return exponent_of(a.parts[v]); });
  }
  MHMM_INLINE friend Bundle inverse_power(Bundle a) {
    return from_parts([&](size_t v) { return inverse_power(a.parts[v]); });
  }
#ifdef EIGEN_VECTORIZE_AVX512
  MHMM_INLINE friend Bundle look_up(const double* table, Bundle a) {
    return from_parts([&](size_t v) { return look_up(table, a.parts[v]); });
  }
#endif
};

}  // namespace mhmm::kernels::MHMM_ISA
