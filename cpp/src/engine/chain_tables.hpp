// A Markov chain in the layouts that the recursions read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

#include "engine/lazy.hpp"
#include "kernels/kernels.hpp"

namespace mhmm::detail {

inline constexpr double ln_2 = 0.6931471805599453;
inline constexpr double log2_e = 1.4426950408889634;

template <class Real>
struct ChainView {
  kernels::Transitions<Real> transitions;
  /// As the recursion's carry: Q probabilities, Q logs, or Q mantissas and then Q exponents.
  const Real* start;
  /// Log scaling: staying in a state is the best way into it while its score is above this.
  const Real* stay_above;
};

class ChainTables {
 public:
  ChainTables(const std::vector<double>& start, const std::vector<double>& transitions,
              const std::vector<double>& end);

  [[nodiscard]] std::size_t n_states() const { return start_.size(); }
  [[nodiscard]] std::size_t n_edges() const { return sources_.size(); }
  /// Whether a full matrix product is cheaper than a walk over the non-zeros.
  [[nodiscard]] bool dense() const { return 5 * n_edges() >= n_states() * n_states(); }
  /// Whether states are only ever left behind. Such a chain never forgets its start.
  [[nodiscard]] bool one_way() const { return one_way_; }
  /// The scaling that a sum over paths tries first.
  [[nodiscard]] kernels::Scaling first_scaling() const {
    return dense() && !one_way_ ? kernels::Scaling::plain : kernels::Scaling::wide;
  }

  [[nodiscard]] const std::vector<std::uint32_t>& first_edge() const { return first_edge_; }
  [[nodiscard]] const std::vector<std::uint32_t>& sources() const { return sources_; }
  [[nodiscard]] const std::vector<double>& probabilities() const { return probabilities_; }
  /// log2 of the end factors, or empty.
  [[nodiscard]] const std::vector<double>& log_end() const { return log_end_; }

  template <class Real>
  [[nodiscard]] const ChainView<Real>& view(kernels::Scaling scaling) const;

 private:
  template <class Real>
  struct Stored {
    std::vector<Real> values;
    ChainView<Real> view;
  };
  template <class Real>
  struct ByScaling {
    Lazy<Stored<Real>> plain, wide, log;
  };
  template <class Real>
  [[nodiscard]] Stored<Real> build(kernels::Scaling scaling) const;
  template <class Real, class Value>
  void fill_panels(Real* panels, bool transposed, const Value* values) const;

  std::vector<double> start_;
  std::vector<double> log_end_;
  std::vector<std::uint32_t> first_edge_;
  std::vector<std::uint32_t> sources_;
  std::vector<double> probabilities_;
  bool one_way_ = false;
  std::tuple<ByScaling<double>, ByScaling<float>> stored_;
};

}  // namespace mhmm::detail
