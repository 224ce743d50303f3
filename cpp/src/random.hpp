// Random numbers that do not depend on the standard library's distributions.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace mhmm::detail {

/// Layers of equal area that cover exp(-x * x / 2) for x >= 0. Layer 0 also stands for the tail.
struct Ziggurat {
  static constexpr std::size_t n_layers = 256;
  static constexpr double tail_start = 3.6541528853610088;
  static constexpr double layer_area = 4.928673233974655e-3;

  /// Layer i spans [0, width[i]] by [height[i], height[i + 1]].
  std::array<double, n_layers + 1> width{};
  std::array<double, n_layers + 1> height{};

  Ziggurat() {
    width[1] = tail_start;
    height[1] = std::exp(-0.5 * tail_start * tail_start);
    width[0] = layer_area / height[1];
    for (std::size_t i = 2; i < n_layers; ++i) {
      height[i] = height[i - 1] + layer_area / width[i - 1];
      width[i] = std::sqrt(-2 * std::log(height[i]));
    }
    height[n_layers] = 1;
  }

  static const Ziggurat& shared() {
    static const Ziggurat table;
    return table;
  }
};

/// The xoshiro256++ generator. It is cheap to make, so give each job a `stream` of its own.
class Random {
 public:
  Random(std::uint64_t seed, std::uint64_t stream) : ziggurat_(&Ziggurat::shared()) {
    // Every word depends on both numbers, and no two pairs give the same state.
    for (std::uint64_t& word : state_) {
      seed += scramble(stream + golden_ratio);
      stream += scramble(seed + golden_ratio);
      word = stream;
    }
  }

  std::uint64_t bits() {
    auto& [a, b, c, d] = state_;
    const std::uint64_t result = rotate(a + d, 23) + a;
    const std::uint64_t shifted = b << 17U;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = rotate(d, 45);
    return result;
  }

  /// In [0, 1).
  double uniform() { return fraction(bits()); }

  /// Standard normal: a uniform point in a random layer, kept if it lies under the curve.
  double normal() {
    const auto& width = ziggurat_->width;
    const auto& height = ziggurat_->height;
    for (;;) {
      const std::uint64_t word = bits();
      const std::size_t layer = word % Ziggurat::n_layers;
      const double x = (2 * fraction(word) - 1) * width[layer];
      if (std::abs(x) < width[layer + 1]) return x;
      if (layer == 0) return std::copysign(normal_tail(), x);
      const double y = height[layer] + uniform() * (height[layer + 1] - height[layer]);
      if (y < std::exp(-0.5 * x * x)) return x;
    }
  }

 private:
  static constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;

  static std::uint64_t rotate(std::uint64_t word, unsigned by) {
    return (word << by) | (word >> (64U - by));
  }

  /// The finaliser of SplitMix64.
  static std::uint64_t scramble(std::uint64_t word) {
    word = (word ^ (word >> 30U)) * 0xbf58476d1ce4e5b9U;
    word = (word ^ (word >> 27U)) * 0x94d049bb133111ebU;
    return word ^ (word >> 31U);
  }

  /// The top 53 bits, in [0, 1).
  static double fraction(std::uint64_t word) {
    return static_cast<double>(static_cast<std::int64_t>(word >> 11U)) * 0x1p-53;
  }

  double normal_tail() {
    for (;;) {
      const double excess = -std::log(1 - uniform()) / Ziggurat::tail_start;
      if (excess * excess < -2 * std::log(1 - uniform())) return Ziggurat::tail_start + excess;
    }
  }

  std::array<std::uint64_t, 4> state_{};
  const Ziggurat* ziggurat_;
};

}  // namespace mhmm::detail
