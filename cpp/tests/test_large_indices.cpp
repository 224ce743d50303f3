// Data of more than 2^31 values, all zero but the last frame. Pages that are only read take no
// memory, so this needs under 1 GB.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <mhmm/mhmm.hpp>
#include <vector>

#include "check.hpp"

namespace {

constexpr std::size_t n_values = (std::size_t{1} << 31U) + 4096;
constexpr double far = 100;

/// Independent frames, from a Gaussian at 0 or one at `far`.
mhmm::Model two_levels(std::size_t n_features) {
  mhmm::Parameters parameters;
  parameters.n_states = 2;
  parameters.n_features = n_features;
  parameters.start = {0.75, 0.25};
  parameters.transitions = {0.75, 0.25, 0.75, 0.25};
  parameters.weights = {1, 1};
  parameters.means.resize(n_features, 0);
  parameters.means.resize(2 * n_features, far);
  parameters.covariances.assign(2 * n_features, 1);
  return mhmm::Model(parameters);
}

void the_last_frame_counts(const mhmm::Model& model, const mhmm::Sequences& data) {
  const auto n_zeros = static_cast<double>(data.n_frames() - 1);
  const double peak = -0.5 * static_cast<double>(model.n_features()) * std::log(2 * std::acos(-1));
  const double expected = n_zeros * (peak + std::log(0.75)) + peak + std::log(0.25);
  const mhmm::Statistics sums = mhmm::statistics(model, data);
  check_close({sums.log_likelihood}, {expected}, 1e-9, "the log-likelihood");
  check_close(sums.counts, {n_zeros, 1}, 1e-9, "the counts");
  const mhmm::Decoding best = mhmm::decode(model, data);
  check(best.states.back() == 1 && best.states[best.states.size() - 2] == 0, "the path's end");
}

}  // namespace

int main() {
  const std::unique_ptr<float[], decltype(&std::free)> values(
      static_cast<float*>(std::calloc(n_values, sizeof(float))), &std::free);
  check(values != nullptr, "8 GiB of address space are free");
  constexpr std::size_t n_features = 64;
  constexpr std::size_t n_frames = n_values / n_features;
  std::fill_n(&values[n_values - n_features], n_features, far);

  const mhmm::Model model = two_levels(n_features);
  the_last_frame_counts(model, {values.get(), n_frames, n_features});
  const std::vector<std::size_t> lengths(n_frames / 64, 64);
  the_last_frame_counts(model, {values.get(), lengths, n_features});

  // The same values as frames of one feature.
  const mhmm::Model narrow = two_levels(1);
  const double at_zero = mhmm::score(narrow, {&values[0], 1, 1})[0];
  const double at_far = mhmm::score(narrow, {&values[n_values - 1], 1, 1})[0];
  check_close(mhmm::score(narrow, {values.get(), n_values, 1}),
              {(n_values - n_features) * at_zero + n_features * at_far}, 1e-9, "2^31 frames");
}
