// The one home of threading.
#pragma once

#include <cstddef>
#include <functional>

#include "mhmm/options.hpp"

namespace mhmm::detail {

class Team;

/// A thread's handle on the parallel loop that it works in.
class Worker {
 public:
  Worker(Team& team, std::size_t index, std::size_t job) : team_(&team), index_(index), job_(job) {}
  /// Below `team_size`, and unique among the threads of the loop.
  [[nodiscard]] std::size_t index() const { return index_; }
  /// Throws if the caller has interrupted the loop, or an earlier job has failed.
  /// Long jobs call it every millisecond or so.
  void poll() const;

 private:
  Team* team_;
  std::size_t index_;
  std::size_t job_;
};

using Job = std::function<void(std::size_t job, const Worker& worker)>;

/// The number of threads that `parallel_for` will use at most.
std::size_t team_size(std::size_t n_jobs, const Options& options);

/// Runs jobs 0 to n_jobs - 1, handing them out in order, with subnormals flushed to zero.
/// If jobs throw, the exception of the first of them reaches the caller.
void parallel_for(std::size_t n_jobs, const Options& options, const Job& job);

}  // namespace mhmm::detail
