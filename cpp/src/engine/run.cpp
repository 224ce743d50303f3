#include "engine/run.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>
#include <utility>

#include "mhmm/errors.hpp"

namespace mhmm::detail {
namespace {

using std::size_t;

/// Sequences are planned this many at a time, which bounds a plan's memory.
constexpr size_t slab_sequences = size_t{1} << 16U;

void add_to(std::vector<double>& total, std::vector<double> part) {
  if (total.empty()) {
    total = std::move(part);
  } else {
    for (size_t i = 0; i < part.size(); ++i) total[i] += part[i];
  }
}

/// Adds the jobs' sums in the order of the jobs, whichever finishes first.
class OrderedSum {
 public:
  void add(size_t job, std::vector<double> sums) {
    const std::scoped_lock lock(mutex_);
    if (job != next_) {
      early_.emplace(job, std::move(sums));
      return;
    }
    add_to(total_, std::move(sums));
    while (auto waiting = early_.extract(++next_)) add_to(total_, std::move(waiting.mapped()));
  }

  std::vector<double> take() { return std::move(total_); }

 private:
  std::mutex mutex_;
  size_t next_ = 0;
  std::map<size_t, std::vector<double>> early_;
  std::vector<double> total_;
};

template <class Real>
std::vector<double> run_plan(const Problem& problem, const Plan& plan, const Options& options,
                             double* scores, const JobBody<Real>& body) {
  constexpr int negligible = kernels::safe_exponent<Real> + std::numeric_limits<Real>::digits - 3;
  Seams seams(plan.n_seams, std::numeric_limits<Real>::epsilon(), -negligible);
  std::vector<double> piece_scores(plan.pieces.size());
  OrderedSum total;
  const auto run_job = [&](size_t job, const Worker& worker) {
    BorrowedArena arena;
    std::vector<double> sums(problem.n_sums);
    Pass<Real> pass(problem, plan, job, seams, piece_scores.data(), *arena, worker);
    body(pass, sums.data());
    if (problem.n_sums > 0) total.add(job, std::move(sums));
  };
  parallel_for(plan.job_starts.size() - 1, options, std::cref(run_job));
  for (size_t p = 0; scores != nullptr && p < plan.pieces.size(); ++p) {
    scores[plan.pieces[p].sequence] += piece_scores[p] * ln_2;
  }
  return total.take();
}

}  // namespace

template <class Real>
std::vector<double> run(const Problem& problem, const Options& options, double* scores,
                        const JobBody<Real>& body) {
  const size_t lanes = kernels_for<Real>().lanes;
  if (scores != nullptr) std::fill_n(scores, problem.data.size(), 0);
  std::vector<double> total;
  for (size_t first = 0; first < problem.data.size(); first += slab_sequences) {
    if (first > 0 && options.interrupted && options.interrupted()) throw Interrupted();
    const size_t end = std::min(first + slab_sequences, problem.data.size());
    for (int attempt = 0;; ++attempt) {
      const Plan plan = make_plan(problem, first, end, lanes, lanes * sizeof(Real), attempt);
      try {
        add_to(total, run_plan(problem, plan, options, scores, body));
        break;
      } catch (const SeamMismatch&) {
        continue;
      }
    }
  }
  total.resize(problem.n_sums);
  return total;
}

template std::vector<double> run(const Problem&, const Options&, double*, const JobBody<double>&);
template std::vector<double> run(const Problem&, const Options&, double*, const JobBody<float>&);

}  // namespace mhmm::detail
