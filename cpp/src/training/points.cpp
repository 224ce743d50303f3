#include "training/points.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>
#include <utility>

#include "message.hpp"

namespace mhmm::detail {
namespace {

constexpr std::size_t least_per_label = 64;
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
                                       const Sampling& sampling, Random& random) {
  const auto [limit, block_frames, labels, n_labels] = sampling;
  std::size_t n_frames = 0;
  for (std::size_t n = 0; n < data.size(); ++n) {
    if (weight_of(evidence, n) > 0) n_frames += data.length(n);
  }
  if (n_frames == 0) reject("there is nothing to fit: no frames, or all sequence_weights are 0");
  const double share = static_cast<double>(limit) / static_cast<double>(n_frames);
  std::vector<std::size_t> chosen;
  chosen.reserve(std::min(n_frames, 2 * limit));
  std::vector<std::size_t> n_labelled(n_labels);
  for (std::size_t n = 0; n < data.size(); ++n) {
    if (weight_of(evidence, n) == 0) continue;
    for (std::size_t begin = data.offset(n); begin < data.offset(n + 1); begin += block_frames) {
      const bool taken = share >= 1 || chosen.empty() || uniform(random) < share;
      if (!taken && labels == nullptr) continue;
      for (std::size_t t = begin; t < std::min(begin + block_frames, data.offset(n + 1)); ++t) {
        const std::int64_t label = labels == nullptr ? -1 : labels[t];
        if (label < -1 || label >= static_cast<std::int64_t>(n_labels)) {
          reject("labels[", t, "] is ", label, ", but must be -1 or a state below ", n_labels);
        }
        if (taken || (label >= 0 && n_labelled[label]++ < least_per_label)) chosen.push_back(t);
      }
    }
  }
  return chosen;
}

/// Each feature's range without its outer hundredths, or no bounds if all its spread is there.
std::pair<std::vector<double>, std::vector<double>> inner_ranges(const Points& points) {
  constexpr std::size_t most_ranked = 256;
  std::vector<double> low(points.width, -HUGE_VAL);
  std::vector<double> high(points.width, HUGE_VAL);
  std::vector<double> ranked;
  for (std::size_t d = 0; d < points.width; ++d) {
    ranked.clear();
    for (std::size_t i = 0; i < points.size; i += points.size / most_ranked + 1) {
      if (!std::isnan(points.row(i)[d])) ranked.push_back(points.row(i)[d]);
    }
    if (ranked.empty()) continue;
    const auto n_outer = static_cast<std::ptrdiff_t>((ranked.size() + 70) / 100);
    const auto inner = ranked.begin() + n_outer;
    std::partial_sort(ranked.begin(), inner + 1, ranked.end());
    const double least = *inner;
    std::partial_sort(ranked.begin(), inner + 1, ranked.end(), std::greater<>());
    if (least < *inner) std::tie(low[d], high[d]) = std::tie(least, *inner);
  }
  return {low, high};
}

template <class Value>
void copy_frame(const Sequences& data, std::size_t sequence, std::size_t time, double* out) {
  const std::size_t width = data.n_features();
  std::copy_n(static_cast<const Value*>(data.data(sequence)) + time * width, width, out);
}

void check_values(const Sequences& data, const FrameSample& sample) {
  const std::vector<double>& values = sample.frames.values;
  const auto huge = std::find_if(values.begin(), values.end(),
                                 [](double value) { return std::abs(value) > 1e140; });
  if (huge != values.end()) {
    const auto at = static_cast<std::size_t>(huge - values.begin());
    const std::size_t frame = sample.indices[at / data.n_features()];
    const std::size_t n = data.sequence_of(frame);
    reject("data: feature ", at % data.n_features(), " is ", *huge, " in frame ",
           frame - data.offset(n), " of sequence ", n,
           std::isinf(*huge) ? "; infinite values cannot be fitted (NaN is a missing value)"
                             : "; variances overflow past 1e140, so rescale it");
  }
}

}  // namespace

Points Points::rows(const std::vector<std::size_t>& indices) const {
  Points picked{indices.size(), width, std::vector<double>(indices.size() * width)};
  for (std::size_t i = 0; i < indices.size(); ++i)
    std::copy_n(row(indices[i]), width, picked.row(i));
  return picked;
}

FrameSample sample_frames(const Sequences& data, const Evidence& evidence, const Sampling& sampling,
                          Random& random) {
  FrameSample sample;
  sample.indices = choose_frames(data, evidence, sampling, random);
  const std::size_t size = sample.indices.size();
  sample.progress.reserve(size);
  sample.weights.reserve(size);
  sample.frames = {size, data.n_features(), std::vector<double>(size * data.n_features())};
  for (std::size_t i = 0, n = 0; i < size; ++i) {
    const std::size_t frame = sample.indices[i];
    while (frame >= data.offset(n + 1)) ++n;
    const std::size_t time = frame - data.offset(n);
    if (i == 0 || time == 0 || frame != sample.indices[i - 1] + 1) sample.runs.push_back(i);
    sample.progress.push_back((static_cast<double>(time) + 0.5) /
                              static_cast<double>(data.length(n)));
    if (time == 0) sample.firsts.push_back(i);
    if (time + 1 == data.length(n)) sample.lasts.push_back(i);
    sample.weights.push_back(weight_of(evidence, n));
    (data.is_float32() ? copy_frame<float> : copy_frame<double>)(data, n, time,
                                                                 sample.frames.row(i));
  }
  sample.runs.push_back(size);
  check_values(data, sample);
  return sample;
}

std::vector<ColumnMoments> column_moments(const Points& points, const Labels& groups,
                                          std::size_t n_groups, const double* weights) {
  std::vector<ColumnMoments> columns(n_groups * points.width);
  // Sums about one of the values cannot cancel by more than the number of values.
  for (std::size_t i = 0; i < points.size; ++i) {
    const double weight = weights == nullptr ? 1 : weights[i];
    ColumnMoments* column = &columns[(groups.empty() ? 0 : groups[i]) * points.width];
    for (std::size_t d = 0; d < points.width; ++d, ++column) {
      const double value = points.row(i)[d];
      if (std::isnan(value)) continue;
      if (column->count == 0) column->origin = value;
      const double offset = value - column->origin;
      column->count += weight;
      column->first += weight * offset;
      column->second += weight * offset * offset;
    }
  }
  return columns;
}

Points standardised(const Points& points) {
  const auto [low, high] = inner_ranges(points);
  Points scaled = points;
  for (std::size_t i = 0; i < points.size; ++i) {
    double* row = scaled.row(i);
    for (std::size_t d = 0; d < points.width; ++d) {
      row[d] = std::min(std::max(row[d], low[d]), high[d]);
    }
  }
  std::vector<double> means;
  std::vector<double> scales;
  for (const ColumnMoments& column : column_moments(scaled)) {
    const double deviation = std::sqrt(column.variance());
    means.push_back(column.mean());
    scales.push_back(deviation > 1e-14 * std::abs(column.mean()) + 1e-160 ? 1 / deviation : 0);
  }
  for (std::size_t i = 0; i < points.size; ++i) {
    for (std::size_t d = 0; d < points.width; ++d) {
      // Rounding to a grid gives the same bits in any units, so ties break the same way.
      constexpr double grid = 0x1p32;
      const double value = (points.row(i)[d] - means[d]) * scales[d];
      scaled.row(i)[d] = (std::min(std::max(value, -1e5), 1e5) + grid) - grid;
    }
  }
  return scaled;
}

Points window_means(Points points, const std::vector<std::size_t>& runs, std::size_t window) {
  if (window < 2) return points;
  Points means = points;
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
  moments = window_means(std::move(moments), runs, window);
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
