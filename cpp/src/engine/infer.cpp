// Scores, filtering and smoothing.
#include "engine/infer.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "engine/run.hpp"
#include "message.hpp"
#include "mhmm/inference.hpp"

namespace mhmm {
namespace detail {
namespace {

using std::size_t;

/// 2^exponent for a whole exponent of at most 0, or 0 if that is not a normal number.
double power_of_two(double exponent) {
  const auto bits = static_cast<std::uint64_t>(std::max(exponent, -1023.0) + 1023) << 52U;
  double power = 0;
  std::memcpy(&power, &bits, sizeof power);
  return power;
}

/// Copies the chunks' results to the caller's buffers.
template <class Real>
class Writer {
 public:
  Writer(const Problem& problem, const Outputs& outputs) : problem_(problem), outputs_(outputs) {}

  void forward(const Chunk<Real>& chunk) {
    const size_t n_states = problem_.n_states();
    if (outputs_.filter != nullptr) {
      chunk.for_each_frame(problem_.data, [&](size_t p, size_t t, size_t frame) {
        write_filter(chunk, n_states, p, t, outputs_.filter + frame * n_states);
      });
    }
    if (outputs_.frame_scores != nullptr) write_frame_scores(chunk);
  }

  void backward(const Chunk<Real>& chunk) const {
    const size_t n_states = problem_.n_states();
    const size_t n_mix = problem_.n_mix();
    if (outputs_.posteriors != nullptr) {
      copy(chunk, chunk.tables.gamma, n_states, outputs_.posteriors);
    }
    if (outputs_.component_posteriors != nullptr) {
      kernels_for<Real>().responsibilities(chunk.tables, n_states, n_mix, chunk.n_vectors);
      copy(chunk, n_mix == 1 ? chunk.tables.gamma : chunk.tables.components, n_states * n_mix,
           outputs_.component_posteriors);
    }
  }

 private:
  void copy(const Chunk<Real>& chunk, kernels::Table<Real> table, size_t n_rows,
            double* out) const {
    const size_t lanes = chunk.lanes;
    chunk.for_each_frame(problem_.data, [&](size_t p, size_t t, size_t frame) {
      const Real* cell = chunk.cell(table, p, t);
      // Rounding must not leave a probability above 1.
      for (size_t j = 0; j < n_rows; ++j)
        out[frame * n_rows + j] = std::min<Real>(cell[j * lanes], 1);
    });
  }

  void write_frame_scores(const Chunk<Real>& chunk) {
    if (chunk.first_vector == 0) last_mass_.fill(1);
    chunk.for_each_frame(problem_.data, [&](size_t p, size_t t, size_t frame) {
      const double mass = chunk.mark(kernels::mark_mass, p, t);
      const double before =
          t == chunk.begin() ? last_mass_[p] : chunk.mark(kernels::mark_mass, p, t - 1);
      outputs_.frame_scores[frame] =
          mass > 0 ? chunk.mark(kernels::mark_shift, p, t) * ln_2 + std::log(mass / before)
                   : -std::numeric_limits<double>::infinity();
    });
    for (size_t p = 0; p < chunk.n_pieces; ++p) {
      last_mass_[p] = chunk.mark(kernels::mark_mass, p, chunk.end() - 1);
    }
  }

  const Problem& problem_;
  const Outputs& outputs_;
  std::array<double, kernels::max_lanes> last_mass_{};
};

void infer_problem(Problem problem, const Outputs& outputs, const Options& options) {
  const bool causal = outputs.filter != nullptr || outputs.frame_scores != nullptr;
  const bool smooths = outputs.posteriors != nullptr || outputs.component_posteriors != nullptr;
  if (causal && (smooths || outputs.log_likelihood) && !problem.chain.log_end().empty()) {
    // The end factors belong in some of these results and not in the others.
    infer_problem(problem, {nullptr, outputs.frame_scores, outputs.filter}, options);
    Outputs whole = outputs;
    whole.filter = whole.frame_scores = nullptr;
    infer_problem(problem, whole, options);
    return;
  }
  if (smooths) problem.goal = outputs.component_posteriors ? Goal::components : Goal::smoothing;
  problem.use_end = !causal;
  problem.require_possible = smooths || outputs.filter != nullptr;
  with_precision(problem, options, [&](auto real) {
    using Real = decltype(real);
    run<Real>(problem, options, outputs.log_likelihood, [&](Pass<Real>& pass, double*) {
      Writer<Real> writer(problem, outputs);
      typename Pass<Real>::Visit forward;
      typename Pass<Real>::Visit backward;
      if (causal) forward = [&](const Chunk<Real>& chunk) { writer.forward(chunk); };
      if (smooths) backward = [&](const Chunk<Real>& chunk) { writer.backward(chunk); };
      pass.run(forward, backward);
    });
  });
}

std::vector<double> one_output(const Model& model, const Sequences& data, const Options& options,
                               double* Outputs::* field, size_t size) {
  const Problem problem(model, data);
  std::vector<double> values(size);
  Outputs outputs;
  outputs.*field = values.data();
  infer_problem(problem, outputs, options);
  return values;
}

/// Sequences from `first` on, as many as should stay in the cache while every model scores them.
Sequences cached_part(const Sequences& data, size_t first) {
  constexpr size_t cached_values = size_t{1} << 20U;
  constexpr size_t least_sequences = 256;  // to fill the lanes of many threads
  Sequences part(data.n_features());
  for (size_t s = first; s < data.size(); ++s) {
    if (part.size() >= least_sequences && part.n_frames() * part.n_features() >= cached_values)
      break;
    if (data.is_float32()) {
      part.add(static_cast<const float*>(data.data(s)), data.length(s));
    } else {
      part.add(static_cast<const double*>(data.data(s)), data.length(s));
    }
  }
  return part;
}

}  // namespace

template <class Real>
void write_filter(const Chunk<Real>& chunk, size_t n_states, size_t piece, size_t time,
                  double* out) {
  const size_t lanes = chunk.lanes;
  const Real* alpha = chunk.cell(chunk.tables.alpha, piece, time);
  const double mass = chunk.mark(kernels::mark_mass, piece, time);
  for (size_t j = 0; j < n_states; ++j) out[j] = alpha[j * lanes] / mass;
  if (chunk.scaling != kernels::Scaling::wide) return;
  const Real* exponents = chunk.cell(chunk.tables.alpha_exponent, piece, time);
  for (size_t j = 0; j < n_states; ++j) out[j] *= power_of_two(exponents[j * lanes]);
}

template void write_filter(const Chunk<double>&, size_t, size_t, size_t, double*);
template void write_filter(const Chunk<float>&, size_t, size_t, size_t, double*);

}  // namespace detail

void infer(const Model& model, const Sequences& data, const Outputs& outputs,
           const Options& options) {
  detail::infer_problem({model, data}, outputs, options);
}

void infer(const Chain& chain, const Sequences& log_densities, const Outputs& outputs,
           const Options& options) {
  detail::infer_problem({chain, log_densities}, outputs, options);
}

std::vector<double> score(const Model& model, const Sequences& data, const Options& options) {
  return detail::one_output(model, data, options, &Outputs::log_likelihood, data.size());
}

std::vector<double> frame_scores(const Model& model, const Sequences& data,
                                 const Options& options) {
  return detail::one_output(model, data, options, &Outputs::frame_scores, data.n_frames());
}

std::vector<double> filter(const Model& model, const Sequences& data, const Options& options) {
  return detail::one_output(model, data, options, &Outputs::filter,
                            data.n_frames() * model.n_states());
}

std::vector<double> posteriors(const Model& model, const Sequences& data, const Options& options) {
  return detail::one_output(model, data, options, &Outputs::posteriors,
                            data.n_frames() * model.n_states());
}

std::vector<double> component_posteriors(const Model& model, const Sequences& data,
                                         const Options& options) {
  return detail::one_output(model, data, options, &Outputs::component_posteriors,
                            data.n_frames() * model.n_states() * model.n_mix());
}

std::vector<double> score_all(const std::vector<Model>& models, const Sequences& data,
                              const Options& options) {
  if (models.empty()) detail::reject("models is empty; give at least one");
  std::vector<double> table(data.size() * models.size());
  for (std::size_t first = 0; first < data.size();) {
    if (first > 0 && options.interrupted && options.interrupted()) throw Interrupted();
    const Sequences part = detail::cached_part(data, first);
    for (std::size_t m = 0; m < models.size(); ++m) {
      std::vector<double> scores;
      try {
        scores = score(models[m], part, options);
      } catch (const InputError&) {
        detail::reject_infinite(data);  // to name the sequence by its place in all the data
        throw;
      }
      for (std::size_t s = 0; s < part.size(); ++s)
        table[(first + s) * models.size() + m] = scores[s];
    }
    first += part.size();
  }
  return table;
}

}  // namespace mhmm
