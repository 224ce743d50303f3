// The frames that a start is made from, and the features that they are clustered by.
#pragma once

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
  std::vector<double> progress;      ///< how far each frame is through its sequence, in (0, 1)
  std::vector<double> weights;
};

/// All the frames that have a weight or, past `limit`, blocks from across them and some labelled
/// frames of each state. Throws on an infinite value, a bad label or a bad weight.
FrameSample sample_frames(const Sequences& data, const Evidence& evidence, std::size_t n_states,
                          std::size_t limit, Random& random);

/// Each feature at mean 0 and variance 1, measured so that a few outliers do not count.
Points standardised(Points points);
/// The means over a window about each point that stays within its run.
Points window_means(const Points& points, const std::vector<std::size_t>& runs, std::size_t window);
/// Means, log spreads and correlations over such windows; for a window of 1, the log radius.
Points window_spreads(const Points& points, const std::vector<std::size_t>& runs,
                      std::size_t window);

}  // namespace mhmm::detail
