// Loads a model, then scores and decodes a batch of sequences:  score MODEL SEQUENCES
#include <cstddef>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <mhmm/mhmm.hpp>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

/// Each line is one sequence: the values of its first frame, then of its second, and so on.
std::vector<std::vector<double>> read_sequences(const std::string& path, std::size_t n_features) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::vector<std::vector<double>> sequences;
  for (std::string line; std::getline(file, line);) {
    std::istringstream text(line);
    sequences.emplace_back(std::istream_iterator<double>(text), std::istream_iterator<double>());
    if (!text.eof() || sequences.back().size() % n_features != 0) {
      throw std::runtime_error("not whole frames of numbers: " + line);
    }
  }
  return sequences;
}

void score_batch(const mhmm::Model& model, const std::vector<std::vector<double>>& sequences) {
  mhmm::Sequences batch(model.n_features());  // a view: the frames stay where they are
  for (const auto& values : sequences) batch.add(values.data(), values.size() / model.n_features());

  const std::vector<double> scores = mhmm::score(model, batch);
  const mhmm::Decoding best = mhmm::decode(model, batch);

  std::cout << "log_likelihood,best_path,n_switches\n" << std::setprecision(17);
  for (std::size_t n = 0; n < batch.size(); ++n) {
    int n_switches = 0;
    for (std::size_t t = batch.offset(n) + 1; t < batch.offset(n) + batch.length(n); ++t) {
      if (best.states[t] != best.states[t - 1]) ++n_switches;
    }
    std::cout << scores[n] << ',' << best.log_prob[n] << ',' << n_switches << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: score MODEL SEQUENCES\n";
    return 2;
  }
  try {
    const mhmm::Model model = mhmm::load(argv[1]);
    score_batch(model, read_sequences(argv[2], model.n_features()));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
