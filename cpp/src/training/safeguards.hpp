// What keeps an estimated covariance usable.
#pragma once

#include <cstddef>
#include <vector>

#include "training/scatter.hpp"

namespace mhmm::detail {

/// Where a covariance belongs. A tied one has no component, or no state either: those are -1.
struct Place {
  int state = -1;
  int component = -1;
};

/// Throws `CollapseError` if the covariance is singular to rounding.
void require_spread(Scatter& covariance, Covariance kind, const double* mean, Place place);

/// The safeguards of one update. Its arguments must outlive it.
class Safeguards {
 public:
  /// An empty `floor` is worked out from the statistics.
  Safeguards(const Parameters& old, const Statistics& statistics, const std::vector<double>& floor,
             Covariance kind, std::vector<Note>* notes);

  /// Removes what rounding and missing values put into the scatter of constant features.
  void clear_constants(Scatter& scatter) const;
  /// The share of a covariance that `count` frames are too few to tell; 0 if they are enough.
  [[nodiscard]] double untold_share(double count) const;
  /// Fills that share with the pooled variances.
  void shrink(Scatter& covariance, double share, Place place);
  /// Applies the variance floor, and gives constant features their variance.
  void bound(Scatter& covariance, const double* mean, Place place);
  /// After `shrink` and `bound`: puts `previous` in place of `covariance` if it suits the frames,
  /// whose own covariance is `unshrunk`, better and is no spike. So shrinking cannot undo EM's
  /// gain.
  void keep_if_likelier(Scatter& covariance, Scatter& previous, const Scatter& unshrunk,
                        double share);

 private:
  void pool();
  [[nodiscard]] double held_variance(std::size_t feature) const;
  void bound_spherical(Scatter& covariance, Place place);
  void bound_full(Scatter& covariance, Place place);
  void note(Note::Kind kind, Place place, int feature);

  const Parameters* old_;
  const Statistics* statistics_;
  Covariance kind_;
  std::vector<Note>* notes_;
  std::vector<double> floor_;   ///< (D); 0 for a constant feature
  std::vector<double> held_;    ///< (D) variances for the constant features; empty if none is
  std::vector<double> pooled_;  ///< (D) variances within components, once needed
  std::vector<double> total_;   ///< (D) variances of all the frames, once needed
  std::vector<double> bounds_;  ///< (D) the floor of the covariance in hand
};

}  // namespace mhmm::detail
