#include "engine/chunk.hpp"

#include <limits>

namespace mhmm::detail {
using std::size_t;

template <class Real>
bool Chunk<Real>::find_frames(const Problem& problem) {
  const bool was_alike = all_count && tile.n_vectors == n_vectors;
  all_count = single || n_pieces == lanes;
  for (size_t p = 0; p < n_pieces; ++p) {
    all_count = all_count && pieces[p].from <= begin() && pieces[p].to >= end();
  }
  const bool alike = was_alike && all_count;
  tile.stride = problem.data.n_features() << log_steps;
  tile.n_vectors = n_vectors;
  tile.is_float32 = problem.data.is_float32();
  const size_t frame_bytes = problem.frame_bytes();
  for (size_t l = 0; l < lanes; ++l) {
    const bool idle = !single && l >= n_pieces;
    const Piece& piece = pieces[single || idle ? 0 : l];
    const size_t time = begin() + (single ? l : 0);
    tile.frames[l] = piece.frames + std::min(time, piece.length - 1) * frame_bytes;
    if (alike) continue;
    const auto vectors_before = [&](size_t bound) -> int {
      if (idle || bound <= time) return 0;
      return static_cast<int>(std::min(((bound - time - 1) >> log_steps) + 1, n_vectors));
    };
    const int live = vectors_before(piece.length);
    tile.last[l] = idle ? tile.last[0] : static_cast<size_t>(std::max(live, 1) - 1);
    tile.live[l] = static_cast<Real>(live);
    tile.from[l] = static_cast<Real>(vectors_before(piece.from));
    tile.to[l] = static_cast<Real>(vectors_before(piece.to));
    tile.weight[l] = problem.weights == nullptr
                         ? 1
                         : std::max(static_cast<Real>(problem.weights[piece.sequence]),
                                    std::numeric_limits<Real>::min());
  }
  return alike;
}

template <class Real>
void Chunk<Real>::look_ahead(const Problem& problem, const Plan& plan, const Batch& batch,
                             size_t vector, size_t count) {
  const size_t frame_bytes = problem.frame_bytes();
  upcoming.bytes = 0;
  if (problem.data.n_frames() * frame_bytes < cached_bytes) return;
  const Piece* next = &plan.pieces[batch.first_piece];
  for (size_t l = 0; l < lanes; ++l) {
    const Piece& piece = next[std::min(l, batch.n_pieces - 1)];
    const size_t time = batch.single ? vector * lanes + l * count : vector;
    upcoming.runs[l] = piece.frames + std::min(time, piece.length) * frame_bytes;
  }
  upcoming.bytes = std::min(next->length - vector, count) * frame_bytes;
}

template struct Chunk<double>;
template struct Chunk<float>;

}  // namespace mhmm::detail
