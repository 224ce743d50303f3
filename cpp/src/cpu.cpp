// The only file that asks the CPU anything. It is compiled with no instruction-set flags.
#include "cpu.hpp"

#include <cstdlib>
#include <string_view>

#include "message.hpp"
#include "mhmm/options.hpp"

#ifdef MHMM_X86_64
#include <xmmintrin.h>
#ifdef _MSC_VER
#include <intrin.h>
#endif
#endif

namespace mhmm::detail {
namespace {

#ifdef MHMM_X86_64
constexpr std::uint64_t flush_bits = 0x8040;  // flush-to-zero and denormals-are-zero
std::uint64_t read_mode() { return _mm_getcsr(); }
void write_mode(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }

#ifdef _MSC_VER
bool has(int leaf, int reg, unsigned bits, unsigned saved_registers) {
  int info[4];
  __cpuid(info, 1);
  const bool system_saves = (info[2] & (1 << 27)) && (~_xgetbv(0) & saved_registers) == 0;
  __cpuidex(info, leaf, 0);
  return system_saves && (~static_cast<unsigned>(info[reg]) & bits) == 0;
}
bool has_avx2() { return has(1, 2, 1U << 12, 0x6) && has(7, 1, 1U << 5, 0x6); }
bool has_avx512() { return has_avx2() && has(7, 1, 0xD0030000U, 0xE6); }  // F, DQ, CD, BW, VL
#else
bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
}
#endif

#elif defined(__aarch64__)
constexpr std::uint64_t flush_bits = std::uint64_t{1} << 24U;
std::uint64_t read_mode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void write_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }

#else
constexpr std::uint64_t flush_bits = 0;
std::uint64_t read_mode() { return 0; }
void write_mode(std::uint64_t /*mode*/) {}
#endif

const kernels::KernelSet& choose_kernels() {
  const char* variable = std::getenv("MHMM_ISA");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view limit = variable == nullptr || *variable == '\0' ? "avx512" : variable;
  if (limit != "avx512" && limit != "avx2" && limit != "baseline") {
    reject("MHMM_ISA is '", limit, "'; it must be avx512, avx2 or baseline");
  }
#ifdef MHMM_X86_64
  if (limit == "avx512" && has_avx512()) return kernels::avx512::kernel_set();
  if (limit != "baseline" && has_avx2()) return kernels::avx2::kernel_set();
#endif
  return kernels::baseline::kernel_set();
}

}  // namespace

const kernels::KernelSet& kernel_set() {
  static const kernels::KernelSet& chosen = choose_kernels();
  return chosen;
}

SubnormalMode::SubnormalMode(bool flush) : saved_(read_mode()) {
  write_mode(flush ? saved_ | flush_bits : saved_ & ~flush_bits);
}

SubnormalMode::~SubnormalMode() { write_mode(saved_); }

}  // namespace mhmm::detail

const char* mhmm::instruction_set() { return detail::kernel_set().name; }
