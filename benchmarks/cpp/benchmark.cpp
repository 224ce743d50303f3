// Times the C++ interface on an 8 x 4 diagonal model of 13 features.
//
//     cmake -B build/cpp -DMHMM_TESTS=ON && cmake --build build/cpp -t mhmm_benchmark
//     build/cpp/benchmarks/cpp/mhmm_benchmark
#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <mhmm/mhmm.hpp>
#include <vector>

#include "random_model.hpp"

namespace {

constexpr std::size_t n_sequences = 1000;
constexpr std::size_t length = 200;
constexpr std::size_t n_frames = n_sequences * length;

/// Prints the median of seven passes over all the frames.
template <class Pass>
void report(const char* name, const Pass& pass) {
  std::array<double, 7> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    pass();
    time =
        std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  std::printf("%-36s %8.1f ns a frame\n", name, times[times.size() / 2] / n_frames);
}

}  // namespace

int main() {
  const mhmm::Model model(random_parameters(8, 4, 13, mhmm::Covariance::diag));
  const std::vector<std::size_t> lengths(n_sequences, length);
  const std::vector<double> frames = mhmm::sample(model, lengths, 0).frames;
  const mhmm::Sequences data(frames.data(), lengths, model.n_features());
  std::printf("%s kernels, %d threads\n", mhmm::instruction_set(), mhmm::default_threads());

  std::vector<double> out(model.n_states());
  for (const std::size_t lag : {0, 10}) {
    mhmm::Stream stream(model, lag);
    report(lag == 0 ? "push of one frame" : "push of one frame, lag 10", [&] {
      for (std::size_t t = 0; t < n_frames; ++t) {
        stream.push(&frames[t * model.n_features()], 1, out.data());
      }
    });
  }

  mhmm::Options one_thread;
  one_thread.threads = 1;
  report("score of a batch, one thread", [&] { mhmm::score(model, data, one_thread); });
  report("score of a batch", [&] { mhmm::score(model, data); });
  report("score, a call for each sequence", [&] {
    for (std::size_t n = 0; n < n_sequences; ++n) {
      mhmm::score(model, {&frames[n * length * model.n_features()], length, model.n_features()});
    }
  });
  report("decode of a batch", [&] { mhmm::decode(model, data); });
  report("EM iteration", [&] { mhmm::update(model, mhmm::statistics(model, data)); });
  report("sample", [&] { mhmm::sample(model, lengths, 0); });
}
