#include "training/floor.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "mhmm/update.hpp"

namespace mhmm {
namespace detail {
namespace {

constexpr std::size_t sample_size = 1024;
/// Values this near, relative to their size, differ only by rounding.
constexpr double same_value = 1e-15;

using Column = std::array<double, sample_size>;

/// Deals the values into as many buckets of equal width, which leaves them nearly in order.
/// On ordinary data that is several times as fast as a comparison sort.
void sort_into(const double* values, std::size_t size, Column& sorted) {
  double least = values[0];
  double most = values[0];
  for (std::size_t i = 1; i < size; ++i) {
    least = std::min(least, values[i]);
    most = std::max(most, values[i]);
  }
  double scale = static_cast<double>(size - 1) / (most - least);
  if (!std::isfinite(scale)) scale = 0;
  const auto bucket = [&](double value) {
    return scale > 0 ? static_cast<std::size_t>(static_cast<int>((value - least) * scale)) : 0;
  };
  std::array<std::uint16_t, sample_size + 1> ends{};
  for (std::size_t i = 0; i < size; ++i) ++ends[bucket(values[i]) + 1];
  const std::size_t fullest = *std::max_element(ends.begin(), ends.begin() + size + 1);
  std::partial_sum(ends.begin(), ends.begin() + size, ends.begin());
  for (std::size_t i = 0; i < size; ++i) sorted[ends[bucket(values[i])]++] = values[i];
  constexpr std::size_t crowded = 32;
  for (std::size_t b = 0, begin = 0; fullest > crowded && b < size; begin = ends[b++]) {
    if (ends[b] - begin > crowded) std::sort(sorted.data() + begin, sorted.data() + ends[b]);
  }
  for (std::size_t i = 1; i < size; ++i) {
    const double value = sorted[i];
    std::size_t j = i;
    for (; j > 0 && sorted[j - 1] > value; --j) sorted[j] = sorted[j - 1];
    sorted[j] = value;
  }
}

/// The least mean gap over any `n_gaps` consecutive gaps.
double densest(const Column& values, std::size_t size, std::size_t n_gaps) {
  double span = HUGE_VAL;
  for (std::size_t i = n_gaps; i < size; ++i) span = std::min(span, values[i] - values[i - n_gaps]);
  return span / static_cast<double>(n_gaps);
}

/// The variance of rounding to the feature's step, from finite values of a `share` of the frames.
double column_floor(const double* values, std::size_t size, double share) {
  if (size < 2) return 0;
  Column sorted;
  sort_into(values, size, sorted);
  std::size_t n_distinct = 1;
  std::size_t n_repeated = 0;
  bool repeating = false;
  for (std::size_t i = 1; i < size; ++i) {
    const bool same = sorted[i] - sorted[n_distinct - 1] <= same_value * std::abs(sorted[i]);
    if (!same) sorted[n_distinct++] = sorted[i];
    if (same && !repeating) ++n_repeated;
    repeating = same;
  }
  // A few lone values beside one point mass may be glimpses of a rare, continuous state.
  if (n_distinct < 2 || (share < 1 && n_repeated < 2 && n_distinct < 16)) return 0;
  // Quantised values show their step. Continuous ones get a fraction of the spacing that all the
  // frames have where they are densest, so that no cluster is ever too tight for its floor.
  const std::size_t run = std::clamp<std::size_t>(n_distinct / 32, 1, 4);
  const double step =
      std::max(densest(sorted, n_distinct, 1), 0.25 * share * densest(sorted, n_distinct, run));
  return std::clamp(step * step / 12, 1e-300, 1e300);
}

/// (D) floors from the given frames, in rising order, of `data`.
std::vector<double> floors_at(const Sequences& data, const std::vector<std::size_t>& frames,
                              std::size_t n_frames) {
  std::vector<std::size_t> owners(frames.size());
  for (std::size_t i = 0, sequence = 0; i < frames.size(); ++i) {
    if (frames[i] >= data.offset(sequence + 1)) sequence = data.sequence_of(frames[i]);
    owners[i] = sequence;
  }
  const double share = static_cast<double>(frames.size()) / static_cast<double>(n_frames);
  std::vector<double> floors(data.n_features());
  Column column;
  for (std::size_t d = 0; d < floors.size(); ++d) {
    std::size_t size = 0;
    for (std::size_t i = 0; i < frames.size(); ++i) {
      const double value = data.value(owners[i], frames[i] - data.offset(owners[i]), d);
      if (std::isfinite(value)) column[size++] = value;
    }
    floors[d] = column_floor(column.data(), size, share);
  }
  return floors;
}

/// Keeps the least distinct values seen, in order.
void keep_least(std::vector<double>& least, double value) {
  if (!std::isfinite(value)) return;
  const auto place = std::lower_bound(least.begin(), least.end(), value);
  if (place != least.end() && *place == value) return;
  least.insert(place, value);
  if (least.size() > floor_fallback_values) least.pop_back();
}

/// Reads all the frames once for the features whose sample told nothing.
void scan_undecided(const Sequences& data, std::vector<double>& floors) {
  std::vector<std::size_t> features;
  for (std::size_t d = 0; d < floors.size(); ++d) {
    if (floors[d] == 0) features.push_back(d);
  }
  if (features.empty()) return;
  std::vector<std::vector<double>> least(features.size());
  std::vector<double> last(features.size(), NAN);
  for (std::size_t n = 0; n < data.size(); ++n) {
    for (std::size_t t = 0; t < data.length(n); ++t) {
      for (std::size_t i = 0; i < features.size(); ++i) {
        const double value = data.value(n, t, features[i]);
        if (value != last[i]) keep_least(least[i], last[i] = value);
      }
    }
  }
  for (std::size_t i = 0; i < features.size(); ++i) {
    floors[features[i]] = column_floor(least[i].data(), least[i].size(), 1);
  }
}

}  // namespace

std::vector<std::size_t> floor_sample(std::size_t n_frames) {
  std::vector<std::size_t> frames(std::min(n_frames, sample_size));
  std::iota(frames.begin(), frames.end(), 0);
  if (n_frames <= sample_size) return frames;
  // A scrambled place in each stratum cannot fall in step with periodic data.
  const std::size_t width = n_frames / sample_size;
  const std::size_t n_wider = n_frames % sample_size;
  std::uint64_t state = 0;
  for (std::size_t i = 0; i < sample_size; ++i) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    frames[i] = i * width + i * n_wider / sample_size + (state >> 24U) % width;
  }
  return frames;
}

std::vector<double> floor_of_sample(const Sequences& sample, std::size_t n_frames) {
  return floors_at(sample, floor_sample(sample.n_frames()), std::max(n_frames, sample.n_frames()));
}

}  // namespace detail

std::vector<double> variance_floor(const Sequences& data) {
  std::vector<double> floors = detail::floor_of_sample(data, data.n_frames());
  if (data.n_frames() > detail::sample_size) detail::scan_undecided(data, floors);
  return floors;
}

}  // namespace mhmm
