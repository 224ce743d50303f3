// The log-densities of components and states, with no recursion.
#include <algorithm>
#include <array>

#include "engine/emitter.hpp"
#include "engine/problem.hpp"
#include "mhmm/inference.hpp"
#include "parallel.hpp"

namespace mhmm {
namespace detail {
namespace {

using std::size_t;

constexpr size_t chunk_vectors = 12;
constexpr size_t values_per_job = size_t{1} << 16U;

/// Frames [begin, end) of all the data. With `by_state`, a row has Q values, and otherwise Q * M.
template <class Real>
void write_range(const Problem& problem, size_t begin, size_t end, bool by_state, double* out) {
  const auto& kernels = kernels_for<Real>();
  const size_t lanes = kernels.lanes;
  const size_t n_components = problem.n_states() * problem.n_mix();
  const size_t width = by_state ? problem.n_states() : n_components;
  BorrowedArena arena;
  Emitter<Real> emitter(*problem.model, *arena, chunk_vectors, by_state);
  const kernels::Table<Real> components = (*arena).take_table<Real>(chunk_vectors, n_components);
  const kernels::Table<Real> states = (*arena).take_table<Real>(chunk_vectors, problem.n_states());
  const kernels::Table<Real> result = by_state ? states : components;

  std::array<const void*, chunk_vectors * kernels::max_lanes> frames{};
  size_t sequence = problem.data.sequence_of(begin);
  for (size_t first = begin; first < end; first += chunk_vectors * lanes) {
    const size_t count = std::min(chunk_vectors * lanes, end - first);
    const size_t n_vectors = (count + lanes - 1) / lanes;
    for (size_t i = 0; i < n_vectors * lanes; ++i) {
      const size_t frame = first + std::min(i, count - 1);
      if (frame == problem.data.offset(sequence + 1)) ++sequence;
      frames[i] = problem.frame(sequence, frame - problem.data.offset(sequence));
    }
    if (!emitter.emit(frames.data(), problem.data.is_float32(), n_vectors, components)) {
      reject_infinite(problem.data);
    }
    if (by_state) kernels.sum_states(components, states, width, problem.n_mix(), n_vectors);
    for (size_t i = 0; i < count; ++i) {
      const Real* cell = result.data + i / lanes * result.stride + i % lanes;
      for (size_t k = 0; k < width; ++k) {
        if (std::is_same_v<Real, float> && cell[k * lanes] < -1e38F) throw NeedsDouble();
        out[(first + i) * width + k] = cell[k * lanes] * ln_2;
      }
    }
  }
}

void write_all(const Problem& problem, bool by_state, double* out, const Options& options) {
  const size_t n_frames = problem.data.n_frames();
  const size_t per_frame = problem.n_states() * problem.n_mix() + problem.data.n_features();
  const size_t per_job = (values_per_job / per_frame / 192 + 1) * 192;  // whole chunks
  with_precision(problem, options, [&](auto real) {
    parallel_for((n_frames + per_job - 1) / per_job, options, [&](size_t job, const Worker&) {
      write_range<decltype(real)>(problem, job * per_job, std::min(n_frames, (job + 1) * per_job),
                                  by_state, out);
    });
  });
}

}  // namespace
}  // namespace detail

void log_densities_into(const Model& model, const Sequences& data, double* components,
                        double* states, const Options& options) {
  const detail::Problem problem(model, data);
  if (components != nullptr) detail::write_all(problem, false, components, options);
  if (states != nullptr) detail::write_all(problem, true, states, options);
}

std::vector<double> log_densities(const Model& model, const Sequences& data,
                                  const Options& options) {
  std::vector<double> values(data.n_frames() * model.n_states() * model.n_mix());
  log_densities_into(model, data, values.data(), nullptr, options);
  return values;
}

}  // namespace mhmm
