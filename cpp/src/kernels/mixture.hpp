// From components to states and back: emissions, and responsibilities.
#pragma once

#include "kernels/bundle.hpp"

namespace mhmm::kernels::MHMM_ISA {

template <class Real>
void apply_labels(const Tables<Real>& tables, size_t n_states, size_t n_mix, size_t n_vectors) {
  using V = Vec<Real>;
  for (size_t v = 0; v < n_vectors; ++v) {
    const V label = V::load(at(tables.marks, v, mark_label));
    const V open = V::of(unlabelled);
    if ((greater_lanes(label, open) | greater_lanes(open, label)) == 0) continue;
    const V ruled_out = if_less(label, open, V::of(0), V::of(-infinity<Real>));
    for (size_t j = 0; j < n_states; ++j) {
      const V state = V::of(static_cast<Real>(j));
      const V allowed = if_equal(label, open, state, label);
      for (size_t k = j * n_mix; k < (j + 1) * n_mix; ++k) {
        Real* cell = at(tables.components, v, k);
        if_equal(allowed, state, V::load(cell), ruled_out).store(cell);
      }
    }
  }
}

template <class B, class Real>
MHMM_INLINE B highest(Table<Real> rows, size_t count) {
  B top = B::load(rows, 0);
  for (size_t i = 1; i < count; ++i) top = max(top, B::load(rows, i));
  return top;
}

/// Turns each of `count` rows into 2^(row - reference), and sums them.
template <class B, class Real>
MHMM_INLINE B sum_powers(Table<Real> rows, size_t count, B reference) {
  B total = B::of(0);
  for (size_t i = 0; i < count; ++i) {
    const B power = exp2(B::load(rows, i) - reference);
    power.store(rows, i);
    total = total + power;
  }
  return total;
}

/// log(the sum of 2^row) - shift.
template <class B, class Real>
MHMM_INLINE B log_sum(Table<Real> rows, size_t count, B shift) {
  const B top = highest<B>(rows, count);
  return count == 1 ? top - shift : top - shift + log2(sum_powers(rows, count, finite(top)));
}

template <class Real>
MHMM_FLATTEN void sum_states(Table<Real> components, Table<Real> out, size_t n_states, size_t n_mix,
                             size_t n_vectors) {
  using B = Bundle<Real, 1>;
  for (size_t v = 0; v < n_vectors; ++v) {
    for (size_t j = 0; j < n_states; ++j) {
      log_sum(from(components, v, j * n_mix), n_mix, B::of(0)).store(from(out, v), j);
    }
  }
}

template <Scaling How, class Real>
MHMM_FLATTEN void mix_as(const Tables<Real>& shared, size_t n_states, size_t n_mix,
                         size_t n_vectors) {
  const Tables<Real> tables = shared;
  in_tiles(n_vectors, [&](size_t v, auto size) {
    using B = Bundle<Real, size>;
    const B best = nearest_integer(highest<B>(from(tables.components, v), n_states * n_mix));
    const B shift = finite(best);
    best.store(from(tables.marks, v), mark_shift);
    const Table<Real> emission = from(tables.emission, v);
    for (size_t j = 0; j < n_states; ++j) {
      const Table<Real> rows = from(tables.components, v, j * n_mix);
      if constexpr (How == Scaling::plain) {
        sum_powers(rows, n_mix, shift).store(emission, j);
      } else if constexpr (How == Scaling::wide) {
        const B exponent = nearest_integer(highest<B>(rows, n_mix));
        sum_powers(rows, n_mix, finite(exponent)).store(emission, j);
        (exponent - shift).store(from(tables.emission_exponent, v), j);
      } else {
        log_sum(rows, n_mix, shift).store(emission, j);
      }
    }
  });
}

template <class Real>
void mix(const Tables<Real>& tables, size_t n_states, size_t n_mix, size_t n_vectors,
         Scaling scaling) {
  if (scaling == Scaling::plain) return mix_as<Scaling::plain>(tables, n_states, n_mix, n_vectors);
  if (scaling == Scaling::wide) return mix_as<Scaling::wide>(tables, n_states, n_mix, n_vectors);
  mix_as<Scaling::log>(tables, n_states, n_mix, n_vectors);
}

/// Shares a state's weight among its components, in proportion to their powers.
template <class B, class Real>
MHMM_INLINE void share_out(Table<Real> powers, size_t n_mix, B weight) {
  B total = B::load(powers, 0);
  for (size_t m = 1; m < n_mix; ++m) total = total + B::load(powers, m);
  const B factor = weight / max(total, B::of(least_normal<Real>));
  for (size_t m = 0; m < n_mix; ++m) (B::load(powers, m) * factor).store(powers, m);
}

template <class Real>
MHMM_FLATTEN void responsibilities(const Tables<Real>& shared, size_t n_states, size_t n_mix,
                                   size_t n_vectors) {
  const Tables<Real> tables = shared;
  in_tiles(n_vectors, [&](size_t v, auto size) {
    using B = Bundle<Real, size>;
    const B weight = B::load(from(tables.marks, v), mark_weight);
    for (size_t j = 0; j < n_states; ++j) {
      const B state = B::load(from(tables.gamma, v), j) * weight;
      if (n_mix == 1) {
        state.store(from(tables.gamma, v), j);
      } else {
        share_out(from(tables.components, v, j * n_mix), n_mix, state);
      }
    }
  });
}

}  // namespace mhmm::kernels::MHMM_ISA
