// A hidden Markov model with Gaussian-mixture emissions.
// Q states, M components per state, D features. Every array is row-major.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mhmm {

namespace detail {
class ChainTables;
struct ModelState;
}  // namespace detail

/// Larger models are refused before anything is allocated for them.
inline constexpr std::size_t max_states = 16384;
inline constexpr std::size_t max_components = std::size_t{1} << 20U;  ///< Q * M
inline constexpr std::size_t max_features = 65536;
inline constexpr std::size_t max_array_values = std::size_t{1} << 28U;  ///< in any one parameter

/// `tied` is one full matrix for all components, `tied_state` one for each state.
enum class Covariance : std::uint8_t { spherical, diag, full, tied, tied_state };

/// "spherical", "diag", "full", "tied" or "tied-state".
const char* covariance_name(Covariance kind);
Covariance parse_covariance(std::string_view name);
/// The number of values stored for one component: 1, D or D * D.
std::size_t covariance_size(Covariance kind, std::size_t n_features);
/// Throws `InputError` if a size is 0 or past the limits above.
void check_sizes(std::size_t n_states, std::size_t n_mix, std::size_t n_features, Covariance kind);

struct Parameters {
  std::size_t n_states = 0;
  std::size_t n_mix = 1;
  std::size_t n_features = 0;
  Covariance covariance = Covariance::diag;
  std::vector<double> start;               ///< (Q)
  std::vector<double> transitions;         ///< (Q, Q), from row to column
  std::vector<double> weights;             ///< (Q, M); 0 is an absent component
  std::vector<double> means;               ///< (Q, M, D)
  std::vector<double> covariances;         ///< (Q, M), (Q, M, D) or, tied kinds too, (Q, M, D, D)
  std::vector<double> end;                 ///< empty, or (Q): a factor on the last frame's state
  std::vector<std::string> feature_names;  ///< empty, or (D)
};

/// The Markov chain alone, for recursions on a given table of log-densities.
class Chain {
 public:
  Chain(std::vector<double> start, std::vector<double> transitions, std::vector<double> end = {});
  explicit Chain(std::shared_ptr<const detail::ChainTables> tables) : tables_(std::move(tables)) {}

  [[nodiscard]] std::size_t n_states() const;
  [[nodiscard]] const detail::ChainTables& tables() const { return *tables_; }

 private:
  std::shared_ptr<const detail::ChainTables> tables_;
};

/// Immutable, checked and factorised once. Copies are cheap, and any number of threads may share
/// one.
class Model {
 public:
  /// Probabilities that sum to 1 within typed rounding (0.002) are rescaled to sum to 1.
  explicit Model(Parameters parameters);

  [[nodiscard]] const Parameters& parameters() const;
  [[nodiscard]] std::size_t n_states() const { return parameters().n_states; }
  [[nodiscard]] std::size_t n_mix() const { return parameters().n_mix; }
  [[nodiscard]] std::size_t n_features() const { return parameters().n_features; }
  [[nodiscard]] Covariance covariance() const { return parameters().covariance; }
  [[nodiscard]] const Chain& chain() const;
  [[nodiscard]] const detail::ModelState& state() const { return *state_; }

 private:
  std::shared_ptr<const detail::ModelState> state_;
};

}  // namespace mhmm
