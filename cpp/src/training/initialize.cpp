// A start is one safeguarded update from a hard division of the frames.
#include "mhmm/initialize.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "message.hpp"
#include "mhmm/update.hpp"
#include "training/division.hpp"
#include "training/matrices.hpp"
#include "training/scatter.hpp"

namespace mhmm {
namespace {

using detail::FrameSample;
using detail::Labels;
using detail::Points;
using detail::reject;
using Columns = std::vector<detail::ColumnMoments>;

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

/// The products of some frames' offsets from their mean, where a missing value has no offset.
void add_products(const FrameSample& sample, const std::vector<std::size_t>& members,
                  const double* mean, double* matrix) {
  Points offsets = sample.frames.rows(members);
  for (std::size_t i = 0; i < offsets.size; ++i) {
    const double root = std::sqrt(sample.weights[members[i]]);
    for (std::size_t d = 0; d < offsets.width; ++d) {
      double& value = offsets.row(i)[d];
      value = std::isnan(value) ? 0 : root * (value - mean[d]);
    }
  }
  detail::sum_of_outers(offsets.values.data(), offsets.size, offsets.width, matrix);
}

/// The moments of groups of frames about their own means. A missing value takes the mean and the
/// variance that its group has for that feature or, if it has none, those of `whole`.
Statistics moments_of(const FrameSample& sample, const Labels& groups, std::size_t n_groups,
                      bool full, const Columns& whole) {
  const std::size_t width = sample.frames.width;
  const bool with_products = full && width > 1;
  Statistics sums;
  sums.n_features = width;
  sums.full = full;
  sums.counts.resize(n_groups);
  sums.first.resize(n_groups * width);
  sums.second.resize(n_groups * width * (full ? width : 1));
  std::vector<std::vector<std::size_t>> members(n_groups);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    sums.counts[groups[i]] += sample.weights[i];
    if (with_products) members[groups[i]].push_back(i);
  }
  Columns columns = detail::column_moments(sample.frames, groups, n_groups, sample.weights.data());
  for (std::size_t at = 0; at < columns.size(); ++at) {
    if (columns[at].count == 0) columns[at] = whole[at % width];
    sums.centres.push_back(columns[at].mean());
  }
  for (std::size_t k = 0; k < n_groups; ++k) {
    if (with_products) {
      add_products(sample, members[k], &sums.centres[k * width], &sums.second[k * width * width]);
    }
    for (std::size_t d = 0, at = k * width; d < width; ++d, ++at) {
      sums.second[full ? at * width + d : at] = sums.counts[k] * columns[at].variance();
    }
  }
  return sums;
}

/// A component that got no frames, as its state has too few distinct ones, becomes a twin of the
/// state's heaviest. Left elsewhere, it would take stray frames from other states.
void fill_empty_components(const Structure& structure, Statistics& sums) {
  const std::size_t width = sums.n_features;
  const std::size_t size = sums.second.size() / sums.counts.size();
  for (std::size_t state = 0; state < sums.n_states; ++state) {
    const std::size_t begin = state * sums.n_mix;
    const double* counts = &sums.counts[begin];
    for (std::size_t k = begin; k < begin + structure.n_mix[state]; ++k) {
      if (sums.counts[k] > 0) continue;
      const std::size_t twin = begin + (std::max_element(counts, counts + sums.n_mix) - counts);
      sums.counts[k] = sums.counts[twin] /= 2;
      for (std::size_t d = 0; d < width; ++d) {
        sums.centres[k * width + d] = sums.centres[twin * width + d];
      }
      for (std::size_t i = 0; i < size; ++i) {
        sums.second[k * size + i] = sums.second[twin * size + i] /= 2;
      }
    }
  }
}

/// What a state without frames keeps: a frame's values, and the variances of all the data.
Model blank_model(const Structure& structure, const FrameSample& sample, const Columns& whole,
                  const std::vector<double>& floor, detail::Random& random) {
  Parameters blank;
  blank.n_states = structure.n_states;
  blank.n_mix = *std::max_element(structure.n_mix.begin(), structure.n_mix.end());
  blank.n_features = whole.size();
  blank.start = structure.start;
  blank.transitions = structure.transitions;
  blank.end = structure.end;
  blank.feature_names = structure.feature_names;
  for (const std::size_t n_mix : structure.n_mix) {
    for (std::size_t m = 0; m < blank.n_mix; ++m) {
      blank.weights.push_back(m < n_mix ? 1 / static_cast<double>(n_mix) : 0);
      const double* frame = sample.frames.row(random() % sample.frames.size);
      for (std::size_t d = 0; d < blank.n_features; ++d) {
        const double variance = std::max(whole[d].variance(), floor[d]);
        if (floor[d] > 0 && variance < 1e-280) {
          reject("data: feature ", d, " varies by less than 1e-140, so its variance underflows; ",
                 "rescale it");
        }
        blank.means.push_back(std::isnan(frame[d]) ? whole[d].mean() : frame[d]);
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
  const bool by_component = shape.n_states == 1 && evidence.labels == nullptr;
  const std::size_t least_frames = std::min<std::size_t>(2048, 131072 / n_features);
  const detail::Sampling sampling{least_frames + n_components * (256 + (full ? 4 * n_features : 0)),
                                  4 * std::clamp<std::size_t>(start.window, 2, 16),
                                  by_component ? start.components : evidence.labels,
                                  by_component ? n_mix : shape.n_states};
  const FrameSample sample = detail::sample_frames(data, evidence, sampling, random);
  UpdateOptions estimate;
  estimate.fixed.start = true;
  estimate.covariance = shape.covariance;
  estimate.variance_floor =
      start.variance_floor.empty() ? variance_floor(data) : start.variance_floor;
  if (estimate.variance_floor.size() != n_features) {
    reject("variance_floor has ", start.variance_floor.size(), " values for ", n_features,
           " features");
  }
  const Columns whole = detail::column_moments(sample.frames, {}, 1, sample.weights.data());
  // With a floor from the caller, these frames may be a gap in larger data.
  if (start.variance_floor.empty() &&
      std::all_of(whole.begin(), whole.end(),
                  [](const auto& column) { return column.count == 0; })) {
    reject("data has no values to fit: the frames hold only NaN");
  }
  const Model blank = blank_model(shape, sample, whole, estimate.variance_floor, random);

  Labels states = labels_at(evidence.labels, sample);
  Labels groups = labels_at(start.components, sample);
  detail::divide_states(sample, shape, start, states, random, exact);
  detail::divide_components(sample, shape, start, states, groups, random, exact);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    groups[i] += states[i] * static_cast<std::int64_t>(n_mix);
  }
  Statistics sums = moments_of(sample, groups, n_components, full, whole);
  sums.n_states = shape.n_states;
  sums.n_mix = n_mix;
  sums.n_frames = std::accumulate(sums.counts.begin(), sums.counts.end(), 0.0);
  fill_empty_components(shape, sums);
  sums.start.resize(shape.n_states);
  sums.transitions = detail::count_steps(sample, states, shape.n_states);
  estimate.priors = smoothing(shape, sums, sums.n_frames / static_cast<double>(groups.size()));
  return update(blank, sums, estimate);
}

}  // namespace mhmm
