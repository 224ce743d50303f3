// Prints this CPU's float64 multiply-add peak in GFLOP/s, on the number of threads in argv[1].
// Compile it with -march=native, so that the vectors are as wide as the CPU's.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

namespace {

// There must be enough independent sums to hide the latency, and few enough to stay in registers.
#if defined(__AVX512F__)
constexpr int lanes = 8, n_sums = 16;
#elif defined(__AVX__)
constexpr int lanes = 4, n_sums = 12;
#elif defined(__aarch64__)
constexpr int lanes = 2, n_sums = 24;
#else
constexpr int lanes = 2, n_sums = 12;
#endif
constexpr long n_steps = 10'000'000;
constexpr int n_trials = 20;

using Vector = double __attribute__((vector_size(lanes * sizeof(double))));

void multiply_add(double factor, volatile double* result) {
  Vector sums[n_sums];
  for (int i = 0; i < n_sums; ++i) sums[i] = Vector{} + static_cast<double>(i);
  for (long step = 0; step < n_steps; ++step) {
#pragma GCC unroll 32
    for (Vector& sum : sums) sum += sum * factor;
  }
  double total = 0;
  for (const Vector& sum : sums) {
    for (int lane = 0; lane < lanes; ++lane) total += sum[lane];
  }
  *result = total;
}

}  // namespace

int main(int argc, char** argv) {
  const int n_threads = argc > 1 ? std::stoi(argv[1]) : 1;
  std::vector<double> results(n_threads);
  double best = 0;
  for (int trial = 0; trial < n_trials; ++trial) {
    const auto begin = std::chrono::steady_clock::now();
    std::vector<std::thread> threads;
    threads.reserve(results.size());
    for (double& result : results) threads.emplace_back(multiply_add, 1e-9 * argc, &result);
    for (std::thread& thread : threads) thread.join();
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - begin;
    best = std::max(best, 2.0 * lanes * n_sums * n_steps * n_threads / seconds.count());
  }
  std::printf("%.1f\n", best * 1e-9);
}
