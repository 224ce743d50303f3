#include "mhmm/model.hpp"

#include <utility>

#include "model_state.hpp"
#include "parameter_checks.hpp"

namespace mhmm {

Chain::Chain(std::vector<double> start, std::vector<double> transitions,
             std::vector<double> end) {  // NOLINT(performance-unnecessary-value-param)
  detail::check_chain(start, transitions, end);
  tables_ = std::make_shared<const detail::ChainTables>(start, transitions, end);
}

std::size_t Chain::n_states() const { return tables_->n_states(); }

detail::ModelState::ModelState(Parameters checked)
    : parameters(std::move(checked)),
      chain(std::make_shared<const ChainTables>(parameters.start, parameters.transitions,
                                                parameters.end)),
      gaussians(parameters) {}

Model::Model(Parameters parameters) {
  detail::check_parameters(parameters);
  state_ = std::make_shared<const detail::ModelState>(std::move(parameters));
}

const Parameters& Model::parameters() const { return state_->parameters; }

const Chain& Model::chain() const { return state_->chain; }

}  // namespace mhmm
