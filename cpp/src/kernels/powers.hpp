// Powers of two: exact scaling by them, and the exponential.
#pragma once

#include <cstdint>

#include "kernels/simd.hpp"

namespace mhmm::kernels::MHMM_ISA {

template <class Real>
struct Format {
  using Bits = std::conditional_t<sizeof(Real) == 8, std::uint64_t, std::uint32_t>;
  static constexpr unsigned mantissa_bits = std::numeric_limits<Real>::digits - 1;
  static constexpr Bits bias = std::numeric_limits<Real>::max_exponent - 1;
  /// Adding this puts an integer, plus the bias, in the low bits.
  static constexpr Real shifter = static_cast<Real>((Bits{1} << mantissa_bits) + bias);
};

/// Applies an integer function to each lane's bits. Compilers make vector instructions of it.
template <class P, class Function>
MHMM_INLINE P map_bits(P x, const Function& function) {
  using Bits = typename Format<typename P::Real>::Bits;
#ifdef __GNUC__
  typedef Bits Lanes __attribute__((vector_size(sizeof(P))));  // NOLINT(modernize-use-using)
  Lanes bits;
  std::memcpy(&bits, &x.raw, sizeof(P));
  bits = function(bits);
#else
  Bits bits[P::size];
  std::memcpy(&bits, &x.raw, sizeof(P));
  for (Bits& lane : bits) lane = function(lane);
#endif
  std::memcpy(&x.raw, &bits, sizeof(P));
  return x;
}

/// x * 2^exponent, for x near 1 and a whole or infinite exponent. Underflow gives 0.
template <class P>
MHMM_INLINE P scale(P x, P exponent) {
#ifdef EIGEN_VECTORIZE_AVX512
  if constexpr (P::size == 8) return {_mm512_scalef_pd(x.raw, exponent.raw)};
  if constexpr (P::size == 16) return {_mm512_scalef_ps(x.raw, exponent.raw)};
#endif
  using F = Format<typename P::Real>;
  const P shifted =
      max(exponent, P::of(-static_cast<typename P::Real>(F::bias))) + P::of(F::shifter);
  return x * map_bits(shifted, [](auto bits) { return bits << F::mantissa_bits; });
}

/// floor(log2(x)) for x > 0, and some finite value for 0.
template <class P>
MHMM_INLINE P exponent_of(P x) {
  using F = Format<typename P::Real>;
  constexpr auto high = (F::bias + F::mantissa_bits) << F::mantissa_bits;
  return map_bits(x, [=](auto bits) { return (bits >> F::mantissa_bits) | high; }) -
         P::of(F::shifter);
}

/// 2^-exponent_of(x).
template <class P>
MHMM_INLINE P inverse_power(P x) {
  using F = Format<typename P::Real>;
  constexpr auto mask = (2 * F::bias + 1) << F::mantissa_bits;
  constexpr auto twice_one = (2 * F::bias) << F::mantissa_bits;
  return map_bits(x, [=](auto bits) { return twice_one - (bits & mask); });
}

/// Makes -inf finite, so that it can be subtracted from -inf.
template <class P>
MHMM_INLINE P finite(P x) {
  return max(x, P::of(lowest<typename P::Real>));
}

/// 2^x within an ulp or two, for x below 1. It is exactly 1 at 0, and exactly 0 at -inf.
template <class P>
MHMM_INLINE P exp2(P x) {
  using Real = typename P::Real;
  // Chebyshev fits of (2^f - 1) / f on [-1/2, 1/2], the highest power first.
  constexpr double for_double[] = {
      4.4549605981865186e-10, 7.072585949269223e-09, 1.0178062445845774e-07, 1.321544258792169e-06,
      1.525273382983612e-05,  0.0001540353044173605, 0.0013333558146416936,  0.009618129107606888,
      0.0555041086648216,     0.24022650695910097,   0.6931471805599453};
  constexpr double for_float[] = {0.0001545316294512069, 0.0013390863364671234,
                                  0.009618082557277852,  0.05550357114219078,
                                  0.24022650760568126,   0.6931471880262288};
  constexpr bool is_double = sizeof(Real) == sizeof(double);
  constexpr size_t n_terms = (is_double ? sizeof(for_double) : sizeof(for_float)) / sizeof(double);
  const double* terms = is_double ? for_double : for_float;

  x = max(x, P::of(-2000));
  const P whole = nearest_integer(x);
  const P fraction = x - whole;
  P series = P::of(static_cast<Real>(terms[0]));
  MHMM_UNROLL for (size_t i = 1; i < n_terms; ++i) {
    series = fma(series, fraction, P::of(static_cast<Real>(terms[i])));
  }
  return scale(fma(series, fraction, P::of(1)), whole);
}

}  // namespace mhmm::kernels::MHMM_ISA
