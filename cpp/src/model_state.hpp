// What a Model holds.
#pragma once

#include "engine/chain_tables.hpp"
#include "engine/gaussian_tables.hpp"
#include "mhmm/model.hpp"

namespace mhmm::detail {

struct ModelState {
  explicit ModelState(Parameters checked);

  Parameters parameters;
  Chain chain;
  GaussianTables gaussians;
};

}  // namespace mhmm::detail
