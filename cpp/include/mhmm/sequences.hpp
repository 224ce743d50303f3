// A view of the caller's frames, cut into sequences.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace mhmm {

namespace detail {
struct SequenceCache;
}  // namespace detail

/// Sequences of row-major (length, D) frames, all double or all float. NaN is a missing value.
/// Nothing is copied: the frames must outlive the view and keep their values while it is in use.
/// Per-frame results are laid out as if the sequences were joined end to end.
class Sequences {
 public:
  /// No sequences yet; `add` them.
  explicit Sequences(std::size_t n_features);
  /// One sequence.
  Sequences(const double* frames, std::size_t n_frames, std::size_t n_features);
  Sequences(const float* frames, std::size_t n_frames, std::size_t n_features);
  /// Sequences stored end to end.
  Sequences(const double* frames, const std::vector<std::size_t>& lengths, std::size_t n_features);
  Sequences(const float* frames, const std::vector<std::size_t>& lengths, std::size_t n_features);

  void add(const double* frames, std::size_t n_frames);
  void add(const float* frames, std::size_t n_frames);

  [[nodiscard]] std::size_t size() const { return frames_.size(); }
  [[nodiscard]] std::size_t n_features() const { return n_features_; }
  [[nodiscard]] std::size_t n_frames() const { return offsets_.back(); }
  /// The number of frames before a sequence.
  [[nodiscard]] std::size_t offset(std::size_t sequence) const { return offsets_[sequence]; }
  [[nodiscard]] std::size_t length(std::size_t sequence) const {
    return offsets_[sequence + 1] - offsets_[sequence];
  }
  /// The sequence that holds a frame, counted over all sequences.
  [[nodiscard]] std::size_t sequence_of(std::size_t frame) const;
  [[nodiscard]] bool is_float32() const { return is_float32_; }
  /// A `const float*` or a `const double*`, as `is_float32` says.
  [[nodiscard]] const void* data(std::size_t sequence) const { return frames_[sequence]; }
  [[nodiscard]] double value(std::size_t sequence, std::size_t time, std::size_t feature) const {
    const std::size_t index = time * n_features_ + feature;
    return is_float32_ ? static_cast<const float*>(frames_[sequence])[index]
                       : static_cast<const double*>(frames_[sequence])[index];
  }
  [[nodiscard]] detail::SequenceCache& cache() const { return *cache_; }

 private:
  void append(const void* frames, std::size_t n_frames, bool is_float32);
  template <class Value>
  void append_all(const Value* frames, const std::vector<std::size_t>& lengths);

  std::size_t n_features_;
  bool is_float32_ = false;
  std::vector<const void*> frames_;
  std::vector<std::size_t> offsets_{0};
  std::shared_ptr<detail::SequenceCache> cache_;
};

}  // namespace mhmm
