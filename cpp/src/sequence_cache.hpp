// What is worked out once per data set, not once per E-step.
#pragma once

#include <mutex>
#include <vector>

namespace mhmm::detail {

struct SequenceCache {
  std::once_flag floor_once;
  std::vector<double> variance_floor;
};

}  // namespace mhmm::detail
