// Forward-backward with one scale per frame. The scale is a power of two, so it costs no rounding,
// no division and no logarithm. It comes from the previous frame, off the chain of dependencies.
#pragma once

#include "kernels/transitions.hpp"

namespace mhmm::kernels::MHMM_ISA {

/// The carry is alpha. The emissions are left multiplied by their frames' scales.
template <class P, size_t N, class Real>
bool forward_steps(const Recursion<Real>& shared) {
  const Recursion<Real> r = shared;
  const size_t n_states = N > 0 ? N : r.transitions.n_states;
  States<P, N> alpha(r, 0);
  States<P, N> predicted(r, 1);
  P mass = P::of(0);
  for (size_t j = 0; j < n_states; ++j) {
    predicted[j] = alpha[j] = get<P>(r.carry, j);
    mass = mass + alpha[j];
  }
  P least = P::of(1);
  const auto weigh = [&](size_t t, P factor, P exponent) {
    Real* emissions = step_of<P>(r.tables.emission, t);
    Real* alphas = step_of<P>(r.tables.alpha, t);
    Real* marks = step_of<P>(r.tables.marks, t);
    P smallest = predicted[0];
    for (size_t j = 0; j < n_states; ++j) {
      const P emission = get<P>(emissions, j) * factor;
      alpha[j] = predicted[j] * emission;
      put(emissions, j, emission);
      put(alphas, j, alpha[j]);
      mass = j == 0 ? alpha[j] : mass + alpha[j];
      smallest = min(smallest, predicted[j]);
    }
    put(marks, mark_shift, get<P>(marks, mark_shift) + exponent);
    put(marks, mark_mass, mass);
    least = min(least, mass);
    return smallest * factor;
  };
  size_t t = r.begin;
  if (r.at_edge) weigh(t++, P::of(1), P::of(0));  // zeros in the start are exact
  for (; t < r.end; ++t) {
    multiply<SumProduct>(r.transitions.panels, n_states, alpha, predicted,
                         step_of<P>(r.tables.alpha, t));
    const P smallest = weigh(t, inverse_power(mass), exponent_of(mass));
    least = min(least, smallest);
  }
  for (size_t j = 0; j < n_states; ++j) put(r.carry, j, alpha[j]);
  constexpr Real safe = safe_probability<Real>();
  return all_greater(least, P::of(safe));
}

/// The carry is the next frame's beta times its emission, and then that frame's weight.
/// Beta is scaled so that alpha * beta sums to 1.
template <class P, size_t N, class Real>
void backward_steps(const Recursion<Real>& shared) {
  const Recursion<Real> r = shared;
  const size_t n_states = N > 0 ? N : r.transitions.n_states;
  States<P, N> ahead(r, 0);
  States<P, N> beta(r, 1);
  const P last = P::of(1) / sum_rows<P>(step_of<P>(r.tables.alpha, r.end - 1), n_states);
  for (size_t j = 0; j < n_states; ++j) ahead[j] = r.at_edge ? last : get<P>(r.carry, j);
  P weight = r.at_edge ? P::of(0) : get<P>(r.carry, n_states);
  for (size_t t = r.end; t-- > r.begin;) {
    Real* emissions = step_of<P>(r.tables.emission, t);
    const Real* alphas = step_of<P>(r.tables.alpha, t);
    multiply<SumProduct>(r.transitions.transposed_panels, n_states, ahead, beta, emissions, alphas);
    Real* gammas = step_of<P>(r.tables.gamma, t);
    for (size_t j = 0; j < n_states; ++j) {
      const P emission = get<P>(emissions, j);
      put(gammas, j, get<P>(alphas, j) * beta[j]);
      put(emissions, j, ahead[j] * weight);
      ahead[j] = beta[j] * emission;
    }
    weight = get<P>(step_of<P>(r.tables.marks, t), mark_weight);
  }
  // This is 1 but for rounding, which must not build up over a long sequence.
  const P correction = P::of(1) / sum_rows<P>(step_of<P>(r.tables.gamma, r.begin), n_states);
  for (size_t j = 0; j < n_states; ++j) put(r.carry, j, ahead[j] * correction);
  put(r.carry, n_states, weight);
}

template <class Real>
bool forward(const Recursion<Real>& r) {
  bool exact = false;
  specialize(r, [&](auto kind, auto n) { exact = forward_steps<decltype(kind), n>(r); });
  return exact;
}

template <class Real>
void backward(const Recursion<Real>& r) {
  specialize(r, [&](auto kind, auto n) { backward_steps<decltype(kind), n>(r); });
}

}  // namespace mhmm::kernels::MHMM_ISA
