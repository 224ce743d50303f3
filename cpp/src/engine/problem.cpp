#include "engine/problem.hpp"

#include <cmath>
#include <limits>

#include "message.hpp"

namespace mhmm::detail {
namespace {

using std::size_t;

template <class Test>
void reject_values(const Sequences& data, const Test& is_bad, const char* name, const char* column,
                   const char* remedy) {
  for (size_t s = 0; s < data.size(); ++s) {
    for (size_t t = 0; t < data.length(s); ++t) {
      for (size_t d = 0; d < data.n_features(); ++d) {
        if (!is_bad(data.value(s, t, d))) continue;
        reject(name, " holds ", data.value(s, t, d), " at sequence ", s, ", frame ", t, ", ",
               column, " ", d, "; ", remedy);
      }
    }
  }
}

}  // namespace

Problem::Problem(const Model& source, const Sequences& sequences)
    : chain(source.chain().tables()), model(&source.state()), data(sequences) {
  if (data.n_features() != source.n_features()) {
    reject("data has ", data.n_features(), data.n_features() == 1 ? " feature" : " features",
           ", but the model has ", source.n_features(),
           "; each row is a frame, and each column a feature");
  }
}

Problem::Problem(const Chain& markov_chain, const Sequences& log_densities)
    : chain(markov_chain.tables()), data(log_densities) {
  if (data.n_features() != n_states()) {
    reject("log_densities has ", data.n_features(), " columns, but the chain has ", n_states(),
           " states");
  }
  reject_values(
      data, [](double value) { return !(value < std::numeric_limits<double>::max() / 2); },
      "log_densities", "state", "a log-density must be finite or -inf");
}

void reject_infinite(const Sequences& data, const char* name) {
  reject_values(
      data, [](double value) { return std::isinf(value); }, name, "feature",
      "values must be finite, or NaN where they are missing");
}

}  // namespace mhmm::detail
