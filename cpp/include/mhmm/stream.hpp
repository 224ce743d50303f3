// Filtering and fixed-lag smoothing of a live sequence, in constant memory.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "mhmm/model.hpp"
#include "mhmm/options.hpp"

namespace mhmm {

inline constexpr std::size_t max_lag = std::size_t{1} << 20U;

/// One stream belongs to one thread at a time. Its results do not depend on how frames are chunked.
class Stream {
 public:
  explicit Stream(Model model, std::size_t lag = 0);
  /// Resumes from `state()` of a stream on the same model.
  static Stream resume(Model model, const std::vector<double>& state);
  Stream(Stream&& other) noexcept;
  Stream& operator=(Stream&& other) noexcept;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  /// Takes (n_frames, D) frames. Each frame that now has `lag` frames after it gets a row of Q
  /// state probabilities in `out`; the number of rows is returned. `frame_scores`, if given, gets
  /// log p(frame | earlier frames) for each frame pushed. Nothing is allocated. A call with an
  /// infinite value throws and changes nothing. Of the options, only `interrupted` applies; after
  /// an interruption, `n_frames()` says how far the stream got.
  std::size_t push(const double* frames, std::size_t n_frames, double* out,
                   double* frame_scores = nullptr, const Options& options = {});
  /// Writes `n_pending()` rows for the frames still held back, given all frames so far.
  /// The stream can go on afterwards.
  void flush(double* out);
  /// Starts a new sequence.
  void reset();

  [[nodiscard]] const Model& model() const;
  [[nodiscard]] std::size_t lag() const;
  [[nodiscard]] std::size_t n_frames() const;
  [[nodiscard]] std::size_t n_pending() const;
  [[nodiscard]] double log_likelihood() const;
  /// Everything that `resume` needs, as finite numbers.
  [[nodiscard]] std::vector<double> state() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace mhmm
