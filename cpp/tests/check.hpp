// Assertions that hold in every build type.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <vector>

inline void check(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", claim);
  std::abort();
}

/// The tolerance is absolute below 1 and relative above it.
inline void check_close(const std::vector<double>& actual, const std::vector<double>& expected,
                        double tolerance, const char* claim) {
  check(actual.size() == expected.size(), claim);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double error = std::abs(actual[i] - expected[i]) / std::max(1.0, std::abs(expected[i]));
    if (actual[i] == expected[i] || error <= tolerance) continue;
    std::fprintf(stderr, "value %zu is %.17g, not %.17g\n", i, actual[i], expected[i]);
    check(false, claim);
  }
}
