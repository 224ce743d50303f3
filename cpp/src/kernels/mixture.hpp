// From components to states and back: emissions, and responsibilities.
#pragma once

#include "kernels/powers.hpp"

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

template <class Real>
MHMM_INLINE Vec<Real> highest(const Real* rows, size_t count) {
  using V = Vec<Real>;
  V even = V::load(rows + (count - 1) * V::size);
  V odd = even;
  for (size_t i = 0; i + 1 < count; i += 2) {
    even = max(even, V::load(rows + i * V::size));
    odd = max(odd, V::load(rows + (i + 1) * V::size));
  }
  return max(even, odd);
}

/// The sum of 2^(row - reference). With `Shares`, each row becomes its share of that sum.
template <bool Shares, class Real>
MHMM_INLINE Vec<Real> sum_powers(Real* rows, size_t count, Vec<Real> reference) {
  using V = Vec<Real>;
  V total = V::of(0);
  for (size_t i = 0; i < count; ++i) {
    const V power = exp2(V::load(rows + i * V::size) - reference);
    if constexpr (Shares) power.store(rows + i * V::size);
    total = total + power;
  }
  if constexpr (Shares) {
    const V inverse = V::of(1) / max(total, V::of(least_normal<Real>));
    for (size_t i = 0; i < count; ++i) {
      (V::load(rows + i * V::size) * inverse).store(rows + i * V::size);
    }
  }
  return total;
}

/// log(the sum of 2^row) - shift.
template <class Real>
MHMM_INLINE Vec<Real> log_sum(Real* rows, size_t count, Vec<Real> shift) {
  const Vec<Real> top = highest(rows, count);
  return count == 1 ? top - shift : top - shift + log2(sum_powers<false>(rows, count, finite(top)));
}

template <class Real>
void sum_states(Table<Real> components, Table<Real> out, size_t n_states, size_t n_mix,
                size_t n_vectors) {
  for (size_t v = 0; v < n_vectors; ++v) {
    for (size_t j = 0; j < n_states; ++j) {
      log_sum(at(components, v, j * n_mix), n_mix, Vec<Real>::of(0)).store(at(out, v, j));
    }
  }
}

template <Scaling How, bool Shares, class Real>
void mix_as(const Tables<Real> tables, size_t n_states, size_t n_mix, size_t n_vectors) {
  using V = Vec<Real>;
  for (size_t v = 0; v < n_vectors; ++v) {
    Real* rows = at(tables.components, v);
    const V best = nearest_integer(highest(rows, n_states * n_mix));
    const V shift = finite(best);
    best.store(at(tables.marks, v, mark_shift));
    for (size_t j = 0; j < n_states; ++j, rows += n_mix * V::size) {
      Real* emission = at(tables.emission, v, j);
      if constexpr (How == Scaling::plain) {
        sum_powers<Shares>(rows, n_mix, shift).store(emission);
      } else if constexpr (How == Scaling::wide) {
        const V exponent = nearest_integer(highest(rows, n_mix));
        sum_powers<Shares>(rows, n_mix, finite(exponent)).store(emission);
        (exponent - shift).store(at(tables.emission_exponent, v, j));
      } else {
        log_sum(rows, n_mix, shift).store(emission);
      }
    }
  }
}

template <class Real>
void mix(const Tables<Real>& tables, size_t n_states, size_t n_mix, size_t n_vectors,
         Scaling scaling, bool shares) {
  auto* kernel = mix_as<Scaling::log, false, Real>;
  shares = shares && n_mix > 1;
  if (scaling == Scaling::plain) {
    kernel = shares ? mix_as<Scaling::plain, true, Real> : mix_as<Scaling::plain, false, Real>;
  } else if (scaling == Scaling::wide) {
    kernel = shares ? mix_as<Scaling::wide, true, Real> : mix_as<Scaling::wide, false, Real>;
  }
  kernel(tables, n_states, n_mix, n_vectors);
}

template <class Real>
void responsibilities(const Tables<Real>& shared, size_t n_states, size_t n_mix, size_t n_vectors) {
  using V = Vec<Real>;
  const Tables<Real> tables = shared;
  for (size_t v = 0; v < n_vectors; ++v) {
    const V weight = V::load(at(tables.marks, v, mark_weight));
    for (size_t j = 0; j < n_states; ++j) {
      const V state = V::load(at(tables.gamma, v, j)) * weight;
      if (n_mix == 1) {
        state.store(at(tables.gamma, v, j));
        continue;
      }
      for (size_t k = j * n_mix; k < (j + 1) * n_mix; ++k) {
        (V::load(at(tables.components, v, k)) * state).store(at(tables.components, v, k));
      }
    }
  }
}

}  // namespace mhmm::kernels::MHMM_ISA
