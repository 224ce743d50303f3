// A model to start EM from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "mhmm/model.hpp"
#include "mhmm/options.hpp"
#include "mhmm/sequences.hpp"
#include "mhmm/statistics.hpp"

namespace mhmm {

/// Everything about a model that training does not learn.
struct Structure {
  std::size_t n_states = 1;
  std::vector<std::size_t> n_mix{1};  ///< one count for all states, or (Q)
  Covariance covariance = Covariance::full;
  std::vector<double> start;        ///< empty for any, or (Q): 0 where a sequence cannot start
  std::vector<double> transitions;  ///< empty for any, or (Q, Q): 0 where a step is forbidden
  std::vector<double> end;          ///< as in `Parameters`
  std::vector<std::string> feature_names;
};

/// The same structure, starting in state 0, where each state stays or steps to the next.
Structure left_right(Structure structure);

/// How the frames are first divided among the states, or among the components of a single state.
enum class Division : std::uint8_t {
  automatic,  ///< `segments` if no step leads to an earlier state, else `levels`
  levels,     ///< k-means++ on the standardised frames, averaged over `window`
  spreads,    ///< k-means++ on the means, variances and correlations within `window`
  random,     ///< the nearest of some frames drawn at random
  segments,   ///< each sequence cut in order: evenly if `window` is 1, else at random
  groups,     ///< as the labels have them, but renumbered to suit the masks
};

struct StartOptions {
  std::uint64_t seed = 0;
  Division division = Division::automatic;
  std::size_t window = 1;  ///< in frames
  /// (T) known components within the states, -1 for unknown.
  const std::int64_t* components = nullptr;
  /// (D), in place of the floor of the data.
  std::vector<double> variance_floor;
};

/// One start, from a sample if the data is large. It does not depend on the features' units.
/// Of the evidence it uses the labels and the sequence weights.
Model initialize(const Sequences& data, const Structure& structure, const StartOptions& start = {},
                 const Evidence& evidence = {}, const Options& options = {});

}  // namespace mhmm
