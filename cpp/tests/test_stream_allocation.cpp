// Stream::push allocates nothing, from the first frame on, with gaps and outliers too.
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <mhmm/mhmm.hpp>
#include <new>
#include <vector>

#include "check.hpp"
#include "random_model.hpp"

namespace {
std::size_t n_allocations = 0;

void* counted(void* memory) {
  if (memory == nullptr) throw std::bad_alloc();
  ++n_allocations;
  return memory;
}
}  // namespace

void* operator new(std::size_t size) { return counted(std::malloc(size + 1)); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

#ifndef _WIN32  // which has no aligned_alloc
void* operator new(std::size_t size, std::align_val_t alignment) {
  const auto unit = static_cast<std::size_t>(alignment);
  return counted(std::aligned_alloc(unit, (size / unit + 1) * unit));
}
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
#endif

int main() {
  constexpr std::size_t n_frames = 400;
  for (const auto kind : {mhmm::Covariance::diag, mhmm::Covariance::full}) {
    for (const std::size_t lag : {0, 5}) {
      const mhmm::Model model(random_parameters(8, 4, 13, kind));
      const std::size_t d = model.n_features();
      std::vector<double> frames = mhmm::sample(model, {n_frames}, 0).frames;
      frames[20 * d] = frames[301 * d + 3] = std::nan("");
      frames[30 * d] = frames[333 * d] = 1e4;
      std::vector<double> out(n_frames * model.n_states());
      mhmm::Stream stream(model, lag);

      const std::size_t before = n_allocations;
      check(before > 0, "allocations are counted");
      std::size_t n_rows = 0;
      for (std::size_t t = 0; t < 100; ++t) n_rows += stream.push(&frames[t * d], 1, out.data());
      n_rows += stream.push(&frames[100 * d], n_frames - 100, out.data());
      check(n_allocations == before, "push allocates nothing");
      check(n_rows == n_frames - lag, "each frame but the last few gives a row");
    }
  }
}
