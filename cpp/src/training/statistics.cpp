// Arithmetic on sufficient statistics.
#include "mhmm/statistics.hpp"

#include <algorithm>
#include <cmath>

#include "message.hpp"

namespace mhmm {
namespace {

using detail::reject;

void check_array(const char* name, const std::vector<double>& values, std::size_t size,
                 bool are_counts) {
  if (values.size() != size) {
    reject("statistics: ", name, " has ", values.size(), " values, but should have ", size);
  }
  for (const double value : values) {
    if (!std::isfinite(value)) {
      reject("statistics: ", name, " holds ", value, "; if the data is this large, rescale it");
    }
    if (are_counts && value < 0) reject("statistics: ", name, " holds a negative value, ", value);
  }
}

void add(double* sums, const double* terms, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) sums[i] += terms[i];
}

/// Adds the moments of component k of `from` to those of `to`, about the centre of `to`.
void add_moments(Statistics& to, const Statistics& from, std::size_t k) {
  const std::size_t n_features = to.n_features;
  const std::size_t size = to.full ? n_features * n_features : n_features;
  const double* target = &to.centres[k * n_features];
  const double* centre = &from.centres[k * n_features];
  const double* first = &from.first[k * n_features];
  double* second = &to.second[k * size];
  add(second, &from.second[k * size], size);
  if (!std::equal(centre, centre + n_features, target)) {
    for (std::size_t i = 0; i < n_features; ++i) {
      const double shift = centre[i] - target[i];
      for (std::size_t j = to.full ? 0 : i; j < (to.full ? n_features : i + 1); ++j) {
        const double other = centre[j] - target[j];
        second[to.full ? i * n_features + j : i] +=
            (first[i] * other + shift * first[j]) + from.counts[k] * (shift * other);
      }
    }
  }
  for (std::size_t i = 0; i < n_features; ++i) {
    to.first[k * n_features + i] += first[i] + from.counts[k] * (centre[i] - target[i]);
  }
}

/// Moves `to`'s component k to the centre of `from`'s, and takes over its sums.
void adopt_centre(Statistics& to, const Statistics& from, std::size_t k) {
  const std::size_t n_features = to.n_features;
  const std::size_t size = to.second.size() / to.counts.size();
  const auto part = [k](const std::vector<double>& values, std::size_t width) {
    return std::vector<double>(&values[k * width], &values[k * width] + width);
  };
  const auto only = [&](const Statistics& whole) {
    Statistics one;
    one.n_features = n_features;
    one.full = whole.full;
    one.counts = part(whole.counts, 1);
    one.centres = part(whole.centres, n_features);
    one.first = part(whole.first, n_features);
    one.second = part(whole.second, size);
    return one;
  };
  Statistics sum = only(from);
  add_moments(sum, only(to), 0);
  std::copy(sum.centres.begin(), sum.centres.end(), &to.centres[k * n_features]);
  std::copy(sum.first.begin(), sum.first.end(), &to.first[k * n_features]);
  std::copy(sum.second.begin(), sum.second.end(), &to.second[k * size]);
}

struct Level {
  double mean = 0;
  double rounding = 0;  ///< a bound on the error of `mean`
};

/// The mean of a feature in the component with the most frames.
Level level_of(const Statistics& sums, std::size_t feature) {
  const auto most = std::max_element(sums.counts.begin(), sums.counts.end());
  if (!(*most > 0)) return {0, HUGE_VAL};
  const auto at = static_cast<std::size_t>(most - sums.counts.begin()) * sums.n_features + feature;
  const double offset = sums.first[at] / *most;
  return {sums.centres[at] + offset, 1e-12 * (std::abs(sums.centres[at]) + std::abs(offset))};
}

void merge_floors(Statistics& to, const Statistics& from) {
  if (to.variance_floor.empty()) to.variance_floor = from.variance_floor;
  for (std::size_t d = 0; d < from.variance_floor.size(); ++d) {
    double& floor = to.variance_floor[d];
    const double other = from.variance_floor[d];
    if (floor == 0 || (other > 0 && other < floor)) floor = other;
    if (floor > 0) continue;
    // Two constants that differ make a feature that varies, at a resolution not yet known.
    const Level left = level_of(to, d);
    const Level right = level_of(from, d);
    const double gap = std::abs(left.mean - right.mean);
    if (gap > left.rounding + right.rounding) floor = 1e-12 * gap * gap;
  }
}

}  // namespace

void Statistics::check() const {
  check_sizes(n_states, n_mix, n_features, full ? Covariance::full : Covariance::diag);
  const std::size_t n_components = n_states * n_mix;
  if (!(n_frames >= 0 && n_sequences >= 0 && std::isfinite(n_frames + n_sequences))) {
    reject("statistics: n_frames and n_sequences must be finite and not negative, but are ",
           n_frames, " and ", n_sequences);
  }
  check_array("start", start, n_states, true);
  check_array("transitions", transitions, n_states * n_states, true);
  check_array("counts", counts, n_components, true);
  check_array("centres", centres, n_components * n_features, false);
  check_array("first", first, n_components * n_features, false);
  check_array("second", second, n_components * n_features * (full ? n_features : 1), false);
  if (!variance_floor.empty()) check_array("variance_floor", variance_floor, n_features, true);
}

Statistics& Statistics::operator+=(const Statistics& other) {
  if (n_states == 0 && counts.empty()) return *this = other;
  if (n_states != other.n_states || n_mix != other.n_mix || n_features != other.n_features ||
      full != other.full) {
    const auto describe = [](const Statistics& sums) {
      return detail::message(sums.n_states, " states, ", sums.n_mix, " components and ",
                             sums.n_features, " features, ", sums.full ? "full" : "diagonal");
    };
    reject("cannot add statistics of different shapes: ", describe(*this), "; and ",
           describe(other));
  }
  check();
  other.check();
  merge_floors(*this, other);
  for (std::size_t k = 0; k < counts.size(); ++k) {
    // The centre of the heavier side is near the joint mean, in units of the joint spread.
    const double* centre = &centres[k * n_features];
    if (other.counts[k] > counts[k] &&
        !std::equal(centre, centre + n_features, &other.centres[k * n_features])) {
      adopt_centre(*this, other, k);
    } else {
      add_moments(*this, other, k);
    }
  }
  add(start.data(), other.start.data(), start.size());
  add(transitions.data(), other.transitions.data(), transitions.size());
  add(counts.data(), other.counts.data(), counts.size());
  log_likelihood += other.log_likelihood;
  n_frames += other.n_frames;
  n_sequences += other.n_sequences;
  return *this;
}

Statistics& Statistics::operator*=(double factor) {
  if (!(factor >= 0 && std::isfinite(factor))) {
    reject("statistics can be multiplied only by a finite number that is not negative, not ",
           factor);
  }
  for (auto* sums : {&start, &transitions, &counts, &first, &second}) {
    for (double& sum : *sums) sum *= factor;
  }
  log_likelihood *= factor;
  n_frames *= factor;
  n_sequences *= factor;
  return *this;
}

Statistics operator+(Statistics left, const Statistics& right) {
  left += right;
  return left;
}

}  // namespace mhmm
