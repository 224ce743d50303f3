// A run of vectors of one batch, and where each frame is in its tables.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>

#include "engine/plan.hpp"
#include "engine/problem.hpp"

namespace mhmm::detail {

struct Span {
  std::size_t begin;
  std::size_t end;
};

/// Times are counted from each piece's `begin`.
template <class Real>
struct Chunk {
  const Piece* pieces;
  std::size_t n_pieces;
  std::size_t lanes;
  unsigned log_steps;  ///< log2 of the steps per vector: 0 in a batch
  bool single;
  kernels::Scaling scaling;
  std::size_t first_vector;
  std::size_t n_vectors;
  kernels::Tables<Real> tables;
  kernels::Tile<Real> tile;

  [[nodiscard]] std::size_t begin() const { return first_vector << log_steps; }
  [[nodiscard]] std::size_t end() const { return (first_vector + n_vectors) << log_steps; }
  [[nodiscard]] bool holds(std::size_t time) const { return time >= begin() && time < end(); }
  /// The times in this chunk that count for a piece. `begin` may be past `end`.
  [[nodiscard]] Span counted(std::size_t piece) const {
    return {std::max(begin(), pieces[piece].from), std::min(end(), pieces[piece].to)};
  }

  /// A frame's value in row 0. Its other rows follow `lanes` apart.
  [[nodiscard]] Real* cell(kernels::Table<Real> table, std::size_t piece, std::size_t time) const {
    const std::size_t vector = (time >> log_steps) - first_vector;
    return table.data + vector * table.stride + (time & ((1U << log_steps) - 1)) + piece;
  }
  [[nodiscard]] Real& mark(kernels::Mark row, std::size_t piece, std::size_t time) const {
    return cell(tables.marks, piece, time)[row * lanes];
  }

  /// Calls `visit(piece, time, frame)` for each frame that counts, with its index in all the data.
  template <class Visit>
  void for_each_frame(const Sequences& data, const Visit& visit) const {
    for (std::size_t p = 0; p < n_pieces; ++p) {
      const std::size_t offset = data.offset(pieces[p].sequence) + pieces[p].begin;
      const Span span = counted(p);
      for (std::size_t t = span.begin; t < span.end; ++t) visit(p, t, offset + t);
    }
  }

  /// Sets `tile` for the chunk's vectors.
  void find_frames(const Problem& problem);
};

template <class Real>
void Chunk<Real>::find_frames(const Problem& problem) {
  tile.stride = problem.data.n_features() << log_steps;
  tile.n_vectors = n_vectors;
  tile.is_float32 = problem.data.is_float32();
  for (std::size_t l = 0; l < lanes; ++l) {
    const bool idle = !single && l >= n_pieces;
    const Piece& piece = pieces[single || idle ? 0 : l];
    const std::size_t time = begin() + (single ? l : 0);
    const auto vectors_before = [&](std::size_t bound) -> int {
      if (idle || bound <= time) return 0;
      return static_cast<int>(std::min(((bound - time - 1) >> log_steps) + 1, n_vectors));
    };
    const int live = vectors_before(piece.length);
    tile.frames[l] = problem.frame(piece.sequence, piece.begin + std::min(time, piece.length - 1));
    tile.last[l] = idle ? tile.last[0] : static_cast<std::size_t>(std::max(live, 1) - 1);
    tile.live[l] = static_cast<Real>(live);
    tile.from[l] = static_cast<Real>(vectors_before(piece.from));
    tile.to[l] = static_cast<Real>(vectors_before(piece.to));
    tile.weight[l] = problem.weights == nullptr
                         ? 1
                         : std::max(static_cast<Real>(problem.weights[piece.sequence]),
                                    std::numeric_limits<Real>::min());
  }
}

}  // namespace mhmm::detail
