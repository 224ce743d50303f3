#include "mhmm/update.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "message.hpp"
#include "training/safeguards.hpp"
#include "training/scatter.hpp"

namespace mhmm {
namespace {

using detail::entry;
using detail::Place;
using detail::Scatter;

/// The most log-likelihood that the floors on the start, on the transitions or on the weights cost.
constexpr double floor_cost = 0.005;

void check_variances(const char* name, const std::vector<double>& values, std::size_t n_features,
                     bool one_serves) {
  if (!values.empty() && values.size() != n_features && !(one_serves && values.size() == 1)) {
    detail::reject(name, " has ", values.size(), " values for ", n_features, " features");
  }
  for (const double value : values) {
    if (!(value >= 0 && std::isfinite(value))) {
      detail::reject(name, " must be finite and not negative, but holds ", value);
    }
  }
}

/// Turns counts into the likeliest probabilities that are at least `floor` wherever `old` is not 0.
void normalise(double* row, const double* old, std::size_t size, double total, double floor) {
  double scale = 1 / total;
  for (std::size_t n_floored = 0; floor > 0;) {
    const std::size_t before = std::exchange(n_floored, 0);
    double free_total = 0;
    for (std::size_t j = 0; j < size; ++j) {
      if (old[j] > 0 && row[j] * scale < floor) {
        ++n_floored;
      } else {
        free_total += row[j];
      }
    }
    if (n_floored <= before) break;
    scale = (1 - static_cast<double>(n_floored) * floor) / free_total;
  }
  for (std::size_t j = 0; j < size; ++j) row[j] = old[j] > 0 ? std::max(row[j] * scale, floor) : 0;
}

/// One update. Components are numbered k = state * M + m.
class Update {
 public:
  Update(const Parameters& old, const Statistics& statistics, const UpdateOptions& options,
         std::vector<Note>* notes)
      : old_(old),
        sums_(statistics),
        options_(options),
        notes_(notes),
        next_(old),
        least_count_(options.regularize ? std::clamp(1e-6 * statistics.n_frames, 1e-290, 1e-6)
                                        : 1e-290) {}

  Parameters run(Covariance kind) && {
    const Fixed& fixed = options_.fixed;
    const Priors& priors = options_.priors;
    if (!fixed.start) {
      rows(next_.start, old_.start, sums_.start, priors.start, old_.n_states, sums_.n_sequences);
    }
    if (!fixed.transitions) {
      rows(next_.transitions, old_.transitions, sums_.transitions, priors.transitions,
           old_.n_states, sums_.n_frames);
    }
    if (!fixed.weights) {
      rows(next_.weights, old_.weights, sums_.counts, priors.weights, old_.n_mix, sums_.n_frames);
    }
    for (std::size_t k = 0; k < sums_.counts.size(); ++k) mean(k);
    if (!fixed.covariances) covariances(kind);
    return std::move(next_);
  }

 private:
  /// Rows of probabilities. The floor depends on `n_draws` alone, so EM still never falls.
  void rows(std::vector<double>& next, const std::vector<double>& old,
            const std::vector<double>& counts, const std::vector<double>& prior, std::size_t width,
            double n_draws) const {
    for (std::size_t begin = 0; begin < old.size(); begin += width) {
      double total = 0;
      double n_allowed = 0;
      for (std::size_t j = begin; j < begin + width; ++j) {
        next[j] = old[j] > 0 ? std::max(counts[j] + entry(prior, j), 0.0) : 0;
        total += next[j];
        n_allowed += old[j] > 0 ? 1 : 0;
      }
      if (total <= least_count_ || n_allowed == 1) {
        std::copy_n(&old[begin], width, &next[begin]);
        continue;
      }
      const double floor = floor_cost / (std::max(n_draws, 1.0) * (n_allowed - 1));
      normalise(&next[begin], &old[begin], width, total, options_.regularize ? floor : 0);
    }
  }

  void mean(std::size_t k) {
    if (old_.weights[k] == 0) return;
    const double prior_count = entry(options_.priors.mean_count, k);
    const double count = sums_.counts[k] + prior_count;
    if (count <= least_count_) {
      const Place place = place_of(k, Covariance::full);
      if (notes_ != nullptr) notes_->push_back({Note::Kind::starved, place.state, place.component});
      return;
    }
    if (options_.fixed.means) return;
    for (std::size_t i = k * old_.n_features; i < (k + 1) * old_.n_features; ++i) {
      const double pull = prior_count * (entry(options_.priors.means, i) - sums_.centres[i]);
      next_.means[i] = sums_.centres[i] + (sums_.first[i] + pull) / count;
    }
  }

  [[nodiscard]] Place place_of(std::size_t k, Covariance kind) const {
    if (kind == Covariance::tied) return {};
    const bool of_state = kind == Covariance::tied_state;
    return {static_cast<int>(k / old_.n_mix), of_state ? -1 : static_cast<int>(k % old_.n_mix)};
  }

  void covariances(Covariance kind) {
    const std::size_t n_components = sums_.counts.size();
    const std::size_t size = covariance_size(kind, old_.n_features);
    std::size_t n_tied = kind == Covariance::tied_state ? old_.n_mix : 1;
    if (kind == Covariance::tied) n_tied = n_components;
    next_.covariance = kind;
    next_.covariances.resize(n_components * size);
    if (options_.regularize) {
      const auto& floor = options_.variance_floor;
      safeguards_.emplace(old_, sums_, floor.empty() ? sums_.variance_floor : floor, kind, notes_);
    }
    Scatter covariance(old_.n_features, detail::is_full(kind));
    for (std::size_t begin = 0; begin < n_components; begin += n_tied) {
      if (!estimate(covariance, begin, begin + n_tied)) keep(covariance, begin, begin + n_tied);
      if (kind == Covariance::spherical) covariance.diagonal(0) = covariance.mean_diagonal();
      for (std::size_t k = begin; k < begin + n_tied; ++k) {
        std::copy_n(covariance.data(), size, &next_.covariances[k * size]);
      }
    }
  }

  /// The covariance that components `begin` to `end` share; false if they have no counts.
  bool estimate(Scatter& covariance, std::size_t begin, std::size_t end) {
    const Priors& priors = options_.priors;
    const std::size_t n_features = old_.n_features;
    double count = 0;
    double prior_count = 0;
    covariance.clear();
    for (std::size_t k = begin; k < end; ++k) covariance.add_spread(sums_, k);
    if (safeguards_) safeguards_->clear_constants(covariance);
    for (std::size_t k = begin; k < end; ++k) {
      if (old_.weights[k] == 0) continue;
      if (options_.fixed.means || entry(priors.mean_count, k) > 0) {
        covariance.add_shift(sums_, k, &next_.means[k * n_features]);
      }
      covariance.add_prior(priors, next_, k);
      count += sums_.counts[k];
      prior_count += entry(priors.covariance_count, k);
    }
    const bool informed = count > least_count_ || !priors.scatter.empty();
    if (!informed || count + prior_count <= least_count_) return false;
    covariance.scale(1 / (count + prior_count));

    const Place place = place_of(begin, next_.covariance);
    const double* counts = sums_.counts.data();
    const auto heaviest = std::max_element(counts + begin, counts + end) - counts;
    const double* mean = &next_.means[static_cast<std::size_t>(heaviest) * n_features];
    if (!safeguards_) {
      add_variance(covariance);
      detail::require_spread(covariance, next_.covariance, mean, place);
      return true;
    }
    const double share = safeguards_->untold_share(count + std::max(prior_count, 0.0));
    std::optional<Scatter> unshrunk;
    if (share > 0) {
      unshrunk = covariance;
      safeguards_->shrink(covariance, share, place);
    }
    add_variance(covariance);
    safeguards_->bound(covariance, mean, place);
    if (unshrunk && next_.covariance == old_.covariance && options_.added_variance.empty()) {
      Scatter previous(n_features, covariance.full());
      keep(previous, begin, end);
      safeguards_->keep_if_likelier(covariance, previous, *unshrunk, share);
    }
    return true;
  }

  void add_variance(Scatter& covariance) const {
    const std::vector<double>& added = options_.added_variance;
    if (!added.empty()) covariance.add(added.data(), added.size(), 1);
  }

  /// The old covariance in the new kind: the mean of those that are now tied together.
  void keep(Scatter& covariance, std::size_t begin, std::size_t end) const {
    const std::size_t size = covariance_size(old_.covariance, old_.n_features);
    if (next_.covariance == old_.covariance) end = begin + 1;
    covariance.clear();
    for (std::size_t k = begin; k < end; ++k) {
      covariance.add(&old_.covariances[k * size], size, 1 / static_cast<double>(end - begin));
    }
  }

  const Parameters& old_;
  const Statistics& sums_;
  const UpdateOptions& options_;
  std::vector<Note>* notes_;
  Parameters next_;
  double least_count_;  ///< a row or a component with no more than this keeps its parameters
  std::optional<detail::Safeguards> safeguards_;
};

}  // namespace

Model update(const Model& model, const Statistics& statistics, const UpdateOptions& options,
             std::vector<Note>* notes) {
  const Parameters& old = model.parameters();
  const Covariance kind = options.covariance.value_or(old.covariance);
  check_sizes(old.n_states, old.n_mix, old.n_features, kind);
  detail::check_statistics(old, statistics, options.fixed.covariances ? Covariance::diag : kind);
  detail::check_priors(old, options.priors);
  check_variances("added_variance", options.added_variance, old.n_features, true);
  check_variances("variance_floor", options.variance_floor, old.n_features, false);
  return Model(Update(old, statistics, options, notes).run(kind));
}

}  // namespace mhmm
