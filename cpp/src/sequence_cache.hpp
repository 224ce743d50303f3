// What is worked out once per data set, not once per E-step.
#pragma once

#include <vector>

#include "engine/lazy.hpp"

namespace mhmm::detail {

struct SequenceCache {
  Lazy<std::vector<double>> variance_floor;
};

}  // namespace mhmm::detail
