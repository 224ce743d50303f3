// The Viterbi recursion. It keeps no back pointers: finding one predecessor again on the way back
// is far cheaper than recording all Q of them here.
#pragma once

#include "kernels/transitions.hpp"

namespace mhmm::kernels::MHMM_ISA {

template <class P, size_t N, class Real>
MHMM_INLINE void best_entries(const Transitions<Real>& a, States<P, N>& best, States<P, N>& out) {
  if (N > 0 || a.panels != nullptr) return multiply<MaxPlus>(a.panels, a.n_states, best, out);
  for (size_t j = 0; j < a.n_states; ++j) {
    P top = P::of(-infinity<Real>);
    for_each_edge(a.first_edge[j], a.first_edge[j + 1],
                  [&](size_t e) { top = max(top, best[a.sources[e]] + P::of(a.logs[e])); });
    out[j] = top;
  }
}

/// The carry is the last row of `alpha`.
template <class P, size_t N, class Real>
void viterbi_steps(const Recursion<Real>& shared) {
  const Recursion<Real> r = shared;
  const size_t n_states = N > 0 ? N : r.transitions.n_states;
  States<P, N> best(r, 0);
  States<P, N> entry(r, 1);
  for (size_t j = 0; j < n_states; ++j) entry[j] = best[j] = get<P>(r.carry, j);
  for (size_t t = r.begin; t < r.end; ++t) {
    if (!r.at_edge || t != r.begin) best_entries(r.transitions, best, entry);
    const Real* emissions = step_of<P>(r.tables.emission, t);
    Real* rows = step_of<P>(r.tables.alpha, t);
    Real* marks = step_of<P>(r.tables.marks, t);
    P top = P::of(lowest<Real>);
    for (size_t j = 0; j < n_states; ++j) {
      best[j] = entry[j] + get<P>(emissions, j);
      top = max(top, best[j]);
    }
    for (size_t j = 0; j < n_states; ++j) {
      best[j] = best[j] - top;
      put(rows, j, best[j]);
    }
    put(marks, mark_shift, get<P>(marks, mark_shift) + top);
  }
  for (size_t j = 0; j < n_states; ++j) put(r.carry, j, best[j]);
}

template <class Real>
void viterbi(const Recursion<Real>& r) {
  specialize(r, [&](auto kind, auto n) { viterbi_steps<decltype(kind), n>(r); });
}

}  // namespace mhmm::kernels::MHMM_ISA
