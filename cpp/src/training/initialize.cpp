// A start is one safeguarded update from a hard division of the frames.
#include "mhmm/initialize.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "message.hpp"
#include "mhmm/update.hpp"
#include "training/division.hpp"
#include "training/scatter.hpp"

namespace mhmm {
namespace {

using detail::FrameSample;
using detail::Labels;
using detail::reject;

/// Of each row of transitions, the share that is spread over all the allowed steps.
constexpr double spread_share = 0.03;

/// Makes each row of a mask, which allows everything if it is empty, even probabilities.
void fill_mask(const char* name, std::vector<double>& mask, std::size_t n_rows, std::size_t width) {
  if (mask.empty()) mask.assign(n_rows * width, 1);
  if (mask.size() != n_rows * width) {
    reject(name, " has ", mask.size(), " entries, but ", width, " states need ", n_rows * width);
  }
  for (std::size_t i = 0; i < n_rows; ++i) {
    double* row = &mask[i * width];
    const auto n_allowed = std::count_if(row, row + width, [](double value) { return value > 0; });
    if (n_allowed == 0) reject("row ", i, " of ", name, " allows no state");
    for (std::size_t j = 0; j < width; ++j) {
      row[j] = row[j] > 0 ? 1 / static_cast<double>(n_allowed) : 0;
    }
  }
}

Structure completed(Structure structure, std::size_t n_features) {
  std::vector<std::size_t>& n_mix = structure.n_mix;
  if (n_mix.empty() || (n_mix.size() != 1 && n_mix.size() != structure.n_states)) {
    reject("n_mix has ", n_mix.size(), " counts for ", structure.n_states, " states");
  }
  for (const std::size_t count : n_mix) {
    check_sizes(structure.n_states, count, n_features, structure.covariance);
  }
  if (!structure.end.empty() && structure.end.size() != structure.n_states) {
    reject("end has ", structure.end.size(), " entries for ", structure.n_states, " states");
  }
  n_mix.resize(structure.n_states, n_mix[0]);
  fill_mask("the start mask", structure.start, 1, structure.n_states);
  fill_mask("the topology", structure.transitions, structure.n_states, structure.n_states);
  return structure;
}

Labels labels_at(const std::int64_t* labels, const FrameSample& sample) {
  Labels picked(sample.indices.size(), -1);
  for (std::size_t i = 0; labels != nullptr && i < picked.size(); ++i) {
    picked[i] = labels[sample.indices[i]];
  }
  return picked;
}

/// The moments of groups of frames about their own means. A missing value takes the mean and the
/// variance that its group has for that feature or, if it has none, those of `whole`.
Statistics moments_of(const FrameSample& sample, const Labels& groups, std::size_t n_groups,
                      bool full, const Statistics* whole) {
  const std::size_t width = sample.frames.width;
  Statistics sums;
  sums.n_features = width;
  sums.full = full;
  sums.counts.resize(n_groups);
  sums.centres.resize(n_groups * width);
  sums.first.resize(n_groups * width);
  std::vector<std::vector<std::size_t>> members(n_groups);
  for (std::size_t i = 0; i < groups.size(); ++i) members[groups[i]].push_back(i);
  detail::Scatter scatter(width, full);
  for (std::size_t k = 0; k < n_groups; ++k) {
    double* mean = &sums.centres[k * width];
    std::vector<double> seen(width);
    for (const std::size_t i : members[k]) {
      sums.counts[k] += sample.weights[i];
      for (std::size_t d = 0; d < width; ++d) {
        if (std::isnan(sample.frames.row(i)[d])) continue;
        seen[d] += sample.weights[i];
        mean[d] += (sample.frames.row(i)[d] - mean[d]) * (sample.weights[i] / seen[d]);
      }
    }
    scatter.clear();
    for (const std::size_t i : members[k]) {
      const double* frame = sample.frames.row(i);
      scatter.add_outer(sample.weights[i], [&](std::size_t d) {
        return std::isnan(frame[d]) ? 0 : frame[d] - mean[d];
      });
    }
    for (std::size_t d = 0; d < width; ++d) {
      if (seen[d] > 0) {
        scatter.diagonal(d) *= sums.counts[k] / seen[d];
      } else if (whole != nullptr) {
        mean[d] = whole->centres[d];
        scatter.diagonal(d) = sums.counts[k] * (whole->second[d] / whole->counts[0]);
      }
    }
    sums.second.insert(sums.second.end(), scatter.values().begin(), scatter.values().end());
  }
  return sums;
}

/// What a component without frames keeps: a frame's values, and the variances of all the data.
Model blank_model(const Structure& structure, const FrameSample& sample, const Statistics& whole,
                  const std::vector<double>& floor, detail::Random& random) {
  Parameters blank;
  blank.n_states = structure.n_states;
  blank.n_mix = *std::max_element(structure.n_mix.begin(), structure.n_mix.end());
  blank.n_features = whole.n_features;
  blank.start = structure.start;
  blank.transitions = structure.transitions;
  blank.end = structure.end;
  blank.feature_names = structure.feature_names;
  for (const std::size_t n_mix : structure.n_mix) {
    for (std::size_t m = 0; m < blank.n_mix; ++m) {
      blank.weights.push_back(m < n_mix ? 1 / static_cast<double>(n_mix) : 0);
      const double* frame = sample.frames.row(random() % sample.frames.size);
      for (std::size_t d = 0; d < blank.n_features; ++d) {
        const double variance = std::max(whole.second[d] / whole.counts[0], floor[d]);
        if (floor[d] > 0 && variance < 1e-280) {
          reject("data: feature ", d, " varies by less than 1e-140, so its variance underflows; ",
                 "rescale it");
        }
        blank.means.push_back(std::isnan(frame[d]) ? whole.centres[d] : frame[d]);
        blank.covariances.push_back(floor[d] > 0 ? variance : 1);
      }
    }
  }
  return Model(std::move(blank));
}

/// Pseudo-counts that leave EM free to undo what the division got wrong.
Priors smoothing(const Structure& structure, const Statistics& sums, double frame_weight) {
  Priors priors;
  priors.weights = {frame_weight};
  const std::size_t n_states = structure.n_states;
  for (std::size_t i = 0; i < n_states; ++i) {
    const double* row = &sums.transitions[i * n_states];
    const double extra = frame_weight + spread_share * std::accumulate(row, row + n_states, 0.0);
    for (std::size_t j = 0; j < n_states; ++j) {
      priors.transitions.push_back(extra * structure.transitions[i * n_states + j]);
    }
  }
  return priors;
}

}  // namespace

Structure left_right(Structure structure) {
  const std::size_t n_states = structure.n_states;
  check_sizes(n_states, 1, 1, structure.covariance);
  structure.start.assign(n_states, 0);
  structure.start[0] = 1;
  structure.transitions.assign(n_states * n_states, 0);
  for (std::size_t i = 0; i < n_states; ++i) {
    structure.transitions[i * n_states + i] = 1;
    structure.transitions[i * n_states + std::min(i + 1, n_states - 1)] = 1;
  }
  return structure;
}

Model initialize(const Sequences& data, const Structure& structure, const StartOptions& start,
                 const Evidence& evidence, const Options& options) {
  const std::size_t n_features = data.n_features();
  const Structure shape = completed(structure, n_features);
  const std::size_t n_mix = *std::max_element(shape.n_mix.begin(), shape.n_mix.end());
  const std::size_t n_components = shape.n_states * n_mix;
  const bool full = detail::is_full(shape.covariance);
  Options exact = options;
  exact.precision = Precision::float64;

  detail::Random random(start.seed);
  const std::size_t limit = 16384 + n_components * (128 + (full ? 8 * n_features : 0));
  const FrameSample sample = detail::sample_frames(data, evidence, shape.n_states, limit, random);
  UpdateOptions estimate;
  estimate.fixed.start = true;
  estimate.covariance = shape.covariance;
  estimate.variance_floor =
      start.variance_floor.empty() ? variance_floor(data) : start.variance_floor;
  if (estimate.variance_floor.size() != n_features) {
    reject("variance_floor has ", start.variance_floor.size(), " values for ", n_features,
           " features");
  }
  const Statistics whole = moments_of(sample, Labels(sample.frames.size), 1, false, nullptr);
  const Model blank = blank_model(shape, sample, whole, estimate.variance_floor, random);

  Labels states = labels_at(evidence.labels, sample);
  Labels groups = labels_at(start.components, sample);
  detail::divide_states(sample, shape, start, states, random, exact);
  detail::divide_components(sample, shape, start, states, groups, random, exact);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    groups[i] += states[i] * static_cast<std::int64_t>(n_mix);
  }
  Statistics sums = moments_of(sample, groups, n_components, full, &whole);
  sums.n_states = shape.n_states;
  sums.n_mix = n_mix;
  sums.n_frames = whole.counts[0];
  sums.start.resize(shape.n_states);
  sums.transitions = detail::count_steps(sample, states, shape.n_states);
  estimate.priors = smoothing(shape, sums, sums.n_frames / static_cast<double>(groups.size()));
  return update(blank, sums, estimate);
}

}  // namespace mhmm
