// How a call runs: threads, precision and cancellation.
#pragma once

#include <cstdint>
#include <functional>

namespace mhmm {

enum class Precision : std::uint8_t { float64, float32 };

struct Options {
  /// 0 means `default_threads()`. Results have the same bits for any count.
  int threads = 0;
  /// float32 trades about nine digits for speed. Totals are still summed in double precision.
  Precision precision = Precision::float64;
  /// Polled from the calling thread during long calls; true makes the call throw `Interrupted`.
  std::function<bool()> interrupted;
};

/// OMP_NUM_THREADS if it is set, else the lesser of OpenMP's limit and the container's CPU quota.
int default_threads();

/// The kernels in use: "avx512", "avx2" or "baseline". The variable MHMM_ISA can force a lower set.
const char* instruction_set();

}  // namespace mhmm
