#include "engine/seams.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace mhmm::detail {

bool Seams::agree(Side side, double a, double b) const {
  // Two runs that have forgotten their starts still differ by the rounding of their last frames.
  const double rounding = std::min(1000 * epsilon_, 3e-5);
  if (side == Side::backward) return std::abs(a - b) <= rounding;
  if (std::isnan(a) || std::isnan(b)) return !(a > negligible_) && !(b > negligible_);
  if (std::isinf(a) || std::isinf(b)) return a == b;
  return std::abs(a - b) <= rounding + 8 * epsilon_ * std::abs(a + b);
}

void Seams::meet(std::uint32_t seam, Side side, std::vector<double> values) {
  const std::scoped_lock lock(mutex_);
  std::vector<double>& slot = waiting_[2 * std::size_t{seam} + static_cast<std::size_t>(side)];
  if (slot.empty()) {
    slot = std::move(values);
    return;
  }
  const std::vector<double> other = std::exchange(slot, {});
  for (std::size_t j = 0; j < values.size(); ++j) {
    if (!agree(side, values[j], other[j])) throw SeamMismatch();
  }
}

}  // namespace mhmm::detail
