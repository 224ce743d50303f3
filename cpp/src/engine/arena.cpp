#include "engine/arena.hpp"

#include <algorithm>
#include <utility>

namespace mhmm::detail {
namespace {

constexpr std::size_t cache_line = 64;
/// A thread keeps this much between calls, so that EM's iterations touch no fresh pages.
constexpr std::size_t most_kept = std::size_t{24} << 20U;

#ifdef __SANITIZE_ADDRESS__
constexpr bool exact_blocks = true;  // so that the sanitizer sees each overrun
#else
constexpr bool exact_blocks = false;
#endif

Arena& idle_arena() {
  thread_local Arena arena;
  return arena;
}

}  // namespace

void* Arena::take_bytes(std::size_t size) {
  size = (size + cache_line - 1) / cache_line * cache_line;
  if (position_.used > 0 && position_.used + size > blocks_[position_.block].size) {
    position_ = {position_.block + 1, 0};
  }
  if (position_.block == blocks_.size() || blocks_[position_.block].size < size || exact_blocks) {
    blocks_.resize(position_.block);
    const std::size_t least =
        exact_blocks ? cache_line : std::max<std::size_t>(16384, capacity() / 8);
    Block block{nullptr, nullptr, std::max(size, least)};
    std::size_t space = block.size + cache_line;
    block.memory.reset(new std::byte[space]);  // NOLINT(modernize-make-unique): left untouched
    void* begin = block.memory.get();
    block.begin = static_cast<std::byte*>(std::align(cache_line, block.size, begin, space));
    blocks_.push_back(std::move(block));
  }
  return blocks_[position_.block].begin + std::exchange(position_.used, position_.used + size);
}

std::size_t Arena::capacity() const {
  std::size_t total = 0;
  for (const Block& block : blocks_) total += block.size;
  return total;
}

BorrowedArena::BorrowedArena() : arena_(std::exchange(idle_arena(), Arena())) {}

BorrowedArena::~BorrowedArena() {
  arena_.rewind({});
  if (arena_.capacity() <= most_kept) idle_arena() = std::move(arena_);
}

}  // namespace mhmm::detail
