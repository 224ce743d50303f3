// Compiled once per instruction set, with MHMM_ISA as the name of its namespace.
#include "kernels/kernels.hpp"

#include "kernels/forward_backward.hpp"
#include "kernels/frames.hpp"
#include "kernels/gaussian.hpp"
#include "kernels/missing.hpp"
#include "kernels/mixture.hpp"
#include "kernels/moments.hpp"
#include "kernels/viterbi.hpp"
#include "kernels/wide.hpp"

#define MHMM_QUOTE(text) #text
#define MHMM_NAME(name) MHMM_QUOTE(name)

namespace mhmm::kernels::MHMM_ISA {
namespace {

template <class Real>
constexpr Kernels<Real> make_kernels() {
  Kernels<Real> k{};
  k.lanes = lanes<Real>;
  k.tile_vectors = tile_vectors;
  k.load = load<Real>;
  k.gather = gather<Real>;
  k.mark = mark<Real>;
  k.densities = densities<Real>;
  k.apply_labels = apply_labels<Real>;
  k.mix = mix<Real>;
  k.sum_states = sum_states<Real>;
  k.forward = forward<Real>;
  k.backward = backward<Real>;
  k.forward_wide = forward_wide<Real>;
  k.backward_wide = backward_wide<Real>;
  k.viterbi = viterbi<Real>;
  k.add_shifts = add_shifts<Real>;
  k.responsibilities = responsibilities<Real>;
  k.significant = significant<Real>;
  k.product = product<Real>;
  k.shared_moments = shared_moments<Real>;
  k.own_moments = own_moments<Real>;
  if constexpr (std::is_same_v<Real, double>) {  // data with gaps always runs in double precision
    k.marginalize = marginalize<Real>;
    k.clear_gaps = clear_gaps<Real>;
    k.impute = impute<Real>;
  }
  return k;
}

constexpr KernelSet set{MHMM_NAME(MHMM_ISA), make_kernels<double>(), make_kernels<float>()};

}  // namespace

const KernelSet& kernel_set() { return set; }

}  // namespace mhmm::kernels::MHMM_ISA
