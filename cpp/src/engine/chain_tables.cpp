#include "engine/chain_tables.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace mhmm::detail {
namespace {

using kernels::panel_width;
using kernels::Scaling;
using std::size_t;

template <class Real>
constexpr Real minus_infinity = -std::numeric_limits<Real>::infinity();

/// Writes mantissas in [1, 2) and then their exponents.
template <class Real>
void split(const std::vector<double>& values, Real* out) {
  for (size_t i = 0; i < values.size(); ++i) {
    int exponent = 0;
    out[i] = static_cast<Real>(2 * std::frexp(values[i], &exponent));
    out[values.size() + i] = values[i] > 0 ? static_cast<Real>(exponent - 1) : minus_infinity<Real>;
  }
}

template <class Real>
void take_logs(const std::vector<double>& values, Real* out) {
  for (const double value : values) *out++ = static_cast<Real>(std::log2(value));
}

template <class Real>
void find_stay_bounds(const kernels::Transitions<Real>& a, Real* bounds) {
  for (size_t j = 0; j < a.n_states; ++j) {
    Real stay = minus_infinity<Real>;
    Real enter = minus_infinity<Real>;
    for (size_t e = a.first_edge[j]; e < a.first_edge[j + 1]; ++e) {
      (a.sources[e] == j ? stay : enter) =
          a.sources[e] == j ? a.logs[e] : std::max(enter, a.logs[e]);
    }
    // No score is above 0. The margin leaves near ties to the full search.
    bounds[j] = std::isinf(stay) ? 1 : enter - stay + static_cast<Real>(0.01);
  }
}

}  // namespace

ChainTables::ChainTables(const std::vector<double>& start, const std::vector<double>& transitions,
                         const std::vector<double>& end)
    : start_(start), log_end_(end.size()), first_edge_(start.size() + 2) {
  take_logs(end, log_end_.data());
  const size_t n = start.size();
  const auto for_each_edge = [&](const auto& visit) {
    for (size_t i = 0; i < n; ++i) {
      const double* row = transitions.data() + i * n;
      for (size_t j = 0; j < n; ++j) {
        if (row[j] > 0) visit(i, j, row[j]);
      }
    }
  };
  bool rises = false;
  bool falls = false;
  for_each_edge([&](size_t i, size_t j, double) {
    ++first_edge_[j + 2];
    rises = rises || j > i;
    falls = falls || j < i;
  });
  one_way_ = n > 1 && !(rises && falls);
  std::partial_sum(first_edge_.begin(), first_edge_.end(), first_edge_.begin());
  sources_.resize(first_edge_.back());
  probabilities_.resize(first_edge_.back());
  for_each_edge([&](size_t i, size_t j, double probability) {
    const size_t e = first_edge_[j + 1]++;
    sources_[e] = static_cast<std::uint32_t>(i);
    probabilities_[e] = probability;
  });
  first_edge_.pop_back();
}

template <class Real, class Value>
void ChainTables::fill_panels(Real* panels, bool transposed, const Value* values) const {
  for (size_t j = 0; j < n_states(); ++j) {
    for (size_t e = first_edge_[j]; e < first_edge_[j + 1]; ++e) {
      const size_t row = transposed ? j : sources_[e];
      const size_t column = transposed ? sources_[e] : j;
      panels[(column / panel_width * n_states() + row) * panel_width + column % panel_width] =
          static_cast<Real>(values[e]);
    }
  }
}

template <class Real>
ChainTables::Stored<Real> ChainTables::build(Scaling scaling) const {
  const size_t n = n_states();
  // The wide recursion has a use for the matrix only if states have many ways in.
  const bool with_panels = dense() && (scaling != Scaling::wide || n_edges() > 3 * n);
  const size_t panel_size = with_panels ? (n + panel_width - 1) / panel_width * panel_width * n : 0;
  const size_t extra = scaling == Scaling::plain ? panel_size : 2 * n_edges();
  Stored<Real> stored{std::vector<Real>(panel_width + panel_size + extra + 2 * n), {}};
  void* aligned = stored.values.data();
  size_t space = stored.values.size() * sizeof(Real);
  Real* panels = static_cast<Real*>(std::align(panel_width * sizeof(float), 1, aligned, space));
  Real* rest = panels + panel_size;
  Real* start = rest + extra;

  kernels::Transitions<Real>& a = stored.view.transitions;
  a.n_states = n;
  a.first_edge = first_edge_.data();
  a.sources = sources_.data();
  a.panels = with_panels ? panels : nullptr;
  stored.view.start = start;
  if (scaling == Scaling::log) {
    take_logs(probabilities_, rest);
    take_logs(start_, start);
    a.logs = rest;
    std::fill_n(panels, panel_size, minus_infinity<Real>);
    if (with_panels) fill_panels(panels, false, a.logs);
    find_stay_bounds(a, start + n);
    stored.view.stay_above = start + n;
    return stored;
  }
  if (with_panels) fill_panels(panels, false, probabilities_.data());
  if (scaling == Scaling::plain) {
    fill_panels(rest, true, probabilities_.data());
    a.transposed_panels = rest;
    std::transform(start_.begin(), start_.end(), start,
                   [](double p) { return static_cast<Real>(p); });
  } else {
    split(probabilities_, rest);
    split(start_, start);
    a.mantissas = rest;
    a.exponents = rest + n_edges();
  }
  return stored;
}

template <class Real>
const ChainView<Real>& ChainTables::view(Scaling scaling) const {
  const auto& all = std::get<ByScaling<Real>>(stored_);
  const auto& lazy =
      scaling == Scaling::plain ? all.plain : (scaling == Scaling::wide ? all.wide : all.log);
  return lazy.get([&] { return build<Real>(scaling); }).view;
}

template const ChainView<double>& ChainTables::view(Scaling) const;
template const ChainView<float>& ChainTables::view(Scaling) const;

}  // namespace mhmm::detail
