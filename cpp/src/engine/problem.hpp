// What one call asks of the engine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>

#include "mhmm/model.hpp"
#include "mhmm/options.hpp"
#include "mhmm/sequences.hpp"
#include "model_state.hpp"

namespace mhmm::detail {

/// What is done with the forward recursion's results.
enum class Goal : std::uint8_t {
  forward,     ///< they are used as they come
  smoothing,   ///< the backward recursion follows
  components,  ///< and needs each component's share of its state
  paths,       ///< paths are drawn backwards through them
  viterbi,     ///< they are of the best paths, which are traced backwards
};

struct Problem {
  /// Both check that the data fits.
  Problem(const Model& source, const Sequences& sequences);
  Problem(const Chain& markov_chain, const Sequences& log_densities);

  [[nodiscard]] std::size_t n_states() const { return chain.n_states(); }
  [[nodiscard]] std::size_t n_mix() const { return model != nullptr ? model->parameters.n_mix : 1; }
  [[nodiscard]] std::size_t frame_bytes() const {
    return data.n_features() * (data.is_float32() ? sizeof(float) : sizeof(double));
  }
  [[nodiscard]] const std::byte* frame(std::size_t sequence, std::size_t time) const {
    return static_cast<const std::byte*>(data.data(sequence)) + time * frame_bytes();
  }

  const ChainTables& chain;
  const ModelState* model = nullptr;  ///< null if the data is a table of log-densities
  const Sequences& data;
  Goal goal = Goal::forward;
  bool use_end = true;
  bool require_possible = false;  ///< an impossible sequence is an error, not a score of -inf
  const std::int64_t* labels = nullptr;
  const double* weights = nullptr;  ///< (N), at most 1; a sequence of weight 0 is left out
  std::size_t n_sums = 0;           ///< how many values each job returns
};

/// Throws if the data has an infinite value, naming the first.
void reject_infinite(const Sequences& data, const char* name = "data");

/// Thrown when float32 meets a gap or a value beyond its range.
struct NeedsDouble : std::exception {};

/// Calls `task(float{})` if that is asked for and works, and otherwise `task(double{})`.
template <class Task>
auto with_precision(const Problem& problem, const Options& options, const Task& task) {
  if (options.precision == Precision::float32 && problem.model != nullptr &&
      problem.model->gaussians.fits_float32()) {
    try {
      return task(float{});
    } catch (const NeedsDouble&) {
      return task(double{});
    }
  }
  return task(double{});
}

}  // namespace mhmm::detail
