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

/// The highest of `count` rows, in each of N vectors.
template <size_t N, class Real>
MHMM_INLINE void highest(Table<Real> rows, size_t count, Vec<Real> (&top)[N]) {
  MHMM_UNROLL for (size_t v = 0; v < N; ++v) top[v] = Vec<Real>::load(at(rows, v));
  for (size_t i = 1; i < count; ++i) {
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) top[v] =
        max(top[v], Vec<Real>::load(at(rows, v, i)));
  }
}

/// Turns each of `count` rows into 2^(row - reference), and sums them.
template <size_t N, class Real>
MHMM_INLINE void sum_powers(Table<Real> rows, size_t count, const Vec<Real> (&reference)[N],
                            Vec<Real> (&total)[N]) {
  using V = Vec<Real>;
  MHMM_UNROLL for (size_t v = 0; v < N; ++v) total[v] = V::of(0);
  for (size_t i = 0; i < count; ++i) {
    V power[N];
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) {
      power[v] = exp2(V::load(at(rows, v, i)) - finite(reference[v]));
    }
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) {
      power[v].store(at(rows, v, i));
      total[v] = total[v] + power[v];
    }
  }
}

/// log(the sum of 2^row) - shift.
template <size_t N, class Real>
MHMM_INLINE void log_sum(Table<Real> rows, size_t count, const Vec<Real> (&shift)[N],
                         Table<Real> out) {
  Vec<Real> top[N];
  Vec<Real> total[N];
  highest(rows, count, top);
  if (count > 1) sum_powers(rows, count, top, total);
  MHMM_UNROLL for (size_t v = 0; v < N; ++v) {
    const Vec<Real> best = top[v] - finite(shift[v]);
    (count > 1 ? best + log2(total[v]) : best).store(at(out, v));
  }
}

template <class Real>
void sum_states(Table<Real> components, Table<Real> out, size_t n_states, size_t n_mix,
                size_t n_vectors) {
  const Vec<Real> no_shift[] = {Vec<Real>::of(0)};
  for (size_t v = 0; v < n_vectors; ++v) {
    for (size_t j = 0; j < n_states; ++j) {
      log_sum(from(components, v, j * n_mix), n_mix, no_shift, from(out, v, j));
    }
  }
}

/// N vectors from `first` on.
template <Scaling How, size_t N, class Real>
MHMM_INLINE void mix_tile(const Tables<Real>& tables, size_t n_states, size_t n_mix, size_t first) {
  using V = Vec<Real>;
  V shift[N];
  highest(from(tables.components, first), n_states * n_mix, shift);
  MHMM_UNROLL for (size_t v = 0; v < N; ++v) {
    shift[v] = nearest_integer(shift[v]);
    shift[v].store(at(tables.marks, first + v, mark_shift));
  }
  for (size_t j = 0; j < n_states; ++j) {
    const Table<Real> rows = from(tables.components, first, j * n_mix);
    V total[N];
    if constexpr (How == Scaling::log) {
      log_sum(rows, n_mix, shift, from(tables.emission, first, j));
      continue;
    } else if constexpr (How == Scaling::plain) {
      sum_powers(rows, n_mix, shift, total);
    } else {
      V exponent[N];
      highest(rows, n_mix, exponent);
      MHMM_UNROLL for (size_t v = 0; v < N; ++v) {
        exponent[v] = nearest_integer(exponent[v]);
        (exponent[v] - finite(shift[v])).store(at(tables.emission_exponent, first + v, j));
      }
      sum_powers(rows, n_mix, exponent, total);
    }
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) total[v].store(at(tables.emission, first + v, j));
  }
}

template <Scaling How, class Real>
void mix_as(const Tables<Real> tables, size_t n_states, size_t n_mix, size_t n_vectors) {
  in_tiles(n_vectors,
           [&](size_t v, auto size) { mix_tile<How, size>(tables, n_states, n_mix, v); });
}

template <class Real>
void mix(const Tables<Real>& tables, size_t n_states, size_t n_mix, size_t n_vectors,
         Scaling scaling) {
  if (scaling == Scaling::plain) return mix_as<Scaling::plain>(tables, n_states, n_mix, n_vectors);
  if (scaling == Scaling::wide) return mix_as<Scaling::wide>(tables, n_states, n_mix, n_vectors);
  mix_as<Scaling::log>(tables, n_states, n_mix, n_vectors);
}

/// Shares a state's weight among its components, in proportion to their powers.
template <size_t N, class Real>
MHMM_INLINE void share_out(Table<Real> powers, size_t n_mix, Vec<Real> (&weight)[N]) {
  using V = Vec<Real>;
  V total[N];
  MHMM_UNROLL for (size_t v = 0; v < N; ++v) total[v] = V::load(at(powers, v));
  for (size_t m = 1; m < n_mix; ++m) {
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) total[v] = total[v] + V::load(at(powers, v, m));
  }
  MHMM_UNROLL for (size_t v = 0; v < N; ++v) {
    weight[v] = weight[v] / max(total[v], V::of(least_normal<Real>));
  }
  for (size_t m = 0; m < n_mix; ++m) {
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) {
      (V::load(at(powers, v, m)) * weight[v]).store(at(powers, v, m));
    }
  }
}

template <class Real>
void responsibilities(const Tables<Real>& shared, size_t n_states, size_t n_mix, size_t n_vectors) {
  using V = Vec<Real>;
  const Tables<Real> tables = shared;
  in_tiles(n_vectors, [&](size_t first, auto size) {
    constexpr size_t N = size;
    for (size_t j = 0; j < n_states; ++j) {
      V weight[N];
      MHMM_UNROLL for (size_t v = 0; v < N; ++v) {
        weight[v] = V::load(at(tables.gamma, first + v, j)) *
                    V::load(at(tables.marks, first + v, mark_weight));
        if (n_mix == 1) weight[v].store(at(tables.gamma, first + v, j));
      }
      if (n_mix > 1) share_out(from(tables.components, first, j * n_mix), n_mix, weight);
    }
  });
}

}  // namespace mhmm::kernels::MHMM_ISA
