# The kernels are one source, compiled once per instruction set. Each copy has its own namespace, for
# itself and for Eigen, and is always optimised: the linker must find no inline function to share
# between the sets, or the baseline could end up calling AVX code.
set(MHMM_KERNEL_OPTIMIZATION -O3 CACHE STRING "Lower this only for sanitizers")
mark_as_advanced(MHMM_KERNEL_OPTIMIZATION)

function(mhmm_add_kernels name)
  add_library(mhmm_${name} OBJECT cpp/src/kernels/kernels.cpp)
  mhmm_configure(mhmm_${name})
  target_compile_definitions(mhmm_${name} PRIVATE MHMM_ISA=${name} Eigen=Eigen_${name})
  target_compile_options(mhmm_${name} PRIVATE ${ARGN})
  if(NOT MSVC)
    # GCC 12 warns about the deliberately undefined values in its own AVX-512 headers.
    target_compile_options(mhmm_${name} PRIVATE
      ${MHMM_KERNEL_OPTIMIZATION} -fno-strict-aliasing -Wno-ignored-attributes
      $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
  endif()
  target_sources(mhmm PRIVATE $<TARGET_OBJECTS:mhmm_${name}>)
endfunction()

mhmm_add_kernels(baseline)

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !defined(_M_X64)
  #error
  #endif
  int main() {}" MHMM_X86_64)
if(MHMM_X86_64)
  target_compile_definitions(mhmm PRIVATE MHMM_X86_64)
  if(MSVC)
    mhmm_add_kernels(avx2 /arch:AVX2)
    mhmm_add_kernels(avx512 /arch:AVX512)
  else()
    mhmm_add_kernels(avx2 -mavx2 -mfma)
    mhmm_add_kernels(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma)
  endif()
endif()
