// Powers of two: exact scaling by them, the exponential and the logarithm.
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
  // A scalar is widened to a vector, which saves its trip to the integer registers and back.
  constexpr size_t bytes = P::size == 1 ? 16 : sizeof(P);
  // NOLINTBEGIN(modernize-use-using)
  typedef Bits Integers __attribute__((vector_size(bytes)));
  typedef typename P::Real Reals __attribute__((vector_size(bytes)));
  // NOLINTEND(modernize-use-using)
  if constexpr (P::size == 1) {
    return {reinterpret_cast<Reals>(function(reinterpret_cast<Integers>(x.raw - Reals{})))[0]};
  } else {
    return {reinterpret_cast<typename P::Raw>(function(reinterpret_cast<Integers>(x.raw)))};
  }
#else
  Bits bits[P::size];
  std::memcpy(&bits, &x.raw, sizeof(P));
  for (Bits& lane : bits) lane = function(lane);
  std::memcpy(&x.raw, &bits, sizeof(P));
  return x;
#endif
}

/// x * 2^exponent, for x near 1 and a whole or infinite exponent. Underflow gives 0.
template <class P>
MHMM_INLINE P scale(P x, P exponent) {
#ifdef EIGEN_VECTORIZE_AVX512
  if constexpr (P::size == 8) return {_mm512_scalef_pd(x.raw, exponent.raw)};
  if constexpr (P::size == 16) return {_mm512_scalef_ps(x.raw, exponent.raw)};
  if constexpr (std::is_same_v<P, Scalar<double>>) {
    return {_mm_cvtsd_f64(_mm_scalef_sd(_mm_set1_pd(x.raw), _mm_set1_pd(exponent.raw)))};
  }
#endif
  using F = Format<typename P::Real>;
  const P shifted =
      max(exponent, P::of(-static_cast<typename P::Real>(F::bias))) + P::of(F::shifter);
  return x * map_bits(shifted, [](auto bits) { return bits << F::mantissa_bits; });
}

/// floor(log2(x)) for x > 0. For 0 it is -inf, or as low as the exponents go.
template <class P>
MHMM_INLINE P exponent_of(P x) {
#ifdef EIGEN_VECTORIZE_AVX512
  if constexpr (P::size == 8) return {_mm512_getexp_pd(x.raw)};
  if constexpr (P::size == 16) return {_mm512_getexp_ps(x.raw)};
#endif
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

#ifdef EIGEN_VECTORIZE_AVX512
/// The entry, of 16, that each lane's lowest bits select.
MHMM_INLINE Vec<double> look_up(const double* table, Vec<double> index) {
  return {_mm512_permutex2var_pd(_mm512_loadu_pd(table), _mm512_castpd_si512(index.raw),
                                 _mm512_loadu_pd(table + 8))};
}
#endif

/// The coefficients run from the highest power down.
template <class P, size_t N>
MHMM_INLINE P polynomial(P x, const double (&terms)[N]) {
  using Real = typename P::Real;
  P total = P::of(static_cast<Real>(terms[0]));
  MHMM_UNROLL for (size_t i = 1; i < N; ++i) total =
      fma(total, x, P::of(static_cast<Real>(terms[i])));
  return total;
}

/// 2^x within an ulp or two, for x below 1. It is exactly 1 at 0, and exactly 0 at -inf.
/// The series are Chebyshev fits of (2^f - 1) / f.
template <class P>
MHMM_INLINE P exp2(P x) {
  x = max(x, P::of(-2000));
#ifdef EIGEN_VECTORIZE_AVX512
  if constexpr (P::size == 8) {  // a table in two registers shortens the series to |f| <= 1/32
    static constexpr double sixteenths[] = {1.0,
                                            1.0442737824274138,
                                            1.0905077326652577,
                                            1.1387886347566916,
                                            1.189207115002721,
                                            1.241857812073484,
                                            1.2968395546510096,
                                            1.3542555469368927,
                                            1.4142135623730951,
                                            1.4768261459394993,
                                            1.5422108254079407,
                                            1.6104903319492543,
                                            1.681792830507429,
                                            1.7562521603732995,
                                            1.8340080864093424,
                                            1.9152065613971474};
    constexpr double terms[] = {0.00015403723980749256, 0.0013333781576784268, 0.009618129106919537,
                                0.0555041086566393,     0.24022650695910075,   0.6931471805599457};
    const P shifter = P::of(0x1.8p48);  // leaves the sixteenths in the low bits
    const P shifted = x + shifter;
    const P coarse = shifted - shifter;
    const P f = x - coarse;
    const P base = look_up(sixteenths, shifted);
    return scale(fma(polynomial(f, terms), base * f, base), coarse);  // which rounds it down
  }
#endif
  const P whole = nearest_integer(x);
  const P f = x - whole;
  if constexpr (std::is_same_v<typename P::Real, double>) {
    constexpr double terms[] = {
        4.4549605981865186e-10, 7.072585949269223e-09, 1.0178062445845774e-07,
        1.321544258792169e-06,  1.525273382983612e-05, 0.0001540353044173605,
        0.0013333558146416936,  0.009618129107606888,  0.0555041086648216,
        0.24022650695910097,    0.6931471805599453};
    return scale(fma(polynomial(f, terms), f, P::of(1)), whole);
  } else {
    constexpr double terms[] = {0.0001545316294512069, 0.0013390863364671234, 0.009618082557277852,
                                0.05550357114219078,   0.24022650760568126,   0.6931471880262288};
    return scale(fma(polynomial(f, terms), f, P::of(1)), whole);
  }
}

/// log2(x) within a few ulps for a normal x > 0, and not NaN for 0.
/// The series are Chebyshev fits of log2((1 + s) / (1 - s)) / s, in s^2.
template <class P>
MHMM_INLINE P log2(P x) {
  using Real = typename P::Real;
  const P raised = x * P::of(static_cast<Real>(1.4142135623730951));
  const P near_one = x * inverse_power(raised);
  const P s = (near_one - P::of(1)) / (near_one + P::of(1));
  if constexpr (std::is_same_v<Real, double>) {
    constexpr double terms[] = {0.21368163909696675, 0.2209109142370262,  0.2623344335728468,
                                0.3205985334227465,  0.41219858585486296, 0.5770780163454586,
                                0.9617966939259899,  2.8853900817779268};
    return fma(polynomial(s * s, terms), s, exponent_of(raised));
  } else {
    constexpr double terms[] = {0.43173788074140873, 0.5767144438809197, 0.9617988453473384,
                                2.8853900797953287};
    return fma(polynomial(s * s, terms), s, exponent_of(raised));
  }
}

}  // namespace mhmm::kernels::MHMM_ISA
