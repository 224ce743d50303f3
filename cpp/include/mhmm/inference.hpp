// Scoring, decoding and posteriors. N sequences hold T frames in all.
#pragma once

#include <cstdint>
#include <vector>

#include "mhmm/model.hpp"
#include "mhmm/options.hpp"
#include "mhmm/sequences.hpp"

namespace mhmm {

/// (N) log-likelihoods. An impossible sequence scores -inf.
std::vector<double> score(const Model& model, const Sequences& data, const Options& options = {});
/// (N, number of models), reading the data from memory once.
std::vector<double> score_all(const std::vector<Model>& models, const Sequences& data,
                              const Options& options = {});

struct Decoding {
  std::vector<std::int64_t> states;  ///< (T); -1 throughout an impossible sequence
  std::vector<double> log_prob;      ///< (N): the joint log-probability of path and frames
};
/// The likeliest state paths. Ties go to the lowest index.
Decoding decode(const Model& model, const Sequences& data, const Options& options = {});

/// (T, Q) state probabilities given the whole sequence.
std::vector<double> posteriors(const Model& model, const Sequences& data,
                               const Options& options = {});
/// (T, Q) state probabilities given the frames so far.
std::vector<double> filter(const Model& model, const Sequences& data, const Options& options = {});
/// (T, Q, M) responsibilities given the whole sequence.
std::vector<double> component_posteriors(const Model& model, const Sequences& data,
                                         const Options& options = {});
/// (T, Q, M) log-densities of the components, without their weights.
std::vector<double> log_densities(const Model& model, const Sequences& data,
                                  const Options& options = {});
/// (T) log p(frame | earlier frames).
std::vector<double> frame_scores(const Model& model, const Sequences& data,
                                 const Options& options = {});

/// Buffers of the caller's, in the shapes above. `infer` fills those that are not null, in one
/// pass.
struct Outputs {
  double* log_likelihood = nullptr;
  double* frame_scores = nullptr;
  double* filter = nullptr;
  double* posteriors = nullptr;
  double* component_posteriors = nullptr;
};
void infer(const Model& model, const Sequences& data, const Outputs& outputs,
           const Options& options = {});
void decode_into(const Model& model, const Sequences& data, std::int64_t* states, double* log_prob,
                 const Options& options = {});
/// Fills (T, Q, M) `components`, (T, Q) `states` (the log-density of each state's mixture), or
/// both.
void log_densities_into(const Model& model, const Sequences& data, double* components,
                        double* states, const Options& options = {});

/// The same recursions on a table: each frame of `log_densities` holds one value per state.
void infer(const Chain& chain, const Sequences& log_densities, const Outputs& outputs,
           const Options& options = {});
void decode_into(const Chain& chain, const Sequences& log_densities, std::int64_t* states,
                 double* log_prob, const Options& options = {});

struct Messages {
  std::vector<double> backward;  ///< (T, Q): p(later frames | state), each row scaled to sum to 1
  std::vector<double> pairs;     ///< (T - 1, Q, Q): P(state at t, state at t + 1 | sequence)
};
/// What forward-backward normally sums away, for one (n_frames, Q) table of log-densities.
Messages messages(const Chain& chain, const double* log_densities, std::size_t n_frames);

}  // namespace mhmm
