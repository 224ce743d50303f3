#include "training/safeguards.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <string>

#include "message.hpp"
#include "training/matrices.hpp"

namespace mhmm::detail {
namespace {

/// No direction of a full covariance has less than this share of its features' variances, so that
/// its Cholesky factor keeps seven digits.
constexpr double least_relative_variance = 1e-9;
/// A covariance with too few frames is a spike, and must be shrunk, if in some direction it is
/// under this times the pooled variances and the square of their share. That is far below what
/// shrinking gives, so that a component cannot go to and fro between the two.
constexpr double spike_factor = 1.0 / 16;
/// A covariance within this factor of the floor is at the floor, whatever the rounding.
constexpr double above_floor = 1.001;

/// The variance of a few units in the last place of a mean.
double rounding_variance(double mean) { return std::max(1e-15 * mean * 1e-15 * mean, 1e-300); }

std::size_t heaviest(const Statistics& statistics) {
  const auto& counts = statistics.counts;
  return static_cast<std::size_t>(std::max_element(counts.begin(), counts.end()) - counts.begin());
}

bool is_wider(Scatter& covariance, const std::vector<double>& least, bool spherical) {
  if (covariance.full()) return exceeds(covariance.data(), least);
  if (spherical) {
    const double sum = std::accumulate(least.begin(), least.end(), 0.0);
    return covariance.mean_diagonal() > sum / static_cast<double>(least.size());
  }
  return std::equal(least.begin(), least.end(), covariance.data(), std::less<>());
}

[[noreturn]] void collapse(Place place, const std::string& cause) {
  std::string owner = "the tied covariance";
  if (place.state >= 0) owner = message("the covariance of state ", place.state);
  if (place.component >= 0) owner += message(", component ", place.component, ",");
  throw CollapseError(
      message(owner, " collapsed: ", cause, "; use regularize=True, priors, or a smaller model"));
}

}  // namespace

void require_spread(Scatter& covariance, Covariance kind, const double* mean, Place place) {
  const std::size_t n_features = covariance.n_features();
  std::size_t n_flat = 0;
  for (std::size_t d = 0; d < n_features; ++d) {
    if (covariance.diagonal(d) > rounding_variance(mean[d])) continue;
    if (kind != Covariance::spherical || ++n_flat == n_features) {
      collapse(place, message("feature ", d, " has no variance left"));
    }
  }
  if (!covariance.full() || n_features == 1) return;
  std::vector<double> rounding(n_features);
  for (std::size_t d = 0; d < n_features; ++d) rounding[d] = 1e-14 * covariance.diagonal(d);
  if (!exceeds(covariance.data(), rounding)) collapse(place, "it is not positive definite");
}

Safeguards::Safeguards(const Parameters& old, const Statistics& statistics,
                       const std::vector<double>& floor, Covariance kind, std::vector<Note>* notes)
    : old_(&old),
      statistics_(&statistics),
      kind_(kind),
      notes_(notes),
      floor_(floor),
      bounds_(old.n_features) {
  if (floor_.empty()) {
    pool();
    for (std::size_t d = 0; d < old.n_features; ++d) {
      floor_.push_back(1e-9 * (pooled_[d] > 0 ? pooled_[d] : total_[d]));
    }
  }
  for (std::size_t d = 0; d < old.n_features; ++d) {
    if (floor_[d] > 0) continue;
    held_.resize(old.n_features);
    held_[d] = held_variance(d);
    note(Note::Kind::constant_feature, {}, static_cast<int>(d));
  }
}

/// The data cannot tell a constant feature's variance. All components take the one that the
/// heaviest of them had, so the feature favours none.
double Safeguards::held_variance(std::size_t feature) const {
  const std::size_t k = heaviest(*statistics_);
  const std::size_t n_features = old_->n_features;
  const std::size_t size = covariance_size(old_->covariance, n_features);
  const std::size_t stride = is_full(old_->covariance) ? n_features + 1 : 1;
  const double variance = old_->covariances[k * size + (size == 1 ? 0 : feature * stride)];
  return std::max(variance, 1e12 * rounding_variance(old_->means[k * n_features + feature]));
}

void Safeguards::pool() {
  if (!pooled_.empty()) return;
  const Statistics& sums = *statistics_;
  const std::size_t n_features = sums.n_features;
  const double n_frames =
      std::max(std::accumulate(sums.counts.begin(), sums.counts.end(), 0.0), 1e-300);
  const double* origin = &sums.centres[heaviest(sums) * n_features];
  std::vector<double> mean(n_features);
  Scatter within(n_features, false);
  Scatter between(n_features, false);
  double freedom = 0;
  for (std::size_t k = 0; k < sums.counts.size(); ++k) {
    within.add_spread(sums, k);
    freedom += std::max(sums.counts[k] - 1, 0.0);
    for (std::size_t d = 0; d < n_features; ++d) {
      const std::size_t at = k * n_features + d;
      mean[d] += sums.counts[k] * (sums.centres[at] - origin[d]) + sums.first[at];
    }
  }
  for (std::size_t d = 0; d < n_features; ++d) mean[d] = origin[d] + mean[d] / n_frames;
  for (std::size_t k = 0; k < sums.counts.size(); ++k) between.add_shift(sums, k, mean.data());
  // Components of one frame each say nothing of the spread within them; the total stands in.
  const double known = std::min(freedom, 1.0);
  for (std::size_t d = 0; d < n_features; ++d) {
    total_.push_back((within.diagonal(d) + between.diagonal(d)) / n_frames);
    pooled_.push_back(known * within.diagonal(d) / std::max(freedom, 1.0) +
                      (1 - known) * total_[d]);
  }
}

void Safeguards::clear_constants(Scatter& scatter) const {
  for (std::size_t d = 0; d < held_.size(); ++d) {
    if (floor_[d] == 0) scatter.clear_feature(d);
  }
}

double Safeguards::untold_share(double count) const {
  const auto n_varying = static_cast<double>(
      held_.empty() ? floor_.size() : floor_.size() - std::count(floor_.begin(), floor_.end(), 0));
  const double needed = is_full(kind_) ? 2 * n_varying : 2;
  if (count >= needed) return 0;
  // The share fades smoothly. With a corner at `needed`, a flat component would widen there, gain
  // frames, narrow and lose them again without end.
  const double lack = 1 - count / needed;
  return lack * lack * (3 - 2 * lack);
}

void Safeguards::shrink(Scatter& covariance, double share, Place place) {
  pool();
  covariance.scale(1 - share);
  for (std::size_t d = 0; d < floor_.size(); ++d) {
    if (floor_[d] > 0) covariance.diagonal(d) += share * pooled_[d];
  }
  note(Note::Kind::shrunk, place, -1);
}

void Safeguards::bound(Scatter& covariance, const double* mean, Place place) {
  for (std::size_t d = 0; d < floor_.size(); ++d) {
    bounds_[d] = std::max(floor_[d], rounding_variance(mean[d]));
  }
  if (kind_ == Covariance::spherical) return bound_spherical(covariance, place);
  for (std::size_t d = 0; d < held_.size(); ++d) {
    // A prior, an added variance or a fixed mean may have given it a variance of its own.
    if (floor_[d] == 0 && covariance.diagonal(d) < least_relative_variance * held_[d]) {
      covariance.clear_feature(d);
      covariance.diagonal(d) = held_[d];
    }
  }
  if (covariance.full() && floor_.size() > 1) return bound_full(covariance, place);
  for (std::size_t d = 0; d < floor_.size(); ++d) {
    if (covariance.diagonal(d) >= bounds_[d]) continue;
    covariance.diagonal(d) = bounds_[d];
    note(Note::Kind::floored, place, static_cast<int>(d));
  }
}

void Safeguards::keep_if_likelier(Scatter& covariance, Scatter& previous, const Scatter& unshrunk,
                                  double share) {
  const bool spherical = kind_ == Covariance::spherical;
  if (!spherical) clear_constants(previous);
  std::vector<double> least(floor_.size());
  for (std::size_t d = 0; d < floor_.size(); ++d) {
    if (floor_[d] > 0) {
      least[d] = std::max(spike_factor * share * share * pooled_[d], above_floor * bounds_[d]);
    } else if (!spherical) {
      previous.diagonal(d) = covariance.diagonal(d);
    }
  }
  if (!is_wider(previous, least, spherical)) return;
  const double mean_variance = covariance.mean_diagonal();
  const std::size_t size = covariance_size(kind_, floor_.size());
  const double* shrunk = spherical ? &mean_variance : covariance.data();
  if (unshrunk.cost(previous.data(), size, 1) < unshrunk.cost(shrunk, size, 1)) {
    covariance = previous;
  }
}

void Safeguards::bound_spherical(Scatter& covariance, Place place) {
  const bool all_constant = *std::max_element(floor_.begin(), floor_.end()) == 0;
  const std::vector<double>& bounds = all_constant ? held_ : bounds_;
  const double least =
      std::accumulate(bounds.begin(), bounds.end(), 0.0) / static_cast<double>(bounds.size());
  if (covariance.mean_diagonal() >= least) return;
  covariance.clear();
  covariance.add(&least, 1, 1);
  if (!all_constant) note(Note::Kind::floored, place, -1);
}

void Safeguards::bound_full(Scatter& covariance, Place place) {
  bool floored = false;
  for (std::size_t d = 0; d < floor_.size(); ++d) {
    if (covariance.diagonal(d) < bounds_[d]) {
      note(Note::Kind::floored, place, static_cast<int>(d));
      floored = true;
    }
    bounds_[d] = std::max(bounds_[d], least_relative_variance * covariance.diagonal(d));
  }
  if (!floored && exceeds(covariance.data(), bounds_)) return;
  const std::size_t feature = raise_to(covariance.data(), bounds_);
  if (!floored) note(Note::Kind::collinear, place, static_cast<int>(feature));
}

void Safeguards::note(Note::Kind kind, Place place, int feature) {
  if (notes_ != nullptr) notes_->push_back({kind, place.state, place.component, feature});
}

}  // namespace mhmm::detail
