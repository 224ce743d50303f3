// The proof that cutting a sequence changed nothing.
//
// Both pieces at a seam hold the frame before the cut. The first piece of a sequence starts from
// the truth, so if the forward values agree at every seam, every piece has the true ones. The same
// goes backwards from the last piece.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <vector>

namespace mhmm::detail {

/// Thrown when the two sides of a seam differ: the overlap was too short.
struct SeamMismatch : std::exception {};

class Seams {
 public:
  enum class Side : std::uint8_t {
    forward,   ///< logs of alpha, which must agree however small alpha is
    backward,  ///< posteriors, or the best path's state
  };

  /// Forward values below `negligible`, on both sides, agree if either was flushed to zero as NaN.
  Seams(std::size_t n_seams, double epsilon, double negligible)
      : waiting_(2 * n_seams), epsilon_(epsilon), negligible_(negligible) {}

  /// Keeps one piece's values until those of the other arrive.
  void meet(std::uint32_t seam, Side side, std::vector<double> values);

 private:
  [[nodiscard]] bool agree(Side side, double a, double b) const;

  std::vector<std::vector<double>> waiting_;
  std::mutex mutex_;
  double epsilon_;
  double negligible_;
};

}  // namespace mhmm::detail
