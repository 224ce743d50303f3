// Gaussian log-densities: -(cost at the mean + |z|^2), with z the whitened frame.
#pragma once

#include "kernels/prefetch.hpp"

namespace mhmm::kernels::MHMM_ISA {

/// A tile of vectors by this many components, or rows of a triangle, stays in registers.
inline constexpr size_t tile_rows = has_32_registers ? 4 : 3;

/// Components [first, first + C) on N vectors.
template <size_t N, size_t C, class Real>
MHMM_INLINE void diagonal_tile(const Gaussians<Real>& g, size_t first, Table<Real> x,
                               Table<Real> out) {
  using V = Vec<Real>;
  const size_t n_features = g.n_features;
  const Real* scales = g.scales + first * n_features * 2;
  V cost[C][N];
  MHMM_UNROLL for (size_t c = 0; c < C; ++c) {
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) cost[c][v] = V::of(g.costs[first + c]);
  }
  for (size_t d = 0; d < n_features; ++d) {
    V value[N];
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) value[v] = V::load(at(x, v, d));
    MHMM_UNROLL for (size_t c = 0; c < C; ++c) {
      const V factor = V::of(scales[(c * n_features + d) * 2]);
      const V shift = V::of(scales[(c * n_features + d) * 2 + 1]);
      MHMM_UNROLL for (size_t v = 0; v < N; ++v) {
        const V z = fma(value[v], factor, shift);
        cost[c][v] = fma(z, z, cost[c][v]);
      }
    }
  }
  MHMM_UNROLL for (size_t c = 0; c < C; ++c) {
    MHMM_UNROLL for (size_t v = 0; v < N; ++v)(V::of(0) - cost[c][v]).store(at(out, v, first + c));
  }
}

template <size_t N, class Real>
MHMM_INLINE void diagonal(const Gaussians<Real>& g, size_t first, size_t count, Table<Real> x,
                          Table<Real> out, Prefetcher<Real>& prefetcher) {
  in_blocks<N == 1 ? 4 : tile_rows>(count, [&](size_t k, auto size) {
    prefetcher.take_turn();
    diagonal_tile<N, size>(g, first + k, x, out);
  });
}

/// Rows [first, first + R) of z = triangle * x + shift, each given to `use(row, vector, z)`.
template <size_t N, size_t R, class Real, class Use>
MHMM_INLINE void whiten_rows(const Real* triangle, size_t first, Table<Real> x, const Use& use) {
  using V = Vec<Real>;
  const Real* rows[R];
  V z[R][N];
  MHMM_UNROLL for (size_t r = 0; r < R; ++r) {
    rows[r] = r == 0 ? triangle + first * (first + 3) / 2 + 1 : rows[r - 1] + first + r + 1;
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) z[r][v] = V::of(rows[r][-1]);
  }
  const auto add_column = [&](size_t column, size_t top) {
    V value[N];
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) value[v] = V::load(at(x, v, column));
    MHMM_UNROLL for (size_t r = 0; r < R; ++r) {
      if (r < top) continue;
      const V factor = V::of(rows[r][column]);
      MHMM_UNROLL for (size_t v = 0; v < N; ++v) z[r][v] = fma(value[v], factor, z[r][v]);
    }
  };
  for (size_t column = 0; column < first; ++column) add_column(column, 0);
  MHMM_UNROLL for (size_t r = 0; r < R; ++r) {
    add_column(first + r, r);
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) use(first + r, v, z[r][v]);
  }
}

template <size_t N, class Real, class Use>
MHMM_INLINE void whiten(const Gaussians<Real>& g, size_t index, Table<Real> x, const Use& use) {
  const size_t n_features = g.n_features;
  const Real* triangle = g.triangles + index * (n_features * (n_features + 3) / 2);
  const size_t ragged = n_features % tile_rows;  // the short rows make the odd block
  if (ragged == 1) whiten_rows<N, 1>(triangle, 0, x, use);
  if (ragged == 2) whiten_rows<N, 2>(triangle, 0, x, use);
  if (ragged == 3) whiten_rows<N, 3>(triangle, 0, x, use);
  for (size_t row = ragged; row < n_features; row += tile_rows) {
    whiten_rows<N, tile_rows>(triangle, row, x, use);
  }
}

/// Whitening can overflow to inf - inf, for a frame too far away to have a finite log-density.
template <class V>
MHMM_INLINE V overflow_to_infinity(V x) {
  return if_nan(x, V::of(infinity<typename V::Real>), x);
}

template <size_t N, class Real>
MHMM_INLINE void triangular(const Gaussians<Real>& g, size_t first, size_t count, Table<Real> x,
                            Table<Real> out, Prefetcher<Real>& prefetcher) {
  using V = Vec<Real>;
  for (size_t k = first; k < first + count; ++k) {
    prefetcher.take_turn();
    V cost[N];
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) cost[v] = V::of(g.costs[k]);
    whiten<N>(g, k, x, [&](size_t, size_t v, V z) { cost[v] = fma(z, z, cost[v]); });
    MHMM_UNROLL for (size_t v = 0; v < N; ++v) {
      (V::of(0) - overflow_to_infinity(cost[v])).store(at(out, v, k));
    }
  }
}

template <size_t N, class Real>
MHMM_INLINE void density_tile(const Gaussians<Real>& g, Table<Real> x, Table<Real> out,
                              Real* scratch, Prefetcher<Real>& prefetcher) {
  using V = Vec<Real>;
  const Table<Real> moved{scratch, g.n_features * lanes<Real>};
  const bool moves = g.far_flung || g.form == Form::shared;
  const size_t group = g.far_flung ? 1 : moves ? g.group : g.n_components;
  for (size_t k = 0; k < g.n_components; k += group) {
    if (g.far_flung) {
      for (size_t d = 0; d < g.n_features; ++d) {
        const V offset = V::of(g.offsets[k * g.n_features + d]);
        for (size_t v = 0; v < N; ++v) (V::load(at(x, v, d)) - offset).store(at(moved, v, d));
      }
    } else if (moves) {
      whiten<N>(g, k / group, x,
                [&](size_t d, size_t v, V z) { overflow_to_infinity(z).store(at(moved, v, d)); });
    }
    if (g.form == Form::triangular) {
      triangular<N>(g, k, group, moves ? moved : x, out, prefetcher);
    } else {
      diagonal<N>(g, k, group, moves ? moved : x, out, prefetcher);
    }
  }
}

template <class Real>
MHMM_FLATTEN void densities(const Gaussians<Real>& shared, Table<Real> x, size_t n_vectors,
                            Table<Real> out, Real* scratch, const Upcoming& upcoming) {
  const Gaussians<Real> g = shared;
  const size_t turns_per_tile =
      (g.n_components - 1) / (g.form == Form::triangular ? 1 : tile_rows) + 1;
  Prefetcher<Real> prefetcher(upcoming, ((n_vectors - 1) / tile_vectors + 1) * turns_per_tile);
  in_tiles(n_vectors, [&](size_t v, auto size) {
    density_tile<size>(g, from(x, v), from(out, v), scratch, prefetcher);
  });
}

}  // namespace mhmm::kernels::MHMM_ISA
