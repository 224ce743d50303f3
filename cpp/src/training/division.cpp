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
  const Points points = division == Division::spreads
                            ? window_spreads(standardised(frames), runs, window)
                            : window_means(standardised(frames), runs, window);
  cluster(points, n_clusters, labels, division != Division::random, random, options);
}

/// A search for the numbering of clusters under which the masks allow most of their steps.
class Numbering {
 public:
  Numbering(const FrameSample& sample, const Structure& structure, const Labels& clusters)
      : structure_(structure),
        size_(structure.n_states),
        steps_(count_steps(sample, clusters, size_)),
        edges_(size_ * size_),
        state_of_(size_) {
    const auto count = [&](const std::vector<std::size_t>& frames,
                           const std::vector<double>& mask) {
      for (const std::size_t i : frames) {
        for (std::size_t state = 0; state < mask.size(); ++state) {
          edges_[clusters[i] * size_ + state] += mask[state] > 0 ? 1 : 0;
        }
      }
    };
    count(sample.firsts, structure.start);
    count(sample.lasts, structure.end);
  }

  /// Each cluster's state: the best of some climbs from random orders.
  std::vector<std::size_t> best(Random& random) {
    std::vector<std::size_t> best;
    double most = -1;
    // A sweep costs Q^3, so very large chains get one order, or just keep a random one.
    for (std::size_t attempt = 0; attempt <= std::min<std::size_t>(2 * size_, 256 / size_);
         ++attempt) {
      for (std::size_t i = 0; i < size_; ++i) {
        state_of_[i] = i;
        std::swap(state_of_[i], state_of_[random() % (i + 1)]);
      }
      for (int n_sweeps = 0; size_ <= 256 && n_sweeps < 8 && sweep();) ++n_sweeps;
      double total = 0;
      for (std::size_t i = 0; i < size_; ++i) total += agreement(i);
      if (total > most) best = state_of_;
      most = std::max(most, total);
    }
    return best;
  }

 private:
  [[nodiscard]] double allowed(std::size_t from, std::size_t to) const {
    const bool is_allowed = structure_.transitions[state_of_[from] * size_ + state_of_[to]] > 0;
    return is_allowed ? steps_[from * size_ + to] : 0;
  }

  /// How many of the steps into and out of a cluster are allowed, with its starts and ends.
  [[nodiscard]] double agreement(std::size_t i) const {
    double sum = edges_[i * size_ + state_of_[i]] - allowed(i, i);
    for (std::size_t j = 0; j < size_; ++j) sum += allowed(i, j) + allowed(j, i);
    return sum;
  }

  /// Makes each swap that helps, and tells whether any did.
  bool sweep() {
    bool improved = false;
    for (std::size_t a = 0; a < size_; ++a) {
      for (std::size_t b = 0; b < a; ++b) {
        const auto both = [&] {
          return agreement(a) + agreement(b) - allowed(a, b) - allowed(b, a);
        };
        const double before = both();
        std::swap(state_of_[a], state_of_[b]);
        const bool helps = both() > before;
        if (!helps) std::swap(state_of_[a], state_of_[b]);
        improved = improved || helps;
      }
    }
    return improved;
  }

  const Structure& structure_;
  std::size_t size_;
  std::vector<double> steps_;  ///< (clusters, clusters)
  std::vector<double> edges_;  ///< (clusters, states): the starts and ends that would be allowed
  std::vector<std::size_t> state_of_;
};

void match_masks(const FrameSample& sample, const Structure& structure, Labels& states,
                 Random& random) {
  const auto forbids = [](const std::vector<double>& mask) {
    return std::find(mask.begin(), mask.end(), 0.0) != mask.end();
  };
  if (!forbids(structure.start) && !forbids(structure.transitions) && !forbids(structure.end))
    return;
  const std::vector<std::size_t> state_of = Numbering(sample, structure, states).best(random);
  for (std::int64_t& state : states) state = static_cast<std::int64_t>(state_of[state]);
}

}  // namespace

void divide_states(const FrameSample& sample, const Structure& structure, const StartOptions& start,
                   Labels& states, Random& random, const Options& options) {
  if (structure.n_states == 1) std::fill(states.begin(), states.end(), 0);
  const bool named =
      start.division != Division::groups && *std::max_element(states.begin(), states.end()) >= 0;
  if (start.division == Division::segments ||
      (start.division == Division::automatic && only_forward(structure))) {
    return cut_in_order(sample, structure.n_states, start.window < 2, states, random);
  }
  if (has_unknown(states)) {
    cluster_by(sample.frames, sample.runs, start.division, start.window, structure.n_states, states,
               random, options);
  }
  if (!named) match_masks(sample, structure, states, random);
}

void divide_components(const FrameSample& sample, const Structure& structure,
                       const StartOptions& start, const Labels& states, Labels& components,
                       Random& random, const Options& options) {
  if (*std::max_element(structure.n_mix.begin(), structure.n_mix.end()) == 1) {
    return std::fill(components.begin(), components.end(), 0);
  }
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
