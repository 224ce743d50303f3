#include "parameter_checks.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string_view>
#include <unordered_set>

#include "message.hpp"

namespace mhmm {
namespace detail {
namespace {

using std::size_t;

constexpr std::array<const char*, 5> covariance_names{"spherical", "diag", "full", "tied",
                                                      "tied-state"};
/// Probabilities typed to three decimals may miss 1 by this much.
constexpr double typed_rounding = 2e-3 + 1e-12;
/// Entries that should be equal may differ by this much, as after a trip through float32.
constexpr double matrix_rounding = 1e-6;

void check_size(const char* name, size_t size, size_t expected, const char* shape) {
  if (size != expected) reject(name, " has ", size, " values, but ", shape, " needs ", expected);
}

/// Each row of `width` values must sum to 1.
void check_probabilities(const char* name, std::vector<double>& values, size_t width, bool rows) {
  for (size_t first = 0; first < values.size(); first += width) {
    double* row = values.data() + first;
    double total = 0;
    for (size_t j = 0; j < width; ++j) {
      if (row[j] == 0) continue;
      if (!(row[j] > 0) || std::isinf(row[j])) {
        reject(name, "[", rows ? message(first / width, ", ") : "", j, "] is ", row[j],
               "; a probability must be finite and not negative");
      }
      total += row[j];
    }
    const double miss = std::abs(total - 1);
    if (miss > typed_rounding) {
      reject(name, rows ? message(" row ", first / width) : "", " sums to ", total,
             "; probabilities must sum to 1");
    }
    if (miss > 4 * std::numeric_limits<double>::epsilon() * static_cast<double>(width)) {
      for (size_t j = 0; j < width; ++j) row[j] /= total;
    }
  }
}

void check_finite(const char* name, const Parameters& p, const std::vector<double>& values) {
  const auto bad =
      std::find_if(values.begin(), values.end(), [](double v) { return !std::isfinite(v); });
  if (bad == values.end()) return;
  const size_t each = values.size() / (p.n_states * p.n_mix);
  reject(name, component_index(p, static_cast<size_t>(bad - values.begin()) / each), " holds ",
         *bad, "; it must be finite");
}

/// Whether entry (i, j) of a covariance matrix equals `other` but for rounding.
bool matches(const double* matrix, size_t n, size_t i, size_t j, double other) {
  const double entry = matrix[i * n + j];
  return entry == other || std::abs(entry - other) <= matrix_rounding *
                                                          std::sqrt(matrix[i * n + i]) *
                                                          std::sqrt(matrix[j * n + j]);
}

void check_matrix(Parameters& p, size_t k, size_t group) {
  const size_t n = p.n_features;
  double* matrix = p.covariances.data() + k * n * n;
  const double* leader = matrix - k % group * n * n;
  for (size_t i = 0; i < n; ++i) {
    for (size_t j = 0; j <= i; ++j) {
      if (!matches(matrix, n, i, j, matrix[j * n + i])) {
        reject("covariances", component_index(p, k), " is not symmetric: entry (", i, ", ", j,
               ") is ", matrix[i * n + j], " and its mirror is ", matrix[j * n + i]);
      }
      if (!matches(matrix, n, i, j, leader[i * n + j])) {
        reject("covariances", component_index(p, k), " differs from covariances",
               component_index(p, k - k % group), ", but covariance is '",
               covariance_name(p.covariance), "'");
      }
      matrix[j * n + i] = matrix[i * n + j] = leader[i * n + j];
    }
  }
}

void check_covariances(Parameters& p) {
  const size_t each = covariance_size(p.covariance, p.n_features);
  const bool matrices = p.covariance != Covariance::spherical && p.covariance != Covariance::diag;
  for (size_t k = 0; k < p.n_states * p.n_mix; ++k) {
    for (size_t i = 0; i < each; i += matrices ? p.n_features + 1 : 1) {
      const double variance = p.covariances[k * each + i];
      if (variance < std::numeric_limits<double>::min()) {
        reject("covariances", component_index(p, k),
               " is not positive definite: it has the variance ", variance);
      }
    }
    if (matrices) check_matrix(p, k, tied_group(p));
  }
}

void check_names(const Parameters& p) {
  if (p.feature_names.empty()) return;
  if (p.feature_names.size() != p.n_features) {
    reject("feature_names has ", p.feature_names.size(), " names for ", p.n_features, " features");
  }
  std::unordered_set<std::string_view> seen;
  for (const std::string& name : p.feature_names) {
    if (!seen.insert(name).second) reject("feature_names has '", name, "' twice");
  }
}

}  // namespace

std::string component_index(const Parameters& p, size_t component) {
  return message("[", component / p.n_mix, ", ", component % p.n_mix, "]");
}

size_t tied_group(const Parameters& p) {
  if (p.covariance == Covariance::tied) return p.n_states * p.n_mix;
  return p.covariance == Covariance::tied_state ? p.n_mix : 1;
}

void check_chain(std::vector<double>& start, std::vector<double>& transitions,
                 const std::vector<double>& end) {
  const size_t n_states = start.size();
  check_sizes(n_states, 1, 1, Covariance::diag);
  check_size("transitions", transitions.size(), n_states * n_states, "(Q, Q)");
  check_probabilities("start", start, n_states, false);
  check_probabilities("transitions", transitions, n_states, true);
  if (end.empty()) return;
  check_size("end", end.size(), n_states, "(Q,)");
  for (size_t j = 0; j < n_states; ++j) {
    if (!(end[j] >= 0) || std::isinf(end[j])) {
      reject("end[", j, "] is ", end[j], "; it must be finite and not negative");
    }
  }
  if (*std::max_element(end.begin(), end.end()) == 0) {
    reject("end is all zero, so no sequence could end; give some state a positive factor");
  }
}

void check_parameters(Parameters& p) {
  check_sizes(p.n_states, p.n_mix, p.n_features, p.covariance);
  const size_t n_components = p.n_states * p.n_mix;
  check_size("start", p.start.size(), p.n_states, "(Q,)");
  check_size("weights", p.weights.size(), n_components, "(Q, M)");
  check_size("means", p.means.size(), n_components * p.n_features, "(Q, M, D)");
  check_size("covariances", p.covariances.size(),
             n_components * covariance_size(p.covariance, p.n_features),
             covariance_name(p.covariance));
  check_chain(p.start, p.transitions, p.end);
  check_probabilities("weights", p.weights, p.n_mix, true);
  check_finite("means", p, p.means);
  check_finite("covariances", p, p.covariances);
  check_covariances(p);
  check_names(p);
}

}  // namespace detail

const char* covariance_name(Covariance kind) {
  const auto index = static_cast<std::size_t>(kind);
  if (index >= detail::covariance_names.size()) detail::reject("covariance is not a known kind");
  return detail::covariance_names[index];
}

Covariance parse_covariance(std::string_view name) {
  for (std::size_t i = 0; i < detail::covariance_names.size(); ++i) {
    if (name == detail::covariance_names[i]) return static_cast<Covariance>(i);
  }
  detail::reject("covariance is '", name,
                 "'; it must be 'full', 'diag', 'spherical', 'tied' or 'tied-state'");
}

std::size_t covariance_size(Covariance kind, std::size_t n_features) {
  if (kind == Covariance::spherical) return 1;
  return kind == Covariance::diag ? n_features : n_features * n_features;
}

void check_sizes(std::size_t n_states, std::size_t n_mix, std::size_t n_features, Covariance kind) {
  const auto check = [](const char* name, std::size_t size, std::size_t limit) {
    if (size == 0) detail::reject(name, " must be at least 1");
    if (size > limit) detail::reject(name, " is ", size, ", over the limit of ", limit);
  };
  check("n_states", n_states, max_states);
  check("n_mix", n_mix, max_components);
  check("n_states * n_mix", n_states * n_mix, max_components);
  check("n_features", n_features, max_features);
  check("the number of values in means", n_states * n_mix * n_features, max_array_values);
  check("the number of values in covariances", n_states * n_mix * covariance_size(kind, n_features),
        max_array_values);
}

}  // namespace mhmm
