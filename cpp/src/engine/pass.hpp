// The fused pass over one batch: frames, densities and recursion, a cache-sized chunk at a time.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "engine/arena.hpp"
#include "engine/chunk.hpp"
#include "engine/emitter.hpp"
#include "engine/plan.hpp"
#include "engine/seams.hpp"
#include "parallel.hpp"

namespace mhmm::detail {

template <class Real>
class Pass {
 public:
  using Visit = std::function<void(const Chunk<Real>&)>;

  /// `scores` gets each piece's log-likelihood, to base 2.
  Pass(const Problem& problem, const Plan& plan, std::size_t job, Seams& seams, double* scores,
       Arena& arena, const Worker& worker);

  /// For the job's own buffers, before `run`.
  [[nodiscard]] Arena& arena() const { return arena_; }
  [[nodiscard]] Seams& seams() const { return seams_; }

  /// For each batch of the job, gives its chunks to `forward` in order, and then to `backward` in
  /// reverse. Either may be empty. `forward` sees a batch again if it has to be redone with wide
  /// scaling. For the goals that smooth, `backward` finds `gamma` filled, and wide scaling adds its
  /// transition counts to `edge_counts`.
  void run(const Visit& forward, const Visit& backward, double* edge_counts = nullptr);

 private:
  [[nodiscard]] bool smooths() const {
    return problem_.goal == Goal::smoothing || problem_.goal == Goal::components;
  }
  void lay_out(const Batch& batch, kernels::Scaling scaling);
  void select(std::size_t first_vector, std::size_t n_vectors);
  [[nodiscard]] kernels::Recursion<Real> recursion(bool at_edge, Real* carry) const;
  void set_start();
  void mark();

  void emit();
  void read_table(const kernels::Tile<Real>& tile);
  void apply_evidence(const kernels::Tile<Real>& tile);
  bool step_forward();
  template <class After>
  bool forward_window(std::size_t window, const After& after);
  bool sweep_forward(const Visit& visit);
  void note_bounds();
  [[nodiscard]] double log_mass(std::size_t piece, std::size_t time) const;
  [[nodiscard]] std::vector<double> log_alpha(std::size_t piece, std::size_t time) const;
  void finish_forward(const Batch& batch);
  void step_backward();
  void sweep_backward(const Visit& visit);

  const Problem& problem_;
  const Plan& plan_;
  std::size_t job_;
  Seams& seams_;
  double* scores_;
  Arena& arena_;
  const Worker& worker_;
  const kernels::Kernels<Real>& kernels_;
  std::size_t forward_vectors_;
  std::size_t vectors_per_poll_;
  std::size_t unpolled_vectors_ = 0;
  std::optional<Emitter<Real>> emitter_;
  Real* given_ = nullptr;  ///< the caller's log-densities, if there is no model
  double* edge_counts_ = nullptr;

  // The current batch.
  std::size_t batch_ = 0;
  Chunk<Real> chunk_{};

  const ChainView<Real>* chain_ = nullptr;
  kernels::Tables<Real> tables_{};
  std::size_t n_vectors_ = 0;
  std::size_t window_ = 0;  ///< vectors per window
  std::size_t carry_size_ = 0;
  Real* carry_ = nullptr;
  Real* backward_carry_ = nullptr;
  Real* checkpoints_ = nullptr;  ///< the carry at the start of each window
  Real* scratch_ = nullptr;
  std::array<double, kernels::max_lanes> totals_{};
  std::array<double, kernels::max_lanes> last_mass_{};
  std::vector<std::pair<std::uint32_t, std::vector<double>>> at_seams_;
};

}  // namespace mhmm::detail
