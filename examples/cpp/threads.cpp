// One model serves many threads at once, with no lock and no copy:  threads MODEL
#include <cstddef>
#include <future>
#include <iostream>
#include <mhmm/mhmm.hpp>
#include <vector>

namespace {

/// What a server's worker does: it scores each request on its own thread.
std::vector<double> serve(const mhmm::Model& model, unsigned worker) {
  mhmm::Options options;
  options.threads = 1;  // the workers already fill the cores
  std::vector<double> scores;
  for (std::size_t length = 1; length <= 50; ++length) {
    const std::vector<double> frames = mhmm::sample(model, {length}, worker, options).frames;
    const mhmm::Sequences request(frames.data(), length, model.n_features());
    scores.push_back(mhmm::score(model, request, options)[0]);
    scores.push_back(mhmm::decode(model, request, options).log_prob[0]);
  }
  return scores;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: threads MODEL\n";
    return 2;
  }
  const mhmm::Model model = mhmm::load(argv[1]);
  constexpr unsigned n_workers = 8;
  std::vector<std::future<std::vector<double>>> answers(n_workers);
  for (unsigned worker = 0; worker < n_workers; ++worker) {
    answers[worker] = std::async(std::launch::async, [&, worker] { return serve(model, worker); });
  }

  unsigned n_agreeing = 0;
  for (unsigned worker = 0; worker < n_workers; ++worker) {
    if (answers[worker].get() == serve(mhmm::load(argv[1]), worker)) ++n_agreeing;
  }
  std::cout << n_agreeing << " of " << n_workers << " workers gave the bits of a run alone\n";
  return n_agreeing == n_workers ? 0 : 1;
}
