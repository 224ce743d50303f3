// The only file that uses OpenMP. Without it, jobs run one after another.
#include "parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <limits>
#include <mutex>
#include <thread>

#include "cpu.hpp"
#include "message.hpp"

#ifdef _OPENMP
#include <omp.h>
#ifndef _WIN32
#include <pthread.h>
#endif
#endif

namespace mhmm {
namespace detail {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto poll_interval = std::chrono::milliseconds(50);
constexpr std::size_t no_job = std::numeric_limits<std::size_t>::max();

/// Unwinds a job whose result is no longer wanted.
struct Cancelled : std::exception {};

#ifdef _OPENMP
/// libgomp hangs in a forked child once anything in the parent has used it, so a child is serial.
std::atomic<bool> forked{false};  // NOLINT(*-avoid-non-const-global-variables)
#ifndef _WIN32
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = true; });
#endif

/// The container's CPU quota, from cgroup version 2 or 1.
int cpu_quota() {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(std::min(std::ceil(quota / period), 1e6))
                                 : std::numeric_limits<int>::max();
}
#endif

}  // namespace

/// The shared state of one parallel loop. Thread 0 is the caller's.
class Team {
 public:
  Team(std::size_t n_jobs, const Options& options, const Job& job)
      : n_jobs_(n_jobs), options_(options), job_(job) {}

  void work(std::size_t thread) {
    const SubnormalMode mode(true);
    ++n_working_;
    for (std::size_t job = next_++; job < n_jobs_ && !cancelled(job); job = next_++) {
      try {
        if (job > 0) poll(thread, job);
        job_(job, Worker(*this, thread, job));
      } catch (const Cancelled&) {
        break;
      } catch (...) {
        fail(job + 1);
      }
    }
    --n_working_;
    if (thread == 0 && options_.interrupted) listen_until_done();
  }

  void poll(std::size_t thread, std::size_t job) {
    if (thread == 0 && options_.interrupted) listen();
    if (cancelled(job)) throw Cancelled();
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  [[nodiscard]] bool cancelled(std::size_t job) const { return job >= first_unwanted_; }

  /// Keeps the exception in flight, unless one from an earlier job is already kept.
  void fail(std::size_t first_unwanted) {
    const std::scoped_lock lock(mutex_);
    if (first_unwanted >= first_unwanted_) return;
    first_unwanted_ = first_unwanted;
    error_ = std::current_exception();
  }

  void listen() {
    const Clock::time_point now = Clock::now();
    if (next_poll_ == Clock::time_point()) next_poll_ = now + poll_interval;
    if (now < next_poll_ || cancelled(0)) return;
    next_poll_ = now + poll_interval;
    const SubnormalMode mode(false);
    try {
      if (options_.interrupted()) throw Interrupted();
    } catch (...) {
      fail(0);
    }
  }

  /// The last jobs may be long, and only the caller's thread can hear an interrupt.
  void listen_until_done() {
    if (n_working_ == 0) return;
    const Clock::time_point stop_spinning = Clock::now() + std::chrono::milliseconds(1);
    while (n_working_ > 0) {
      listen();
      if (Clock::now() > stop_spinning) std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }

  std::size_t n_jobs_;
  const Options& options_;
  const Job& job_;
  std::atomic<std::size_t> next_{0};
  std::atomic<std::size_t> n_working_{0};
  std::atomic<std::size_t> first_unwanted_{no_job};
  std::mutex mutex_;
  std::exception_ptr error_;
  Clock::time_point next_poll_;
};

void Worker::poll() const { team_->poll(index_, job_); }

std::size_t team_size([[maybe_unused]] std::size_t n_jobs, const Options& options) {
  if (options.threads < 0) reject("threads must not be negative, but is ", options.threads);
#ifdef _OPENMP
  if (n_jobs > 1 && !forked) {
    constexpr int most_threads = 1024;
    const int threads = options.threads > 0 ? options.threads : default_threads();
    return std::min(n_jobs, static_cast<std::size_t>(std::min(threads, most_threads)));
  }
#endif
  return 1;
}

void parallel_for(std::size_t n_jobs, const Options& options, const Job& job) {
  Team team(n_jobs, options, job);
  const int threads = static_cast<int>(team_size(n_jobs, options));
  if (threads == 1) {
    team.work(0);
  } else {
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
    team.work(static_cast<std::size_t>(omp_get_thread_num()));
#endif
  }
  team.rethrow();
}

}  // namespace detail

int default_threads() {
#ifdef _OPENMP
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  static const bool chosen_by_user = std::getenv("OMP_NUM_THREADS") != nullptr;
  static const int quota = detail::cpu_quota();
  if (detail::forked) return 1;
  return chosen_by_user ? omp_get_max_threads() : std::min(omp_get_max_threads(), quota);
#else
  return 1;
#endif
}

}  // namespace mhmm
