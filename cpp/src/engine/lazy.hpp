// A table that is built on first use, safely from any thread.
#pragma once

#include <atomic>
#include <memory>

#include "cpu.hpp"

namespace mhmm::detail {

/// Racing threads each build the value and all but one discard it, so there is no lock to wait on
/// or to inherit in a forked child.
template <class Value>
class Lazy {
 public:
  Lazy() = default;
  ~Lazy() { delete value_.load(); }
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  Lazy(Lazy&&) = delete;
  Lazy& operator=(Lazy&&) = delete;

  [[nodiscard]] bool built() const { return value_.load(std::memory_order_relaxed) != nullptr; }

  template <class Build>
  const Value& get(const Build& build) const {
    if (const Value* ready = value_.load(std::memory_order_acquire)) return *ready;
    const SubnormalMode mode(false);  // a subnormal probability is still not zero
    auto built = std::make_unique<const Value>(build());
    const Value* earlier = nullptr;
    return value_.compare_exchange_strong(earlier, built.get()) ? *built.release() : *earlier;
  }

 private:
  mutable std::atomic<const Value*> value_{nullptr};
};

}  // namespace mhmm::detail
