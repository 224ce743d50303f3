// The whole public API.
#pragma once

#include "mhmm/errors.hpp"
#include "mhmm/inference.hpp"
#include "mhmm/initialize.hpp"
#include "mhmm/model.hpp"
#include "mhmm/model_file.hpp"
#include "mhmm/options.hpp"
#include "mhmm/sampling.hpp"
#include "mhmm/sequences.hpp"
#include "mhmm/statistics.hpp"
#include "mhmm/stream.hpp"
#include "mhmm/update.hpp"
