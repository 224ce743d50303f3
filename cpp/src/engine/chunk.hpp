// A run of vectors of one batch, and where each frame is in its tables.
#pragma once

#include <algorithm>
#include <cstddef>

#include "engine/plan.hpp"
#include "engine/problem.hpp"

namespace mhmm::detail {

/// Less data than this probably stays in the level 2 cache.
inline constexpr std::size_t cached_bytes = std::size_t{512} << 10U;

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
  bool all_count;  ///< every lane of every vector holds a frame that counts
  kernels::Upcoming upcoming;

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

  /// Sets `tile` and `all_count` for the chunk's vectors. True if the marks are as they were for
  /// the batch's last chunk.
  bool find_frames(const Problem& problem);
  /// Sets `upcoming` to the frames of `count` vectors of a batch, from `vector` on.
  void look_ahead(const Problem& problem, const Plan& plan, const Batch& batch, std::size_t vector,
                  std::size_t count);
};

extern template struct Chunk<double>;
extern template struct Chunk<float>;

}  // namespace mhmm::detail
