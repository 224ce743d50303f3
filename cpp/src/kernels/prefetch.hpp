// Asking for memory early, so that waiting for it overlaps with arithmetic.
#pragma once

#include <cstdint>

#include "kernels/simd.hpp"

namespace mhmm::kernels::MHMM_ISA {

inline constexpr size_t cache_line = 64;

/// The address need not be valid.
MHMM_INLINE void prefetch([[maybe_unused]] const void* base, [[maybe_unused]] size_t offset) {
#ifdef __GNUC__
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(base) + offset;
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-no-int-to-ptr)
#endif
}

/// Fetches upcoming frames over a number of turns. All at once would stall the processor.
template <class Real>
class Prefetcher {
 public:
  Prefetcher(const Upcoming& upcoming, size_t n_turns)
      : upcoming_(upcoming),
        per_turn_(upcoming.bytes == 0 ? 0 : upcoming.bytes / cache_line / n_turns + 1) {}

  MHMM_INLINE void take_turn() {
    for (size_t i = 0; i < per_turn_ && offset_ < upcoming_.bytes; ++i, offset_ += cache_line) {
      MHMM_UNROLL for (size_t l = 0; l < lanes<Real>; ++l) prefetch(upcoming_.runs[l], offset_);
    }
  }

 private:
  const Upcoming& upcoming_;
  size_t per_turn_;
  size_t offset_ = 0;
};

}  // namespace mhmm::kernels::MHMM_ISA
