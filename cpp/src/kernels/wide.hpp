// Forward-backward with an exponent for every state, so that none is lost however far it falls
// behind. It runs over the non-zero transitions only. A probability of 0 has the exponent -inf.
#pragma once

#include "kernels/transitions.hpp"

namespace mhmm::kernels::MHMM_ISA {

template <class P>
struct Wide {
  P mantissa;
  P exponent;
};

/// The probability of entering state j, from the previous frame's alpha.
template <class P, class Real>
MHMM_INLINE Wide<P> predict(const Transitions<Real>& a, size_t j, const Real* mantissas,
                            const Real* exponents) {
  const size_t begin = a.first_edge[j];
  const size_t end = a.first_edge[j + 1];
  P top = P::of(-infinity<Real>);
  const auto exponent = [&](size_t e) {
    return get<P>(exponents, a.sources[e]) + P::of(a.exponents[e]);
  };
  for_each_edge(begin, end, [&](size_t e) { top = max(top, exponent(e)); });
  const P reference = finite(top);
  P total = P::of(0);
  for_each_edge(begin, end, [&](size_t e) {
    const P source = scale(get<P>(mantissas, a.sources[e]), exponent(e) - reference);
    total = fma(source, P::of(a.mantissas[e]), total);
  });
  return {total, top};
}

/// The carry is alpha's mantissas and then its exponents. The predictions replace the emissions.
template <class P, class Real>
MHMM_FLATTEN void forward_wide_steps(const Recursion<Real>& shared) {
  const Recursion<Real> r = shared;
  constexpr Real safe = safe_probability<Real>();
  const size_t n_states = r.transitions.n_states;
  States<P, 0> flat(r, 0);
  States<P, 0> flat_predicted(r, 1);
  Real* carried_exponents = r.carry + n_states * lanes<Real>;
  const Real* old_mantissas = r.carry;
  const Real* old_exponents = carried_exponents;
  for (size_t j = 0; j < n_states; ++j) {
    flat[j] = scale(get<P>(old_mantissas, j), get<P>(old_exponents, j));
  }
  for (size_t t = r.begin; t < r.end; ++t) {
    const bool first = r.at_edge && t == r.begin;
    // A dense product serves the states that are not far behind.
    const bool dense = !first && r.transitions.panels != nullptr;
    if (dense) multiply<SumProduct>(r.transitions.panels, n_states, flat, flat_predicted);
    Real* emissions = step_of<P>(r.tables.emission, t);
    Real* emission_exponents = step_of<P>(r.tables.emission_exponent, t);
    Real* mantissas = step_of<P>(r.tables.alpha, t);
    Real* exponents = step_of<P>(r.tables.alpha_exponent, t);
    P top = P::of(-infinity<Real>);
    for (size_t j = 0; j < n_states; ++j) {
      Wide<P> predicted;
      if (first) {
        predicted = {get<P>(old_mantissas, j), get<P>(old_exponents, j)};
      } else if (dense && all_greater(flat_predicted[j], P::of(safe))) {
        predicted = {flat_predicted[j], P::of(0)};
      } else {
        predicted = predict<P>(r.transitions, j, old_mantissas, old_exponents);
      }
      const P product = predicted.mantissa * get<P>(emissions, j);
      const P exponent = predicted.exponent + get<P>(emission_exponents, j) + exponent_of(product);
      put(mantissas, j, product * inverse_power(product));
      put(exponents, j, exponent);
      put(emissions, j, predicted.mantissa);
      put(emission_exponents, j, predicted.exponent);
      top = max(top, exponent);
    }
    P mass = P::of(0);
    for (size_t j = 0; j < n_states; ++j) {
      const P exponent = get<P>(exponents, j) - finite(top);
      put(exponents, j, exponent);
      flat[j] = scale(get<P>(mantissas, j), exponent);
      mass = mass + flat[j];
    }
    Real* marks = step_of<P>(r.tables.marks, t);
    put(marks, mark_shift, get<P>(marks, mark_shift) + top);
    put(marks, mark_mass, mass);
    old_mantissas = mantissas;
    old_exponents = exponents;
  }
  for (size_t j = 0; j < n_states; ++j) {
    put(r.carry, j, get<P>(old_mantissas, j));
    put(carried_exponents, j, get<P>(old_exponents, j));
  }
}

/// Spreads the next frame's gamma over this frame's states: a transition i -> j has the share
/// alpha(i) a(i, j) / predicted(j) of gamma(j). No share is above 1, so gamma needs no exponent.
template <class P, bool Count, class Real>
MHMM_INLINE void spread(const Recursion<Real>& r, size_t t) {
  const Transitions<Real>& a = r.transitions;
  const Real* mantissas = step_of<P>(r.tables.alpha, t);
  const Real* exponents = step_of<P>(r.tables.alpha_exponent, t);
  Real* gammas = step_of<P>(r.tables.gamma, t);
  P* counts = reinterpret_cast<P*>(r.scratch);
  const P weight = get<P>(r.carry, 2 * a.n_states);
  for (size_t j = 0; j < a.n_states; ++j) put(gammas, j, P::of(0));
  for (size_t j = 0; j < a.n_states; ++j) {
    const P ratio = get<P>(r.carry, j);
    if (greater_lanes(ratio, P::of(0)) == 0) continue;
    const P reference = get<P>(r.carry, a.n_states + j);
    for_each_edge(a.first_edge[j], a.first_edge[j + 1], [&](size_t e) {
      const size_t i = a.sources[e];
      const P exponent = get<P>(exponents, i) + P::of(a.exponents[e]) - reference;
      const P pair = scale(get<P>(mantissas, i), exponent) * (P::of(a.mantissas[e]) * ratio);
      put(gammas, i, get<P>(gammas, i) + pair);
      if constexpr (Count) counts[e] = fma(pair, weight, counts[e]);
    });
  }
}

/// The carry is, for the next frame: gamma over the predicted mantissas, their exponents, its
/// weight.
template <class P, bool Count, class Real>
MHMM_FLATTEN void backward_wide_steps(const Recursion<Real>& shared) {
  const Recursion<Real> r = shared;
  const size_t n_states = r.transitions.n_states;
  const size_t n_counts = Count ? r.transitions.first_edge[n_states] : 0;
  P* counts = reinterpret_cast<P*>(r.scratch);
  for (size_t e = 0; e < n_counts; ++e) counts[e] = P::of(0);
  for (size_t t = r.end; t-- > r.begin;) {
    Real* gammas = step_of<P>(r.tables.gamma, t);
    const bool last = r.at_edge && t + 1 == r.end;
    if (last) {
      for (size_t j = 0; j < n_states; ++j) {
        put(gammas, j,
            scale(get<P>(step_of<P>(r.tables.alpha, t), j),
                  get<P>(step_of<P>(r.tables.alpha_exponent, t), j)));
      }
    } else {
      spread<P, Count>(r, t);
    }
    if (last || t == r.begin) {  // also keeps rounding from building up
      const P total = sum_rows<P>(gammas, n_states);
      for (size_t j = 0; j < n_states; ++j) put(gammas, j, get<P>(gammas, j) / total);
    }
    const Real* predicted = step_of<P>(r.tables.emission, t);
    const Real* exponents = step_of<P>(r.tables.emission_exponent, t);
    for (size_t j = 0; j < n_states; ++j) {
      put(r.carry, j, get<P>(gammas, j) / max(get<P>(predicted, j), P::of(least_normal<Real>)));
      put(r.carry, n_states + j, finite(get<P>(exponents, j)));
    }
    if constexpr (Count) {
      put(r.carry, 2 * n_states, get<P>(step_of<P>(r.tables.marks, t), mark_weight));
    }
  }
  for (size_t e = 0; e < n_counts; ++e) r.edge_counts[e] += sum(counts[e]);
}

template <class Real>
void forward_wide(const Recursion<Real>& r) {
  r.single ? forward_wide_steps<Scalar<Real>>(r) : forward_wide_steps<Vec<Real>>(r);
}

template <class Real>
void backward_wide(const Recursion<Real>& r) {
  const auto run = [&](auto kind) {
    using P = decltype(kind);
    r.edge_counts != nullptr ? backward_wide_steps<P, true>(r) : backward_wide_steps<P, false>(r);
  };
  r.single ? run(Scalar<Real>{}) : run(Vec<Real>{});
}

}  // namespace mhmm::kernels::MHMM_ISA
