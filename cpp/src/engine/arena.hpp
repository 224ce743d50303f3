// Working memory that is handed out as from a stack, and reused from call to call.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "cpu.hpp"

namespace mhmm::detail {

class Arena {
 public:
  struct Position {
    std::size_t block = 0;
    std::size_t used = 0;
  };

  /// Uninitialised, and aligned to a cache line.
  template <class Value>
  Value* take(std::size_t count) {
    return static_cast<Value*>(take_bytes(count * sizeof(Value)));
  }

  template <class Real>
  Real* take_rows(std::size_t n_rows) {
    return take<Real>(n_rows * kernels_for<Real>().lanes);
  }

  /// The stride is odd, or a walk along one row would use only a few sets of the cache.
  template <class Real>
  kernels::Table<Real> take_table(std::size_t n_vectors, std::size_t n_rows) {
    const std::size_t stride = (n_rows | 1U) * kernels_for<Real>().lanes;
    return {take<Real>(n_vectors * stride), stride};
  }

  /// A table with no gaps, as frames are loaded.
  template <class Real>
  kernels::Table<Real> take_frames(std::size_t n_vectors, std::size_t n_features) {
    return {take_rows<Real>(n_vectors * n_features), n_features * kernels_for<Real>().lanes};
  }

  [[nodiscard]] Position position() const { return position_; }
  /// Takes back all that was handed out since then.
  void rewind(Position position) { position_ = position; }
  [[nodiscard]] std::size_t capacity() const;

 private:
  struct Block {
    std::unique_ptr<std::byte[]> memory;  // NOLINT(*-avoid-c-arrays)
    std::byte* begin;
    std::size_t size;
  };
  void* take_bytes(std::size_t size);

  std::vector<Block> blocks_;
  Position position_;
};

/// This thread's arena, for one scope. A call made meanwhile, from a signal handler, gets another.
class BorrowedArena {
 public:
  BorrowedArena();
  ~BorrowedArena();
  BorrowedArena(const BorrowedArena&) = delete;
  BorrowedArena& operator=(const BorrowedArena&) = delete;
  BorrowedArena(BorrowedArena&&) = delete;
  BorrowedArena& operator=(BorrowedArena&&) = delete;

  Arena& operator*() { return arena_; }

 private:
  Arena arena_;
};

}  // namespace mhmm::detail
