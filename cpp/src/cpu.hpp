// The kernels for this CPU, and its floating-point mode.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/kernels.hpp"

namespace mhmm::detail {

const kernels::KernelSet& kernel_set();

template <class Real>
const kernels::Kernels<Real>& kernels_for() {
  if constexpr (std::is_same_v<Real, double>) {
    return kernel_set().float64;
  } else {
    return kernel_set().float32;
  }
}

/// Sets whether this thread treats subnormals, which are slow, as zero, until the scope ends.
class SubnormalMode {
 public:
  explicit SubnormalMode(bool flush);
  ~SubnormalMode();
  SubnormalMode(const SubnormalMode&) = delete;
  SubnormalMode& operator=(const SubnormalMode&) = delete;
  SubnormalMode(SubnormalMode&&) = delete;
  SubnormalMode& operator=(SubnormalMode&&) = delete;

 private:
  std::uint64_t saved_;
};

}  // namespace mhmm::detail
