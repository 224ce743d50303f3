// Draws from a model: first the state paths, then the frames, which are independent given them.
#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "message.hpp"
#include "mhmm/sampling.hpp"
#include "parallel.hpp"
#include "random.hpp"

namespace mhmm {
namespace {

using detail::Random;

/// The frames, states and components of one call: 32 GiB.
constexpr std::uint64_t max_sample_values = std::uint64_t{1} << 32U;
/// Each block of frames is one job with its own random stream, so the draws depend on this number.
constexpr std::size_t block_frames = 2048;
/// Multiplications between two polls for an interrupt.
constexpr std::size_t work_between_polls = std::size_t{1} << 18U;

/// Draws a column from a row of probabilities. Zeros are not stored, so they cannot be drawn.
class Choices {
 public:
  Choices(const std::vector<double>& rows, std::size_t n_columns) {
    for (std::size_t first = 0; first < rows.size(); first += n_columns) {
      double sum = 0;
      for (std::size_t column = 0; column < n_columns; ++column) {
        if (rows[first + column] == 0) continue;
        sum += rows[first + column];
        cumulative_.push_back(sum);
        columns_.push_back(static_cast<std::uint32_t>(column));
      }
      offsets_.push_back(columns_.size());
    }
  }

  std::size_t draw(std::size_t row, Random& random) const {
    std::size_t first = offsets_[row];
    std::size_t count = offsets_[row + 1] - first;
    const double target = random.uniform();
    // A binary search without branches. The row's last entry takes what rounding leaves over.
    while (count > 1) {
      const std::size_t half = count / 2;
      first += cumulative_[first + half - 1] <= target ? half : 0;
      count -= half;
    }
    return columns_[first];
  }

 private:
  std::vector<double> cumulative_;
  std::vector<std::uint32_t> columns_;
  std::vector<std::size_t> offsets_{0};
};

/// Draws a frame from a component, as its mean plus a root of its covariance times white noise.
class Gaussians {
 public:
  explicit Gaussians(const Parameters& parameters)
      : means_(parameters.means.data()),
        n_features_(parameters.n_features),
        root_size_(covariance_size(parameters.covariance, parameters.n_features)),
        roots_(parameters.covariances) {
    if (!has_matrices()) {
      for (double& variance : roots_) variance = std::sqrt(variance);
      return;
    }
    const auto size = static_cast<Eigen::Index>(n_features_);
    for (std::size_t component = 0; component < parameters.weights.size(); ++component) {
      if (parameters.weights[component] == 0) continue;
      Eigen::Map<Eigen::MatrixXd> matrix(&roots_[component * root_size_], size, size);
      // In place: column j of the lower Cholesky factor ends up contiguous.
      if (Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(matrix).info() != Eigen::Success) {
        detail::reject("covariances: the matrix of state ", component / parameters.n_mix,
                       " is too near singular to sample from");
      }
    }
  }

  /// The multiplications in one draw.
  [[nodiscard]] std::size_t cost() const { return std::max(root_size_, n_features_); }

  /// `frame` holds zeros on entry.
  void draw(std::size_t component, Random& random, double* frame) const {
    const double* mean = means_ + component * n_features_;
    const double* root = &roots_[component * root_size_];
    if (has_matrices()) {
      for (std::size_t j = 0; j < n_features_; ++j, root += n_features_) {
        const double noise = random.normal();
        for (std::size_t i = j; i < n_features_; ++i) frame[i] += root[i] * noise;
        frame[j] += mean[j];
      }
    } else {
      const std::size_t step = root_size_ == 1 ? 0 : 1;
      for (std::size_t j = 0; j < n_features_; ++j) {
        frame[j] = mean[j] + root[j * step] * random.normal();
      }
    }
  }

 private:
  [[nodiscard]] bool has_matrices() const { return root_size_ > n_features_; }

  const double* means_;
  std::size_t n_features_;
  std::size_t root_size_;
  std::vector<double> roots_;
};

/// The first frame of each sequence, and then the total.
std::vector<std::size_t> checked_offsets(const std::vector<std::size_t>& lengths,
                                         std::size_t n_features) {
  const std::uint64_t max_frames = max_sample_values / (n_features + 2);
  std::vector<std::size_t> offsets{0};
  for (const std::size_t length : lengths) {
    if (length > max_frames - offsets.back()) {
      detail::reject("n_frames: one call draws at most ", max_frames,
                     " frames from this model (32 GiB); draw them in several calls");
    }
    offsets.push_back(offsets.back() + length);
  }
  return offsets;
}

std::size_t n_blocks(std::size_t n_frames) { return (n_frames + block_frames - 1) / block_frames; }

/// A job walks all the sequences that start in its block, on the even streams.
void draw_states(const Parameters& parameters, const std::vector<std::size_t>& offsets,
                 std::uint64_t seed, const Options& options, std::int64_t* states) {
  const Choices start(parameters.start, parameters.n_states);
  const Choices transitions(parameters.transitions, parameters.n_states);
  const auto job = [&](std::size_t block, const detail::Worker& worker) {
    Random random(seed, 2 * block);
    auto sequence = std::lower_bound(offsets.begin(), offsets.end() - 1, block * block_frames);
    for (; sequence + 1 != offsets.end() && *sequence < (block + 1) * block_frames; ++sequence) {
      const std::size_t end = sequence[1];
      std::size_t state = start.draw(0, random);
      for (std::size_t t = *sequence; t < end; ++t) {
        states[t] = static_cast<std::int64_t>(state);
        state = transitions.draw(state, random);
        if ((t + 1) % work_between_polls == 0) worker.poll();
      }
    }
  };
  detail::parallel_for(n_blocks(offsets.back()), options, job);
}

/// A job fills its block of frames, on the odd streams.
void draw_frames(const Parameters& parameters, std::uint64_t seed, const Options& options,
                 Sample& result) {
  const Choices weights(parameters.weights, parameters.n_mix);
  const Gaussians gaussians(parameters);
  const std::size_t n_frames = result.states.size();
  const auto job = [&](std::size_t block, const detail::Worker& worker) {
    Random random(seed, 2 * block + 1);
    std::size_t work = 0;
    const std::size_t end = std::min(n_frames, (block + 1) * block_frames);
    for (std::size_t t = block * block_frames; t < end; ++t) {
      const auto state = static_cast<std::size_t>(result.states[t]);
      const std::size_t component = parameters.n_mix == 1 ? 0 : weights.draw(state, random);
      result.components[t] = static_cast<std::int64_t>(component);
      gaussians.draw(state * parameters.n_mix + component, random,
                     &result.frames[t * parameters.n_features]);
      work += gaussians.cost();
      if (work >= work_between_polls) {
        worker.poll();
        work = 0;
      }
    }
    worker.poll();
  };
  detail::parallel_for(n_blocks(n_frames), options, job);
}

}  // namespace

Sample sample(const Model& model, const std::vector<std::size_t>& lengths, std::uint64_t seed,
              const Options& options) {
  const std::vector<std::size_t> offsets = checked_offsets(lengths, model.n_features());
  Sample result;
  result.frames.resize(offsets.back() * model.n_features());
  result.states.resize(offsets.back());
  result.components.resize(offsets.back());
  draw_states(model.parameters(), offsets, seed, options, result.states.data());
  draw_frames(model.parameters(), seed, options, result);
  return result;
}

}  // namespace mhmm
