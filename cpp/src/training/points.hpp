// The frames that a start is made from, and the features that they are clustered by.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "mhmm/sequences.hpp"
#include "mhmm/statistics.hpp"

namespace mhmm::detail {

using Random = std::mt19937_64;
using Labels = std::vector<std::int64_t>;

/// In [0, 1), with the same bits under every standard library.
inline double uniform(Random& random) { return static_cast<double>(random() >> 11U) * 0x1p-53; }

/// Row-major (size, width) values, with NaN for missing ones.
struct Points {
  std::size_t size = 0;
  std::size_t width = 0;
  std::vector<double> values;

  [[nodiscard]] const double* row(std::size_t i) const { return &values[i * width]; }
  [[nodiscard]] double* row(std::size_t i) { return &values[i * width]; }
  [[nodiscard]] Points rows(const std::vector<std::size_t>& indices) const;
};

/// Frames in their order in the data.
struct FrameSample {
  Points frames;
  std::vector<std::size_t> indices;  ///< of each frame in the data
  std::vector<std::size_t> runs;     ///< where each run of consecutive frames begins, then the size
  std::vector<std::size_t> firsts;   ///< those that begin a sequence
  std::vector<std::size_t> lasts;    ///< those that end one
  std::vector<double> progress;      ///< how far each frame is through its sequence, in (0, 1)
  std::vector<double> weights;
};

struct Sampling {
  std::size_t limit;           ///< about how many frames to take
  std::size_t block_frames;    ///< how many consecutive ones at a time
  const std::int64_t* labels;  ///< null, or (T): each label keeps some frames, however rare it is
  std::size_t n_labels;
};

/// All the frames that have a weight or, past the limit, blocks from across them.
/// Throws on an infinite value, a bad label or a bad weight.
FrameSample sample_frames(const Sequences& data, const Evidence& evidence, const Sampling& sampling,
                          Random& random);

/// Sums over the values of one feature that are not missing, about the first of them.
struct ColumnMoments {
  double count = 0;
  double origin = 0;
  double first = 0;
  double second = 0;

  [[nodiscard]] double mean() const { return count > 0 ? origin + first / count : 0; }
  [[nodiscard]] double variance() const {
    return count > 0 ? std::max(second - first * (first / count), 0.0) / count : 0;
  }
};

/// (n_groups, width). Without `groups` the points are one group, and without `weights` equal.
std::vector<ColumnMoments> column_moments(const Points& points, const Labels& groups = {},
                                          std::size_t n_groups = 1,
                                          const double* weights = nullptr);

/// Each feature at mean 0 and variance 1, measured so that a few outliers do not count.
Points standardised(const Points& points);
/// The means over a window about each point that stays within its run.
Points window_means(Points points, const std::vector<std::size_t>& runs, std::size_t window);
/// Means, log spreads and correlations over such windows; for a window of 1, the log radius.
Points window_spreads(const Points& points, const std::vector<std::size_t>& runs,
                      std::size_t window);

}  // namespace mhmm::detail
