#include "training/points.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "message.hpp"

namespace mhmm::detail {
namespace {

constexpr std::size_t block_frames = 64;
constexpr std::size_t labelled_per_state = 256;
constexpr std::size_t max_correlations = 64;

double weight_of(const Evidence& evidence, std::size_t sequence) {
  if (evidence.sequence_weights == nullptr) return 1;
  const double weight = evidence.sequence_weights[sequence];
  if (!(weight >= 0 && std::isfinite(weight))) {
    reject("sequence_weights[", sequence, "] must be finite and not negative, but is ", weight);
  }
  return weight;
}

std::vector<std::size_t> choose_frames(const Sequences& data, const Evidence& evidence,
                                       std::size_t n_states, std::size_t limit, Random& random) {
  std::size_t n_frames = 0;
  for (std::size_t n = 0; n < data.size(); ++n) {
    if (weight_of(evidence, n) > 0) n_frames += data.length(n);
  }
  if (n_frames == 0) reject("there is nothing to fit: no frames, or all sequence_weights are 0");
  const double share = static_cast<double>(limit) / static_cast<double>(n_frames);
  std::vector<std::size_t> chosen;
  std::vector<std::size_t> n_labelled(n_states);
  for (std::size_t n = 0; n < data.size(); ++n) {
    if (weight_of(evidence, n) == 0) continue;
    for (std::size_t begin = data.offset(n); begin < data.offset(n + 1); begin += block_frames) {
      const bool taken = share >= 1 || uniform(random) < share;
      if (!taken && evidence.labels == nullptr) continue;
      for (std::size_t t = begin; t < std::min(begin + block_frames, data.offset(n + 1)); ++t) {
        const std::int64_t label = evidence.labels == nullptr ? -1 : evidence.labels[t];
        if (label < -1 || label >= static_cast<std::int64_t>(n_states)) {
          reject("labels[", t, "] is ", label, ", but must be -1 or a state below ", n_states);
        }
        if (taken || (label >= 0 && n_labelled[label]++ < labelled_per_state)) chosen.push_back(t);
      }
    }
  }
  return chosen;
}

/// The mean and standard deviation of values, taken about one of them so that nothing cancels.
std::pair<double, double> mean_and_deviation(const std::vector<double>& values) {
  const auto size = static_cast<double>(values.size());
  double mean = 0;
  double squares = 0;
  for (const double value : values) mean += (value - values[0]) / size;
  mean += values[0];
  for (const double value : values) squares += (value - mean) * (value - mean) / size;
  return {mean, std::sqrt(squares)};
}

/// The same with the outer hundredths pulled in, unless all the spread is there.
std::pair<double, double> robust_mean_and_deviation(const std::vector<double>& values) {
  constexpr std::size_t most_ranked = 512;
  std::vector<double> ranked;
  for (std::size_t i = 0; i < values.size(); i += values.size() / most_ranked + 1) {
    ranked.push_back(values[i]);
  }
  const auto tail = static_cast<std::ptrdiff_t>((ranked.size() + 70) / 100);
  std::nth_element(ranked.begin(), ranked.begin() + tail, ranked.end());
  const double low = ranked[tail];
  std::nth_element(ranked.begin(), ranked.end() - 1 - tail, ranked.end());
  const double high = *(ranked.end() - 1 - tail);
  if (!(low < high)) return mean_and_deviation(values);
  ranked = values;
  for (double& value : ranked) value = std::clamp(value, low, high);
  return mean_and_deviation(ranked);
}

}  // namespace

Points Points::rows(const std::vector<std::size_t>& indices) const {
  Points picked{indices.size(), width, std::vector<double>(indices.size() * width)};
  for (std::size_t i = 0; i < indices.size(); ++i)
    std::copy_n(row(indices[i]), width, picked.row(i));
  return picked;
}

FrameSample sample_frames(const Sequences& data, const Evidence& evidence, std::size_t n_states,
                          std::size_t limit, Random& random) {
  FrameSample sample;
  sample.indices = choose_frames(data, evidence, n_states, limit, random);
  const std::size_t size = sample.indices.size();
  sample.frames = {size, data.n_features(), std::vector<double>(size * data.n_features())};
  for (std::size_t i = 0, n = 0; i < size; ++i) {
    const std::size_t frame = sample.indices[i];
    while (frame >= data.offset(n + 1)) ++n;
    const std::size_t time = frame - data.offset(n);
    if (i == 0 || time == 0 || frame != sample.indices[i - 1] + 1) sample.runs.push_back(i);
    sample.progress.push_back((static_cast<double>(time) + 0.5) /
                              static_cast<double>(data.length(n)));
    sample.weights.push_back(weight_of(evidence, n));
    for (std::size_t d = 0; d < data.n_features(); ++d) {
      const double value = sample.frames.row(i)[d] = data.value(n, time, d);
      if (std::abs(value) > 1e140) {
        reject("data: feature ", d, " is ", value, " in frame ", time, " of sequence ", n,
               std::isinf(value) ? "; infinite values cannot be fitted (NaN is a missing value)"
                                 : "; variances overflow past 1e140, so rescale it");
      }
    }
  }
  sample.runs.push_back(size);
  const auto& values = sample.frames.values;
  if (std::all_of(values.begin(), values.end(), [](double value) { return std::isnan(value); })) {
    reject("data has no values to fit: the ", size, " frames looked at hold only NaN");
  }
  return sample;
}

Points standardised(Points points) {
  std::vector<double> column;
  for (std::size_t d = 0; d < points.width; ++d) {
    column.clear();
    for (std::size_t i = 0; i < points.size; ++i) {
      if (!std::isnan(points.row(i)[d])) column.push_back(points.row(i)[d]);
    }
    if (column.empty()) continue;
    const auto [mean, deviation] = robust_mean_and_deviation(column);
    const double scale = deviation > 1e-14 * std::abs(mean) + 1e-160 ? 1 / deviation : 0;
    for (std::size_t i = 0; i < points.size; ++i) {
      // Rounding to a grid gives the same bits in any units, so ties break the same way.
      constexpr double grid = 0x1p20;
      double& value = points.row(i)[d];
      value = (std::clamp((value - mean) * scale, -1e5, 1e5) + grid) - grid;
    }
  }
  return points;
}

Points window_means(const Points& points, const std::vector<std::size_t>& runs,
                    std::size_t window) {
  Points means = points;
  if (window < 2) return means;
  std::vector<double> sums(points.width);
  std::vector<double> counts(points.width);
  const auto include = [&](std::size_t i, double sign) {
    for (std::size_t d = 0; d < points.width; ++d) {
      if (std::isnan(points.row(i)[d])) continue;
      sums[d] += sign * points.row(i)[d];
      counts[d] += sign;
    }
  };
  for (std::size_t r = 0; r + 1 < runs.size(); ++r) {
    std::fill(sums.begin(), sums.end(), 0.0);
    std::fill(counts.begin(), counts.end(), 0.0);
    for (std::size_t i = runs[r], begin = i, end = i; i < runs[r + 1]; ++i) {
      while (end < runs[r + 1] && end <= i + window / 2) include(end++, 1);
      while (begin + (window - 1) / 2 < i) include(begin++, -1);
      for (std::size_t d = 0; d < points.width; ++d) {
        means.row(i)[d] = counts[d] > 0 ? sums[d] / counts[d] : NAN;
      }
    }
  }
  return means;
}

Points window_spreads(const Points& points, const std::vector<std::size_t>& runs,
                      std::size_t window) {
  constexpr double least_variance = 1e-3;
  const std::size_t width = points.width;
  if (window < 2) {
    Points radii{points.size, 1, std::vector<double>(points.size)};
    for (std::size_t i = 0; i < points.size; ++i) {
      double square = least_variance;
      for (std::size_t d = 0; d < width; ++d) {
        if (!std::isnan(points.row(i)[d])) square += points.row(i)[d] * points.row(i)[d];
      }
      radii.values[i] = std::sqrt(std::log1p(square));
    }
    return radii;
  }
  // Squares first, then the products of features that are nearest in order.
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t gap = 0; gap < width; ++gap) {
    for (std::size_t d = gap; d < width && pairs.size() < width + max_correlations; ++d) {
      pairs.emplace_back(d - gap, d);
    }
  }
  Points moments{points.size, width + pairs.size(), {}};
  moments.values.reserve(moments.size * moments.width);
  for (std::size_t i = 0; i < points.size; ++i) {
    const double* point = points.row(i);
    moments.values.insert(moments.values.end(), point, point + width);
    for (const auto& [a, b] : pairs) moments.values.push_back(point[a] * point[b]);
  }
  moments = window_means(moments, runs, window);
  for (std::size_t i = 0; i < points.size; ++i) {
    const double* mean = moments.row(i);
    double* spread = moments.row(i) + width;
    for (std::size_t p = 0; p < pairs.size(); ++p) {
      const auto [a, b] = pairs[p];
      spread[p] -= mean[a] * mean[b];
      spread[p] = a == b ? std::sqrt(std::max(spread[p], 0.0) + least_variance)
                         : std::clamp(spread[p] / (spread[a] * spread[b]), -1.0, 1.0);
    }
    // This scale gives means, spreads and correlations about the same sampling noise.
    for (std::size_t d = 0; d < width; ++d) spread[d] = std::sqrt(2.0) * std::log(spread[d]);
  }
  return moments;
}

}  // namespace mhmm::detail
