#include "mhmm/sequences.hpp"

#include <algorithm>

#include "message.hpp"
#include "mhmm/model.hpp"
#include "sequence_cache.hpp"

namespace mhmm {
namespace {

using detail::reject;

/// Far more than any machine holds; it keeps sizes in bytes from overflowing.
constexpr std::size_t max_values = std::size_t{1} << 46U;

}  // namespace

Sequences::Sequences(std::size_t n_features)
    : n_features_(n_features), cache_(std::make_shared<detail::SequenceCache>()) {
  if (n_features == 0) reject("data has no features");
  if (n_features > max_features) {
    reject("data has ", n_features, " features, over the limit of ", max_features,
           "; frames go in rows, so it may need transposing");
  }
}

Sequences::Sequences(const double* frames, std::size_t n_frames, std::size_t n_features)
    : Sequences(n_features) {
  add(frames, n_frames);
}

Sequences::Sequences(const float* frames, std::size_t n_frames, std::size_t n_features)
    : Sequences(n_features) {
  add(frames, n_frames);
}

Sequences::Sequences(const double* frames, const std::vector<std::size_t>& lengths,
                     std::size_t n_features)
    : Sequences(n_features) {
  append_all(frames, lengths);
}

Sequences::Sequences(const float* frames, const std::vector<std::size_t>& lengths,
                     std::size_t n_features)
    : Sequences(n_features) {
  append_all(frames, lengths);
}

void Sequences::add(const double* frames, std::size_t n_frames) { append(frames, n_frames, false); }

void Sequences::add(const float* frames, std::size_t n_frames) { append(frames, n_frames, true); }

template <class Value>
void Sequences::append_all(const Value* frames, const std::vector<std::size_t>& lengths) {
  frames_.reserve(lengths.size());
  offsets_.reserve(lengths.size() + 1);
  for (const std::size_t length : lengths) add(frames + n_frames() * n_features_, length);
}

void Sequences::append(const void* frames, std::size_t n_frames, bool is_float32) {
  if (n_frames == 0) reject("sequence ", size(), " of data is empty; it needs at least one frame");
  if (frames == nullptr) reject("sequence ", size(), " of data is a null pointer");
  if (n_frames > max_values || (offsets_.back() + n_frames) * n_features_ > max_values) {
    reject("sequence ", size(), " of data has ", n_frames, " frames, which is over the limit");
  }
  if (size() > 0 && is_float32 != is_float32_) {
    reject("sequence ", size(), " of data mixes float and double with the earlier ones");
  }
  // What was cached is about other data, and a copy of this view still is.
  if (cache_.use_count() > 1 || cache_->variance_floor.built()) {
    cache_ = std::make_shared<detail::SequenceCache>();
  }
  is_float32_ = is_float32;
  frames_.push_back(frames);
  offsets_.push_back(offsets_.back() + n_frames);
}

std::size_t Sequences::sequence_of(std::size_t frame) const {
  const auto after = std::upper_bound(offsets_.begin(), offsets_.end(), frame);
  return static_cast<std::size_t>(after - offsets_.begin()) - 1;
}

}  // namespace mhmm
