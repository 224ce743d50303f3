// What the recursions share: one value per state, and its product with a dense matrix.
// P is a vector for a batch of sequences, and a scalar for a single one.
#pragma once

#include "kernels/powers.hpp"
#include "kernels/prefetch.hpp"

namespace mhmm::kernels::MHMM_ISA {

/// Up to this many states, a recursion keeps its values in registers.
template <class P>
inline constexpr size_t register_states = !has_32_registers ? 5
                                          : P::size == 1    ? 8
                                                            : 12;

/// Row 0 of a step.
template <class P, class Real>
MHMM_INLINE Real* step_of(Table<Real> table, size_t step) {
  if constexpr (P::size > 1) return at(table, step);
  return at(table, step / lanes<Real>) + step % lanes<Real>;
}

template <class P, class Real>
MHMM_INLINE P get(const Real* rows, size_t row) {
  return P::load(rows + row * lanes<Real>);
}

template <class P, class Real>
MHMM_INLINE void put(Real* rows, size_t row, P value) {
  value.store(rows + row * lanes<Real>);
}

template <class P, class Real>
MHMM_INLINE P sum_rows(const Real* rows, size_t count) {
  P total = get<P>(rows, 0);
  for (size_t row = 1; row < count; ++row) total = total + get<P>(rows, row);
  return total;
}

/// Q values, in registers if Q is the constant N, and in the `index`th part of scratch if N is 0.
template <class P, size_t N>
class States {
 public:
  template <class Real>
  MHMM_INLINE States(const Recursion<Real>& r, size_t index) {
    if constexpr (N == 0) {
      const size_t rows = r.transitions.n_states + panel_width;
      values_ = reinterpret_cast<P*>(r.scratch + index * rows * lanes<Real>);
    }
  }
  MHMM_INLINE P& operator[](size_t j) { return values_[j]; }

 private:
  std::conditional_t<N == 0, P*, P[N + (N == 0)]> values_;
};

struct SumProduct {
  template <class P>
  MHMM_INLINE static P times(P a, P b) {
    return a * b;
  }
  template <class P>
  MHMM_INLINE static P plus(P a, P b) {
    return a + b;
  }
  template <class P>
  MHMM_INLINE static P add_product(P total, P a, P b) {
    return fma(a, b, total);
  }
};

struct MaxPlus {
  template <class P>
  MHMM_INLINE static P times(P a, P b) {
    return a + b;
  }
  template <class P>
  MHMM_INLINE static P plus(P a, P b) {
    return max(a, b);
  }
  template <class P>
  MHMM_INLINE static P add_product(P total, P a, P b) {
    // Some processors have separate units for FMA, and this leaves the adders to the maxima.
    return max(total, P::size > 1 && has_32_registers ? fma(a, in_register(P::of(1)), b) : a + b);
  }
};

/// W columns of a panel, for all lanes.
template <class Ring, size_t W, class P, class In, class Real>
MHMM_INLINE void multiply_columns(const Real* panel, size_t n_states, In& in, P* out) {
  P total[W];
  MHMM_UNROLL for (size_t j = 0; j < W; ++j) total[j] = Ring::times(in[0], P::of(panel[j]));
  for (size_t i = 1; i < n_states; ++i) {
    const P value = in[i];
    MHMM_UNROLL for (size_t j = 0; j < W; ++j) {
      total[j] = Ring::add_product(total[j], value, P::of(panel[i * panel_width + j]));
    }
  }
  MHMM_UNROLL for (size_t j = 0; j < W; ++j) out[j] = total[j];
}

/// A whole panel for one sequence, so lanes are states. Interleaved sums hide the latency.
template <class Ring, class Real>
MHMM_INLINE void multiply_panel(const Real* panel, size_t n_states, const Real* in, Real* out) {
  using V = Vec<Real>;
  constexpr size_t width = panel_width / V::size;
  constexpr size_t ways = width >= 8 ? 1 : width >= 4 ? 2 : 4;
  static_assert(ways <= register_states<Scalar<Real>>);
  V total[ways][width];
  const auto add_row = [&](size_t way, size_t i, bool first) {
    MHMM_UNROLL for (size_t w = 0; w < width; ++w) {
      const V row = V::load(panel + i * panel_width + w * V::size);
      total[way][w] = first ? Ring::times(V::of(in[i]), row)
                            : Ring::add_product(total[way][w], V::of(in[i]), row);
    }
  };
  MHMM_UNROLL for (size_t way = 0; way < ways; ++way) add_row(way, way, true);
  size_t i = ways;
  for (; i + ways <= n_states; i += ways) {
    MHMM_UNROLL for (size_t way = 0; way < ways; ++way) add_row(way, i + way, false);
  }
  for (; i < n_states; ++i) add_row(0, i, false);
  MHMM_UNROLL for (size_t w = 0; w < width; ++w) {
    MHMM_UNROLL for (size_t way = 1; way < ways; ++way) {
      total[0][w] = Ring::plus(total[0][w], total[way][w]);
    }
    total[0][w].store(out + w * V::size);
  }
}

/// out = in * matrix. A large product meanwhile fetches the Q rows at each of `wanted`.
template <class Ring, class P, size_t N, class Real, class... Wanted>
MHMM_INLINE void multiply(const Real* panels, size_t n_states, States<P, N>& in, States<P, N>& out,
                          [[maybe_unused]] const Wanted*... wanted) {
  if constexpr (N > 0) {
    MHMM_UNROLL for (size_t i = 0; i < N; ++i) {
      MHMM_UNROLL for (size_t j = 0; j < N; ++j) {
        const P entry = P::of(panels[i * panel_width + j]);
        out[j] = i == 0 ? Ring::times(in[i], entry) : Ring::add_product(out[j], in[i], entry);
      }
    }
  } else if (P::size == 1 && n_states > register_states<P>) {
    for (size_t j = 0; j < n_states; j += panel_width) {
      multiply_panel<Ring>(panels + j * n_states, n_states, reinterpret_cast<Real*>(&in[0]),
                           reinterpret_cast<Real*>(&out[j]));
    }
  } else {
    constexpr size_t most = has_32_registers ? panel_width : panel_width / 2;
    for (size_t j = 0; j < n_states; j += most) {
      const Real* panel = panels + (j - j % panel_width) * n_states + j % panel_width;
      for (size_t byte = j * sizeof(P); byte < (j + most) * sizeof(P); byte += cache_line) {
        (prefetch(wanted, byte), ...);
      }
      with_constant<most / 4>((n_states - j + 3) / 4, [&](auto quads) {
        multiply_columns<Ring, 4 * quads>(panel, n_states, in, &out[j]);
      });
    }
  }
}

/// Calls `body(e)` for each of a state's edges. A left-right state has two, which need no loop.
template <class Body>
MHMM_INLINE void for_each_edge(size_t begin, size_t end, const Body& body) {
  if (end - begin == 2) {
    body(begin);
    body(begin + 1);
  } else {
    for (size_t e = begin; e < end; ++e) body(e);
  }
}

/// Calls `body(P{}, N)` with the recursion's kind of value and, if it is small and dense, its Q.
template <class Real, class Body>
MHMM_INLINE void specialize(const Recursion<Real>& r, const Body& body) {
  const auto with_kind = [&](auto kind) {
    constexpr size_t most = register_states<decltype(kind)>;
    if (r.transitions.panels != nullptr && r.transitions.n_states <= most) {
      with_constant<most>(r.transitions.n_states, [&](auto n) { body(kind, n); });
    } else {
      body(kind, std::integral_constant<size_t, 0>{});
    }
  };
  r.single ? with_kind(Scalar<Real>{}) : with_kind(Vec<Real>{});
}

template <class Real>
constexpr Real safe_probability() {
  Real value = 1;
  for (int i = 0; i < safe_exponent<Real>; ++i) value /= 2;
  return value;
}

}  // namespace mhmm::kernels::MHMM_ISA
