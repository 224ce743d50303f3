// A stream runs the wide recursion a frame at a time, over a ring of the last lag + 1 frames.
#include "mhmm/stream.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "engine/emitter.hpp"
#include "message.hpp"
#include "parallel.hpp"

namespace mhmm {
namespace {

using detail::reject;
using kernels::Scaling;
using std::size_t;
using Table = kernels::Table<double>;

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();
constexpr double lowest = std::numeric_limits<double>::lowest();
constexpr size_t frames_per_poll = 96;
constexpr size_t most_ring_values = size_t{1} << 27U;

/// The saved state is a header, and then four rows of Q values for each frame in the ring.
enum Header : std::uint8_t {
  version,
  model_hash,
  saved_lag,
  frames_seen,
  total,
  last_mass,
  header_size
};
constexpr double state_version = 1;

/// A whole number that tells models apart.
double hash_of(const Parameters& p) {
  std::uint64_t hash = 0;
  for (const auto* values : {&p.start, &p.transitions, &p.weights, &p.means, &p.covariances}) {
    for (const double value : *values) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &value, sizeof bits);
      hash = (hash ^ bits ^ (hash >> 29U)) * 0x9E3779B97F4A7C15U;
    }
  }
  return static_cast<double>(hash >> 12U);
}

bool is_count(double value, double most) {
  return value >= 0 && value <= most && value == std::floor(value);
}

}  // namespace

class Stream::State {
 public:
  State(Model source, size_t frames_of_lag)
      : model(std::move(source)),
        lag(frames_of_lag),
        kernels_(detail::kernels_for<double>()),
        chain_(model.chain().tables().view<double>(Scaling::wide)),
        n_states_(model.n_states()),
        lanes_(kernels_.lanes),
        emitter_(model.state(), arena_, kernels_.tile_vectors),
        carry_(arena_.take_rows<double>(2 * n_states_ + 1)),
        other_carry_(arena_.take_rows<double>(2 * n_states_ + 1)),
        scratch_(arena_.take_rows<double>(2 * (n_states_ + kernels::panel_width))) {
    if (lag > max_lag || (lag + 1) * n_states_ > most_ring_values) {
      reject("lag is ", lag, ", over the limit of ",
             std::min(max_lag, most_ring_values / n_states_ - 1));
    }
    for (auto [tables, n_vectors] :
         {std::pair(&incoming_, kernels_.tile_vectors), std::pair(&ring_, lag / lanes_ + 1)}) {
      tables->marks = arena_.take_table<double>(n_vectors, kernels::n_marks);
      tables->emission = arena_.take_table<double>(n_vectors, n_states_);
      tables->emission_exponent = arena_.take_table<double>(n_vectors, n_states_);
    }
    incoming_.components =
        arena_.take_table<double>(kernels_.tile_vectors, n_states_ * model.n_mix());
    for (Table* table : {&ring_.alpha, &ring_.alpha_exponent, &ring_.gamma}) {
      *table = arena_.take_table<double>(lag / lanes_ + 1, n_states_);
    }
  }

  size_t push(const double* frames, size_t count, double* out, double* frame_scores) {
    const size_t n_features = model.n_features();

    const detail::SubnormalMode mode(true);
    size_t n_rows = 0;
    for (size_t i = 0, slot = 0; i < count; ++i, ++slot) {
      if (i == 0 || slot == kernels_.tile_vectors * lanes_) {
        emit(frames + i * n_features, std::min(count - i, kernels_.tile_vectors * lanes_));
        slot = 0;
      }
      const double score = advance(slot);
      log_likelihood += score;
      if (frame_scores != nullptr) frame_scores[i] = score;
      if (n_frames > lag) smooth(lag + 1, 1, out + n_rows++ * n_states_);
    }
    return n_rows;
  }

  /// Runs backwards over the last `count` frames, and writes the first `n_rows` of them.
  void smooth(size_t count, size_t n_rows, double* out) {
    const size_t end = place(n_frames - 1) + 1;
    const size_t before_wrap = std::min(count, end);
    kernels_.backward_wide(steps(end - before_wrap, end, true, other_carry_));
    if (count > end)
      kernels_.backward_wide(steps(lag + 1 - (count - end), lag + 1, false, other_carry_));
    for (size_t i = 0; i < n_rows; ++i) {
      const double* gamma = cell(ring_.gamma, place(n_frames - count + i));
      for (size_t j = 0; j < n_states_; ++j) *out++ = gamma[j * lanes_];
    }
  }

  /// Calls `visit` on each value that the ring holds, the oldest frame first.
  template <class Visit>
  void for_each_held(const Visit& visit) const {
    for (size_t frame = n_frames - std::min(n_frames, lag + 1); frame < n_frames; ++frame) {
      for (const Table table :
           {ring_.alpha, ring_.alpha_exponent, ring_.emission, ring_.emission_exponent}) {
        for (size_t j = 0; j < n_states_; ++j) visit(cell(table, place(frame))[j * lanes_]);
      }
    }
  }

  /// Sets the carry from the newest frame, or to the start.
  void restore_carry() {
    for (size_t j = 0; j < n_states_; ++j) {
      const auto newest = [&](Table table) { return cell(table, place(n_frames - 1))[j * lanes_]; };
      carry_[j * lanes_] = n_frames > 0 ? newest(ring_.alpha) : chain_.start[j];
      carry_[(n_states_ + j) * lanes_] =
          n_frames > 0 ? newest(ring_.alpha_exponent) : chain_.start[n_states_ + j];
    }
  }

  Model model;
  size_t lag;
  size_t n_frames = 0;
  double log_likelihood = 0;
  double log_mass = 0;  ///< of the newest frame's alpha

 private:
  [[nodiscard]] size_t place(size_t frame) const { return lag == 0 ? 0 : frame % (lag + 1); }

  [[nodiscard]] double* cell(Table table, size_t step) const {
    return step < lanes_ ? table.data + step
                         : table.data + step / lanes_ * table.stride + step % lanes_;
  }

  [[nodiscard]] kernels::Recursion<double> steps(size_t begin, size_t end, bool at_edge,
                                                 double* carry) const {
    return {chain_.transitions, ring_, begin, end, true, at_edge, carry, scratch_, nullptr};
  }

  void emit(const double* frames, size_t count) {
    std::array<const void*, kernels::max_tile_vectors * kernels::max_lanes> rows;  // NOLINT(*-init)
    size_t n_vectors = 0;
    for (size_t i = 0; i < count; ++n_vectors) {
      for (size_t l = 0; l < lanes_; ++l, ++i)
        rows[i] = frames + std::min(i, count - 1) * model.n_features();
    }
    emitter_.emit(rows.data(), false, n_vectors, incoming_.components);
    kernels_.mix(incoming_, n_states_, model.n_mix(), n_vectors, Scaling::wide);
  }

  /// Takes one incoming frame into the ring, and returns its score.
  double advance(size_t slot) {
    const size_t step = place(n_frames);
    double* marks = cell(ring_.marks, step);
    const auto run = [&](bool informative) {
      for (size_t row = 0; row < n_states_ * lanes_; row += lanes_) {
        cell(ring_.emission, step)[row] = informative ? cell(incoming_.emission, slot)[row] : 1;
        cell(ring_.emission_exponent, step)[row] =
            informative ? cell(incoming_.emission_exponent, slot)[row] : 0;
      }
      marks[kernels::mark_shift * lanes_] =
          cell(incoming_.marks, slot)[kernels::mark_shift * lanes_];
      for (size_t row = 0; row < 2 * n_states_ * lanes_; row += lanes_)
        other_carry_[row] = carry_[row];
      kernels_.forward_wide(steps(step, step + 1, n_frames == 0, other_carry_));
      return marks[kernels::mark_mass * lanes_];
    };
    const bool possible = run(true) > 0;
    // A frame too far away for a finite score counts as missing, so that the stream lives on.
    if (!possible) run(false);
    std::swap(carry_, other_carry_);
    ++n_frames;
    const double before = std::exchange(log_mass, std::log(marks[kernels::mark_mass * lanes_]));
    if (!possible) return minus_infinity;
    return marks[kernels::mark_shift * lanes_] * detail::ln_2 + (log_mass - before);
  }

  const kernels::Kernels<double>& kernels_;
  const detail::ChainView<double>& chain_;
  size_t n_states_;
  size_t lanes_;
  detail::Arena arena_;
  detail::Emitter<double> emitter_;
  double* carry_;
  double* other_carry_;
  double* scratch_;
  kernels::Tables<double> incoming_{};
  kernels::Tables<double> ring_{};
};

Stream::Stream(Model model, size_t lag) : state_(std::make_unique<State>(std::move(model), lag)) {
  reset();
}
Stream::Stream(Stream&& other) noexcept = default;
Stream& Stream::operator=(Stream&& other) noexcept = default;
Stream::~Stream() = default;

size_t Stream::push(const double* frames, size_t n_frames, double* out, double* frame_scores,
                    const Options& options) {
  const size_t n_features = model().n_features();
  if (std::any_of(frames, frames + n_frames * n_features, [](double x) { return std::isinf(x); })) {
    detail::reject_infinite(Sequences(frames, n_frames, n_features), "frames");
  }
  if (!options.interrupted) return state_->push(frames, n_frames, out, frame_scores);
  // One thread takes the jobs in order, and listens between them.
  Options serial = options;
  serial.threads = 1;
  size_t n_rows = 0;
  detail::parallel_for((n_frames + frames_per_poll - 1) / frames_per_poll, serial,
                       [&](size_t job, const detail::Worker&) {
                         const size_t first = job * frames_per_poll;
                         n_rows +=
                             state_->push(frames + first * n_features,
                                          std::min(frames_per_poll, n_frames - first),
                                          out + n_rows * model().n_states(),
                                          frame_scores != nullptr ? frame_scores + first : nullptr);
                       });
  return n_rows;
}

void Stream::flush(double* out) {
  const detail::SubnormalMode mode(true);
  if (n_pending() > 0) state_->smooth(n_pending(), n_pending(), out);
}

void Stream::reset() {
  state_->n_frames = 0;
  state_->log_likelihood = 0;
  state_->log_mass = 0;
  state_->restore_carry();
}

const Model& Stream::model() const { return state_->model; }
size_t Stream::lag() const { return state_->lag; }
size_t Stream::n_frames() const { return state_->n_frames; }
size_t Stream::n_pending() const { return std::min(n_frames(), lag()); }
double Stream::log_likelihood() const { return state_->log_likelihood; }

std::vector<double> Stream::state() const {
  std::vector<double> values{state_version,
                             hash_of(model().parameters()),
                             static_cast<double>(lag()),
                             static_cast<double>(n_frames()),
                             log_likelihood(),
                             state_->log_mass};
  state_->for_each_held([&](double value) { values.push_back(value); });
  std::replace(values.begin(), values.end(), minus_infinity, lowest);
  return values;
}

Stream Stream::resume(Model model, const std::vector<double>& state) {
  const bool finite =
      std::all_of(state.begin(), state.end(), [](double x) { return std::isfinite(x); });
  if (state.size() < header_size || !finite || state[version] != state_version) {
    reject("state is not the saved state of a stream, or is from a newer release");
  }
  if (state[model_hash] != hash_of(model.parameters())) {
    reject("state was saved from a stream on another model");
  }
  const double n_held = std::min(state[frames_seen], state[saved_lag] + 1);
  if (!is_count(state[saved_lag], max_lag) || !is_count(state[frames_seen], 0x1p53) ||
      static_cast<double>(state.size() - header_size) !=
          4 * n_held * static_cast<double>(model.n_states())) {
    reject("state is damaged: its size does not fit its header");
  }
  Stream stream(std::move(model), static_cast<size_t>(state[saved_lag]));
  const auto restored = [](double value) { return value == lowest ? minus_infinity : value; };
  stream.state_->n_frames = static_cast<size_t>(state[frames_seen]);
  stream.state_->log_likelihood = restored(state[total]);
  stream.state_->log_mass = state[last_mass];
  size_t next = header_size;
  stream.state_->for_each_held([&](double& value) { value = restored(state[next++]); });
  stream.state_->restore_carry();
  return stream;
}

}  // namespace mhmm
