#include "training/division.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "training/kmeans.hpp"

namespace mhmm::detail {
namespace {

bool has_unknown(const Labels& labels) {
  return std::find(labels.begin(), labels.end(), -1) != labels.end();
}

bool only_forward(const Structure& structure) {
  for (std::size_t i = 0; i < structure.n_states; ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (structure.transitions[i * structure.n_states + j] > 0) return false;
    }
  }
  return true;
}

void cut_in_order(const FrameSample& sample, std::size_t n_states, bool evenly, Labels& states,
                  Random& random) {
  std::vector<double> ends(n_states);
  for (double& length : ends) length = evenly ? 1 : 0.2 - std::log1p(-uniform(random));
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  for (std::size_t i = 0; i < states.size(); ++i) {
    if (states[i] >= 0) continue;
    const double place = sample.progress[i] * ends.back();
    states[i] = std::upper_bound(ends.begin(), ends.end() - 1, place) - ends.begin();
  }
}

void cluster_by(const Points& frames, const std::vector<std::size_t>& runs, Division division,
                std::size_t window, std::size_t n_clusters, Labels& labels, Random& random,
                const Options& options) {
  const Points points = standardised(frames);
  cluster(division == Division::spreads ? window_spreads(points, runs, window)
                                        : window_means(points, runs, window),
          n_clusters, labels, division != Division::random, random, options);
}

/// Renumbers clusters, by swaps from a random order, so that the masks allow most of their steps.
void match_masks(const FrameSample& sample, const Structure& structure, Labels& states,
                 Random& random) {
  const std::size_t n = structure.n_states;
  const std::vector<double> steps = count_steps(sample, states, n);
  std::vector<double> firsts(n);
  for (std::size_t r = 0; r + 1 < sample.runs.size(); ++r) firsts[states[sample.runs[r]]] += 1;
  std::vector<std::size_t> state_of(n);
  for (std::size_t i = 0; i < n; ++i) {
    state_of[i] = i;
    std::swap(state_of[i], state_of[random() % (i + 1)]);
  }
  const auto allowed = [&](std::size_t from, std::size_t to) {
    return structure.transitions[state_of[from] * n + state_of[to]] > 0 ? steps[from * n + to] : 0;
  };
  const auto agreement = [&](std::size_t a, std::size_t b) {
    double sum = 0;
    for (const std::size_t i : {a, b}) {
      sum += structure.start[state_of[i]] > 0 ? firsts[i] : 0;
      for (std::size_t j = 0; j < n; ++j)
        sum += allowed(i, j) + (j == a || j == b ? 0 : allowed(j, i));
    }
    return sum;
  };
  // Each sweep costs Q^3, so very large chains keep the random order.
  bool improved = n <= 256;
  for (int sweep = 0; improved && sweep < 8; ++sweep) {
    improved = false;
    for (std::size_t a = 0; a < n; ++a) {
      for (std::size_t b = 0; b < a; ++b) {
        const double before = agreement(a, b);
        std::swap(state_of[a], state_of[b]);
        if (agreement(a, b) > before) {
          improved = true;
        } else {
          std::swap(state_of[a], state_of[b]);
        }
      }
    }
  }
  for (std::int64_t& state : states) state = static_cast<std::int64_t>(state_of[state]);
}

}  // namespace

void divide_states(const FrameSample& sample, const Structure& structure, const StartOptions& start,
                   Labels& states, Random& random, const Options& options) {
  if (structure.n_states == 1) std::fill(states.begin(), states.end(), 0);
  if (!has_unknown(states)) return;
  if (start.division == Division::segments ||
      (start.division == Division::automatic && only_forward(structure))) {
    return cut_in_order(sample, structure.n_states, start.window < 2, states, random);
  }
  const bool labelled = *std::max_element(states.begin(), states.end()) >= 0;
  cluster_by(sample.frames, sample.runs, start.division, start.window, structure.n_states, states,
             random, options);
  const auto forbids = [](const std::vector<double>& mask) {
    return std::find(mask.begin(), mask.end(), 0.0) != mask.end();
  };
  if (!labelled && (forbids(structure.start) || forbids(structure.transitions))) {
    match_masks(sample, structure, states, random);
  }
}

void divide_components(const FrameSample& sample, const Structure& structure,
                       const StartOptions& start, const Labels& states, Labels& components,
                       Random& random, const Options& options) {
  std::vector<std::vector<std::size_t>> members(structure.n_states);
  for (std::size_t i = 0; i < states.size(); ++i) members[states[i]].push_back(i);
  const Division division = structure.n_states == 1 ? start.division : Division::levels;
  for (std::size_t state = 0; state < structure.n_states; ++state) {
    const auto n_mix = static_cast<std::int64_t>(structure.n_mix[state]);
    Labels labels;
    for (const std::size_t i : members[state]) {
      const bool known = components[i] >= 0 && components[i] < n_mix;
      labels.push_back(n_mix == 1 ? 0 : -1);
      if (known) labels.back() = components[i];
    }
    if (has_unknown(labels)) {
      cluster_by(sample.frames.rows(members[state]), {}, division, 1, structure.n_mix[state],
                 labels, random, options);
    }
    for (std::size_t i = 0; i < labels.size(); ++i) components[members[state][i]] = labels[i];
  }
}

std::vector<double> count_steps(const FrameSample& sample, const Labels& states,
                                std::size_t n_states) {
  std::vector<double> steps(n_states * n_states);
  for (std::size_t r = 0; r + 1 < sample.runs.size(); ++r) {
    for (std::size_t i = sample.runs[r] + 1; i < sample.runs[r + 1]; ++i) {
      steps[states[i - 1] * n_states + states[i]] += sample.weights[i];
    }
  }
  return steps;
}

}  // namespace mhmm::detail
