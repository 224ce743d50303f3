// How sequences are shared out among lanes and jobs. A plan does not depend on the number of
// threads, so neither do the results.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/problem.hpp"

namespace mhmm::detail {

inline constexpr std::uint32_t no_seam = UINT32_MAX;

/// Frames [begin, begin + length) of a sequence, of which [begin + from, begin + to) count.
///
/// A long sequence is cut into pieces that overlap. A piece starts from ignorance, and relies on
/// the chain forgetting that by `from`; likewise backwards by `to`. Seams check that it did.
struct Piece {
  const std::byte* frames;  ///< from `begin` on
  std::size_t sequence;
  std::size_t begin;
  std::size_t length;
  std::size_t from;
  std::size_t to;
  std::uint32_t seam_before;
  std::uint32_t seam_after;
};

/// Consecutive pieces, the longest first, each in a lane; or a single one across all lanes.
struct Batch {
  std::size_t first_piece;
  std::size_t n_pieces;
  bool single;
};

struct Plan {
  std::vector<Piece> pieces;
  std::vector<Batch> batches;
  /// Job i has the batches from entry i up to entry i + 1.
  std::vector<std::size_t> job_starts;
  std::size_t n_seams = 0;
};

/// The rows per vector that the forward pass keeps for the way back.
std::size_t kept_rows(const Problem& problem, kernels::Scaling scaling);
/// How many vectors' rows a thread keeps at once. Beyond that it keeps checkpoints, and recomputes.
std::size_t window_vectors(std::size_t n_rows, std::size_t vector_bytes);

/// Plans sequences [first, end). Each further attempt has longer overlaps, and at last no cuts.
Plan make_plan(const Problem& problem, std::size_t first, std::size_t end, std::size_t lanes,
               std::size_t vector_bytes, int attempt);

/// The way back goes in chunks of up to this many vectors, which the matrix products sum over.
inline constexpr std::size_t backward_vectors = 48;
/// Fewer, if that keeps the responsibilities of a tall block of moments in the level 1 cache.
std::size_t backward_vectors_for(const Problem& problem);

}  // namespace mhmm::detail
