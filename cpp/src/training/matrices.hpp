// The linear algebra of training, on symmetric (size, size) matrices.
#pragma once

#include <cstddef>
#include <vector>

namespace mhmm::detail {

/// Writes the sum of v v' over the `n_rows` row-major vectors v, symmetric to the bit.
void sum_of_outers(const double* rows, std::size_t n_rows, std::size_t size, double* matrix);

/// Whether matrix - diag(floor) is positive definite.
bool exceeds(const double* matrix, const std::vector<double>& floor);

/// Raises the matrix, in just the directions where it falls short, to at least diag(floor).
/// That is the likeliest covariance under the bound. Returns the feature that gained most.
std::size_t raise_to(double* matrix, const std::vector<double>& floor);

/// count * log det(covariance) + trace(covariance^-1 scatter). A null scatter is zero.
double gaussian_cost(const double* covariance, const double* scatter, double count,
                     std::size_t size);

}  // namespace mhmm::detail
