#include "training/matrices.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

namespace mhmm::detail {
namespace {

using Eigen::Index;
using Eigen::Map;
using Eigen::MatrixXd;
using Eigen::VectorXd;

}  // namespace

void sum_of_outers(const double* rows, std::size_t n_rows, std::size_t size, double* matrix) {
  const auto n = static_cast<Index>(size);
  Map<MatrixXd> sum(matrix, n, n);
  sum.setZero();
  if (n_rows == 0) return;
  sum.selfadjointView<Eigen::Lower>().rankUpdate(
      Map<const MatrixXd>(rows, n, static_cast<Index>(n_rows)));
  sum.triangularView<Eigen::StrictlyUpper>() = sum.transpose();
}

bool exceeds(const double* matrix, const std::vector<double>& floor) {
  const auto size = static_cast<Index>(floor.size());
  MatrixXd excess = Map<const MatrixXd>(matrix, size, size);
  excess.diagonal() -= Map<const VectorXd>(floor.data(), size);
  return Eigen::LLT<Eigen::Ref<MatrixXd>>(excess).info() == Eigen::Success;
}

std::size_t raise_to(double* matrix, const std::vector<double>& floor) {
  const auto size = static_cast<Index>(floor.size());
  Map<MatrixXd> covariance(matrix, size, size);
  const VectorXd scale = Map<const VectorXd>(floor.data(), size).cwiseSqrt();
  const MatrixXd scaled =
      scale.cwiseInverse().asDiagonal() * covariance * scale.cwiseInverse().asDiagonal();
  const Eigen::SelfAdjointEigenSolver<MatrixXd> eigen(scaled);
  VectorXd gains = VectorXd::Zero(size);
  for (Index i = 0; i < size && eigen.eigenvalues()(i) < 1; ++i) {
    const VectorXd lift = eigen.eigenvectors().col(i) * std::sqrt(1 - eigen.eigenvalues()(i));
    gains += lift.cwiseAbs2();
    const VectorXd in_units = lift.cwiseProduct(scale);
    for (Index j = 0; j < size; ++j) covariance.col(j) += in_units * in_units(j);
  }
  Index most = 0;
  gains.maxCoeff(&most);
  return static_cast<std::size_t>(most);
}

double gaussian_cost(const double* covariance, const double* scatter, double count,
                     std::size_t size) {
  const auto n = static_cast<Index>(size);
  MatrixXd copy = Map<const MatrixXd>(covariance, n, n);
  const Eigen::LLT<Eigen::Ref<MatrixXd>> factor(copy);
  double cost = 0;
  for (Index i = 0; i < n; ++i) cost += 2 * count * std::log(copy(i, i));
  if (scatter == nullptr) return cost;
  const MatrixXd solved = factor.solve(Map<const MatrixXd>(scatter, n, n));
  return cost + solved.trace();
}

}  // namespace mhmm::detail
