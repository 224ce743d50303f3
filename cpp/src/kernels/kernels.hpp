// The interface of the kernels, in plain types, so that no code is shared between instruction sets.
//
// Kernels work on vectors of L lanes, and a lane holds one frame. Logarithms are to base 2.
// A "cost" is a negated logarithm. K = Q * M is the number of components.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

// NOLINTBEGIN(*-avoid-c-arrays): std::array would bring inline functions into the interface
namespace mhmm::kernels {

inline constexpr std::size_t max_lanes = 16;
/// The density kernels work on up to this many vectors at once.
inline constexpr std::size_t max_tile_vectors = 4;
/// The moment kernel builds up to this many rows of products at once.
inline constexpr std::size_t max_strip_rows = 7;
/// Dense transitions are stored as (Q / panel_width, Q, panel_width), padded.
inline constexpr std::size_t panel_width = 16;

/// The scaled recursion is exact while every predicted probability is at least 2^-safe_exponent:
/// whatever underflows is then below rounding in every sum that it belongs to.
template <class Real>
inline constexpr int safe_exponent = sizeof(Real) == sizeof(double) ? 470 : 48;

/// A frame whose responsibility is this far below its component's highest adds nothing to the sums.
template <class Real>
inline constexpr Real below_rounding = std::numeric_limits<Real>::epsilon() / 16;

/// Lane l of row r of vector v is at data[v * stride + r * L + l].
template <class Real>
struct Table {
  Real* data;
  std::size_t stride;
};

/// The rows of the table that says what each frame is, and what the recursion made of it.
enum Mark : std::uint8_t {
  mark_weight,  ///< its sequence's weight, or 0 if the frame is only run through
  mark_label,   ///< its known state, `unlabelled` or `padding`
  mark_shift,   ///< log p(frames so far) = the sum of the shifts so far + log(mass)
  mark_mass,
  n_marks
};
inline constexpr int unlabelled = -1;
inline constexpr int padding = -2;

/// The frames of a run of vectors. The bounds are indices of vectors.
template <class Real>
struct Tile {
  const void* frames[max_lanes];  ///< each lane's frame in vector 0
  std::size_t last[max_lanes];    ///< later vectors repeat this frame
  Real live[max_lanes];           ///< padding starts here
  Real from[max_lanes];           ///< frames in [from, to) have `weight`, the others 0
  Real to[max_lanes];
  Real weight[max_lanes];
  std::size_t stride;  ///< values from one vector's frame to the next one's
  std::size_t n_vectors;
  bool is_float32;
};

/// What will be read next: `bytes` from each of L addresses.
struct Upcoming {
  const void* runs[max_lanes];
  std::size_t bytes;
};

enum class Form : std::uint8_t { diagonal, triangular, shared };

/// Whitened Gaussians for frames x that have had a common centre taken off.
template <class Real>
struct Gaussians {
  std::size_t n_components;
  std::size_t n_features;
  Form form;
  std::size_t group;  ///< shared form: consecutive components with one whitening
  bool far_flung;     ///< take each component's offset off before whitening, as shifts would cancel
  const Real* costs;  ///< (K) at the mean, weight included
  const Real* weight_costs;   ///< (K)
  const Real* feature_costs;  ///< (K, D), diagonal form: each feature's part of the cost
  const Real* scales;         ///< (K, D, 2): z = scale * x + shift
  const Real* triangles;      ///< per whitening, row r is a shift and then r + 1 coefficients
  const Real* offsets;        ///< (K, D): mean - centre
  const double* covariances;  ///< as in the model
  std::size_t covariance_size;
};

/// How states' emissions are held: scaled by the frame's best; as mantissa and exponent; as logs.
enum class Scaling : std::uint8_t { plain, wide, log };

/// The tables of a run of vectors. With M = 1, `components` is `emission`.
template <class Real>
struct Tables {
  Table<Real> marks;
  Table<Real> components;
  Table<Real> emission;
  Table<Real> emission_exponent;
  Table<Real> alpha;
  Table<Real> alpha_exponent;
  Table<Real> gamma;
};

template <class Real>
struct Transitions {
  std::size_t n_states;
  const Real* panels;  ///< probabilities, or for Viterbi their logs; null for a sparse chain
  const Real* transposed_panels;
  const std::uint32_t* first_edge;  ///< (Q + 1): the edges into each state, by rising source
  const std::uint32_t* sources;
  const Real* mantissas;
  const Real* exponents;
  const Real* logs;
};

/// Steps [begin, end) of a recursion. In a batch a step is a vector, and each lane is a sequence.
/// For a single sequence, step t is lane t % L of vector t / L.
template <class Real>
struct Recursion {
  Transitions<Real> transitions;
  Tables<Real> tables;
  std::size_t begin;
  std::size_t end;
  bool single;
  bool at_edge;   ///< forward: `carry` is the start distribution; backward: nothing follows `end`
  Real* carry;    ///< 2 Q + 1 rows that link one call to the next
  Real* scratch;  ///< 2 (Q + panel_width) rows; backward_wide with counts: a row per edge
  double* edge_counts;  ///< backward_wide adds the expected counts here, unless it is null
};

/// Sums of r * z_i * z_j with z = (1, x). Full: the lower triangle by rows. Otherwise 1, x and x^2.
template <class Real>
struct Moments {
  Table<Real> responsibilities;
  Table<Real> frames;  ///< x
  Real* ones;          ///< a row for each vector, with the frames' stride
  std::size_t n_components;
  std::size_t n_features;
  std::size_t n_vectors;
  bool full;
  double* sums;
  Real* scratch;  ///< n_vectors * max_strip_rows rows
};

template <class Real>
struct Kernels {
  std::size_t lanes;
  std::size_t tile_vectors;

  /// Transposes frames, less `centre`, into D rows a vector, with no gaps. `centre` goes on round
  /// for `max_lanes` more values. False if some value may not be finite.
  bool (*load)(const Tile<Real>& tile, const double* centre, std::size_t n_features, Real* out);
  /// The same for any frames, L to a vector, and a centre of D values.
  bool (*gather)(const void* const* frames, bool is_float32, std::size_t n_vectors,
                 const double* centre, std::size_t n_features, Real* out);
  void (*mark)(const Tile<Real>& tile, Table<Real> marks);

  /// Scratch: max_tile_vectors * D rows.
  void (*densities)(const Gaussians<Real>& gaussians, Table<Real> frames, std::size_t n_vectors,
                    Table<Real> out, Real* scratch, const Upcoming& upcoming);
  /// Redoes the frames that have NaN. False if a value is infinite. Scratch: as for `impute`.
  bool (*marginalize)(const Gaussians<Real>& gaussians, Table<Real> frames, std::size_t n_vectors,
                      Table<Real> out, Real* scratch);
  /// Rules out what the labels do, and makes padding equally likely in all states.
  void (*apply_labels)(const Tables<Real>& tables, std::size_t n_states, std::size_t n_mix,
                       std::size_t n_vectors);
  /// From components' log-densities to states' emissions. Each component is left with its power,
  /// in proportion to its share of its state.
  void (*mix)(const Tables<Real>& tables, std::size_t n_states, std::size_t n_mix,
              std::size_t n_vectors, Scaling scaling);
  /// Each state's log-density as it is, not relative to the frame's best.
  void (*sum_states)(Table<Real> components, Table<Real> out, std::size_t n_states,
                     std::size_t n_mix, std::size_t n_vectors);

  /// False if the result may not be exact.
  bool (*forward)(const Recursion<Real>& recursion);
  /// Fills `gamma`, and leaves in `emission` the factors whose product with `alpha` gives counts.
  void (*backward)(const Recursion<Real>& recursion);
  void (*forward_wide)(const Recursion<Real>& recursion);
  void (*backward_wide)(const Recursion<Real>& recursion);
  /// Fills `alpha` with the best paths' log-probabilities, less the best of them.
  void (*viterbi)(const Recursion<Real>& recursion);
  /// Adds each lane's shifts, over its frames that have weight, to `totals`.
  void (*add_shifts)(Table<Real> marks, std::size_t n_vectors, double* totals);

  /// Weighted responsibilities, in `components` or, with M = 1, in `gamma`.
  void (*responsibilities)(const Tables<Real>& tables, std::size_t n_states, std::size_t n_mix,
                           std::size_t n_vectors);
  /// Sets (K, n_vectors) masks of the lanes that are above rounding beside each component's running
  /// peak, and returns how many there are.
  std::size_t (*significant)(Table<Real> responsibilities, std::size_t n_components,
                             std::size_t n_vectors, Real* peaks, std::uint16_t* masks);
  /// out[i * out_stride + j] += the sum over frames of a_i * b_j.
  void (*product)(Table<Real> a, std::size_t a_rows, Table<Real> b, std::size_t b_rows,
                  std::size_t n_vectors, double* out, std::size_t out_stride);
  /// For many components on the same frames.
  void (*shared_moments)(const Moments<Real>& moments, const Upcoming& upcoming);
  /// For one component.
  void (*own_moments)(const Moments<Real>& moments);
  /// Replaces NaN in the frames by 0. Sets `gaps` to 1 there and 0 elsewhere, and each vector's
  /// mask of the lanes that had one. False if a square overflows.
  bool (*clear_gaps)(Table<Real> frames, std::size_t n_features, std::size_t n_vectors,
                     Table<Real> gaps, std::uint16_t* incomplete);
  /// Replaces NaN in one component's frames by conditional means, and adds the conditional
  /// covariances to its sums. `offset` is its mean in the frames' coordinates.
  /// Scratch: 3 D rows, and D (D + 1) / 2 more unless the form is diagonal.
  void (*impute)(const Gaussians<Real>& gaussians, std::size_t component, const double* offset,
                 const Moments<Real>& moments, Real* scratch);
};

struct KernelSet {
  const char* name;
  Kernels<double> float64;
  Kernels<float> float32;
};

namespace baseline {
const KernelSet& kernel_set();
}
namespace avx2 {
const KernelSet& kernel_set();
}
namespace avx512 {
const KernelSet& kernel_set();
}

}  // namespace mhmm::kernels
// NOLINTEND(*-avoid-c-arrays)
