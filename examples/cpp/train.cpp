// Trains a model on synthetic sequences and saves it:  train MODEL
#include <cstddef>
#include <iostream>
#include <mhmm/mhmm.hpp>
#include <numeric>
#include <vector>

namespace {

/// A machine that idles or works, seen through two sensors.
mhmm::Model true_model() {
  mhmm::Parameters parameters;
  parameters.n_states = 2;
  parameters.n_mix = 2;
  parameters.n_features = 2;
  parameters.covariance = mhmm::Covariance::diag;
  parameters.start = {1, 0};
  parameters.transitions = {0.95, 0.05, 0.1, 0.9};
  parameters.weights = {0.5, 0.5, 0.3, 0.7};
  parameters.means = {0, 0, 0, 4, 12, 10, 16, 10};
  parameters.covariances = {1, 1, 1, 0.5, 2, 1, 1, 1};
  return mhmm::Model(parameters);
}

/// EM from one start, until an iteration gains less than `tolerance` a frame.
mhmm::Model train(const mhmm::Sequences& data, double tolerance) {
  mhmm::Structure structure;
  structure.n_states = 2;
  structure.n_mix = {2};
  structure.covariance = mhmm::Covariance::diag;
  mhmm::Model model = mhmm::initialize(data, structure);
  mhmm::Statistics sums = mhmm::statistics(model, data);
  for (int iteration = 0; iteration < 500; ++iteration) {
    const double before = sums.log_likelihood;
    model = mhmm::update(model, sums);
    sums = mhmm::statistics(model, data);
    if (sums.log_likelihood - before < tolerance * sums.n_frames) break;
  }
  return model;
}

double total_score(const mhmm::Model& model, const mhmm::Sequences& data) {
  const std::vector<double> scores = mhmm::score(model, data);
  return std::accumulate(scores.begin(), scores.end(), 0.0);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: train MODEL\n";
    return 2;
  }
  const mhmm::Model truth = true_model();
  const std::vector<std::size_t> lengths{400, 250, 900, 50};
  const std::vector<double> frames = mhmm::sample(truth, lengths, /*seed=*/0).frames;
  const mhmm::Sequences data(frames.data(), lengths, truth.n_features());

  mhmm::save(train(data, 1e-7), argv[1]);

  const double gain = total_score(mhmm::load(argv[1]), data) - total_score(truth, data);
  std::cout << "log-likelihood of the fit, less that of the true model: " << gain << '\n';
  return gain > 0 ? 0 : 1;
}
