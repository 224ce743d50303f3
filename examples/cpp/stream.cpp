// Follows a live signal frame by frame, with a restart half way:  stream MODEL
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iostream>
#include <mhmm/mhmm.hpp>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: stream MODEL\n";
    return 2;
  }
  const mhmm::Model model = mhmm::load(argv[1]);
  constexpr std::size_t n_frames = 200;
  const std::vector<double> frames = mhmm::sample(model, {n_frames}, /*seed=*/2).frames;
  const std::vector<double> batch =
      mhmm::filter(model, mhmm::Sequences(frames.data(), n_frames, model.n_features()));

  mhmm::Stream stream(model);
  std::vector<double> probabilities(model.n_states());
  double difference = 0;
  for (std::size_t t = 0; t < n_frames; ++t) {
    stream.push(&frames[t * model.n_features()], 1, probabilities.data());
    for (std::size_t state = 0; state < model.n_states(); ++state) {
      difference += std::abs(probabilities[state] - batch[t * model.n_states() + state]);
    }
    if (t == n_frames / 2) {
      const std::vector<double> saved = stream.state();  // plain numbers, to store anywhere
      stream = mhmm::Stream::resume(model, saved);
    }
  }

  const auto likeliest = std::max_element(probabilities.begin(), probabilities.end());
  std::cout << "now in state " << likeliest - probabilities.begin() << ", with probability "
            << *likeliest << "\ndifference from the batch filter: " << difference << '\n';
  return difference < 1e-9 ? 0 : 1;
}
